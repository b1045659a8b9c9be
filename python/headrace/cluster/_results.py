"""What nodes answer with, in a form that can travel, and how their answers are put together."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from typing import Self

from headrace._core import FlowFile, ProvenanceEvent
from headrace._status import ProcessorStatus, QueueStatus, Status
from headrace._table import Events, TableByName
from headrace.cluster._layout import COURIER, HANDOVER, INBOX, OUTBOX, SLASH
from headrace.cluster._wording import in_users_words

_COUNTS = ("triggers", "flowfiles_in", "flowfiles_out", "bytes_in", "bytes_out", "parked", "errors")


@dataclass(frozen=True, slots=True)
class NodeFlowFile:
    """A FlowFile from a node, with its content loaded."""

    node: str
    uuid: str
    attributes: Mapping[str, str]
    entry_date: datetime
    content: bytes = field(repr=False)

    @classmethod
    def of(cls, node: str, flowfile: FlowFile) -> Self:
        return cls(node, flowfile.uuid, flowfile.attributes.copy(), flowfile.entry_date, flowfile.read())

    @property
    def size(self) -> int:
        return len(self.content)

    def read(self) -> bytes:
        return self.content

    def text(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return self.content.decode(encoding, errors)

    def open(self) -> io.BytesIO:
        return io.BytesIO(self.content)


@dataclass(frozen=True, slots=True)
class NodeEvent:
    """A provenance event from a node. Its `id` counts within that node."""

    node: str
    id: int
    type: str
    time: datetime
    uuid: str
    size: int
    component: str
    attributes: dict[str, str]
    previous_attributes: dict[str, str]
    parents: list[str]
    children: list[str]
    details: str
    source_connection: str | None
    destination_connection: str | None
    content_available: bool

    @classmethod
    def of(cls, node: str, event: ProvenanceEvent) -> Self:
        return cls(node, *(getattr(event, one.name) for one in fields(cls)[1:]))


class NodeEvents(Events):
    _SHOWN = ("node", *Events._SHOWN)  # type: ignore[assignment]


@dataclass(frozen=True)
class NodeLineage:
    """The events of a FlowFile, its ancestors and its descendants on every node, oldest first."""

    uuid: str
    events: NodeEvents


def oldest_first(events: Iterable[NodeEvent], limit: int | None = None) -> NodeEvents:
    return NodeEvents(sorted(events, key=lambda event: event.time)[:limit])  # type: ignore[arg-type]


def combined(statuses: Mapping[str, Status], problems: list[str]) -> Status:
    """Adds the nodes up. What is on its way across a connection counts as queued in it."""
    processors: dict[str, ProcessorStatus] = {}
    queues: dict[str, QueueStatus] = {}
    for node, status in statuses.items():
        problems = [*problems, *(f"{node}: {in_users_words(problem)}" for problem in status.problems)]
        for name, one in status.processors.items():
            if name.endswith(COURIER):
                id = name.removesuffix(COURIER).replace(SLASH, "/")
                _add_queue(queues, id, QueueStatus(one.parked, 0, False, False, False))
            elif not name.endswith((INBOX, HANDOVER)):
                processors[name] = _added(processors[name], one) if name in processors else one
        for id, queue in status.queues.items():
            if queue.count or not id.partition(".")[0].endswith((COURIER, HANDOVER)):
                _add_queue(queues, id.removesuffix(OUTBOX), queue)
    for name in processors:
        states = {
            node: one.processors[name].state for node, one in statuses.items() if name in one.processors
        }
        if "running" in states.values():
            stopped = (node for node, state in states.items() if state == "stopped")
            problems = [
                *problems,
                *(f'{node}: "{name}" is stopped, and runs on other nodes' for node in stopped),
            ]
    return Status(
        problems,
        TableByName(processors, ProcessorStatus, "processor"),
        TableByName(dict(sorted(queues.items())), QueueStatus, "queue"),
    )


def _added(first: ProcessorStatus, other: ProcessorStatus) -> ProcessorStatus:
    errors = [one.last_error for one in (first, other) if one.last_error]
    return replace(
        first,
        **{name: getattr(first, name) + getattr(other, name) for name in _COUNTS},
        last_error=max(errors, key=lambda error: error.time, default=None),
        # A detail that differs between nodes has no one value.
        details={
            name: text
            for name, text in (first.details | other.details).items()
            if first.details.get(name, text) == text
        },
    )


def _add_queue(queues: dict[str, QueueStatus], id: str, more: QueueStatus) -> None:
    one = queues.get(id, replace(more, count=0, size=0))
    queues[id] = replace(
        one, count=one.count + more.count, size=one.size + more.size, full=one.full or more.full
    )
