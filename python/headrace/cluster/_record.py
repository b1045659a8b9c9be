"""What the coordinator keeps on its own disk: the nodes, who owns each slot, and a move that is under way."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from headrace._files import sync
from headrace.errors import CorruptStoreError, StoreError

_FORMAT = 1


@dataclass
class Record:
    #: Each node's Ray resource, if it has one. The first node never changes.
    nodes: dict[str, str | None]
    owners: list[str]
    #: The nodes that have opened a store.
    established: list[str] = field(default_factory=list)
    #: No name is used twice, so that a new node never finds a retired one's store.
    retired: list[str] = field(default_factory=list)
    #: How each load-balanced connection is spread.
    balances: dict[str, str] = field(default_factory=dict)
    #: How the input of each processor is spread.
    spreads: dict[str, list[str]] = field(default_factory=dict)
    #: The id of a move to `owners` that has not finished. Nothing may run until it has.
    move: str | None = None

    @staticmethod
    def load(path: Path) -> Record | None:
        if not path.exists():
            return None
        try:
            fields = json.loads(path.read_bytes())
            if (found := fields.pop("format")) != _FORMAT:
                raise StoreError(f"{path} has format {found}, and this version reads {_FORMAT}")
            return Record(**fields)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise CorruptStoreError(f"{path} cannot be read: {error!r}") from error

    def save(self, path: Path) -> None:
        draft = path.with_suffix(".tmp")
        draft.write_text(json.dumps({"format": _FORMAT, **asdict(self)}))
        sync([draft])
        draft.replace(path)
        sync([path.parent])
