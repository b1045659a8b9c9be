"""A cluster, as its user sees it."""

import os
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Self

from headrace._audit import History
from headrace._connector import Deployable, as_connector
from headrace._content import Content, Item, as_items
from headrace._listen_ports import ListenPorts
from headrace._persistence import FlowPersistenceProvider
from headrace._plan import Plan
from headrace._properties import Properties, load_properties
from headrace._provenance import Retention
from headrace._providers import Audit
from headrace._queues import Batch
from headrace._server import Server
from headrace._status import Status
from headrace._table import FlowFiles
from headrace._units import Duration, PathLike, as_names, to_timedelta
from headrace.cluster._coordinator import Coordinator
from headrace.cluster._courier import PREVIOUS_UUID
from headrace.cluster._deadline import Deadline
from headrace.cluster._loading import loaded
from headrace.cluster._member import Member
from headrace.cluster._node import Assignment
from headrace.cluster._queues import ClusterQueue
from headrace.cluster._ray import RayRuntime
from headrace.cluster._receiving import drain, receive
from headrace.cluster._results import NodeEvent, NodeEvents, NodeLineage, combined, oldest_first
from headrace.cluster._runtime import Runtime
from headrace.errors import EngineTimeoutError, NodeUnavailableError, NotFoundError

_MOST_NODES = 256
_ANSWER_SECONDS = 10
_SEND_SLICE_SECONDS = 1
#: What the properties begin with that concern the nodes. The providers are the coordinator's alone.
_NODE_PROPERTIES = ("headrace.", "nifi.sensitive.")


class Cluster:
    """Runs a flow on several nodes, each a Ray actor with an engine and a store of its own.

    It is used like an `Engine`, and its nodes live as long as it does. Nothing runs until it is started.

    Args:
        flow: A `Flow`, a `Connector`, or a function that returns a flow. It is pickled for the nodes.
        nodes: How many to run on this machine, 3 by default. For several machines, a Ray custom resource for
            each node, which only the machine with its disk has. An existing cluster keeps the nodes that it has.
        directory: Each node keeps its store in a folder of this, on its own machine.
        every_node: Sources to run on every node. Listeners and ConsumeKafka do anyway, and others run on one.
        keyed_state: Processors whose state keys are values of the attribute that their input is partitioned by,
            so that their state can follow when a node is added or retired.
        restart_timeout: How long a call waits for a node to start, or to come back.

    The others are as for `Engine`.
    """

    def __init__(
        self,
        flow: Deployable,
        nodes: int | Sequence[str] | None = None,
        *,
        directory: PathLike,
        start: bool = False,
        every_node: Collection[str] = (),
        keyed_state: Collection[str] = (),
        restart_timeout: Duration = 120,
        retention: Retention | str | timedelta | None = None,
        allow_downgrade: bool = False,
        flow_persistence: FlowPersistenceProvider | None = None,
        audit: Audit | None = None,
        user: str | None = None,
        listen_host: str | None = None,
        properties: Properties | None = None,
    ) -> None:
        connector, resources, settings = as_connector(flow), _resources(nodes), load_properties(properties)
        shared = {"listen_host": listen_host, "allow_downgrade": allow_downgrade, "user": user}
        for_nodes = {name: value for name, value in settings.items() if name.startswith(_NODE_PROPERTIES)}
        options = shared | {"retention": retention, "properties": for_nodes}
        providers = shared | {"flow_persistence": flow_persistence, "audit": audit, "properties": settings}
        self.directory = os.path.realpath(directory)
        self._coordinator = Coordinator(
            Path(self.directory),
            Assignment(b"", options, frozenset(as_names(every_node)), frozenset(as_names(keyed_state))),
            to_timedelta(restart_timeout).total_seconds(),
        )
        try:
            self._coordinator.open(connector, resources, self._runtime, providers)
            if start:
                self.start()
        except BaseException:
            self.close(timeout=1)
            raise

    def _runtime(self) -> Runtime:
        return RayRuntime()

    @property
    def nodes(self) -> list[str]:
        """Their names. The first takes the sends, and runs the single-node sources."""
        return [member.name for member in self._coordinator.members]

    def start(self, name: str | None = None, *, timeout: Duration | None = None) -> None:
        """Starts one processor or group, or everything, on every node."""
        self._coordinator.set_running(self._within(name), True, Deadline(timeout))

    def stop(self, name: str | None = None, *, timeout: Duration | None = None) -> None:
        self._coordinator.set_running(self._within(name), False, Deadline(timeout))

    def _within(self, name: str | None) -> list[str]:
        names = self._coordinator.layout.entries
        found = [one for one in names if name is None or f"{one}/".startswith(f"{name}/")]
        if name is not None and not found:
            raise NotFoundError(f"there is no processor or group {name!r}. There are: {', '.join(names)}")
        return found

    def run_until_idle(self, timeout: Duration | None = None, *, timers: bool = True) -> Status:
        """As for an engine, until every node is idle and nothing is between them."""
        self._coordinator.run_until_idle(timers, Deadline(timeout))
        return self.status()

    def close(self, *, timeout: Duration | None = 30) -> None:
        """Ends the nodes. What they hold stays on their disks."""
        self._coordinator.close(None if timeout is None else to_timedelta(timeout).total_seconds())

    def update(
        self, flow: Deployable, *, timeout: Duration | None = 60, allow_downgrade: bool = False
    ) -> dict[str, Plan]:
        """Evolves to a new flow, and returns each node's plan. If any node would refuse, none is changed.

        The whole cluster pauses meanwhile. `timeout` limits the wait for what is between nodes to arrive.
        """
        return self._coordinator.update(as_connector(flow), Deadline(timeout), allow_downgrade)

    def add_node(self, resource: str | None = None, *, timeout: Duration | None = 300) -> str:
        """Adds a node, hands it its share of the keys with their FlowFiles and state, and returns its name.

        The whole cluster pauses meanwhile. If something cannot move safely, `EvolutionError` says what.
        """
        return self._coordinator.add_node(resource, Deadline(timeout))

    def retire_node(self, name: str, *, timeout: Duration | None = 300) -> None:
        """Hands all that a node holds to the others, as `add_node` does, and ends it."""
        self._coordinator.retire_node(name, Deadline(timeout))

    def send(
        self,
        port: str,
        content: Content,
        attributes: Mapping[str, str] | None = None,
        *,
        timeout: Duration | None = None,
        dedupe_key: str | None = None,
    ) -> str:
        """Queues one FlowFile on the first node, once, even if that restarts meanwhile. Returns its uuid there."""
        [item] = loaded([(content, attributes)])
        return str(self._send("send", (port, *item), timeout, dedupe_key))

    def send_many(
        self,
        port: str,
        items: Iterable[Item],
        *,
        content: str | None = None,
        attributes: str | Iterable[str] | None = None,
        timeout: Duration | None = None,
        dedupe_key: str | None = None,
    ) -> int:
        """Like `send` for up to 512 MB of contents or `(content, attributes)` pairs, or a frame. All or nothing."""
        items = as_items(items, content, attributes)
        return int(self._send("send_many", (port, loaded(items)), timeout, dedupe_key))

    def _send(
        self, method: str, arguments: tuple[object, ...], timeout: Duration | None, key: str | None
    ) -> Any:
        deadline, key = Deadline(timeout), uuid.uuid4().hex if key is None else key
        # In slices, so that a send that waits for room does not hold up the change that would make some.
        while True:
            try:
                with self._coordinator.gate.passing():
                    wait = deadline.at_most(_SEND_SLICE_SECONDS)
                    return self._coordinator.members[0].ask(method, *arguments, timeout=wait, dedupe_key=key)
            except EngineTimeoutError:
                if deadline.left == 0:
                    raise

    def receive(
        self, source: str, limit: int = 1000, timeout: Duration | None = 0
    ) -> AbstractContextManager[Batch]:
        """Takes a batch from one node that has any, for a `with` block. The nodes that are up take turns.

        If that node dies before the block ends, the end raises `NodeUnavailableError`, and the batch may come again.
        """
        return receive(self._coordinator, source, limit, Deadline(timeout))

    def drain(self, source: str) -> FlowFiles:
        """Takes all that is in an output port or a held queue, node by node.

        Whatever a node that dies meanwhile has handed out is returned, and may also come again.
        """
        return drain(self._coordinator, source)

    def queue(self, id: str) -> ClusterQueue:
        """A connection, a held queue or an output port, on all nodes together."""
        return ClusterQueue(self._coordinator, id)

    def status(self, node: str | None = None) -> Status:
        """That of one node, or all of them added up. A node that does not answer is among its problems."""
        if node is not None:
            return combined({node: self._coordinator.member(node).ask("status")}, [])
        answers = self._poll("status")
        problems = self._coordinator.registry.status().problems + [
            f"{one.name}: {one.problem or 'it does not answer, so what it holds is not counted'}"
            for one in self._coordinator.members
            if one.problem or one.name not in answers
        ]
        return combined(answers, problems)

    def listen_ports(self) -> ListenPorts:
        """Those of every node that answers, each with its `node`."""
        found = self._poll("listen_ports")
        return ListenPorts(replace(one, node=node) for node, ports in found.items() for one in ports)

    def _poll(self, method: str) -> dict[str, Any]:
        def ask(member: Member) -> Any:
            with suppress(NodeUnavailableError):
                return member.handle.call("ask", method, (), {}, timeout=_ANSWER_SECONDS)

        return {node: answer for node, answer in self._coordinator.each(ask).items() if answer is not None}

    def serve(self, port: int = 0, **settings: Any) -> Server:
        """Serves every node's listen ports, and the history, over REST. `settings` are as for `Engine.serve`."""
        return Server(self._coordinator.registry, port, listen_ports=self.listen_ports, **settings)

    def state(self, name: str) -> dict[str, dict[str, str]]:
        """A copy of a processor's state on each node."""
        return self._coordinator.each(lambda one: one.ask("state", name))

    def clear_state(self, name: str, *, node: str | None = None) -> None:
        with self._coordinator.gate.passing():
            for member in self._coordinator.members if node is None else [self._coordinator.member(node)]:
                member.ask("clear_state", name)

    def history(self, component: str | None = None, **conditions: Any) -> History:
        """The changes to the flow, as for `Engine.history`."""
        return self._coordinator.registry.history(component, **conditions)

    def provenance(
        self,
        *,
        type: str | Iterable[str] | None = None,
        uuid: str | None = None,
        component: str | None = None,
        attributes: Mapping[str, str] | None = None,
        since: datetime | Duration | None = None,
        until: datetime | Duration | None = None,
        limit: int | None = None,
    ) -> NodeEvents:
        """As for an engine, from every node, oldest first by the nodes' clocks."""
        conditions = {
            "type": type if isinstance(type, str | None) else list(type),
            "uuid": uuid,
            "component": component,
            "attributes": attributes and dict(attributes),
            "since": since,
            "until": until,
            "limit": limit,
        }
        return oldest_first(self._events("provenance", conditions), limit)

    def lineage(self, uuid: str) -> NodeLineage:
        """The story of a FlowFile, also from before and after each crossing, at which it gets a new uuid."""
        events: dict[tuple[str, int], NodeEvent] = {}
        seen, unvisited = {str(uuid)}, [str(uuid)]
        while unvisited:
            found = self._events("lineage", {"uuid": unvisited.pop()})
            events |= {(one.node, one.id): one for one in found}
            linked = {one.attributes.get(PREVIOUS_UUID) for one in found if one.type == "RECEIVE"}
            for gone in {one.uuid for one in found if one.type == "DROP"}:
                arrivals = {"type": "RECEIVE", "attributes": {PREVIOUS_UUID: gone}}
                linked |= {one.uuid for one in self._events("provenance", arrivals)}
            unvisited += filter(None, linked - seen)
            seen.update(unvisited)
        return NodeLineage(str(uuid), oldest_first(events.values()))

    def _events(self, method: str, conditions: Mapping[str, object]) -> list[NodeEvent]:
        found = self._coordinator.each(lambda one: one.call("events", method, conditions))
        return [event for events in found.values() for event in events]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        self.close(timeout=30 if error_type is None else 2)

    def __repr__(self) -> str:
        return f"<Cluster in {self.directory}>"


def _resources(nodes: int | Sequence[str] | None) -> Sequence[str | None] | None:
    if nodes is None:
        return None
    if type(nodes) is int and 1 <= nodes <= _MOST_NODES:
        return [None] * nodes
    is_list = isinstance(nodes, list | tuple) and all(one and isinstance(one, str) for one in nodes)
    if is_list and 1 <= len(nodes) <= _MOST_NODES:  # type: ignore[arg-type]
        return nodes  # type: ignore[return-value]
    raise ValueError(f"nodes is a number from 1 to {_MOST_NODES}, or a list of Ray resources, not {nodes!r}")
