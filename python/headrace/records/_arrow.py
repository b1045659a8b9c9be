"""Records to and from Arrow. Values cross as text, which Arrow casts, so its checks guard every conversion."""

import json
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import starmap
from typing import Any

from headrace import _core
from headrace._extras import need
from headrace.records._arrow_values import array_of, values_of

pa = need("pyarrow", "arrow")
pc = need("pyarrow.compute", "arrow")

_ROWS_AT_ONCE = 8192
_SIMPLE = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "text": pa.string(),
    "bytes": pa.binary(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "datetime": pa.timestamp("us"),
    "instant": pa.timestamp("us", "UTC"),
}


def _type_of(holds: tuple[Any, ...]) -> Any:
    """`None` if Arrow has no type that holds such values as they are."""
    match holds:
        # Neither Polars nor DuckDB takes a wider one.
        case ("decimal", digits, scale) if digits <= 38:
            return pa.decimal128(38, scale)
        case ("list", item):
            return None if (inner := _type_of(item)) is None else pa.list_(inner)
        case ("record", fields):
            types = {name: _type_of(one) for name, one in fields}
            return pa.struct(types) if types and all(one is not None for one in types.values()) else None
    return _SIMPLE.get(holds[0])


@lru_cache(maxsize=1024)
def _origin_of(arrow_type: Any) -> str:
    return str(pa.schema({"": arrow_type}).serialize().to_pybytes().hex())


@lru_cache(maxsize=1024)
def _type_from(origin: str) -> Any:
    return pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(origin))).types[0]


@lru_cache(maxsize=1024)
def _cast_as(arrow_type: Any) -> tuple[str, int, int] | None:
    """The record type of an Arrow type that casts to text and back, with its precision and scale."""
    is_a = pa.types
    if is_a.is_uint64(arrow_type):
        return "decimal", 20, 0
    if is_a.is_decimal(arrow_type) and arrow_type.scale >= 0:
        return "decimal", arrow_type.precision, arrow_type.scale
    if is_a.is_timestamp(arrow_type):
        return "instant" if arrow_type.tz else "datetime", 0, 0
    tests = {
        "boolean": [is_a.is_boolean],
        "integer": [is_a.is_integer],
        "float": [is_a.is_floating],
        "date": [is_a.is_date32],
        "text": [is_a.is_string, is_a.is_large_string, is_a.is_string_view],
    }
    return next(
        ((name, 0, 0) for name, each in tests.items() if any(test(arrow_type) for test in each)), None
    )


def stream_of(records: _core.RecordSet) -> Any:
    types = {
        name: _type_from(origin) if origin else _type_of(holds) for name, holds, origin in records.fields()
    }
    forms = ["json" if one is None else "text" if _cast_as(one) else "objects" for one in types.values()]
    schema = pa.schema({name: pa.json_() if one is None else one for name, one in types.items()})
    arrow_types = schema.types

    def array(values: Any, form: str, count: int, arrow_type: Any) -> Any:
        if form == "objects":
            return array_of(values, arrow_type)
        return pa.Array.from_buffers(pa.string(), count, [*map(pa.py_buffer, values)]).cast(arrow_type)

    def convert(count: int, values: list[list[Any]]) -> Any:
        if not forms:
            return pa.RecordBatch.from_struct_array(pa.array([{}] * count, pa.struct([])))
        columns = zip(values, forms, arrow_types, strict=True)
        return pa.record_batch([array(one, form, count, to) for one, form, to in columns], schema=schema)

    return pa.RecordBatchReader.from_batches(schema, starmap(convert, records.columns(forms)))


def _column(name: str, array: Any) -> tuple[str, tuple[str, int, int], str | None, object]:
    if pa.types.is_dictionary(array.type):
        # Polars keeps its categories as views, which Arrow cannot pick from.
        is_view = array.type.value_type == pa.string_view()
        array = (array.dictionary.cast(pa.string()) if is_view else array.dictionary).take(array.indices)
    if isinstance(array.type, pa.JsonType):
        return (
            name,
            ("", 0, 0),
            None,
            [text and json.loads(text, parse_float=_exact) for text in array.to_pylist()],
        )
    holds, origin = _cast_as(array.type), _origin_of(array.type)
    if holds is None:
        return name, ("", 0, 0), origin, values_of(array)
    if holds[0] == "instant":
        array = array.cast(pa.timestamp(array.type.unit, "UTC"))
    text = array.cast(pa.string())
    if holds[0] in ("instant", "datetime", "date") and pc.any(pc.starts_with(text, "<")).as_py():
        raise ValueError(f"the column {name!r} has an infinite date, or one too far off to be written")
    if holds[0] in ("instant", "datetime"):
        text = pc.replace_substring_regex(pc.replace_substring(text, " ", "T"), r"\.0+(Z?)$", r"\1")
    # A slice shares the buffers of its whole, and this copies out its own part.
    valid, offsets, data = (
        b"" if one is None else one.to_pybytes() for one in pa.concat_arrays([text]).buffers()
    )
    return name, holds, None if holds[0] == "text" else origin, (valid or None, offsets, data)


def _exact(text: str) -> float | Decimal:
    return float(text) if repr(float(text)) == text else Decimal(text)


def parts_of(table: Any) -> Iterator[_core.RecordSet]:
    if hasattr(table, "reset_index"):
        # An index of pandas is data if it has a name, as after `groupby`, and otherwise only row numbers.
        table = table.reset_index(drop=not any(table.index.names))
    with pa.RecordBatchReader.from_stream(table) as stream:
        names = stream.schema.names
        is_empty = True
        for batch in stream:
            for start in range(0, len(batch), _ROWS_AT_ONCE):
                part, is_empty = batch.slice(start, _ROWS_AT_ONCE), False
                yield _core.RecordSet.of_columns(
                    len(part), list(map(_column, names, part.columns, strict=False))
                )
        if is_empty:
            yield _core.RecordSet.of_columns(
                0, [_column(one.name, pa.nulls(0, one.type)) for one in stream.schema]
            )
