"""Durations, sizes, times and names, in each form that callers may give them."""

import math
import os
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from headrace import _core
from headrace._secret import Secret

type Duration = str | timedelta | float
type Size = str | int
type PathLike = str | os.PathLike[str]

_FOREVER = timedelta(days=365 * 500)


def to_timedelta(value: Duration) -> timedelta:
    if isinstance(value, str):
        return _core.parse_duration(value)
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if math.isnan(seconds) or seconds < 0:
        raise ValueError(f"{value!r} is not a duration of zero or more")
    return timedelta(seconds=min(seconds, _FOREVER.total_seconds()))


def to_timeout(value: Duration | None) -> timedelta | None:
    return None if value is None else to_timedelta(value)


def duration_text(value: Duration) -> str:
    """As NiFi spells it. Text is left for validation to judge, since it may hold a parameter."""
    if isinstance(value, str):
        return value
    millis = to_timedelta(value) / timedelta(milliseconds=1)
    return (
        f"{millis // 1000:.0f} sec" if millis % 1000 == 0 else f"{millis:.3f}".rstrip("0").rstrip(".") + " ms"
    )


def size_text(value: Size) -> str:
    return value if isinstance(value, str) else f"{value} B"


def to_microseconds(moment: datetime | Duration) -> int:
    """A `datetime` (local, if it has no zone), seconds since 1970, or a duration before now."""
    if isinstance(moment, str | timedelta):
        moment = datetime.now(UTC) - to_timedelta(moment)
    elif not isinstance(moment, datetime):
        moment = datetime.fromtimestamp(moment, UTC)
    return max(0, (moment.astimezone(UTC) - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1))


def property_text(value: object, kind: str) -> str:
    """A property's value as a stored flow holds it."""
    if isinstance(value, Secret):
        return value._text
    if isinstance(value, bool):
        return str(value).lower()
    if kind == "duration" and isinstance(value, timedelta | int | float):
        return duration_text(value)
    if kind == "size" and isinstance(value, int):
        return size_text(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, re.Pattern):
        flags = "".join(letter for letter in "imsx" if value.flags & re.RegexFlag[letter.upper()])
        return f"(?{flags})" * bool(flags) + property_text(value.pattern, kind)
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, str | int | float):
        return str(value)
    raise TypeError(f"it takes text, a number or a path, not {type(value).__name__}")


def parameter_text(value: object) -> str:
    return property_text(value, "duration" if isinstance(value, timedelta) else "text")


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """One name stands for itself, and not for its letters."""
    return (names,) if isinstance(names, str) else tuple(names)
