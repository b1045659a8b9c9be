"""What an engine has on record: its history, and the versions of its flow."""

from collections.abc import Callable, Mapping
from datetime import datetime

from headrace._audit import (
    Change,
    History,
    HistoryQuery,
    PreviousValue,
    SortColumn,
    parse_history,
    parse_previous_values,
)
from headrace._core import Engine, FlowEvolutionContext, SensitiveKey, Update
from headrace._hosting import host_stored
from headrace._persistence import ArchivedFlow, VersionedDataflow
from headrace._plan import Plan
from headrace._table import Table
from headrace._units import Duration, to_microseconds
from headrace._wire import ask, table_from_wire, to_datetime
from headrace.errors import NotFoundError, UsageError

type Archived = ArchivedFlow | str
type Evolve = Callable[[FlowEvolutionContext], None]


class Past:
    """The part of `Engine` that looks back."""

    _key: SensitiveKey | None
    _core: Engine

    def _update(self, update: Update, timeout: Duration | None) -> Plan:
        raise NotImplementedError

    def history(
        self,
        component: str | None = None,
        *,
        user: str | None = None,
        operation: str | None = None,
        since: datetime | Duration | None = None,
        until: datetime | Duration | None = None,
        limit: int | None = None,
        offset: int = 0,
        sort: SortColumn = "time",
        ascending: bool = False,
    ) -> History:
        """The actions that meet every condition, newest first unless `sort` or `ascending` says otherwise.

        `since` and `until` are as for `provenance`.
        """
        query = HistoryQuery(
            component=component,
            user=user,
            operation=operation,
            since=None if since is None else to_datetime(to_microseconds(since)),
            until=None if until is None else to_datetime(to_microseconds(until)),
            limit=limit,
            offset=offset,
            sort=sort,
            ascending=ascending,
        )
        return parse_history(ask(self._core, "history", query))

    def previous_values(self, component: str) -> dict[str, list[PreviousValue]]:
        """The last five values of each of a component's properties and settings, the present one first."""
        return parse_previous_values(ask(self._core, "previous_values", component))

    def purge_history(self, until: datetime | Duration) -> None:
        """Deletes the actions up to and including a time, and records that it did."""
        ask(self._core, "purge_history", to_microseconds(until))

    def archives(self) -> Table[ArchivedFlow]:
        """The saved versions of the flow, newest first."""
        return table_from_wire(ArchivedFlow, ask(self._core, "archives"), "archive")

    def saved_flow(self, archive: Archived | None = None) -> VersionedDataflow:
        """An archived version of the flow, or the one that is running."""
        return VersionedDataflow(ask(self._core, "saved_flow", _id_of(archive)))

    def compare(self, old: Archived | None, new: Archived | None = None) -> Table[Change]:
        """What changes from one archived version to another. `None` stands for the running flow."""
        return table_from_wire(Change, ask(self._core, "compare", [_id_of(old), _id_of(new)]), "change")

    def restore(
        self,
        archive: Archived,
        *,
        evolve_flow: Evolve | Mapping[str, Evolve] | None = None,
        timeout: Duration | None = 60,
    ) -> Plan:
        """Goes back to an archived version. This is an evolution like any other, and never strands data.

        `evolve_flow` says where the data of removed connections belongs: one function, or one by Connector.
        """
        hosted = {one.name: one for one in host_stored(self.saved_flow(archive), self._key)}
        if callable(evolve_flow) and len(hosted) != 1:
            raise UsageError(f"give evolve_flow as a dict by Connector. There are: {', '.join(hosted)}")
        by_name = dict.fromkeys(hosted, evolve_flow) if callable(evolve_flow) else evolve_flow or {}
        for name, function in by_name.items():
            if name not in hosted:
                raise NotFoundError(f"that flow has no Connector {name!r}. There are: {', '.join(hosted)}")
            hosted[name].evolve_flow = function
        return self._update(Update(list(hosted.values()), complete=True, allow_downgrade=True), timeout)


def _id_of(archive: Archived | None) -> str | None:
    return archive.id if isinstance(archive, ArchivedFlow) else archive
