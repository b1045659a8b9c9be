"""Printing a result, for people or for programs."""

import argparse
import dataclasses
import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from headrace._core import FlowFile
from headrace._table import printable


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=["text", "json"], default="text", help="text by default")


def show(arguments: argparse.Namespace, data: object, text: object) -> None:
    """Prints `data` as JSON if that was asked for, and `text` otherwise. Dataclasses become objects."""
    if arguments.format == "json":
        print(to_json(data, indent=2))
    else:
        print(printable_lines(str(text)))


def to_json(data: object, indent: int | None = None) -> str:
    return json.dumps(data, indent=indent, default=_plain)


def fields_of(record: Any) -> dict[str, object]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, FlowFile):
        return {"uuid": value.uuid, "size": value.size, "attributes": dict(value.attributes)}
    if dataclasses.is_dataclass(value):
        return fields_of(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def columns(rows: Iterable[Sequence[object]], alignments: str) -> list[str]:
    """Indented lines. `alignments` has a `<` or a `>` for each column."""
    cells = [[f"{one:,}" if isinstance(one, int) else printable(str(one)) for one in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    formats = [f"{alignment}{width}" for alignment, width in zip(alignments, widths, strict=False)]
    return ["  " + "  ".join(map(format, row, formats, strict=False)).rstrip() for row in cells]


def local_time(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}"
