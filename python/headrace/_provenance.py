"""How much provenance is kept, and the story of one FlowFile."""

from dataclasses import dataclass
from datetime import timedelta

from headrace import _core
from headrace._drawing import Drawn
from headrace._table import Events
from headrace._units import Duration, Size


@dataclass(frozen=True)
class Retention:
    """How much provenance is kept: 30 days and 1 GB by default. A 32nd of `size` more is kept for replay."""

    age: Duration | None = None
    size: Size | None = None


def as_retention(given: Retention | str | timedelta | None) -> Retention:
    if isinstance(given, Retention):
        return given
    if isinstance(given, int | float):
        raise TypeError(
            f'retention={given} could be seconds or bytes. Give a unit, as in "7 days" or "500 MB"'
        )
    is_size = isinstance(given, str) and given.strip().upper().endswith("B")
    return Retention(size=str(given)) if is_size else Retention(age=given)


@dataclass(frozen=True)
class Lineage(Drawn):
    """The events of a FlowFile, its ancestors and its descendants, oldest first."""

    uuid: str
    events: Events

    def to_svg(self) -> str:
        return _core.draw_lineage(self.uuid, self.events)

    def __repr__(self) -> str:
        return "\n  ".join([f"Lineage of {self.uuid}:", *map(repr, self.events)])
