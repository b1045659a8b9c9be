"""The values that a record can hold beyond those of JSON."""

from binascii import b2a_base64
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID


def duration_text(seconds: Decimal) -> str:
    return f"{'-' * (seconds < 0)}PT{abs(seconds).normalize():f}S"


def simpler(value: Any, default: Callable[[Any], object] | None) -> tuple[str, object]:
    """The name of a value's type and its text, or no name and another value that stands for it."""
    if isinstance(value, datetime):
        return "datetime" if value.utcoffset() is None else "instant", value.isoformat()
    if isinstance(value, date):
        return "date", value.isoformat()
    if isinstance(value, time):
        return "time" if value.utcoffset() is None else "text", value.isoformat()
    if isinstance(value, timedelta):
        return "text", duration_text(Decimal(value // timedelta(microseconds=1)).scaleb(-6))
    if isinstance(value, bytes | bytearray | memoryview):
        return "bytes", b2a_base64(value, newline=False).decode()
    if isinstance(value, UUID):
        return "text", str(value)
    if isinstance(value, Mapping):
        return "", dict(value)
    if default is None:
        raise TypeError(f"a record cannot hold a value of type {type(value).__name__}")
    return "", default(value)
