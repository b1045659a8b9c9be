"""The messages that PublishKafka makes of a FlowFile."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from headrace._core import Expression, FlowFile
from headrace._integrations.declaring import Rejected
from headrace._integrations.kafka import KEY_ENCODING

ANY_PARTITION = -1
_TOPIC = re.compile(r"[\w.-]{1,249}", re.ASCII)


@dataclass(frozen=True, slots=True)
class Messages:
    key: Expression | None
    key_encoding: str
    header_pattern: re.Pattern[str] | None
    header_encoding: str
    demarcator: Expression | None
    most_bytes: int

    def headers_of(self, flowfile: FlowFile) -> list[tuple[str, Any]]:
        return [
            (name, value.encode(self.header_encoding))
            for name, value in flowfile.attributes.items()
            if self.header_pattern and self.header_pattern.fullmatch(name)
        ]

    def key_of(self, flowfile: FlowFile) -> bytes | None:
        encoding = self.key_encoding
        if self.key:
            text = self.key.evaluate(flowfile) or None
        elif (text := flowfile.attributes.get("kafka.key")) and KEY_ENCODING in flowfile.attributes:
            encoding = encoding.replace("utf-8", "hex")
        if text is None or encoding == "do-not-add":
            return None
        return bytes.fromhex(text) if encoding == "hex" else text.encode()

    def values_of(self, flowfile: FlowFile) -> Iterable[bytes | None]:
        size, limit = flowfile.size, self.most_bytes
        demarcator = self.demarcator and self.demarcator.evaluate(flowfile).encode()
        if size == 0 and flowfile.attributes.get("kafka.tombstone") == "true":
            return (None,)
        # Looked at first, or the messages before the one that is too large would be sent from a failure.
        if size > limit and not (
            demarcator and all(len(one) <= limit for one in _cut(flowfile, demarcator, limit))
        ):
            what = "a message" if demarcator else "it"
            raise Rejected(f"{what} is larger than the max_request_size of {limit} bytes")
        return _cut(flowfile, demarcator, limit) if demarcator else (flowfile.read(),)


def checked_topic(name: str) -> str:
    if not _TOPIC.fullmatch(name):
        raise Rejected(f"{name!r} is not a valid name for a topic")
    return name


def checked_partition(number: str) -> int:
    if number and not number.isdecimal():
        raise Rejected(f"{number!r} is not the number of a partition")
    return int(number) if number else ANY_PARTITION


def _cut(flowfile: FlowFile, demarcator: bytes, limit: int) -> Iterator[bytes]:
    """Ends with the start of a piece that has outgrown `limit`, so as not to hold all of it."""
    stream, rest = flowfile.open(), b""
    while len(rest) <= limit and (chunk := stream.read(1 << 20)):
        *whole, rest = (rest + chunk).split(demarcator)
        yield from filter(None, whole)
    if rest:
        yield rest
