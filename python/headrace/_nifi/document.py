"""A flow file's bytes, and the envelopes that NiFi puts around a process group."""

import gzip
import json
import os
import re
import zlib
from pathlib import Path
from typing import Any

from headrace._component import Json
from headrace._units import PathLike
from headrace.errors import InvalidFlowError

MAX_BYTES = 64 << 20
MAX_DEPTH = 100
#: The key under which a saved component holds what NiFi has no place for.
OURS = "headrace"

_TYPE_NAMES = {dict: "an object", list: "an array", str: "text", int: "a whole number"}
_STRUCTURE = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{}]')
_ESCAPES = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]|(ud[89a-f]))", re.IGNORECASE)


def expect[T](value: object, wanted: type[T], place: str) -> T:
    """A value that is missing or null is taken as empty."""
    if value is None:
        return wanted()
    if type(value) is not wanted:
        raise InvalidFlowError(f"{place} must be {_TYPE_NAMES[wanted]}")
    return value


def objects(parent: Json, key: str, place: str) -> list[tuple[Json, str]]:
    """The objects of an array, each with its place."""
    listed = expect(parent.get(key), list, f"{place}.{key}")
    if None in listed:
        raise InvalidFlowError(f"{place}.{key}[{listed.index(None)}] must be an object")
    return [(expect(one, dict, at := f"{place}.{key}[{number}]"), at) for number, one in enumerate(listed)]


def read(path: PathLike) -> Json:
    return expect(_parse(_text_of(path)), dict, "the document")


def unwrap(document: Json) -> tuple[Json, Json, str]:
    """The envelope, the top group, and that group's place."""
    content = expect(document.pop("content", None), dict, "content")
    if snapshot := expect(content.get("flowSnapshot"), dict, "content.flowSnapshot"):
        del content["flowSnapshot"]
        document, content = document | content | snapshot, {}
    major = expect(document.get("encodingVersion"), dict, "encodingVersion").get("majorVersion")
    if expect(major, int, "encodingVersion.majorVersion") > 2:
        raise InvalidFlowError(f"it has encoding version {major}, and this release reads 1 to 2")
    for key in ("flowContents", "rootGroup"):
        if document.get(key) is not None:
            group = expect(document.pop(key), dict, key)
            return document | ({"content": content} if content else {}), group, key
    if not content.keys() & {"processors", "processGroups"}:
        raise InvalidFlowError("it is not a NiFi flow: it has no flowContents, rootGroup or content")
    return document, content, "content"


def _text_of(path: PathLike) -> str:
    with open(path, "rb") as file:
        try:
            content = (gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file).read(
                MAX_BYTES + 1
            )
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InvalidFlowError(
                f"its gzip data is cut short or damaged by byte {file.tell()}: {error}"
            ) from None
    if len(content) > MAX_BYTES:
        raise InvalidFlowError(f"it goes on past byte {MAX_BYTES:,}, the limit for a flow's JSON")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidFlowError(f"byte {error.start} is not UTF-8. Save the file as UTF-8") from None


def _parse(text: str) -> Any:
    if text.lstrip().startswith("<"):
        raise InvalidFlowError("it is XML. Open it in NiFi 1.x, and download its flow definition")
    try:
        if half := next((one for one in _ESCAPES.finditer(text) if one[1]), None):
            raise json.JSONDecodeError("Half of a surrogate pair", text, half.start())
        try:
            return json.loads(text)
        except RecursionError:
            raise json.JSONDecodeError(
                f"Nested more than {MAX_DEPTH} deep", text, _too_deep_at(text)
            ) from None
    except ValueError as error:
        raise InvalidFlowError(f"it is not valid JSON: {error}") from None


def _too_deep_at(text: str) -> int:
    depth = 0
    for token in _STRUCTURE.finditer(text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth > MAX_DEPTH:
            return token.start()
    return 0


def write(path: PathLike, document: Json) -> None:
    """Whole or not at all."""
    target, content = Path(path), json.dumps(document, check_circular=False).encode()
    unfinished = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        with open(unfinished, "wb") as file:
            file.write(gzip.compress(content, 1, mtime=0) if target.suffix == ".gz" else content)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)
