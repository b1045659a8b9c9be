"""What a flow means on a cluster: where it crosses between nodes, and what runs once."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from headrace import processors
from headrace._component import Component
from headrace._flow import Connection, Entry, Flow
from headrace._native import Native
from headrace.errors import InvalidFlowError

#: What a load-balanced connection's id is followed by, in the names of the parts that it becomes.
OUTBOX, COURIER, INBOX = ":outbox", ":courier", ":inbox"
#: A connection to a nested flow's port has a "/" in its id, which a component's name cannot have.
SLASH = "%2F"
#: The port that remembers which hand-overs a node has taken in.
HANDOVER = ":handover"

ROUND_ROBIN, SINGLE_NODE, PARTITION = "ROUND_ROBIN", "SINGLE_NODE", "PARTITION_BY_ATTRIBUTE"


@dataclass(frozen=True)
class Balance:
    strategy: str
    attribute: str = ""

    def __str__(self) -> str:
        return f"{self.strategy} {self.attribute}".strip()


class Layout:
    def __init__(self, flow: Flow, every_node: Collection[str] = ()) -> None:
        self.flow = flow
        self.entries = {
            name: entry
            for name, entry in flow._walk()
            if entry.kind not in ("controllerServices", "processGroups")
        }
        self.connections = {id: with_ports_named(flow, one) for id, one in flow.connections.items()}
        self.crossings = {id: found for id, one in self.connections.items() if (found := balance_of(one))}
        #: What the names of each one's courier and inbox begin with.
        self.stems = {
            prefix + id: prefix + id.replace("/", SLASH)
            for prefix, group in flow._groups().items()
            for id in group._connections
            if prefix + id in self.crossings
        }
        fed = {one.destination for one in self.connections.values() if one.source != one.destination}
        self.sources = flow.processors.keys() - fed
        #: The sources that run on the first node alone.
        self.solitary = {
            name for name in self.sources if name not in every_node and not _shares_work(self.entries[name])
        }
        #: How the FlowFiles that reach each component were last spread.
        self.spreads: defaultdict[str, set[Balance]] = defaultdict(set)
        for id, balance in self.crossings.items():
            one = self.connections[id]
            if one.source in self._downstream(one.destination, through_crossings=True):
                raise InvalidFlowError(
                    f"{id!r} is load balanced inside a loop, where full nodes could wait for each other. "
                    "Balance a connection that leads into the loop"
                )
            for name in self._downstream(one.destination, through_crossings=False):
                self.spreads[name].add(balance)

    def spreads_of(self, queue: str) -> set[Balance]:
        """For a connection, a held queue, or `"name.parked"`."""
        if queue in self.crossings:
            return {self.crossings[queue]}
        connection = self.connections.get(queue)
        return self.spreads[connection.source if connection else queue.partition(".")[0]]

    def described_spreads(self) -> dict[str, list[str]]:
        return {name: sorted(map(str, self.spreads[name])) for name in self.flow.processors}

    def is_ordering(self, name: str) -> bool:
        return isinstance(self.entries[name].member, processors.EnforceOrder)

    def orders_by_key(self, name: str) -> bool:
        """Whether it is an EnforceOrder whose groups are the keys of its input."""
        member, key = self.entries[name].member, f"${{{key_attribute(self.spreads[name])}}}"
        return (
            isinstance(member, processors.EnforceOrder) and member.properties.get("Group Identifier") == key
        )

    def parcels_of(self, id: str) -> str:
        """The queue of what is between nodes, on the sending side of a load-balanced connection."""
        return f"{self.stems[id]}{COURIER}.parked"

    def inputs(self, name: str) -> list[str]:
        return [id for id, one in self.connections.items() if one.destination == name != one.source]

    def _downstream(self, start: str, *, through_crossings: bool) -> Iterator[str]:
        seen, unvisited = {start}, [start]
        while unvisited:
            yield (name := unvisited.pop())
            ahead = {
                one.destination
                for id, one in self.connections.items()
                if one.source == name and (through_crossings or id not in self.crossings)
            }
            unvisited += ahead - seen
            seen |= ahead


def balance_of(connection: Connection) -> Balance | None:
    strategy = connection.settings.get("loadBalanceStrategy") or "DO_NOT_LOAD_BALANCE"
    attribute = connection.settings.get("partitioningAttribute")
    if strategy in (ROUND_ROBIN, SINGLE_NODE):
        return Balance(strategy)
    if strategy == PARTITION and attribute:
        return Balance(strategy, attribute)
    if strategy != "DO_NOT_LOAD_BALANCE":
        lack = "without an attribute" if strategy == PARTITION else "which is unknown"
        raise InvalidFlowError(f"{connection.id!r} is load balanced by {strategy}, {lack}")
    return None


def key_attribute(spreads: set[Balance]) -> str:
    """Empty unless everything was partitioned by the same one."""
    return next(iter(spreads)).attribute if len(spreads) == 1 else ""


def with_ports_named(flow: Flow, connection: Connection) -> Connection:
    """Spells out an end that names only a nested flow, which stands for that flow's one port."""

    def port(end: str, kind: str) -> str:
        entries = flow.groups[end]._entries if end in flow.groups else {}
        return next((f"{end}/{name}" for name, entry in entries.items() if entry.kind == kind), end)

    return replace(
        connection,
        source=port(connection.source, "outputPorts"),
        destination=port(connection.destination, "inputPorts"),
    )


def _shares_work(source: Entry) -> bool:
    """Whether each node's copy gets data of its own, as listeners and the members of a Kafka group do."""
    member = source.member
    if source.settings.get("executionNode") == "PRIMARY" or not isinstance(member, Native | Component):
        return False
    listens = any(one.get("listen_port") for one in member._declare()["properties"])
    return listens or isinstance(member, processors.ConsumeKafka)
