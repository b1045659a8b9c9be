"""Testing one processor by itself."""

from collections.abc import Mapping
from typing import Self

from headrace._component import Processor, Service
from headrace._content import Content
from headrace._contracts import check_audit_service, check_flow_provider
from headrace._engine import Engine
from headrace._flow import Flow
from headrace._native import Native
from headrace._status import ProcessorStatus
from headrace._table import FlowFiles
from headrace._units import Duration, to_timedelta
from headrace.errors import HeadraceError, NotFoundError

__all__ = ["Runner", "check_audit_service", "check_flow_provider"]

_NAME = "processor"


class _EngineOnTestTime(Engine):
    _has_manual_clock = True


class Runner:
    """Runs one processor in memory, on a clock that stands still until `advance` moves it.

    Args:
        services: The controller services that its properties name.
        source: Whether it is a source. Built-in processors and `Source` know this themselves.
    """

    def __init__(
        self,
        processor: Processor | Native,
        *,
        services: Mapping[str, Service | Native] | None = None,
        parameters: Mapping[str, object] | None = None,
        source: bool = False,
    ) -> None:
        flow = Flow(parameters=parameters)
        for name, service in (services or {}).items():
            flow.add(name, service)
        flow.add(_NAME, processor)
        flow._entries[_NAME].settings["errorTries"] = 1
        declaration = processor._declare()
        if not source and declaration["input"] != "forbidden":
            flow.input("in")
            flow.connect("in", _NAME, max_count=0, max_size=0)
        # Routes are left to their held queues, since only the engine knows them all.
        connected = [one["name"] for one in declaration["relationships"] if not one.get("parks")]
        self._ports = {name: f"out {n}" for n, name in enumerate(connected)}
        for relationship, port in self._ports.items():
            flow.output(port)
            flow.connect(_NAME, port, relationship)
        self.engine = _EngineOnTestTime(None, flow, quiet=True)

    def enqueue(self, content: Content = b"", attributes: Mapping[str, str] | None = None) -> str:
        """Queues a FlowFile for the processor, and returns its uuid."""
        return self.engine.send("in", content, attributes)

    def run(self) -> Self:
        """Triggers the processor until it has nothing to do at this time. If it raises, so does this."""
        status = self.engine.run_until_idle(timers=False)
        if not status.healthy:
            for id in (id for id, queue in status.queues.items() if queue.held):
                self.engine.queue(id).purge()
            raise HeadraceError(f"the processor failed:\n{status.processors[_NAME].last_error}")
        return self

    def advance(self, duration: Duration) -> Self:
        """Moves the clock, and runs what has come due."""
        self.engine._core.advance_clock(to_timedelta(duration))
        return self.run()

    def _queues(self) -> dict[str, str]:
        ids = [id for id in self.engine.status().queues if id.startswith(f"{_NAME}.")]
        return {id.partition(".")[2]: id for id in ids} | self._ports

    @property
    def relationships(self) -> list[str]:
        """The names that `output` takes."""
        return list(self._queues())

    def output(self, relationship: str = "success") -> FlowFiles:
        """All that has gone to a relationship so far, in order."""
        queues = self._queues()
        if relationship not in queues:
            raise NotFoundError(f"there is no relationship {relationship!r}. There are: {', '.join(queues)}")
        return self.engine.queue(queues[relationship]).peek(limit=2**63)

    @property
    def state(self) -> dict[str, str]:
        return self.engine.state(_NAME)

    @property
    def status(self) -> ProcessorStatus:
        return self.engine.status().processors[_NAME]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.engine.close()
