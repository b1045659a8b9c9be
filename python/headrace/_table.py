"""Results that come in rows: readable in a terminal and a notebook, and one call away from a frame."""

import dataclasses
import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from html import escape
from itertools import islice
from typing import Any, Literal, Self, SupportsIndex, overload

from headrace._core import FlowFile, ProvenanceEvent
from headrace.errors import HeadraceError

type Row = dict[str, Any]
type ContentAs = Literal["text", "bytes"] | None

_ROWS_SHOWN = 30
_COLUMNS_SHOWN = 16
_CELL_WIDTH = 60


class Tabular:
    """Gives whatever can list its rows a text table, an HTML table and frames."""

    def _rows(self) -> Iterable[Row]:
        raise NotImplementedError

    def _columns(self) -> Sequence[str]:
        """Those that a frame has even if there are no rows."""
        raise NotImplementedError

    def _title(self) -> str:
        raise NotImplementedError

    def _rows_to_show(self) -> Iterable[Row]:
        return self._rows()

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` with a row for each item."""
        return _pandas(_by_column(self._rows(), self._columns()))

    def to_polars(self) -> Any:
        """A `polars.DataFrame` with a row for each item."""
        return _polars(_by_column(self._rows(), self._columns()))

    def _grid(self) -> tuple[list[list[str]], list[bool]]:
        """The heading and the first rows as text, without empty columns, and which columns hold numbers."""
        rows = list(islice(self._rows_to_show(), _ROWS_SHOWN + 1))
        columns = _by_column(rows[:_ROWS_SHOWN], ())
        filled = list(islice((name for name in columns if any(map(_cell, columns[name]))), _COLUMNS_SHOWN))
        grid = [
            list(map(_cell, line)) for line in zip(*([name, *columns[name]] for name in filled), strict=True)
        ]
        numeric = [all(type(one) is int or one is None for one in columns[name]) for name in filled]
        return grid + [["…"] * len(filled)] * (len(rows) > _ROWS_SHOWN), numeric

    def __repr__(self) -> str:
        grid, numeric = self._grid()
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        formats = [f"{'>' if right else '<'}{width}" for right, width in zip(numeric, widths, strict=True)]
        return "\n  ".join(
            [self._title(), *("  ".join(map(format, line, formats, strict=False)).rstrip() for line in grid)]
        )

    def _repr_html_(self) -> str:
        grid, numeric = self._grid()
        styles = [f"text-align:{'right' if right else 'left'};white-space:nowrap" for right in numeric]

        def row(tag: str, line: list[str]) -> str:
            cells = (
                f'<{tag} style="{style}">{escape(text)}</{tag}>'
                for text, style in zip(line, styles, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        head, body = (
            "".join(row("th", line) for line in grid[:1]),
            "".join(row("td", line) for line in grid[1:]),
        )
        table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>" if grid else ""
        # The classes keep a notebook from typesetting the `$` of expressions as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}<p>{escape(self._title())}</p></div>'


class Table[T](Tabular, list[T]):
    """A list of dataclasses or dicts that shows as a table, with `to_pandas()` and `to_polars()`.

    Args:
        of: The dataclass of the items, which gives an empty table its columns.
        noun: What one item is called.
    """

    def __init__(self, items: Iterable[T] = (), of: type | None = None, noun: str = "row") -> None:
        super().__init__(items)
        self._of, self._noun = of, noun

    @overload
    def __getitem__(self, index: SupportsIndex) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: SupportsIndex | slice) -> T | Self:
        if not isinstance(index, slice):
            return super().__getitem__(index)
        part = list.__new__(type(self))
        vars(part).update(vars(self))
        part.extend(super().__getitem__(index))
        return part

    def _rows(self) -> Iterable[Row]:
        return map(_fields, self)

    def _columns(self) -> Sequence[str]:
        return [one.name for one in dataclasses.fields(self._of)] if self._of else ()

    def _title(self) -> str:
        return counted(len(self), self._noun)


class TableByName[T](Tabular, dict[str, T]):
    """The same for a dict of dataclasses. Its keys are the first column."""

    def __init__(self, items: Mapping[str, T], of: type, noun: str) -> None:
        super().__init__(items)
        self._of, self._noun = of, noun

    def _rows(self) -> Iterable[Row]:
        return ({self._noun: name, **_fields(item)} for name, item in self.items())

    def _columns(self) -> Sequence[str]:
        return [self._noun, *(one.name for one in dataclasses.fields(self._of))]

    def _title(self) -> str:
        return counted(len(self), self._noun)


class FlowFiles(Table[FlowFile]):
    """FlowFiles, with a column for each attribute."""

    def __init__(self, items: Iterable[FlowFile] = ()) -> None:
        super().__init__(items, noun="FlowFile")

    def _columns(self) -> Sequence[str]:
        return ("uuid", "size", "entry_date")

    def _rows(self, content: ContentAs = None) -> Iterable[Row]:
        for one in self:
            row = {name: getattr(one, name) for name in self._columns()}
            read = {"content": one.text() if content == "text" else one.read()} if content else {}
            yield _with_attributes(row | read, one.attributes)

    def _rows_to_show(self) -> Iterable[Row]:
        for one in self:
            row = {"uuid": one.uuid, "size": one.size, "content": _opening(one)}
            yield _with_attributes(row, one.attributes, hide_defaults=True)

    def _frame_columns(self, content: ContentAs) -> dict[str, list[Any]]:
        if content not in (None, "text", "bytes"):
            raise ValueError(f'content is "text" or "bytes", not {content!r}')
        return _by_column(self._rows(content), [*self._columns(), *["content"] * bool(content)])

    def to_pandas(self, content: ContentAs = None) -> Any:
        """A `pandas.DataFrame`. `content="text"` or `"bytes"` reads the content into a column."""
        return _pandas(self._frame_columns(content))

    def to_polars(self, content: ContentAs = None) -> Any:
        """A `polars.DataFrame`. `content="text"` or `"bytes"` reads the content into a column."""
        return _polars(self._frame_columns(content))


class Events(Table[ProvenanceEvent]):
    """Provenance events. A frame has a column for each attribute."""

    _SHOWN = ("id", "time", "type", "component", "uuid", "size", "details")

    def __init__(self, items: Iterable[ProvenanceEvent] = ()) -> None:
        super().__init__(items, noun="event")

    def _columns(self) -> Sequence[str]:
        return (*self._SHOWN, "parents", "children", "source_connection", "destination_connection")

    def _rows(self) -> Iterable[Row]:
        columns = self._columns()
        return (
            _with_attributes({name: getattr(one, name) for name in columns}, one.attributes) for one in self
        )

    def _rows_to_show(self) -> Iterable[Row]:
        return ({name: getattr(one, name) for name in self._SHOWN} for one in self)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printable(text: str) -> str:
    """Control characters in users' text would break rows, or command a terminal."""
    return "".join(one if one.isprintable() else repr(one)[1:-1] for one in text)


def _fields(item: Any) -> Row:
    if isinstance(item, Mapping):
        return dict(item)
    if dataclasses.is_dataclass(item):
        return {one.name: _plain(getattr(item, one.name)) for one in dataclasses.fields(item)}
    return {"value": item}


def _plain(value: object) -> object:
    """What every frame can hold in one column, however the rows differ."""
    if isinstance(value, Mapping):
        return json.dumps(value, ensure_ascii=False, default=str) if value else None
    if isinstance(value, list | tuple):
        return [one.uuid if isinstance(one, FlowFile) else one for one in value]
    return str(value) if dataclasses.is_dataclass(value) else value


def _with_attributes(row: Row, attributes: Mapping[str, str], hide_defaults: bool = False) -> Row:
    defaults = {("uuid", row["uuid"]), *[("filename", row["uuid"]), ("path", "./")] * hide_defaults}
    return row | {
        f"attributes.{name}" if name in row else name: value
        for name, value in attributes.items()
        if (name, value) not in defaults
    }


def _opening(flowfile: FlowFile) -> str:
    try:
        with flowfile.open() as content:
            return content.read(4 * _CELL_WIDTH).decode(errors="replace")
    except HeadraceError:
        return "(no longer there)"


def _by_column(rows: Iterable[Row], first: Sequence[str]) -> dict[str, list[Any]]:
    listed = list(rows)
    names = dict.fromkeys([*first, *(name for row in listed for name in row)])
    return {name: [row.get(name) for row in listed] for name in names}


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    text = ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
    text = printable(text[: _CELL_WIDTH + 1])
    return text if len(text) <= _CELL_WIDTH else text[: _CELL_WIDTH - 1] + "…"


def _pandas(columns: dict[str, list[Any]]) -> Any:
    import pandas

    return pandas.DataFrame(columns)


def _polars(columns: dict[str, list[Any]]) -> Any:
    import polars

    return polars.DataFrame(columns)
