"""Describing a flow. Nothing here runs."""

import json
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from headrace import _core
from headrace._component import Component, Json, OnError, Processor, Service
from headrace._drawing import Drawn
from headrace._native import Native
from headrace._origin import Finding, GroupOrigin, Origin
from headrace._placeholder import Placeholder
from headrace._properties import Properties
from headrace._settings import Partition, Retry, connection_settings, processor_settings
from headrace._units import Duration, PathLike, Size, as_names, parameter_text
from headrace.errors import InvalidFlowError

if TYPE_CHECKING:
    from headrace._listen_ports import ListenPorts
    from headrace._report import Report


@dataclass(frozen=True)
class Connection:
    """A queue from one component to another. `settings` are in NiFi's layout."""

    id: str
    source: str
    destination: str
    relationships: tuple[str, ...]
    settings: Json = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Unavailable:
    """A stored component whose code is not here."""

    reason: str


type Member = Component | Native | Placeholder | Unavailable | Flow


@dataclass
class Entry:
    #: The list of a NiFi process group that it belongs in, such as `processors`.
    kind: str
    member: Member | None = None
    settings: Json = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    #: Set if it was loaded from a file, or has replaced one that was.
    origin: Origin | None = None

    def identifier(self, name: str) -> str:
        return str(self.settings.get("identifier", name))

    @property
    def is_disabled(self) -> bool:
        return self.kind == "processors" and self.settings.get("scheduledState") == "DISABLED"

    @property
    def terminated(self) -> list[str]:
        return list(self.settings.get("autoTerminatedRelationships", ()))

    def relationships(self) -> list[str]:
        member = self.member
        return [*member._relationships(), *member._routes()] if isinstance(member, Processor | Native) else []

    def succeed(self, earlier: Entry) -> None:
        """Takes on the identity and the settings of the loaded component that it replaces."""
        inherited, own = dict(earlier.settings), self.relationships()
        for key in {"autoTerminatedRelationships", "retriedRelationships"} & inherited.keys():
            inherited[key] = [name for name in inherited[key] if name in own]
        if self.kind != earlier.kind:
            inherited = {"identifier": inherited["identifier"]}
        self.settings, self.origin = inherited | self.settings, earlier.origin


def _check_name(what: str, name: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f"{what} must be str, not {type(name).__name__}")
    if not name or "." in name or "/" in name:
        raise InvalidFlowError(
            f'{name!r} cannot be {what}: it must not be empty, and "." and "/" are reserved'
        )


class Flow(Drawn):
    """Components and the connections between them.

    A component's name is its identity across restarts, and queued data belongs to its connection's id.
    `parameters` are what `#{name}` stands for in properties. A nested flow also sees those around it.
    """

    def __init__(self, *, parameters: Mapping[str, object] | None = None) -> None:
        self.parameters: MutableMapping[str, object] = dict(parameters or {})
        self._entries: dict[str, Entry] = {}
        self._connections: dict[str, Connection] = {}
        self._identifier: str | None = None
        self._findings: list[Finding] = []
        self._origin: GroupOrigin | None = None

    @staticmethod
    def load(path: PathLike, *, ignore: str | Iterable[str] = ()) -> Flow:
        """Reads NiFi's `flow.json.gz`, a flow definition or a registry snapshot. It imports and runs nothing.

        A type that is not here becomes a `Placeholder`. `report` says what will not run, and an engine refuses
        a flow with a setting that it cannot follow, unless `ignore` names that setting.
        """
        from headrace._nifi.reading import load

        return load(path, as_names(ignore))

    def save(self, path: PathLike, *, properties: Properties | None = None) -> "Report":
        """Writes a NiFi flow definition, or a `flow.json.gz` if the name ends in `.gz`.

        Secrets are left out, unless it is a `flow.json.gz` and `properties` has a `nifi.sensitive.props.key`.
        Returns what NiFi will not run, or will run differently.
        """
        from headrace._nifi.writing import save

        return save(self, path, properties)

    def report(self, *, properties: Properties | None = None) -> "Report":
        """All that will not run, and why. `properties` are the engine's, for their key to `enc{...}` values."""
        from headrace._hosting import report_on

        return report_on(self, properties)

    def listen_ports(self, *, listen_host: str = "127.0.0.1") -> "ListenPorts":
        """What it will listen on, without running anything. `listen_host` is that of its engine."""
        from headrace._listen_ports import listen_ports

        return listen_ports(self, listen_host=listen_host)

    def add[M: Member](
        self,
        name: str,
        processor: M,
        concurrency: int = 1,
        *,
        schedule: Duration | None = None,
        retry: int | Retry | None = None,
        penalty: Duration | None = None,
        on_error: OnError | None = None,
        replace: bool = False,
    ) -> M:
        """Adds a processor, a controller service, or another flow as a group, and returns it.

        Args:
            concurrency: How many triggers may run at once. More than one gives up order.
            schedule: A pause between triggers, or a cron expression with seconds, such as `"0 0 6 * * ?"`.
            retry: How often to try a FlowFile again before `failure` or the error queue gets it.
            penalty: How long `session.penalize` delays a FlowFile. 30 seconds by default.
            on_error: Overrides the processor's own `on_error`.
            replace: Takes the place of the component of that name, and keeps its connections.
        """
        if isinstance(processor, Flow):
            if self in processor._groups().values():
                raise InvalidFlowError(f"{name!r}: a flow cannot contain itself")
            entry = Entry("processGroups", processor)
        elif isinstance(processor, Service) or (
            isinstance(processor, Native) and processor._declaration["is_service"]
        ):
            entry = Entry("controllerServices", processor)
        elif isinstance(processor, Component | Native):
            can_fail = isinstance(processor, Processor | Native) and "failure" in processor._relationships()
            settings = processor_settings(concurrency, schedule, retry, penalty, on_error, can_fail)
            entry = Entry("processors", processor, settings)
        else:
            hint = (
                ". Call it to make one"
                if isinstance(processor, type)
                else ". Wrap a function in Transform or Route"
            )
            raise TypeError(
                f"{name!r} must be a processor, a controller service or a Flow, not {processor!r}{hint}"
            )
        owner, name = self._owner_of(name) if replace else (self, name)
        owner._put(name, entry, replace)
        return processor

    def input(self, name: str) -> None:
        """Adds a port that `engine.send`, or the flow around this one, feeds."""
        self._put(name, Entry("inputPorts"))

    def output(self, name: str) -> None:
        """Adds a port that `engine.receive`, or the flow around this one, takes from."""
        self._put(name, Entry("outputPorts"))

    def funnel(self, name: str) -> None:
        """Adds a point at which several connections become one."""
        self._put(name, Entry("funnels"))

    def connect(
        self,
        source: str,
        destination: str,
        relationships: str | Iterable[str] = "success",
        *,
        id: str | None = None,
        max_count: int | None = None,
        max_size: Size | None = None,
        prioritizers: str | Iterable[str] = (),
        expiration: Duration | None = None,
        load_balance: Literal["round_robin", "single_node"] | Partition | None = None,
    ) -> Connection:
        """Queues what `source` sends to `relationships` for `destination`.

        A nested flow's port is `"group/port"`, or just `"group"` if it has one. A relationship that has
        several connections gives each its own clone.

        Args:
            id: What queued data belongs to. `"source-destination"` by default.
            max_count: The source waits while this many are queued. 10,000 by default, and 0 for no limit.
            max_size: The same for their content. 1 GB by default.
            prioritizers: Any of `"priority"` (the attribute, lowest first), `"oldest"`, `"newest"` and `"fifo"`,
                or their NiFi names. Without any, the queue is first in, first out.
            expiration: FlowFiles are dropped once they are this old.
            load_balance: How a cluster would spread the queue. A single engine ignores it.
        """
        if not (isinstance(source, str) and isinstance(destination, str)):
            raise TypeError("connect takes the names of components")
        if id is not None:
            _check_name("a connection's id", id)
        id = id or f"{source}-{destination}"
        if id in self._connections:
            raise InvalidFlowError(f"there is already a connection {id!r}. Give this one its own id=")
        settings = connection_settings(max_count, max_size, prioritizers, expiration, load_balance)
        self._connections[id] = Connection(id, source, destination, as_names(relationships), settings)
        return self._connections[id]

    def terminate(self, name: str, *relationships: str) -> None:
        """Drops what a processor sends to these relationships, or to `success` if none is named.

        Without this, a relationship that is not connected keeps its FlowFiles in a held queue.
        """
        owner, own_name = self._owner_of(name)
        entry = owner._entries.get(own_name)
        if entry is None or entry.kind != "processors":
            raise InvalidFlowError(f"there is no processor {name!r} whose relationships could be terminated")
        names = {name for given in relationships or ["success"] for name in as_names(given)}
        entry.settings["autoTerminatedRelationships"] = sorted(names | {*entry.terminated})

    @property
    def processors(self) -> Mapping[str, Member]:
        """By name, with those of nested flows as `"group/name"`."""
        return {
            path: entry.member for path, entry in self._walk() if entry.kind == "processors" and entry.member
        }

    @property
    def services(self) -> Mapping[str, Member]:
        """The controller services, by the same kind of name."""
        kind = "controllerServices"
        return {path: entry.member for path, entry in self._walk() if entry.kind == kind and entry.member}

    @property
    def groups(self) -> Mapping[str, Flow]:
        """The nested flows, by the same kind of name."""
        return {path: entry.member for path, entry in self._walk() if isinstance(entry.member, Flow)}

    @property
    def connections(self) -> Mapping[str, Connection]:
        """By id, with those of nested flows as `"group/id"`."""
        return {
            prefix + one.id: Connection(
                prefix + one.id,
                prefix + one.source,
                prefix + one.destination,
                one.relationships,
                one.settings,
            )
            for prefix, group in self._groups().items()
            for one in group._connections.values()
        }

    def to_svg(self) -> str:
        return _core.draw_flow(self._group_json())

    def _group_json(self) -> str:
        from headrace._definition import to_definition

        return json.dumps(to_definition(self)[0])

    def _put(self, name: str, entry: Entry, replace: bool = False) -> None:
        _check_name("a name", name)
        if (earlier := self._entries.get(name)) and not replace:
            raise InvalidFlowError(f"the flow already has a {name!r}. Pass replace=True to take its place")
        if earlier and earlier.origin:
            entry.succeed(earlier)
        elif earlier and entry.kind == "processors" and earlier.terminated:
            entry.settings["autoTerminatedRelationships"] = earlier.terminated
        self._entries[name] = entry

    def _owner_of(self, path: str) -> tuple[Flow, str]:
        prefix, slash, name = path.rpartition("/")
        group = self._groups().get(prefix + slash)
        return (self, path) if group is None else (group, name)

    def _groups(self, prefix: str = "") -> dict[str, Flow]:
        """This flow and those nested in it, by what their names start with."""
        groups = {prefix: self}
        for name, entry in self._entries.items():
            if isinstance(entry.member, Flow):
                groups |= entry.member._groups(f"{prefix}{name}/")
        return groups

    def _connected(self) -> dict[str, set[str]]:
        """The relationships that lead somewhere, by source."""
        connected: dict[str, set[str]] = {}
        for connection in self._connections.values():
            connected.setdefault(connection.source, set()).update(connection.relationships)
        return connected

    def _walk(self) -> Iterator[tuple[str, Entry]]:
        for prefix, group in self._groups().items():
            yield from ((prefix + name, entry) for name, entry in group._entries.items())

    def _parameter_texts(self) -> dict[str, str | None]:
        return {
            name: None if value is None else parameter_text(value) for name, value in self.parameters.items()
        }

    def __repr__(self) -> str:
        lines = [f"  {name}: {member!r}" for name, member in self.processors.items()]
        lines += [
            f"  {one.source} -> {one.destination} ({', '.join(one.relationships)})"
            for one in self.connections.values()
        ]
        return "\n".join(["Flow:", *lines]) if lines else "Flow()"
