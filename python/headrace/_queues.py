"""Looking into a queue, and taking batches out of one."""

import time
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from headrace import _core
from headrace._core import Attributes, FlowFile
from headrace._table import ContentAs, FlowFiles
from headrace.errors import NotFoundError

if TYPE_CHECKING:
    from headrace._engine import Engine


Mapping.register(Attributes)

_ASYNC_SLICE_SECONDS = 0.1


class Queue:
    """A connection, a held queue, or all that waits at an output port."""

    def __init__(self, engine: "Engine", id: str) -> None:
        # The engine is kept too, since it closes once nothing refers to it.
        self._engine, self._core, self.id = engine, engine._core, id
        self._core.depth(id)

    def __len__(self) -> int:
        return self._core.depth(self.id)[0]

    @property
    def size(self) -> int:
        """The bytes of content that it holds."""
        return self._core.depth(self.id)[1]

    def peek(self, limit: int = 100) -> FlowFiles:
        """The first FlowFiles, in order. They stay queued."""
        return FlowFiles(self._core.peek(self.id, limit))

    def to_pandas(self, content: ContentAs = None) -> Any:
        """All of its FlowFiles, where `peek` stops at 100. They stay queued."""
        return self.peek(len(self)).to_pandas(content)

    def to_polars(self, content: ContentAs = None) -> Any:
        """As `to_pandas`."""
        return self.peek(len(self)).to_polars(content)

    def purge(self) -> int:
        """Drops what is queued, apart from what sessions have open, and returns how many."""
        return self._core.purge(self.id)

    def requeue(self, to: str | None = None) -> int:
        """Moves what is queued to the end of a connection, without its errors, and returns how many.

        Without `to`, a held queue goes back to the one connection that feeds its processor.
        """
        return self._core.requeue(self.id, to)

    def __repr__(self) -> str:
        return f"<Queue {self.id}: {len(self):,} FlowFiles, {_core.format_size(self.size)}>"


class Batch(FlowFiles):
    """FlowFiles that are being delivered."""

    def __init__(self, flowfiles: Iterable[FlowFile] = ()) -> None:
        super().__init__(flowfiles)
        self._delivered = tuple(self)
        self._positions: dict[str, int] = {}
        self._reasons: dict[int, str] = {}

    def reject(self, flowfile: FlowFile, reason: object = "rejected") -> None:
        """Sets one FlowFile aside: from a port in `"port.rejected"`, and from a `Sink` in `failure`."""
        self._positions = self._positions or {
            one.uuid: position for position, one in enumerate(self._delivered)
        }
        if flowfile.uuid not in self._positions:
            raise NotFoundError(f"FlowFile {flowfile.uuid} is not in this batch")
        self._reasons[self._positions[flowfile.uuid]] = str(reason)


async def in_slices[T](attempt: Callable[[timedelta], T | None], timeout: timedelta | None) -> T | None:
    """Makes short attempts on a thread until one succeeds, so that cancelling never leaves a long wait behind."""
    import asyncio

    deadline = time.monotonic() + (float("inf") if timeout is None else timeout.total_seconds())
    while True:
        wait = timedelta(seconds=max(0, min(deadline - time.monotonic(), _ASYNC_SLICE_SECONDS)))
        result = await asyncio.to_thread(attempt, wait)
        if result is not None or time.monotonic() >= deadline:
            return result


class Receiving:
    """A `with` or `async with` block. Its batch is removed when the block ends, and kept if it raises."""

    def __init__(
        self, take: Callable[[timedelta | None], _core.Receipt | None], timeout: timedelta | None
    ) -> None:
        self._take, self._timeout = take, timeout

    def _open(self, receipt: _core.Receipt | None) -> Batch:
        self._receipt, self._batch = receipt, Batch(receipt.flowfiles if receipt else ())
        return self._batch

    def __enter__(self) -> Batch:
        return self._open(self._take(self._timeout))

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        if self._receipt and error_type is None:
            self._receipt.commit(self._batch._reasons)
        elif self._receipt:
            self._receipt.roll_back()

    async def __aenter__(self) -> Batch:
        return self._open(await in_slices(self._take, self._timeout))

    async def __aexit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        import asyncio

        if error_type is None:
            await asyncio.to_thread(self.__exit__, None)
        else:
            self.__exit__(error_type)
