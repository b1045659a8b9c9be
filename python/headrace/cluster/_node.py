"""One engine of a cluster, and the calls that it answers. Any of them may be repeated after a lost answer."""

import os
import pickle
import threading
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from itertools import accumulate
from operator import attrgetter
from typing import Any, NamedTuple

from headrace import _core
from headrace._connector import DEFAULT, Connector, built_flow
from headrace._engine import Engine
from headrace._plan import Plan, plan_evolution
from headrace._queues import Batch, Receiving
from headrace._table import FlowFiles, Table
from headrace.cluster._courier import LARGEST_BYTES, PREVIOUS_UUID, Parcel
from headrace.cluster._handover import Handover, Move
from headrace.cluster._layout import COURIER, HANDOVER, INBOX, OUTBOX, Layout
from headrace.cluster._results import NodeEvent, NodeFlowFile
from headrace.cluster._rewriting import for_node
from headrace.cluster._runtime import Handle
from headrace.errors import EngineTimeoutError, NodeUnavailableError, NotFoundError, StoreError

#: A killed node can go on for a moment, and holds its store's lock until it has really gone.
_LOCK_SECONDS = 30
_ANSWER_SECONDS = 30
_ROOM_WAIT = timedelta(seconds=0.5)


@dataclass(frozen=True)
class Assignment:
    """All that a blank node needs in order to carry on."""

    #: The pickled Connector.
    code: bytes
    engine_options: Mapping[str, Any]
    every_node: frozenset[str]
    keyed_state: frozenset[str]
    #: The first runs the solitary sources.
    peers: Mapping[str, Handle] = field(default_factory=dict)
    owners: Sequence[str] = ()
    #: The nodes whose stores must exist.
    established: frozenset[str] = frozenset()
    running: frozenset[str] = frozenset()
    #: The couriers run although nothing else does, and the inboxes take all that comes.
    is_flushing: bool = False
    #: How long to wait for the processors that are to stop.
    stop_timeout: timedelta | None = None


class Traffic(NamedTuple):
    #: Changes whenever a parcel arrives.
    last_arrival: uuid.UUID
    #: How many FlowFiles are in parcels, and how many in outboxes.
    packed: int
    waiting: int


class _Opened(NamedTuple):
    engine: Engine
    layout: Layout
    assignment: Assignment


class Node:
    def __init__(self, name: str, directory: str) -> None:
        self.name, self._directory = name, directory
        self._opened: _Opened | None = None
        self._configuring, self._closed = threading.Lock(), threading.Event()
        self._last_arrival = uuid.uuid4()
        self._leases: dict[str, tuple[Receiving, Batch]] = {}

    @property
    def _open(self) -> _Opened:
        if (opened := self._opened) is None:
            raise NodeUnavailableError(f"{self.name} has not opened its store yet")
        return opened

    @property
    def _engine(self) -> Engine:
        return self._open.engine

    @property
    def _layout(self) -> Layout:
        return self._open.layout

    @property
    def _assignment(self) -> Assignment:
        return self._open.assignment

    @property
    def nodes(self) -> list[str]:
        return list(self._assignment.peers)

    @property
    def owners(self) -> Sequence[str]:
        return self._assignment.owners

    def has_store(self) -> bool:
        return os.path.isdir(self._directory) and bool(os.listdir(self._directory))

    def plan(
        self, assignment: Assignment, rebalanced: Sequence[str], spreads: Mapping[str, list[str]]
    ) -> Plan | None:
        """What `configure` would do to the flow. The connections in `rebalanced` are spread in a new way."""
        if not self._check_store(assignment):
            return None
        connector, layout = self._build(assignment)
        plan = plan_evolution(
            self._directory,
            connector,
            properties=assignment.engine_options["properties"],
            allow_downgrade=assignment.engine_options["allow_downgrade"],
        )
        depths = _core.Snapshot(self._directory).depths() if rebalanced else {}
        plan.refusals.extend(
            f"{id!r} holds FlowFiles, and its load balancing changes. Give it a new id=, and relocate them"
            for id in rebalanced
            if any(depths.get(queue, (0, 0))[0] for queue in (id, layout.parcels_of(id)))
        )
        after = layout.described_spreads()
        for old, before in spreads.items() if len(assignment.peers) > 1 else ():
            name = plan.states.get(old, old)
            if name is None or after.get(name, before) == before:
                continue
            is_keyed = name in assignment.keyed_state or layout.is_ordering(name)
            # State cannot be read from a store that is not open.
            if is_keyed and (self._opened is None or self._engine.state(old)):
                plan.refusals.append(
                    f"the keys of {old!r} would go to other nodes without their state. With the old flow open, "
                    "retire all nodes but one, or call clear_state, and then update"
                )
        plan.rules[:] = [replace(rule, samples=self._portable(rule.samples)) for rule in plan.rules]
        return plan

    def configure(self, assignment: Assignment) -> None:
        with self._configuring:
            if self._closed.is_set():
                raise NodeUnavailableError(f"{self.name} is closed")
            options = assignment.engine_options
            if self._opened is None:
                self._check_store(assignment)
                connector, layout = self._build(assignment)
                engine = Engine(self._directory, connector, lock_timeout=_LOCK_SECONDS, quiet=True, **options)
            else:
                engine, layout, before = self._opened
                if assignment.code != before.code:
                    connector, layout = self._build(assignment)
                    # An engine that was started, and not stopped as a whole, starts whatever an update adds.
                    engine._core.stop(None, None)
                    engine.update(connector, allow_downgrade=options["allow_downgrade"])
            self._opened = _Opened(engine, layout, assignment)
            self._start_and_stop()

    def outlive(self) -> None:
        """Returns, or fails, once it has no open engine."""
        if self._opened is not None:
            self._closed.wait()

    def close(self, timeout: float | None) -> None:
        self._closed.set()
        with self._configuring:
            for lease in list(self._leases):
                self.release(lease)
            if self._opened is not None:
                self._engine.close(timeout=timeout)

    def _check_store(self, assignment: Assignment) -> bool:
        if not (exists := self.has_store()) and self.name in assignment.established:
            raise StoreError(f"the store of {self.name} is missing from {self._directory}. Put its disk back")
        return exists

    def _build(self, assignment: Assignment) -> tuple[Connector, Layout]:
        connector = pickle.loads(assignment.code)
        layout = Layout(built_flow(DEFAULT, connector), assignment.every_node)
        return for_node(connector, layout, self, is_first=self.name == next(iter(assignment.peers))), layout

    def _start_and_stop(self) -> None:
        running, layout = self._assignment.running, self._layout
        wanted = {name: name in running for name in sorted(layout.entries, key=layout.sources.__contains__)}
        for stem in layout.stems.values():
            wanted = {
                stem + COURIER: bool(running) or self._assignment.is_flushing,
                stem + INBOX: bool(running),
            } | wanted
        late = None
        for name in (name for name in reversed(wanted) if not wanted[name]):
            try:
                self._engine._core.stop(name, timedelta() if late else self._assignment.stop_timeout)
            except EngineTimeoutError as error:
                late = late or error
        for name in filter(wanted.get, wanted):
            self._engine.start(name)
        if late:
            raise late

    def ask(self, method: str, arguments: Sequence[object], options: Mapping[str, object]) -> Any:
        """Any method of the engine whose answer can travel as it is."""
        return attrgetter(method)(self._engine)(*arguments, **options)

    def settle(self, is_first_round: bool, timers: bool, timeout: float | None) -> None:
        """Runs until idle. Stopped sources get their turn in the first round only."""
        states = self._engine.status().processors
        sources = [name for name in self._layout.sources if states[name].state != "disabled"]
        serving = [name for name in sources if name in self._assignment.running]
        with_sources = is_first_round or serving == sources
        try:
            self._engine._run(None, timeout, timers=timers, sources=with_sources)
        finally:
            if serving and not with_sources:
                with self._configuring:
                    self._start_and_stop()

    def traffic(self) -> Traffic:
        # In this order, one that moves on meanwhile is counted twice, and never missed.
        engine, layout, _ = self._open
        waiting = sum(len(engine.queue(id + OUTBOX)) for id in layout.crossings)
        packed = sum(len(engine.queue(layout.parcels_of(id))) for id in layout.crossings)
        return Traffic(self._last_arrival, packed, waiting)

    def post(self, node: str, connection: str, parcel: Parcel) -> None:
        key = f"lane {self.name} {parcel[0][1][PREVIOUS_UUID]}"
        if node == self.name:
            self.accept(connection, parcel, key)
        else:
            self._assignment.peers[node].call("accept", connection, parcel, key, timeout=_ANSWER_SECONDS)

    def accept(self, connection: str, parcel: Parcel, key: str) -> None:
        inbox = self._layout.stems[connection] + INBOX
        self._engine._core.send_many(inbox, parcel, key, _ROOM_WAIT, _core.Progress())
        self._last_arrival = uuid.uuid4()

    def sides(self, id: str) -> dict[str, int]:
        """The queues here that the user knows by this id, with their lengths. A held one is not on every node."""
        found = {}
        for side in (id, id + OUTBOX):
            with suppress(NotFoundError):
                found[side] = len(self._engine.queue(side))
        return found

    def lease(self, lease: str, source: str, limit: int | None, wait: float) -> FlowFiles:
        """Without a limit it takes all, even what is penalized."""
        core = self._engine._core
        source = next((side for side, count in self.sides(source).items() if count), source)
        while lease not in self._leases:
            take = partial(core.drain, source) if limit is None else partial(core.receive, source, limit)
            receiving = Receiving(take, timedelta(seconds=wait))
            if not (batch := receiving.__enter__()):
                return FlowFiles()
            self._leases[lease] = receiving, batch
            fitting = max(1, sum(total <= LARGEST_BYTES for total in accumulate(one.size for one in batch)))
            if limit is not None and fitting < len(batch):
                self.release(lease)
                limit = fitting
        return self._portable(self._leases[lease][1])

    def commit(self, lease: str, rejections: Mapping[int, str]) -> None:
        if lease not in self._leases:
            raise NodeUnavailableError(f"{self.name} has restarted")
        receiving, batch = self._leases.pop(lease)
        batch._reasons.update(rejections)
        receiving.__exit__(None)

    def release(self, lease: str) -> None:
        if held := self._leases.pop(lease, None):
            held[0].__exit__(Exception)

    def peek(self, queue: str, limit: int) -> FlowFiles:
        return self._portable(self._engine.queue(queue).peek(limit))

    def events(self, method: str, options: Mapping[str, Any]) -> list[NodeEvent]:
        found = getattr(self._engine, method)(**options)
        return [NodeEvent.of(self.name, one) for one in (found if isinstance(found, Table) else found.events)]

    def obstacles(self, move: Move) -> list[str]:
        return self._handover(move).obstacles()

    def hand_over(self, move: Move) -> None:
        # A repeat waits for the first attempt, which would else deliver stale state after the move has ended.
        with self._configuring:
            self._handover(move).carry_out(lambda node, *call: self._assignment.peers[node].call(*call))

    def take_in(self, queue: str, parcel: Parcel, key: str) -> None:
        self._engine._core.take_in(HANDOVER, queue, parcel, key)

    def take_state(self, name: str, entries: Mapping[str, str]) -> None:
        self._engine._core.edit_state(name, entries)

    def take_offsets(self, name: str, offsets: Mapping[str, str]) -> None:
        """Of two for one partition, the further counts."""
        own = self._engine.state(name)
        self.take_state(name, {key: max(one, own.get(key, one), key=int) for key, one in offsets.items()})

    def _handover(self, move: Move) -> Handover:
        return Handover(
            self.name, self._engine, self._layout, self._assignment.keyed_state, move, self.owners
        )

    def _portable(self, flowfiles: FlowFiles) -> FlowFiles:
        return FlowFiles(NodeFlowFile.of(self.name, one) for one in flowfiles)  # type: ignore[misc]
