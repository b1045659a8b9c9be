"""The Arrow values that Python would round, or that a record cannot hold as Python has them. They cross as text."""

import re
from datetime import time
from decimal import Decimal
from functools import lru_cache
from typing import Any
from uuid import UUID

from headrace._extras import need
from headrace.records._values import duration_text

pa = need("pyarrow", "arrow")

_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_INTERVAL = re.compile(r"P(.+)M(.+)DT(.+)S")


@lru_cache(maxsize=1024)
def _is_special(arrow_type: Any) -> bool:
    """Whether it is such a type, or has one inside."""
    if pa.types.is_map(arrow_type) and arrow_type.key_type not in (pa.string(), pa.large_string()):
        return True
    return (
        getattr(arrow_type, "unit", None) == "ns"
        or pa.types.is_duration(arrow_type)
        or arrow_type in (pa.uuid(), pa.month_day_nano_interval())
        or any(_is_special(arrow_type.field(n).type) for n in range(arrow_type.num_fields))
    )


def values_of(array: Any) -> list[Any]:
    return list(map(_plain, array)) if _is_special(array.type) else array.to_pylist(maps_as_pydicts="strict")


def array_of(values: list[Any], arrow_type: Any) -> Any:
    """Undoes `values_of`."""
    if not _is_special(arrow_type):
        return pa.array(values, arrow_type)
    return pa.array([_restored(one, arrow_type) for one in values], _storage(arrow_type)).view(arrow_type)


def _storage(arrow_type: Any) -> Any:
    """The same without UUIDs, of which Arrow cannot build a list or a struct."""
    if pa.types.is_struct(arrow_type):
        return pa.struct([field.with_type(_storage(field.type)) for field in arrow_type])
    if pa.types.is_map(arrow_type):
        return pa.map_(_storage(arrow_type.key_type), _storage(arrow_type.item_type))
    if pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type):
        return (pa.list_ if pa.types.is_list(arrow_type) else pa.large_list)(_storage(arrow_type.value_type))
    return arrow_type.storage_type if arrow_type == pa.uuid() else arrow_type


def _seconds(count: int, unit: str) -> Decimal:
    return Decimal(count).scaleb(-_DIGITS[unit]).normalize()


def _count(seconds: str, unit: str) -> int:
    return int(Decimal(seconds).scaleb(_DIGITS[unit]))


def _plain(scalar: Any) -> Any:
    kind = scalar.type
    if not (scalar.is_valid and _is_special(kind)):
        return scalar.as_py(maps_as_pydicts="strict")
    if pa.types.is_struct(kind):
        return {name: _plain(one) for name, one in scalar.items()}
    if pa.types.is_map(kind):
        pairs = {_key_text(pair[0]): _plain(pair[1]) for pair in scalar.values}
        if len(pairs) < len(scalar):
            raise ValueError("a map has a key twice")
        return pairs
    if kind.num_fields:
        return list(map(_plain, scalar.values))
    if pa.types.is_duration(kind):
        return duration_text(_seconds(scalar.value, kind.unit))
    if pa.types.is_interval(kind):
        months, days, nanoseconds = scalar.as_py()
        return f"P{months}M{days}DT{_seconds(nanoseconds, 'ns'):f}S"
    if kind == pa.uuid():
        return str(scalar.as_py())
    if scalar.value % 1000:
        in_utc = scalar.cast(pa.timestamp("ns", "UTC")) if getattr(kind, "tz", None) else scalar
        return in_utc.cast(pa.string()).as_py().replace(" ", "T")
    return scalar.cast(pa.time64("us") if pa.types.is_time(kind) else pa.timestamp("us", kind.tz)).as_py()


def _key_text(key: Any) -> str:
    return str(_plain(key) if _is_special(key.type) else key.cast(pa.string()).as_py())


def _restored_key(text: str, kind: Any) -> Any:
    if _is_special(kind):
        return _restored(text, kind)
    return time.fromisoformat(text) if pa.types.is_time(kind) else pa.scalar(text).cast(kind).as_py()


def _restored(value: Any, kind: Any) -> Any:
    if value is None or not _is_special(kind):
        return value
    if pa.types.is_struct(kind):
        return {field.name: _restored(value.get(field.name), field.type) for field in kind}
    if pa.types.is_map(kind):
        return [
            (_restored_key(key, kind.key_type), _restored(one, kind.item_type)) for key, one in value.items()
        ]
    if kind.num_fields:
        return [_restored(one, kind.value_type) for one in value]
    if pa.types.is_duration(kind):
        return _count(value.replace("PT", "").removesuffix("S"), kind.unit)
    if parts := pa.types.is_interval(kind) and _INTERVAL.fullmatch(value):
        return int(parts[1]), int(parts[2]), _count(parts[3], "ns")
    if kind == pa.uuid():
        return UUID(value).bytes
    if pa.types.is_time(kind):
        return pa.scalar(f"1970-01-01T{value}").cast(pa.timestamp("ns")).value
    return pa.scalar(str(value)).cast(kind).value
