"""The sending side of a load-balanced connection.

A batch crosses in two commits. The first parks each FlowFile under the node that it is for, which fixes the
parcels for good. The second follows the nodes' answers, and removes them. Whoever dies in between, the same
parcel is offered again under the same key, and a node that has it already takes nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Protocol

from headrace._component import Processor
from headrace._core import FlowFile, Session, format_size
from headrace.cluster._layout import PARTITION, SINGLE_NODE, Balance
from headrace.cluster._runtime import on_each
from headrace.cluster._slots import owner_of
from headrace.errors import EngineClosedError, EngineTimeoutError, NodeUnavailableError

type Parcel = list[tuple[bytes, dict[str, str]]]

#: The attribute with the uuid that a FlowFile had on the node that it came from.
PREVIOUS_UUID = "cluster.previous.uuid"
#: What passes between nodes is held in memory on the way.
LARGEST_BYTES = 512 << 20

_BATCH_COUNT, _BATCH_BYTES = 5000, 8 << 20
_RETRY_SECONDS = 0.1


class Post(Protocol):
    """The courier's own node."""

    @property
    def nodes(self) -> Sequence[str]: ...
    @property
    def owners(self) -> Sequence[str]: ...
    def post(self, node: str, connection: str, parcel: Parcel) -> None: ...


def packed(flowfiles: Sequence[FlowFile]) -> Parcel:
    parcel = [(one.read(), one.attributes.copy()) for one in flowfiles]
    for _, attributes in parcel:
        attributes[PREVIOUS_UUID] = attributes.pop("uuid")
    return parcel


class Courier(Processor):
    relationships = ("failure",)
    # So the commit that parked a parcel is on disk before the parcel is handed out.
    external_effects = True
    single_threaded = True

    def __init__(self, home: Post, connection: str, balance: Balance) -> None:
        super().__init__()
        self._home, self._connection, self._balance = home, connection, balance
        self._turns: Iterator[int] = count()

    def on_trigger(self, session: Session) -> None:
        if not self._deliver_parked(session):
            session.pause(_RETRY_SECONDS)
            session.wake_after(0)
        elif batch := session.get(_BATCH_COUNT, _BATCH_BYTES):
            choose = self._chooser()
            for one in batch:
                if one.size <= LARGEST_BYTES:
                    session.park(one, choose(one))
                else:
                    reason = f"more than {format_size(LARGEST_BYTES)} cannot cross to another node"
                    session.transfer(session.put_attributes(one, {"error.message": reason}), "failure")
            session.wake_after(0)

    def _chooser(self) -> Callable[[FlowFile], str]:
        nodes, owners, attribute = self._home.nodes, self._home.owners, self._balance.attribute
        if self._balance.strategy == PARTITION:
            return lambda one: owner_of(one.attributes.get(attribute, ""), owners)
        if self._balance.strategy == SINGLE_NODE:
            return lambda _: nodes[0]
        return lambda _: nodes[next(self._turns) % len(nodes)]

    def _deliver_parked(self, session: Session) -> bool:
        """Returns whether all of it has arrived."""
        waiting = {node: parked for node in self._home.nodes if (parked := session.unpark(node))}
        arrivals = on_each(lambda node: self._offer(node, waiting[node]), waiting)
        for (node, flowfiles), has_arrived in zip(waiting.items(), arrivals, strict=True):
            if has_arrived:
                session.remove([session.note(one, "SEND", node) for one in flowfiles])
            else:
                for one in flowfiles:
                    session.park(one, node)
        return all(arrivals)

    def _offer(self, node: str, flowfiles: list[FlowFile]) -> bool:
        try:
            self._home.post(node, self._connection, packed(flowfiles))
        except NodeUnavailableError, EngineClosedError, EngineTimeoutError:
            return False
        return True
