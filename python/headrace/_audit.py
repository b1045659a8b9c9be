"""The history of who changed what."""

import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, get_args

from headrace import _core
from headrace._persistence import ProviderContext
from headrace._table import Row, Table
from headrace._wire import ask, from_wire, table_from_wire, to_wire

type SortColumn = Literal["time", "user", "component", "operation"]


@dataclass(frozen=True)
class Change:
    """One difference between two flows, as an `Action` would tell it."""

    operation: str
    component: str
    component_type: str
    details: dict[str, Any]

    def __str__(self) -> str:
        return _tell(self)


@dataclass(frozen=True)
class Action:
    """One thing that someone did to one component. Secrets in it are masked."""

    #: A 63-bit number that grows with time. Other engines draw other ids, so several may share a backend.
    id: int
    time: datetime
    user: str
    #: Such as `"Add"`, `"Configure"` or `"Start"`.
    operation: str
    component: str
    component_type: str = ""
    #: JSON data. For `"Configure"` it has `name`, `previous_value` and `value`.
    details: dict[str, Any] = field(default_factory=dict, hash=False)

    def __str__(self) -> str:
        return f"{self.time:%Y-%m-%d %H:%M:%S} {self.user}: {_tell(self)}"

    def without_values(self, property: str) -> Action:
        """A copy that holds no value of a property, for `delete_previous_values`."""
        details = dict(self.details)
        if self.operation == "Configure" and details.get("name") == property:
            details = {"name": property}
        elif property in details.get("properties", ()):
            details["properties"] = {
                name: one for name, one in details["properties"].items() if name != property
            }
        return replace(self, details=details)


def _tell(change: Action | Change) -> str:
    return ", ".join([f"{change.operation} {change.component}", *_details(change)])


def _details(change: Action | Change) -> list[str]:
    details = change.details
    if "value" in details:
        return [
            f"{details.get('name', 'version')}: {details.get('previous_value')!r} to {details['value']!r}"
        ]
    return [f"{name}: {one}" for name, one in details.items() if name != "properties" and one is not None]


@dataclass(frozen=True)
class PreviousValue:
    """A value that a property was given. As in NiFi, the newest is the present one."""

    value: str | None
    time: datetime
    user: str


class History(Table[Action]):
    """One page of actions. `total` is how many match, before paging."""

    def __init__(self, actions: Iterable[Action] = (), total: int | None = None) -> None:
        super().__init__(actions, Action)
        self.total = len(self) if total is None else total

    @property
    def actions(self) -> list[Action]:
        return list(self)

    def _title(self) -> str:
        return f"History: {len(self):,} of {self.total:,} actions"

    def _rows_to_show(self) -> Iterable[Row]:
        for action in self:
            told = {name: getattr(action, name) for name in ("time", "user", "operation", "component")}
            yield told | {"details": ", ".join(_details(action))}


@dataclass(frozen=True, kw_only=True)
class HistoryQuery:
    """The conditions all hold, and times are inclusive. Ties are sorted by time and then by id."""

    component: str | None = None
    user: str | None = None
    operation: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    sort: SortColumn = "time"
    ascending: bool = False
    offset: int = 0
    limit: int | None = None

    def __post_init__(self) -> None:
        if self.sort not in get_args(SortColumn.__value__):
            raise ValueError(
                f"cannot sort by {self.sort!r}. There are: {', '.join(get_args(SortColumn.__value__))}"
            )
        if self.offset < 0 or (self.limit or 0) < 0:
            raise ValueError("offset and limit must be zero or more")

    def matches(self, action: Action) -> bool:
        return (
            self.component in (None, action.component)
            and self.user in (None, action.user)
            and self.operation in (None, action.operation)
            and (self.since or action.time) <= action.time <= (self.until or action.time)
        )

    def apply(self, actions: Iterable[Action]) -> History:
        """Filters, sorts and pages, for a backend that cannot do so itself."""
        found = sorted(
            filter(self.matches, actions),
            key=lambda action: (getattr(action, self.sort), action.time, action.id),
            reverse=not self.ascending,
        )
        return History(found[self.offset :][: self.limit], len(found))


class AuditService:
    """Keeps an engine's history. It may be called from any thread, and from several at once.

    `add_actions` and `get_actions` are all that an engine needs from day to day.
    """

    def initialize(self, context: ProviderContext) -> None:
        """Called once, as the engine opens."""

    def add_actions(self, actions: list[Action]) -> None:
        """Stores them durably, ignoring an id that it holds. If it raises, they are offered again later."""
        raise NotImplementedError(f"{type(self).__name__} must define add_actions")

    def get_actions(self, query: HistoryQuery) -> History:
        raise NotImplementedError(f"{type(self).__name__} must define get_actions")

    def get_action(self, id: int) -> Action | None:
        return next((action for action in self.get_actions(HistoryQuery()) if action.id == id), None)

    def get_previous_values(self, component: str) -> dict[str, list[PreviousValue]]:
        """The last five values of each of a component's properties, newest first."""
        actions = list(self.get_actions(HistoryQuery(component=component)))
        return parse_previous_values(json.loads(_core.previous_values(to_wire(actions))))

    def delete_previous_values(self, property: str, component: str) -> None:
        """Removes a property's values from a component's actions, as when it has become sensitive."""
        logging.getLogger("headrace").warning(
            "The history still has the earlier values of %s of %r, which is now a secret, since %s does not "
            "define delete_previous_values",
            property,
            component,
            type(self).__name__,
        )

    def purge_actions(self, end: datetime, action: Action) -> None:
        """Deletes the actions up to and including `end` and adds `action`, both or neither."""
        raise NotImplementedError(f"{type(self).__name__} must define purge_actions")


class SqliteAuditService(AuditService):
    """The default service, for use without an engine or inside a service of your own."""

    def initialize(self, context: ProviderContext) -> None:
        self._core = _core.SqliteAuditService(context.directory)

    def add_actions(self, actions: list[Action]) -> None:
        ask(self._core, "add_actions", actions)

    def get_actions(self, query: HistoryQuery) -> History:
        return parse_history(ask(self._core, "get_actions", query))

    def get_action(self, id: int) -> Action | None:
        found = ask(self._core, "get_action", id)
        return None if found is None else from_wire(Action, found)

    def get_previous_values(self, component: str) -> dict[str, list[PreviousValue]]:
        return parse_previous_values(ask(self._core, "get_previous_values", component))

    def delete_previous_values(self, property: str, component: str) -> None:
        ask(self._core, "delete_previous_values", [property, component])

    def purge_actions(self, end: datetime, action: Action) -> None:
        ask(self._core, "purge_actions", [end, action])


def parse_history(fields: Mapping[str, Any]) -> History:
    return History((from_wire(Action, one) for one in fields["actions"]), fields["total"])


def parse_previous_values(fields: Mapping[str, Any]) -> dict[str, list[PreviousValue]]:
    return {name: table_from_wire(PreviousValue, values, "value") for name, values in fields.items()}
