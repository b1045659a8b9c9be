"""ConsumeKafka: messages become FlowFiles in the same commit as the offsets that they end at."""

import codecs
import re
from collections.abc import Iterable
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from headrace._core import Session
from headrace._integrations.declaring import IntegrationProcessor, Setting
from headrace._integrations.kafka import KEY_ENCODING, Kafka3ConnectionService

if TYPE_CHECKING:
    from headrace._integrations.kafka_member import Member, Messages, Offsets

#: Attributes by name, each with a value for every message.
Columns = dict[str, Iterable[Any]]


class ConsumeKafka(IntegrationProcessor):
    """Makes a FlowFile of each message in Kafka topics. Offsets move only once the data is synced here,
    and a restart repeats nothing. Needs `pip install 'headrace[kafka]'`."""

    package = "kafka.processors"
    input_requirement = "forbidden"
    single_threaded = endless = True

    topics = Setting(str, "Topics", "Names separated by commas, or one regular expression.", positional=True)
    kafka_connection_service = Setting(
        Kafka3ConnectionService, "Kafka Connection Service", "A Kafka3ConnectionService."
    )
    group_id = Setting(str, "Group ID", "The consumer group. Its members share out the partitions.")
    topic_format = Setting(
        str, "Topic Format", "How to read `topics`.", "names", choices=["names", "pattern"]
    )
    auto_offset_reset = Setting(
        str,
        "auto.offset.reset",
        "Where to start in a partition for which the group has no valid offset. `none` is an error.",
        "earliest",
        choices=["earliest", "latest", "none"],
        nifi_default="latest",
    )
    header_name_pattern = Setting(
        re.Pattern, "Header Name Pattern", "The headers whose whole name matches become attributes.", None
    )
    header_encoding = Setting(str, "Header Encoding", "The character set of headers' values.", "UTF-8")
    key_attribute_encoding = Setting(
        str,
        "Key Attribute Encoding",
        "How `kafka.key` is written. A key that is not UTF-8 is always in `hex`.",
        "utf-8",
        choices=["utf-8", "hex", "do-not-add"],
    )
    message_demarcator = Setting(
        bytes,
        "Message Demarcator",
        "Joins a partition's messages into one FlowFile, with this between them, while their headers agree.",
        None,
    )
    separate_by_key = Setting(bool, "Separate By Key", "Joins only messages that have the same key.", False)
    processing_strategy = Setting(
        str,
        "Processing Strategy",
        "`FLOW_FILE` overrides a demarcator. There is no need to set it.",
        None,
        choices=["FLOW_FILE", "DEMARCATOR"],
    )
    outcomes = {"success": "The messages, in order within each partition."}
    lacks = {
        "Commit Offsets": "true",
        "Header Format": "STRING",
        "Max Uncommitted Time|Max Uncommitted Size": "*",
        # These count only with the processing strategy RECORD, which is refused.
        "Record Reader|Record Writer|Output Strategy|Key Format|Key Record Reader|Schema Conflict Resolution": "*",
    }

    def on_start(self) -> None:
        codecs.lookup(self.header_encoding)
        if self.processing_strategy == "DEMARCATOR" and self.message_demarcator is None:
            raise ValueError("the processing strategy DEMARCATOR needs a message_demarcator")
        if self.topic_format == "pattern":
            self._subscription = [f"^({re.compile(self.topics).pattern})$"]
        else:
            self._subscription = [name.strip() for name in self.topics.split(",") if name.strip()]
        self._member: Member | None = None
        self._unconfirmed: Offsets | None = None

    def on_trigger(self, session: Session) -> None:
        member, service = self._member_in_step(session), self.kafka_connection_service
        limit = min(service.max_poll_records, session.room)
        runs, offsets = member.fetch(limit)
        for (topic, partition), messages in runs:
            contents, columns = self._flowfiles_of(messages)
            attributes = {"kafka.topic": topic, "kafka.partition": str(partition)}
            session.emit(contents, columns | attributes, received_from=service.address_of(topic))
        self._store(session, member.unconfirmed | offsets)
        if offsets:
            session.on_durable(partial(member.acknowledge, offsets))
        if member.is_catching_up or sum(len(run) for _, run in runs) == limit:
            session.expect_more()
        else:
            session.pause(0)  # The fetch has done the waiting.

    def before_stop(self, session: Session) -> None:
        self._leave()
        if self._unconfirmed is not None:
            self._store(session, self._unconfirmed)

    def _member_in_step(self, session: Session) -> Member:
        from headrace._integrations.kafka_member import Member

        if self._unconfirmed is None:
            stored = ((key.rsplit("/", 2), offset) for key, offset in session.state.items())
            self._unconfirmed = {
                (topic, int(number)): int(offset)
                for (group, topic, number), offset in stored
                if group == self.group_id
            }
        if self._member is None or not self._member.is_in_step:
            self._leave()
            service = self.kafka_connection_service
            configuration = service.configuration() | {
                "group.id": self.group_id,
                "auto.offset.reset": self.auto_offset_reset.replace("none", "error"),
                "isolation.level": service.transaction_isolation_level,
            }
            self._member = Member(configuration, self._subscription, self._unconfirmed)
        return self._member

    def _leave(self) -> None:
        member, self._member = self._member, None
        if member is not None:
            member.close()

    def _store(self, session: Session, offsets: Offsets) -> None:
        session.state.clear()
        session.state.update(
            {f"{self.group_id}/{topic}/{number}": str(offset) for (topic, number), offset in offsets.items()}
        )

    def _flowfiles_of(self, messages: Messages) -> tuple[list[bytes | None], Columns]:
        # By column, so that the loops over the messages run in C.
        kind = type(messages[0])
        values = list(map(kind.value, messages))
        described = self._headers_of(messages) if self.header_name_pattern else {}
        if not all(values):
            described["kafka.tombstone"] = ["true" if value is None else None for value in values]
        joins = self.message_demarcator is not None and self.processing_strategy != "FLOW_FILE"
        if self.key_attribute_encoding != "do-not-add" and (self.separate_by_key or not joins):
            described |= self._keys_of(list(map(kind.key, messages)))
        if joins:
            return self._joined(messages, values, described)
        return values, described | {
            "kafka.timestamp": map(itemgetter(1), map(kind.timestamp, messages)),
            "kafka.offset": map(kind.offset, messages),
        }

    def _keys_of(self, keys: list[bytes | None]) -> Columns:
        wants_text = self.key_attribute_encoding == "utf-8"
        if wants_text and _is_text(b"\n".join(filter(None, keys))):
            return {"kafka.key": keys}
        is_hex = [key is not None and not (wants_text and _is_text(key)) for key in keys]
        return {
            KEY_ENCODING: ["hex" if flag else None for flag in is_hex],
            "kafka.key": [key.hex() if key and flag else key for key, flag in zip(keys, is_hex, strict=True)],
        }

    def _headers_of(self, messages: Messages) -> Columns:
        columns: dict[str, Any] = {}
        for position, message in enumerate(messages):
            headers: Any = message.headers()
            for name, value in headers or ():
                if name not in columns:
                    is_wanted = self.header_name_pattern.fullmatch(name) and not name.startswith("kafka.")
                    columns[name] = [None] * len(messages) if is_wanted else None
                if columns[name] and value is not None:
                    columns[name][position] = value.decode(self.header_encoding, "backslashreplace")
        return {name: column for name, column in columns.items() if column}

    def _joined(
        self, messages: Messages, values: list[bytes | None], described: Columns
    ) -> tuple[list[bytes | None], Columns]:
        """Joins neighbours that are described alike, so that order holds."""
        spans: list[tuple[tuple[Any, ...], int, int]] = [] if described else [((), 0, len(messages))]
        for description, alike in groupby(zip(*described.values(), strict=True)):
            start = spans[-1][2] if spans else 0
            spans.append((description, start, start + len(list(alike))))
        contents = [
            None if values[start] is None else self.message_demarcator.join(values[start:end])  # type: ignore[arg-type]
            for _, start, end in spans
        ]
        return contents, {name: [span[0][n] for span in spans] for n, name in enumerate(described)} | {
            "kafka.count": [end - start for _, start, end in spans],
            "kafka.timestamp": [messages[start].timestamp()[1] for _, start, _ in spans],
            "kafka.offset": [messages[start].offset() for _, start, _ in spans],
            "kafka.max.offset": [messages[end - 1].offset() for _, _, end in spans],
        }


def _is_text(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
