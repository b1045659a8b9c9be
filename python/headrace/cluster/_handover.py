"""Moving a node's FlowFiles and state to their new owners, while the whole cluster stands still.

Everything is first given to its new owner, under a key that makes a repeat harmless, and only then removed here.
So a hand-over that was interrupted is finished by doing it again.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from headrace import processors
from headrace._core import FlowFile, format_size
from headrace._engine import Engine
from headrace._native import Native
from headrace.cluster._courier import LARGEST_BYTES, packed
from headrace.cluster._layout import PARTITION, ROUND_ROBIN, Balance, Layout, key_attribute
from headrace.cluster._slots import owner_of

_MOST_FLOWFILES = 1_000_000
#: What EnforceOrder knows of a group apart from its parked FlowFiles, which begin their wait afresh.
_LASTING_FIELDS = ("target", "max", "away")


@dataclass(frozen=True)
class Move:
    id: str
    #: Who owns each slot afterwards.
    owners: Sequence[str]
    #: The nodes that remain. The first takes whatever has no key.
    nodes: Sequence[str]


@dataclass
class Handover:
    node: str
    engine: Engine
    layout: Layout
    keyed_state: Collection[str]
    move: Move
    #: Who owns each slot until the move is decided.
    owners: Sequence[str]

    def obstacles(self) -> list[str]:
        """Why it cannot be done safely."""
        found = [
            *self._queue_obstacles(),
            *filter(None, map(self._state_obstacle, self.layout.flow.processors)),
        ]
        return [f"{self.node}: {obstacle}" for obstacle in found]

    def carry_out(self, call: Callable[..., object]) -> None:
        """`call(node, method, *arguments)` reaches another node."""
        for queue in self._affected_queues():
            name, _, part = queue.partition(".")
            destination = self.layout.inputs(name)[0] if part == "parked" else queue
            shares = self._shares(queue)
            for node, flowfiles in shares.items():
                call(node, "take_in", destination, packed(flowfiles), f"{self.move.id} {self.node} {queue}")
            if leaving := [one.uuid for flowfiles in shares.values() for one in flowfiles]:
                self.engine._core.give_up(queue, leaving, "Handed over to another node")
        for name in filter(self._has_keyed_state, self.layout.flow.processors):
            self._move_state(name, call)
        for name in filter(self._leaves_offsets, self.layout.flow.processors):
            # Any of them may get the partitions.
            for node in self.move.nodes:
                call(node, "take_offsets", name, self.engine.state(name))
            self.engine._core.edit_state(name, dict.fromkeys(self.engine.state(name)))

    @property
    def _is_retiring(self) -> bool:
        return self.node not in self.move.nodes

    def _is_affected(self, spreads: set[Balance]) -> bool:
        return self._is_retiring or any(one.strategy == PARTITION for one in spreads)

    def _affected_queues(self) -> dict[str, int]:
        """With the size of their content."""
        status = self.engine.status()
        filled = [id for id, queue in status.queues.items() if queue.count]
        filled += [f"{name}.parked" for name, one in status.processors.items() if one.parked]
        return {
            id: self.engine.queue(id).size for id in filled if self._is_affected(self.layout.spreads_of(id))
        }

    def _shares(self, queue: str) -> dict[str, list[FlowFile]]:
        """What leaves a queue, in order, by its new node."""
        attribute, shares = key_attribute(self.layout.spreads_of(queue)), defaultdict(list)
        for one in self.engine.queue(queue).peek(_MOST_FLOWFILES):
            key = one.attributes.get(attribute, "")
            shares[owner_of(key, self.move.owners) if attribute else self.move.nodes[0]].append(one)
        shares.pop(self.node, None)
        return shares

    def _queue_obstacles(self) -> Iterator[str]:
        for id, size in self._affected_queues().items():
            name, _, part = id.partition(".")
            queue, spreads = self.engine.queue(id), self.layout.spreads_of(id)
            attribute = key_attribute(spreads)
            if size > LARGEST_BYTES or len(queue) > _MOST_FLOWFILES:
                limit = f"{format_size(LARGEST_BYTES)} or {_MOST_FLOWFILES:,} FlowFiles"
                yield f"{id!r} holds more than {limit}. Let it drain first"
            elif id not in self.layout.connections and not (part and name in self.layout.entries):
                yield f"{id!r} is no part of the flow, and holds FlowFiles. Receive them first"
            elif part == "parked" and not self.layout.orders_by_key(name):
                yield f"{name!r} has parked FlowFiles that cannot move by key. Let it finish first"
            elif not attribute and spreads - {Balance(ROUND_ROBIN)}:
                yield f"{id!r} holds FlowFiles that were balanced in different ways. Let it drain first"
            elif attribute:
                flowfiles = queue.peek(_MOST_FLOWFILES)
                if any(attribute not in one.attributes for one in flowfiles):
                    yield f"{id!r} holds FlowFiles without their key {attribute!r}. Let it drain first"
                elif self._are_foreign(one.attributes[attribute] for one in flowfiles):
                    yield f"{id!r} holds FlowFiles whose key {attribute!r} has changed. Let it drain first"

    def _are_foreign(self, keys: Iterable[str]) -> bool:
        """A key of another node has not brought its data here, so it cannot say where that should go."""
        return any(owner_of(key, self.owners) != self.node for key in keys)

    def _state_obstacle(self, name: str) -> str | None:
        if not (self._is_affected(self.layout.spreads[name]) and self.engine.state(name)):
            return None
        if self._leaves_offsets(name):
            return None
        if self._has_keyed_state(name):
            is_ordering = self.layout.orders_by_key(name)
            if self._are_foreign(
                one.rpartition(".")[0] if is_ordering else one for one in self.engine.state(name)
            ):
                return (
                    f"{name!r} has state under keys of other nodes. If it can be forgotten, call clear_state"
                )
            return None
        member, inputs = self.layout.entries[name].member, self.layout.inputs(name)
        if isinstance(member, Native) and member._declaration.get("external_effects") and inputs:
            # Its state says which of its input it has written already, and is of no use once that is gone.
            if not any(len(self.engine.queue(id)) for id in inputs):
                return None
            return f"{name!r} may have written part of its input. Let it finish first"
        return (
            f"{name!r} has state that cannot be divided by key. If its keys are values of the partitioning "
            "attribute, name it in keyed_state=. If it can be forgotten, call clear_state"
        )

    def _leaves_offsets(self, name: str) -> bool:
        """The state of ConsumeKafka is the offsets that Kafka has not confirmed."""
        is_consumer = isinstance(self.layout.entries[name].member, processors.ConsumeKafka)
        return is_consumer and self._is_retiring and bool(self.engine.state(name))

    def _has_keyed_state(self, name: str) -> bool:
        is_declared = name in self.keyed_state and bool(key_attribute(self.layout.spreads[name]))
        return is_declared or self.layout.orders_by_key(name)

    def _move_state(self, name: str, call: Callable[..., object]) -> None:
        is_ordering, leaving = self.layout.orders_by_key(name), []
        shares: dict[str, dict[str, str]] = defaultdict(dict)
        for entry, value in self.engine.state(name).items():
            key, _, field = entry.rpartition(".") if is_ordering else (entry, "", "")
            if (owner := owner_of(key, self.move.owners)) != self.node:
                leaving.append(entry)
                if not is_ordering or field in _LASTING_FIELDS:
                    shares[owner][entry] = value
        for node, entries in shares.items():
            call(node, "take_state", name, entries)
        if leaving:
            self.engine._core.edit_state(name, dict.fromkeys(leaving))
