"""Records as JSON, on their way to and from the engine. There, a time is microseconds in a field `*_us`."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

from headrace._table import Table
from headrace._units import to_microseconds

_EPOCH = datetime.fromtimestamp(0, UTC)


class Asked(Protocol):
    def ask(self, method: str, arguments: str) -> str: ...


def ask(core: Asked, method: str, arguments: object = None) -> Any:
    return json.loads(core.ask(method, to_wire(arguments)))


def to_wire(value: object) -> str:
    return json.dumps(value, default=_plain, allow_nan=False)


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return to_microseconds(value)
    if isinstance(value, Mapping):
        return dict(value)
    if is_dataclass(value):
        return {name + "_us" * isinstance(one, datetime): one for name, one in vars(value).items()}
    raise TypeError(f"{type(value).__name__} is not JSON data")


def to_datetime(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def from_wire[Record](make: Callable[..., Record], fields: dict[str, Any]) -> Record:
    fields.pop("conceals", None)
    for name in [name for name in fields if name.endswith("_us")]:
        time = fields.pop(name)
        fields[name.removesuffix("_us")] = None if time is None else to_datetime(time)
    return make(**fields)


def table_from_wire[Record](kind: type[Record], rows: Iterable[dict[str, Any]], noun: str) -> Table[Record]:
    return Table((from_wire(kind, row) for row in rows), kind, noun)
