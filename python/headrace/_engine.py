"""Running a flow."""

import json
import os
import weakref
from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self

from headrace import _core, _process
from headrace._connector import DEFAULT, Deployable
from headrace._content import Content, Item, as_items
from headrace._core import ProvenanceEvent
from headrace._drawing import Drawn
from headrace._hosting import host, host_stored
from headrace._listen_ports import ListenPorts, listen_host_in, of_engine
from headrace._narrator import Narrator, counting, running
from headrace._past import Past
from headrace._persistence import FlowPersistenceProvider
from headrace._plan import Plan, parse_plan
from headrace._properties import Properties, load_properties
from headrace._provenance import Lineage, Retention, as_retention
from headrace._providers import Audit, Chosen
from headrace._queues import Queue, Receiving, in_slices
from headrace._secret import Secret, sensitive_key
from headrace._server import Server
from headrace._status import Status, parse_status
from headrace._table import Events, FlowFiles
from headrace._units import (
    Duration,
    PathLike,
    as_names,
    size_text,
    to_microseconds,
    to_timedelta,
    to_timeout,
)
from headrace._watch import Watch
from headrace.errors import EngineTimeoutError, InvalidFlowError, NotFoundError, StoreError, UsageError


class Engine(Drawn, Past):
    """Opens or recovers the store in `directory`, and gives it a flow. Nothing runs until it is started.

    If the flow differs from the stored one, it evolves first. With no flow it runs the stored one.

    Args:
        directory: Where everything is kept. With `None`, it is kept in memory.
        flow: A `Flow`, a `Connector`, or a function that returns a flow.
        connectors: Several of those by name. Their components and queues are then `"name/..."`.
        start: Whether to start at once.
        lock_timeout: How long to wait if another engine holds the directory.
        retention: How much provenance to keep: a duration, a size with its unit, or a `Retention` with both.
        allow_downgrade: Whether a Connector may have a lower version than the stored one.
        flow_persistence: Where the flow is kept, in place of `flow.json.gz` in the directory.
        audit: Where the history is kept, in place of SQLite in the directory. A plain function is handed each
            list of actions, at least once, beside that.
        user: Whom the history names. By default, the user of this process.
        listen_host: Where listeners bind unless they name a host themselves. By default that is loopback, and
            `"0.0.0.0"` opens them all to the network. It is also the property `headrace.listen.host`.
        properties: A `nifi.properties` file, or a dict with its keys.
        quiet: Shows no progress bars, and does not say what a run has left held, failed or parked.
    """

    _has_manual_clock = False
    _watch: Watch | None = None

    def __init__(
        self,
        directory: PathLike | None,
        flow: Deployable | None = None,
        start: bool = False,
        *,
        connectors: Mapping[str, Deployable] | None = None,
        lock_timeout: Duration | None = 0,
        retention: Retention | str | timedelta | None = None,
        allow_downgrade: bool = False,
        flow_persistence: FlowPersistenceProvider | None = None,
        audit: Audit | None = None,
        user: str | None = None,
        listen_host: str | None = None,
        properties: Properties | None = None,
        quiet: bool = False,
    ) -> None:
        self._narrator = Narrator(quiet)
        self._properties = load_properties(properties)
        self._key = sensitive_key(self._properties)
        providers = Chosen(flow_persistence, audit, user, self._properties)
        as_update = partial(_core.Update, complete=True, allow_downgrade=allow_downgrade)
        update = (
            None if flow is None and connectors is None else as_update(host(flow, connectors, key=self._key))
        )
        self._place = "memory" if directory is None else os.fspath(directory)
        self.directory = None if directory is None else os.path.realpath(directory)
        if (
            update is None
            and not providers.keeps_flow_elsewhere
            and not (self.directory and os.path.isdir(self.directory) and os.listdir(self.directory))
        ):
            raise InvalidFlowError(f"no flow was given, and none is stored in {directory}")
        if self.directory is not None:
            if os.path.exists(os.path.join(self.directory, "cluster.json")):
                raise StoreError(f"{directory} is a cluster's, and one engine would not see its FlowFiles")
            _process.take_over(self.directory)
        kept = as_retention(retention)
        self._core = _core.Engine(
            self.directory,
            lock_timeout=to_timeout(lock_timeout),
            retention_age=to_timeout(kept.age),
            retention_bytes=None if kept.size is None else _core.parse_size(size_text(kept.size)),
            manual_clock=self._has_manual_clock,
            listen_host=listen_host or listen_host_in(self._properties),
            providers=providers,
        )
        _process.register(self._core, self.directory)
        weakref.finalize(self, _process.close_briskly, self._core).atexit = False
        try:
            self._update(update or as_update(host_stored(self._stored_flow(), self._key)), None)
            if start:
                self.start()
        except BaseException:
            self.close(timeout=1)
            raise

    def _stored_flow(self) -> dict[str, Any]:
        stored = self._core.stored_flow()
        if stored is None:
            raise InvalidFlowError(f"no flow was given, and none is stored in {self.directory}")
        return dict(json.loads(stored))

    def run_until_idle(
        self, timeout: Duration | None = None, *, timers: bool = True, only: str | None = None
    ) -> Status:
        """Starts what is stopped, and stops it again once everything is delivered, held or in an output port.

        Sources take what is there now; an endless or scheduled one fires once. Retries, penalties and parking
        timers are waited out unless `timers` is false. Raises `StuckFlowError` if nothing more can move, and
        `TimeoutError` past `timeout`. Nothing is lost either way. `only` runs one processor, group or Connector.
        """
        return self._run(only, timeout, timers=timers, sources=True)

    def _run(self, only: str | None, timeout: Duration | None, *, timers: bool, sources: bool) -> Status:
        with self._narrator.progress(lambda: running(self._core)):
            self._core.run_until_idle(only, timers, sources, to_timeout(timeout))
        _process.flush_logs()
        status = self.status()
        self._narrator.ending(status)
        return status

    def start(self, name: str | None = None, *, timeout: Duration | None = None) -> None:
        """Starts one processor, group or Connector, or everything. It runs in the background until stopped."""
        self._core.start(name, to_timeout(timeout))

    def stop(self, name: str | None = None, *, timeout: Duration | None = None) -> None:
        """Stops one processor, group or Connector, or everything, and returns once open sessions have ended."""
        self._core.stop(name, to_timeout(timeout))
        if name is None:
            self._narrator.ending(self.status())

    def close(self, *, timeout: Duration | None = 30) -> None:
        """Stops everything and frees the directory. Work still open after `timeout` is done again next time."""
        _process.close(self._core, to_timeout(timeout))

    def status(self) -> Status:
        return parse_status(self._core.status())

    def to_svg(self) -> str:
        return _core.Monitor().draw(self._core)

    def watch(self, interval: Duration = 1) -> Watch:
        """Shows the engine and keeps that up to date in the background: a drawing, or in a terminal a line.

        It takes the place of this engine's earlier watch.
        """
        if self._watch:
            self._watch.stop()
        self._watch = Watch(self._core, to_timedelta(interval).total_seconds())
        return self._watch

    def listen_ports(self) -> ListenPorts:
        """What its components listen on, running or not. Once `start` returns, a port of 0 is the real one."""
        return of_engine(self._core.listen_ports())

    def serve(
        self,
        port: int = 0,
        *,
        host: str = "127.0.0.1",
        tls: tuple[PathLike, PathLike] | None = None,
        behind_proxy: bool = False,
        admin: str = "admin",
        token: str | Secret | None = None,
        users: Mapping[str, str | Secret] | None = None,
    ) -> Server:
        """Serves the REST API and the page in the background. See `Server`. It starts no processor."""
        return Server(
            self, port, host=host, tls=tls, behind_proxy=behind_proxy, admin=admin, token=token, users=users
        )

    def queue(self, id: str) -> Queue:
        """A connection by its id, a held queue as `"processor.relationship"`, or an output port."""
        return Queue(self, id)

    def state(self, name: str) -> dict[str, str]:
        """A copy of a processor's state. That of a removed processor is kept until it is cleared."""
        return self._core.state(name)

    def clear_state(self, name: str) -> None:
        self._core.clear_state(name)

    def send(
        self,
        port: str,
        content: Content,
        attributes: Mapping[str, str] | None = None,
        *,
        timeout: Duration | None = None,
        dedupe_key: str | None = None,
    ) -> str:
        """Queues one FlowFile, and returns its uuid once it is on disk. A file, a `Path` or an iterator is streamed.

        A running engine first waits out back pressure; a timeout has queued nothing. A send that repeats one of
        the port's last 100,000 `dedupe_key`s queues nothing, and returns what the first did.
        """
        key = None if dedupe_key is None else f"one {dedupe_key}"
        return self._core.send(port, content, attributes, key, to_timeout(timeout))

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
        """Like `send` for any number of contents or `(content, attributes)` pairs, all or nothing.

        `items` is streamed, in bounded memory. Returns how many there were.

        Each row of a pandas or Polars frame becomes a JSON object, or the value in the column named by `content`.
        `attributes` names the columns that become attributes. With `content`, that is all others by default.
        """
        total = len(items) if isinstance(items, Sized) else 0
        items = as_items(items, content, attributes)
        key = None if dedupe_key is None else f"many {dedupe_key}"
        sent = _core.Progress()
        with self._narrator.progress(lambda: counting("Sending:", sent, total)):
            return int(self._core.send_many(port, items, key, to_timeout(timeout), sent))

    async def send_async(
        self,
        port: str,
        content: Content,
        attributes: Mapping[str, str] | None = None,
        *,
        timeout: Duration | None = None,
        dedupe_key: str | None = None,
    ) -> str:
        """`send` for asyncio. If it is cancelled, the FlowFile may or may not have been queued."""
        refusals: list[EngineTimeoutError] = []

        def attempt(wait: timedelta) -> str | None:
            try:
                return self.send(port, content, attributes, timeout=wait, dedupe_key=dedupe_key)
            except EngineTimeoutError as refusal:
                refusals[:] = [refusal]
                return None

        if (uuid := await in_slices(attempt, to_timeout(timeout))) is None:
            raise refusals[0]
        return uuid

    def receive(self, source: str, limit: int = 1000, timeout: Duration | None = 0) -> Receiving:
        """Takes a batch from an output port or a held queue, for a `with` block.

        The batch is removed when the block ends, and kept if it raises. It is empty if nothing has arrived
        after `timeout`; `None` waits for as long as it takes.
        """
        return Receiving(lambda wait: self._core.receive(source, limit, wait), to_timeout(timeout))

    def receive_async(self, source: str, limit: int = 1000, timeout: Duration | None = 0) -> Receiving:
        """`receive` for an `async with` block."""
        return self.receive(source, limit, timeout)

    def drain(self, source: str) -> FlowFiles:
        """Takes all that is in an output port or a held queue, with its content loaded into memory."""
        with Receiving(partial(self._core.drain, source), to_timedelta(0)) as batch:
            return FlowFiles(batch)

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
    ) -> Events:
        """The events that meet every condition, oldest first.

        `uuid` also finds the forks and joins in which that FlowFile is a parent or a child. `since` and `until`
        are inclusive, and take a `datetime`, seconds since 1970, or a `timedelta` or text for a time before now.
        """
        found = self._core.provenance(
            types=[] if type is None else list(as_names(type)),
            uuid=None if uuid is None else str(uuid),
            component=component,
            attributes=list((attributes or {}).items()),
            times_us=(
                0 if since is None else to_microseconds(since),
                None if until is None else to_microseconds(until),
            ),
            limit=limit,
        )
        return Events(found)

    def lineage(self, uuid: str) -> Lineage:
        """The story of a FlowFile, across forks, clones, joins and replays."""
        return Lineage(str(uuid), Events(self._core.lineage(str(uuid))))

    def replay(self, event: ProvenanceEvent, *, to: str | None = None) -> str:
        """Queues a copy of an event's FlowFile as it was before the event, and returns the copy's uuid.

        It goes to the connection that it came from or, if the event made it, the one that it went to.
        """
        return self._core.replay(event, to)

    def update(
        self,
        flow: Deployable | None = None,
        *,
        name: str | None = None,
        connectors: Mapping[str, Deployable] | None = None,
        timeout: Duration | None = 60,
        allow_downgrade: bool = False,
    ) -> Plan:
        """Evolves to a new flow while running, and returns what it did. Only what changes is stopped.

        `name` says which Connector to replace or add, and `connectors` gives several at once; the others stay.
        `timeout` limits the wait for open work. After any error, the old flow is running as it was.
        """
        names = self._core.connectors()
        if flow is not None and name is None and len(names) > 1 and DEFAULT not in names:
            raise UsageError(f"say which Connector to update, with name=. There are: {', '.join(names)}")
        hosted = host(flow, connectors, name or (names[0] if len(names) == 1 else DEFAULT), self._key)
        return self._update(_core.Update(hosted, allow_downgrade=allow_downgrade), timeout)

    def remove(self, name: str, *, timeout: Duration | None = 60) -> None:
        """Removes a Connector. That is refused while it holds data."""
        self._update(_core.Update([], removed=[name]), timeout)

    def _update(self, update: _core.Update, timeout: Duration | None) -> Plan:
        with self._narrator.progress(lambda: counting("Evolving:", update.progress)):
            return parse_plan(self._core.update(update, to_timeout(timeout)))

    @property
    def connectors(self) -> Mapping[str, RunningConnector]:
        return {name: RunningConnector(self, name) for name in self._core.connectors()}

    def connector(self, name: str = DEFAULT) -> RunningConnector:
        if name not in self.connectors:
            raise NotFoundError(f"there is no Connector {name!r}. There are: {', '.join(self.connectors)}")
        return self.connectors[name]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        # After Ctrl-C, nobody wants to wait for a slow callback.
        self.close(timeout=30 if error_type is None else 2 if issubclass(error_type, Exception) else 0.3)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        import asyncio

        await asyncio.to_thread(self.__exit__, error_type)

    def __repr__(self) -> str:
        return f"<Engine in {self._place}>"


@dataclass(frozen=True)
class RunningConnector:
    """One Connector of an engine."""

    engine: Engine
    name: str

    def start(self, *, timeout: Duration | None = None) -> None:
        self.engine.start(self.name, timeout=timeout)

    def stop(self, *, timeout: Duration | None = None) -> None:
        self.engine.stop(self.name, timeout=timeout)

    def drain(self, timeout: Duration | None = None) -> Status:
        """Stops its sources, and runs the rest until everything is delivered, held or in an output port."""
        return self.engine._run(self.name, timeout, timers=True, sources=False)

    def update(
        self, flow: Deployable, *, timeout: Duration | None = 60, allow_downgrade: bool = False
    ) -> Plan:
        return self.engine.update(flow, name=self.name, timeout=timeout, allow_downgrade=allow_downgrade)

    def remove(self, *, timeout: Duration | None = 60) -> None:
        self.engine.remove(self.name, timeout=timeout)
