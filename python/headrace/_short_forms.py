"""Processors made from one function."""

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, ClassVar

from headrace._component import Json, OnError, Processor, Property
from headrace._core import FlowFile, Session
from headrace._functions import Function, FunctionLike
from headrace._queues import Batch
from headrace._units import as_names

if TYPE_CHECKING:
    from headrace._pool import Pool

#: Is shown a whole batch before the function is called on each of it.
type Preview = Callable[[list[FlowFile]], None] | None

_LARGEST_BATCH = 1000
_BATCH_SECONDS = 0.05


class FunctionProcessor(Processor):
    function = Property(Function)

    input_requirement = "required"
    _argument_count: ClassVar[int] = 1

    def __init__(self, function: FunctionLike, **settings: object) -> None:
        super().__init__(function=Function(function), **settings)  # type: ignore[arg-type]

    def on_start(self) -> None:
        self.function.load()

    @classmethod
    def _type_name(cls) -> str:
        return f"headrace:{cls.__name__}" if cls.__module__.startswith("headrace.") else super()._type_name()

    def _needs_arguments(self) -> bool:
        return False


class _EachFlowFile(FunctionProcessor):
    processes = Property(int, default=None, description="How many worker processes run the function.")

    def _call_on_each(
        self, session: Session, function: Callable[..., object], preview: Preview, limit: int
    ) -> int:
        """Does one batch, and returns its size."""
        raise NotImplementedError

    def _worker(self) -> Processor:
        return _Batcher(self)


class _Batcher(Processor):
    """Sizes batches by time, so that a slow function commits often and shares out its work."""

    def __init__(self, owner: _EachFlowFile) -> None:
        self._owner, self._size = owner, 1
        self._pool: Pool | None = None

    def on_start(self) -> None:
        owner = self._owner
        if owner.processes is None:
            return owner.on_start()
        from headrace._workers import flowfile_pool

        self._pool = flowfile_pool(owner.function, owner.processes)
        self._pool.start()

    def on_stop(self) -> None:
        if self._pool is not None:
            self._pool.stop()
        self._owner.on_stop()

    def on_trigger(self, session: Session) -> None:
        began = time.monotonic()
        if self._pool is None:
            count = self._owner._call_on_each(session, self._owner.function.load(), None, self._size)
        else:
            from headrace._workers import AnswersAhead

            answers = AnswersAhead(self._pool)
            count = self._owner._call_on_each(
                session, answers, answers.preview, max(self._size, 4 * self._pool.size)
            )
        if count:
            affordable = count * _BATCH_SECONDS / max(time.monotonic() - began, 1e-6)
            self._size = max(1, min(int(affordable), _LARGEST_BATCH))


class Transform(_EachFlowFile):
    """Changes each FlowFile by a function of it.

    The function returns new content (`bytes`, `str`, or an iterator of either), a `dict` of attributes to set
    (`None` removes one), both as a pair, or `None` for no change. If it raises, that FlowFile alone goes to
    `failure`, with `error.message` and `error.traceback`. With `processes`, it runs in that many worker
    processes, and order is kept.
    """

    relationships = ("success", "failure")

    def __init__(
        self,
        function: Callable[[FlowFile], object] | str,
        *,
        external_effects: bool | None = None,
        processes: int | str | None = None,
    ) -> None:
        super().__init__(function, external_effects=external_effects, processes=processes)

    def _call_on_each(
        self, session: Session, function: Callable[..., object], preview: Preview, limit: int
    ) -> int:
        return session._transform_each(function, preview, limit)


class Route(_EachFlowFile):
    """Sends each FlowFile to the route that a function of it names.

    `None`, or a name that is not among `routes`, means `unmatched`. If the function raises, that FlowFile
    alone goes to `failure`, with `error.message` and `error.traceback`. `processes` is as for `Transform`.
    """

    routes = Property(list)
    relationships = ("unmatched", "failure")

    def __init__(
        self,
        function: Callable[[FlowFile], str | None] | str,
        routes: Iterable[str],
        *,
        processes: int | str | None = None,
    ) -> None:
        super().__init__(function, routes=list(as_names(routes)), processes=processes)

    def _call_on_each(
        self, session: Session, function: Callable[..., object], preview: Preview, limit: int
    ) -> int:
        return session._route_each(function, preview, self.routes, limit)

    def _routes(self) -> list[str]:
        return list(self.routes)

    @classmethod
    def _restore(cls, definition: Json) -> Route:
        properties = definition["properties"]
        return cls(
            properties["function"],
            cls.routes.parse(properties["routes"]),
            processes=properties.get("processes"),
        )


class Sink(FunctionProcessor):
    """Hands each batch of synced FlowFiles to a function, at least once.

    If the function raises, the whole batch waits in order and is tried again. `batch.reject(flowfile, reason)`
    sends one that can never be delivered to `failure`.
    """

    batch_size = Property(int, default=_LARGEST_BATCH)
    relationships = ("success", "failure")
    ends_by_default = ("success",)
    external_effects = True

    def __init__(
        self,
        function: Callable[[Batch], object] | str,
        *,
        batch_size: int | None = None,
        on_error: OnError | None = None,
    ) -> None:
        super().__init__(function, batch_size=batch_size, on_error=on_error)

    def on_trigger(self, session: Session) -> None:
        flowfiles = session.get(self.batch_size)
        if not flowfiles:
            return
        batch = Batch(flowfiles)
        self.function.load()(batch)
        for position, flowfile in enumerate(flowfiles):
            if (reason := batch._reasons.get(position)) is None:
                session.transfer(session.note(flowfile, "SEND"), "success")
            else:
                session.transfer(flowfile, "failure", attributes={"error.message": reason})
