"""Looking into a queue of every node."""

from headrace._core import format_size
from headrace._table import FlowFiles
from headrace.cluster._coordinator import Coordinator
from headrace.cluster._layout import OUTBOX


class ClusterQueue:
    """As an engine's `Queue`. A parcel that is between two nodes is counted, but cannot be seen or removed."""

    def __init__(self, coordinator: Coordinator, id: str) -> None:
        self._coordinator, self.id = coordinator, id
        self._depths()

    def _depths(self) -> list[tuple[int, int]]:
        layout, places = self._coordinator.layout, self._coordinator.places_of(self.id)
        if self.id in layout.crossings:
            places += [(one, layout.parcels_of(self.id)) for one in self._coordinator.members]
        # Downstream last, so that what moves on meanwhile is never missed.
        places.sort(key=lambda place: place[1] == self.id)
        return [member.ask("_core.depth", id) for member, id in places]

    def __len__(self) -> int:
        return sum(count for count, _ in self._depths())

    @property
    def size(self) -> int:
        return sum(size for _, size in self._depths())

    def peek(self, limit: int = 100) -> FlowFiles:
        """The first FlowFiles, node by node. They stay queued."""
        found = FlowFiles()
        for member, id in self._coordinator.places_of(self.id):
            found += member.call("peek", id, limit - len(found))
        return found

    def purge(self) -> int:
        return self._empty("_core.purge")

    def requeue(self, to: str | None = None) -> int:
        """With `to` a load-balanced connection, they are balanced. Otherwise each stays on its node."""
        return self._empty("_core.requeue", to and to + OUTBOX * (to in self._coordinator.layout.crossings))

    def _empty(self, method: str, *arguments: object) -> int:
        with self._coordinator.gate.passing():
            places = self._coordinator.places_of(self.id)
            return sum(member.ask(method, id, *arguments) for member, id in places)

    def __repr__(self) -> str:
        return f"<Queue {self.id}: {len(self):,} FlowFiles, {format_size(self.size)}>"
