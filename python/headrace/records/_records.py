from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

from headrace import _core

if TYPE_CHECKING:
    import pyarrow


class Records:
    """Records with one schema, which can be gone through any number of times.

    Those from a FlowFile are read as they are needed, so use them within the session that has it.
    A column's numbers are `int` or `float` if that changes none of them, and otherwise `Decimal`.

    Args:
        data: Dicts, or sequences in the order of `names`, or a table of Arrow, Polars, pandas or DuckDB.
        default: Gives a value to stand for one that a record cannot hold, as in `json.dumps`.
    """

    __slots__ = ("_core",)
    _core: _core.RecordSet

    def __init__(
        self,
        data: object = (),
        names: Sequence[str] | None = None,
        *,
        default: Callable[[Any], object] | None = None,
    ) -> None:
        if isinstance(data, Records):
            data = data._core
        if isinstance(data, _core.RecordSet):
            self._core = data
        elif hasattr(data, "__arrow_c_stream__"):
            from headrace.records import _arrow

            self._core = _core.RecordSet.joined(_arrow.parts_of(data))
        else:
            self._core = _core.RecordSet.of_rows([data] if isinstance(data, dict) else data, names, default)

    @classmethod
    def concat(cls, parts: Iterable[Records]) -> Self:
        """All of them in order, with every field that any has."""
        return cls(_core.RecordSet.joined(part._core for part in parts))

    @property
    def names(self) -> list[str]:
        return [name for name, _, _ in self._core.fields()]

    @property
    def types(self) -> dict[str, str]:
        """For each field: `null`, `boolean`, `integer`, `float`, `decimal`, `text`, `bytes`, `date`, `time`,
        `datetime`, `instant` (a time with an offset), `list`, `record` or `mixed`."""
        return {name: holds[0] for name, holds, _ in self._core.fields()}

    def __len__(self) -> int:
        return len(self._core)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Each record as a dict of the fields that it has."""
        return chain.from_iterable(batch.dicts() for batch in self._core.batches())

    def texts(self) -> Iterator[dict[str, str | None]]:
        """Each record as a dict of its values as they are written. Lists and records are JSON, and bytes Base64."""
        return chain.from_iterable(batch.texts() for batch in self._core.batches())

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Each record as a tuple in the order of `names`, with `None` for a field that it lacks."""
        return chain.from_iterable(batch.rows() for batch in self._core.batches())

    def arrow_batches(self) -> "pyarrow.RecordBatchReader":
        """A stream of Arrow batches. Needs `pip install 'headrace[arrow]'`."""
        from headrace.records import _arrow

        return _arrow.stream_of(self._core)

    def to_arrow(self) -> "pyarrow.Table":
        """All of them in memory. Needs `pip install 'headrace[arrow]'`."""
        return self.arrow_batches().read_all()

    def __repr__(self) -> str:
        return f"<{len(self):,} records of {', '.join(self.names) or 'no fields'}>"
