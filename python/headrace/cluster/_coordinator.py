"""What needs every node to act together: opening, running until idle, upgrading, and moving slots."""

import atexit
import contextlib
import os
import threading
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import Any

from headrace._connector import DEFAULT, Connector, built_flow
from headrace._engine import Engine
from headrace._pickling import pickled
from headrace._plan import Plan
from headrace._process import in_ipython
from headrace.cluster._deadline import Deadline
from headrace.cluster._directory import RECORD_FILE, claim
from headrace.cluster._gate import Gate
from headrace.cluster._handover import Move
from headrace.cluster._layout import OUTBOX, Layout
from headrace.cluster._member import Member
from headrace.cluster._node import Assignment
from headrace.cluster._record import Record
from headrace.cluster._runtime import Runtime, on_each
from headrace.cluster._settling import await_arrivals, settle, traffic
from headrace.cluster._slots import shared_out
from headrace.cluster._wording import in_users_words
from headrace.errors import (
    EngineClosedError,
    EngineTimeoutError,
    EvolutionError,
    InvalidFlowError,
    NodeUnavailableError,
    NotFoundError,
    StoreError,
    StrandedFlowFilesError,
    UsageError,
)

_DEFAULT_NODES = 3
#: Even an idle processor needs a moment to stop.
_LEAST_STOP_SECONDS = 1

_open: dict[Path, Coordinator] = {}


class Coordinator:
    #: Never runs. It keeps the flow and the history, through the providers.
    registry: Engine
    layout: Layout
    _record: Record

    def __init__(self, directory: Path, assignment: Assignment, patience: float) -> None:
        self._directory, self.patience, self.assignment = directory, patience, assignment
        self._members: dict[str, Member] = {}
        self._is_closed = False
        self.gate, self._one_run = Gate(), threading.Lock()
        self._turns = count()
        if directory in _open and in_ipython():
            _open[directory].close(5)  # A cell was run again.
        self._lock = claim(directory)
        _open[directory] = self

    def open(
        self,
        connector: Connector,
        resources: Sequence[str | None] | None,
        runtime: Callable[[], Runtime],
        providers: Mapping[str, Any],
    ) -> None:
        code, self.layout = self._prepare(connector)
        if unknown := (self.assignment.every_node | self.assignment.keyed_state) - self.layout.entries.keys():
            raise NotFoundError(
                f"there is no processor {min(unknown)!r}, which every_node or keyed_state names"
            )
        stored = Record.load(self._directory / RECORD_FILE)
        wanted = {f"node-{n}": one for n, one in enumerate(resources or [None] * _DEFAULT_NODES)}
        self._record = record = stored or Record(wanted, shared_out(list(wanted)))
        if resources and list(record.nodes.values()) != list(resources):
            warnings.warn(
                f"the cluster keeps its nodes, {', '.join(record.nodes)}. Use add_node or retire_node",
                stacklevel=3,
            )
        self._runtime = runtime()
        # Only now, so that it comes before Ray's own shutdown.
        atexit.register(self.close, 2)
        self._members = {name: self._launch(name, resource) for name, resource in record.nodes.items()}
        on_each(lambda one: self._reach(one, record.nodes[one.name], is_new=not stored), self.members)
        self._save()
        plans = self._plan(code, self.layout)
        if record.move and any(any(vars(plan.difference).values()) for plan in plans.values()):
            raise EvolutionError(
                "a node was being added or retired. Open the cluster with its old flow first"
            )
        self.registry = Engine(self._directory / "coordinator", connector, quiet=True, **providers)
        self._commit(code, self.layout)
        self._finish_move()

    def close(self, timeout: float | None) -> None:
        members, self._members, self._is_closed = self._members, {}, True
        atexit.unregister(self.close)
        if _open.get(self._directory) is self:
            del _open[self._directory]
        # In turn, since no thread can be started as the interpreter exits.
        with contextlib.ExitStack() as ending:
            ending.callback(self._lock.close)
            if hasattr(self, "registry"):
                ending.callback(self.registry.close)
            for member in reversed(members.values()):
                ending.callback(member.end, timeout)

    @property
    def members(self) -> list[Member]:
        if self._is_closed:
            raise EngineClosedError("the cluster is closed")
        return list(self._members.values())

    def members_in_turn(self) -> list[Member]:
        """Each call begins with the next one."""
        members = self.members
        first = next(self._turns) % len(members)
        return members[first:] + members[:first]

    def member(self, name: str) -> Member:
        if not (found := [one for one in self.members if one.name == name]):
            raise NotFoundError(f"there is no node {name!r}. There are: {', '.join(self._members)}")
        return found[0]

    def each[T](self, function: Callable[[Member], T]) -> dict[str, T]:
        members = self.members
        return dict(zip((one.name for one in members), on_each(function, members), strict=True))

    def places_of(self, id: str) -> list[tuple[Member, str]]:
        """The queues behind an id, the receiving sides first. With none, the first node gets to say so."""
        sides = self.each(lambda one: one.call("sides", id))
        places = [
            (one, side) for side in (id, id + OUTBOX) for one in self.members if side in sides[one.name]
        ]
        return places or [(self.members[0], id)]

    def set_running(self, names: Collection[str], is_running: bool, deadline: Deadline) -> None:
        with self.gate.shut(deadline.left):
            before = self.assignment.running
            try:
                self._assign(
                    deadline, running=before.union(names) if is_running else before.difference(names)
                )
            except NodeUnavailableError, EngineTimeoutError:
                raise
            except BaseException:
                self._assign(running=before)
                raise

    def run_until_idle(self, timers: bool, deadline: Deadline) -> None:
        with self._one_run, self.gate.passing():
            before = self.assignment.running
            try:
                self._assign(running=before | (self.layout.entries.keys() - self.layout.sources))
                settle(self.members, deadline, timers=timers, with_sources=True)
            finally:
                self._assign(deadline, running=before)

    def update(self, connector: Connector, deadline: Deadline, allow_downgrade: bool) -> dict[str, Plan]:
        code, layout = self._prepare(connector)
        with self._standstill(deadline, drain=False) as running:
            options = {**self.assignment.engine_options, "allow_downgrade": allow_downgrade}
            self.assignment = replace(self.assignment, engine_options=options)
            plans = self._plan(code, layout)
            self.registry.update(connector, allow_downgrade=allow_downgrade)
            if running:
                running |= layout.entries.keys() - self.layout.entries.keys()
            with self._closing_on_error("Open it with the new flow to finish the upgrade"):
                self._commit(code, layout)
        return plans

    def add_node(self, resource: str | None, deadline: Deadline) -> str:
        name = f"node-{len(self.members) + len(self._record.retired)}"
        member = self._launch(name, resource)
        try:
            self._reach(member, resource, is_new=True)
            with self._standstill(deadline, drain=True):
                if name in self._members:
                    raise UsageError("another node was added at the same time. Try again")
                self._move([*self._record.nodes, name], {member: resource})
        finally:
            if self._members.get(name) is not member:
                member.end(0)
        return name

    def retire_node(self, name: str, deadline: Deadline) -> None:
        if self.member(name) is self.members[0]:
            raise UsageError(
                f"{name} cannot be retired: it takes the sends, and runs the single-node sources"
            )
        with self._standstill(deadline, drain=True):
            self._move([one for one in self._record.nodes if one != self.member(name).name], {})

    def _prepare(self, connector: Connector) -> tuple[bytes, Layout]:
        """Finds the flow's own mistakes before any node is troubled."""
        try:
            code = pickled(connector)
        except Exception as error:
            raise InvalidFlowError(
                f"the flow cannot be sent to the nodes: {error}. Open files and connections in on_start"
            ) from error
        Engine(None, connector, properties=self.assignment.engine_options["properties"], quiet=True).close()
        return code, Layout(built_flow(DEFAULT, connector), self.assignment.every_node)

    def _launch(self, name: str, resource: str | None) -> Member:
        handle = self._runtime.launch(name, os.fspath(self._directory / name), resource)
        return Member(name, handle, self.patience)

    def _reach(self, member: Member, resource: str | None, *, is_new: bool) -> None:
        try:
            has_store = member.has_store()
        except NodeUnavailableError as error:
            hint = f". Does a Ray node have the resource {resource!r}?" * bool(resource)
            raise NodeUnavailableError(f"{error}{hint}") from error
        if has_store and is_new:
            raise StoreError(
                f"{member.name} has a store that {self._directory / RECORD_FILE} does not know of. "
                "Put that file back, or use another directory"
            )

    def _save(self) -> None:
        self._record.save(self._directory / RECORD_FILE)
        self.assignment = replace(
            self.assignment,
            peers={name: member.handle for name, member in self._members.items()},
            owners=self._record.owners,
            established=frozenset(self._record.established),
        )

    def _assign(self, deadline: Deadline | None = None, **changes: Any) -> None:
        left = deadline.left if deadline else None
        timeout = None if left is None else timedelta(seconds=max(left, _LEAST_STOP_SECONDS))
        self.assignment = assignment = replace(self.assignment, stop_timeout=timeout, **changes)
        self.each(lambda one: one.assign(assignment))

    def _plan(self, code: bytes, layout: Layout) -> dict[str, Plan]:
        """Raises unless every node can make the change."""
        rebalanced = [id for id, one in layout.crossings.items() if self._record.balances.get(id) != str(one)]
        proposal = replace(self.assignment, code=code)
        answers = self.each(lambda one: one.call("plan", proposal, rebalanced, self._record.spreads))
        plans: dict[str, Plan] = {name: plan for name, plan in answers.items() if plan is not None}
        refusals = [
            f"\n- {name}: {in_users_words(refusal)}"
            for name, plan in plans.items()
            for refusal in plan.refusals
        ]
        stranded: Counter[str] = Counter()
        for id, held in (pair for plan in plans.values() for pair in plan.stranded.items()):
            stranded[id.removesuffix(OUTBOX)] += held
        if refusals:
            message = f"no node was changed, because:{''.join(refusals)}"
            raise StrandedFlowFilesError(message, stranded.items()) if stranded else EvolutionError(message)
        return plans

    def _commit(self, code: bytes, layout: Layout) -> None:
        self.layout = layout
        # First, so that an interrupted upgrade is not refused for what it had been allowed.
        self._record.spreads = layout.described_spreads()
        self._save()
        self._assign(code=code)
        self._record.balances = {id: str(balance) for id, balance in layout.crossings.items()}
        self._record.established = list(self._members)
        self._save()

    @contextmanager
    def _standstill(self, deadline: Deadline, *, drain: bool) -> Iterator[set[str]]:
        """Nothing runs within it, and nothing is between nodes. It gives the names that will run afterwards."""
        with self.gate.shut(deadline.left):
            traffic(self.members)  # Nothing is stopped unless every node answers.
            running = set(self.assignment.running)
            try:
                if drain and running >= self.layout.entries.keys() - self.layout.sources:
                    self._assign(deadline, running=frozenset(running - self.layout.sources))
                    settle(self.members, deadline, timers=False, with_sources=False)
                self._assign(deadline, running=frozenset(), is_flushing=True)
                await_arrivals(self.members, deadline)
                self._assign(is_flushing=False)
                yield running
            finally:
                if not self._is_closed:
                    resumed = frozenset(running & self.layout.entries.keys())
                    self._assign(deadline, running=resumed, is_flushing=False)

    @contextmanager
    def _closing_on_error(self, advice: str) -> Iterator[None]:
        """For a change that is decided. The nodes must not run while only some have made it."""
        try:
            yield
        except BaseException as error:
            error.add_note(f"The cluster was closed, and nothing was lost. {advice}.")
            self.close(5)
            raise

    def _move(self, nodes: list[str], newcomers: Mapping[Member, str | None]) -> None:
        record = self._record
        move = Move(uuid.uuid4().hex, shared_out(nodes, record.owners), nodes)
        obstacles = [
            one for found in self.each(lambda one: one.call("obstacles", move)).values() for one in found
        ]
        if obstacles:
            raise EvolutionError("\n- ".join(["the nodes stay as they are, because:", *obstacles]))
        with self._closing_on_error("Open it with the same flow to finish the move"):
            self._members |= {member.name: member for member in newcomers}
            record.nodes |= {member.name: resource for member, resource in newcomers.items()}
            record.owners, record.move = list(move.owners), move.id
            self._save()
            self._commit(self.assignment.code, self.layout)
            self._finish_move()

    def _finish_move(self) -> None:
        record = self._record
        if record.move is None:
            return
        move = Move(record.move, record.owners, [name for name in record.nodes if name in record.owners])
        # In turn, so that no node's queues grow while it goes through them.
        for member in self.members:
            member.call("hand_over", move)
        leavers = [self._members.pop(name) for name in list(record.nodes) if name not in move.nodes]
        record.nodes = {name: record.nodes[name] for name in move.nodes}
        record.retired += [member.name for member in leavers]
        record.move = None
        try:
            self._save()
        finally:
            on_each(lambda one: one.end(5), leavers)
        self._assign()
