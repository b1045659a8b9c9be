"""The rows of a pandas or Polars frame as FlowFiles."""

import json
import sys
from collections.abc import Iterable, Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from headrace._units import as_names
from headrace.errors import NotFoundError

_ROWS_AT_ONCE = 10_000


def is_frame(value: object) -> bool:
    return _is_from("pandas", value) or _is_from("polars", value)


def _is_from(library: str, value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), "DataFrame", ()))


def frame_items(
    frame: Any, content: str | None, attributes: str | Iterable[str] | None
) -> Iterator[tuple[Any, dict[str, str]]]:
    """See `Engine.send_many`."""
    if _is_from("pandas", frame):
        frame = _with_index(frame)
    columns = list(map(str, frame.columns))
    if len(set(columns)) < len(columns):
        raise ValueError(f"the frame has several columns named {max(columns, key=columns.count)!r}")
    if attributes is None:
        attributes = () if content is None else [name for name in columns if name != content]
    names = as_names(attributes)
    for name in names if content is None else [content, *names]:
        if name not in columns:
            raise NotFoundError(f"the frame has no column {name!r}. There are: {', '.join(columns)}")
    return _items(_rows(frame, columns), content, names)


def _with_index(frame: Any) -> Any:
    """The index is data too, unless it only numbers the rows or repeats a column."""
    import pandas

    levels = []
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        is_numbering = name is None and values.dtype.kind in "iu"
        is_repeated = list(frame.columns).count(name) == 1 and values.equals(pandas.Index(frame[name]))
        if not (is_numbering or is_repeated):
            levels.append(pandas.Series(values, name="index" if name is None else name))
    return pandas.concat([*levels, frame.reset_index(drop=True)], axis=1) if levels else frame


def _items(
    rows: Iterable[dict[str, Any]], content: str | None, attributes: Iterable[str]
) -> Iterator[tuple[Any, dict[str, str]]]:
    for number, row in enumerate(rows):
        try:
            value = row if content is None else row[content]
            body = value if isinstance(value, bytes) else "" if value is None else _text(value)
            yield body, {name: _text(row[name]) for name in attributes if row[name] is not None}
        except (TypeError, ValueError) as error:
            raise ValueError(f"row {number} of the frame cannot be sent: {error}") from None


def _rows(frame: Any, columns: list[str]) -> Iterator[dict[str, Any]]:
    """With `None` for whatever is missing."""
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        if _is_from("pandas", frame):
            part = frame.iloc[start : start + _ROWS_AT_ONCE]
            values = [
                column.astype(object).where(column.notna(), None).tolist() for _, column in part.items()
            ]
        else:
            part = frame.slice(start, _ROWS_AT_ONCE)
            values = list(map(_polars_values, part))
        yield from (dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True))


def _polars_values(column: Any) -> Any:
    if column.dtype.is_float():
        column = column.fill_nan(None)
    elif getattr(column.dtype, "time_unit", None) == "ns" and hasattr(column.dtype, "time_zone"):
        # A datetime would drop the last three digits.
        column = column.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + "%:z" * bool(column.dtype.time_zone))
    return column.to_list()


def _plain(value: Any) -> Any:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal | UUID):
        return str(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} has no JSON form")


_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode


def _text(value: Any) -> str:
    if isinstance(value, date | time | Decimal | UUID):
        value = _plain(value)
    return value if isinstance(value, str) else str(value) if type(value) is int else _to_json(value)
