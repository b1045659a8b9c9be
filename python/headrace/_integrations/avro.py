"""Records as Avro, through fastavro."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import count
from typing import Any, BinaryIO

from headrace._extras import need
from headrace._integrations.declaring import Integration, Setting
from headrace.records import RecordReader, Records, RecordWriter

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SIMPLE: dict[str, object] = {
    "null": "null",
    "boolean": "boolean",
    "integer": "long",
    "float": "double",
    "text": "string",
    "bytes": "bytes",
    "date": {"type": "int", "logicalType": "date"},
    "time": {"type": "long", "logicalType": "time-micros"},
    "datetime": {"type": "long", "logicalType": "local-timestamp-micros"},
    "instant": {"type": "long", "logicalType": "timestamp-micros"},
}
_CODECS = {"NONE": "null", "DEFLATE": "deflate", "BZIP2": "bzip2"}


def _fastavro() -> Any:
    return need("fastavro", "avro")


class AvroReader(Integration, RecordReader):
    """Reads an Avro file, which has its schema in it, as records. Needs `pip install 'headrace[avro]'`."""

    package = "avro"

    lacks = {
        "Schema Access Strategy|schema-access-strategy": "embedded-avro-schema",
        "Schema Name|schema-name|Schema Text|schema-text|Cache Size|cache-size": "*",
    }

    def on_start(self) -> None:
        _fastavro()

    def parse(self, stream: BinaryIO) -> Iterator[object]:
        if stream.read(4) != b"Obj\x01":
            raise ValueError("this is not an Avro file with its schema in it")
        stream.seek(0)
        file = _fastavro().reader(stream)
        if not isinstance(file.writer_schema, dict) or "fields" not in file.writer_schema:
            raise ValueError("this Avro file holds something other than records")
        yield Records([], [field["name"] for field in file.writer_schema["fields"]])
        yield from file


class AvroRecordSetWriter(Integration, RecordWriter):
    """Writes records as an Avro file, with a schema that holds them all. Needs `pip install 'headrace[avro]'`."""

    package = "avro"
    mime_type = "application/avro-binary"

    compression_format = Setting(
        str,
        "Compression Format",
        "How the blocks are compressed.",
        "NONE",
        choices=list(_CODECS),
        positional=True,
        formerly=["compression-format"],
    )
    lacks = {
        "Schema Write Strategy": "avro-embedded",
        "Schema Access Strategy|schema-access-strategy": "inherit-record-schema",
        "Schema Name|schema-name|Schema Text|schema-text|schema-protocol-version": "*",
        "Cache Size|cache-size|Encoder Pool Size|encoder-pool-size": "*",
    }

    def on_start(self) -> None:
        _fastavro()

    def dump(self, records: Records, stream: BinaryIO) -> None:
        holds = ("record", [(name, one) for name, one, _ in records._core.fields()])
        schema = _avro_type(holds, "", count())
        rows = map(_preparer(holds, schema), records)
        _fastavro().writer(stream, schema, rows, codec=_CODECS[self.compression_format])


def _avro_type(holds: tuple[Any, ...], path: str, numbers: Iterator[int]) -> object:
    def nullable(inner: tuple[Any, ...], path: str) -> object:
        return "null" if inner == ("null",) else ["null", _avro_type(inner, path, numbers)]

    match holds:
        case ("decimal", digits, scale):
            return {"type": "bytes", "logicalType": "decimal", "precision": max(digits, 38), "scale": scale}
        case ("list", item):
            return {"type": "array", "items": nullable(item, path)}
        case ("record", fields):
            if unfit := [name for name, _ in fields if not _NAME.fullmatch(name)]:
                raise ValueError(f"Avro's names have only ASCII letters, digits and _, unlike {unfit[0]!r}")
            name = f"record{next(numbers) or ''}"
            listed = [
                {"name": key, "type": nullable(one, f"{path}/{key}"), "default": None} for key, one in fields
            ]
            return {"type": "record", "name": f"headrace.{name.title()}", "fields": listed}
        case ("mixed",):
            raise ValueError(
                f"{path} has values of several types, and Avro needs one. Make them one, by schema_text or a query"
            )
    return _SIMPLE[holds[0]]


def _preparer(holds: tuple[Any, ...], schema: Any) -> Callable[[Any], object]:
    """What makes a list or a record ready for fastavro."""
    if holds[0] == "list":
        prepare = _branch_chooser(holds[1], schema["items"])
        return lambda items: [one if one is None else prepare(one) for one in items]
    fields = [
        (name, _branch_chooser(one, field["type"]))
        for (name, one), field in zip(holds[1], schema["fields"], strict=True)
    ]
    return lambda record: {
        name: prepare(value) for name, prepare in fields if (value := record.get(name)) is not None
    }


def _branch_chooser(holds: tuple[Any, ...], union: Any) -> Callable[[Any], object]:
    """Pairs a value with its branch of a union, which fastavro takes longer to find than to write."""
    branch = union[-1]
    match holds[0]:
        case "list" | "record":
            name, prepare = branch.get("name", "array"), _preparer(holds, branch)
            return lambda value: (name, prepare(value))
        case "boolean" | "integer" | "float" | "text" | "bytes":
            return lambda value: (branch, value)
        case "decimal":
            # Records give a long whole number as an `int`, and fastavro takes only a `Decimal`.
            return Decimal
        case "time" | "datetime" | "instant":
            return _checked_time
    return lambda value: value


def _checked_time(value: object) -> object:
    """Records give as text what Python would round."""
    if isinstance(value, str):
        raise ValueError(f"Avro's times have microseconds, and {value} is finer")
    return value
