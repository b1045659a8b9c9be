"""Users' functions in worker processes: what is sent there, what runs there, and what comes back."""

import io
import pickle
import traceback
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import partial
from types import MappingProxyType
from typing import IO, Any, NamedTuple

from headrace import _core
from headrace._core import FlowFile
from headrace._functions import Function
from headrace._pool import Died, Pool
from headrace.errors import StoreError

#: How many lines there were, each key with its values and their count, the rejected, and the first's reason.
type LineOutcome = tuple[int, list[tuple[str, bytes, int]], list[int], str]


class LineWorkers:
    """For RouteLines. Lines travel joined by newlines."""

    def __init__(self, function: Function, processes: int, is_binary: bool) -> None:
        self._pool = Pool(function, partial(_core.route_lines, is_binary), processes)
        self.start, self.stop = self._pool.start, self._pool.stop

    def route(self, lines: bytes) -> list[LineOutcome]:
        outcomes = self._pool.map(lines, _split_lines, self._pool.size)
        return [(1, [], [0], str(one)) if isinstance(one, Died) else one for one in outcomes]


def _split_lines(lines: bytes, count: int) -> list[bytes]:
    parts, start = [], 0
    for left in range(count, 1, -1):
        middle = start + (len(lines) - start) // left
        if (end := lines.find(b"\n", middle)) < 0 and (end := lines.rfind(b"\n", start)) < 0:
            break
        parts.append(lines[start:end])
        start = end + 1
    return [*parts, lines[start:]]


class WorkerFlowFile:
    """What a function in a worker gets for a FlowFile: a copy, with its content in memory."""

    def __init__(self, content: bytes, attributes: dict[str, str], entry: datetime, start: datetime) -> None:
        self._content, self.attributes = content, MappingProxyType(attributes)
        self.uuid, self.size = attributes["uuid"], len(content)
        self.entry_date, self.lineage_start_date = entry, start

    def read(self) -> bytes:
        return self._content

    def text(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return self._content.decode(encoding, errors)

    def open(self) -> IO[bytes]:
        return io.BytesIO(self._content)


class _Raised(NamedTuple):
    """An exception as text, since not every one can be pickled."""

    type_name: str
    message: str
    traceback: str

    def rebuilt(self) -> Exception:
        error: Exception = type(self.type_name, (Exception,), {"__module__": "builtins"})(self.message)
        error.add_note(f"In the worker process:\n{self.traceback}")
        return error


def flowfile_pool(function: Function, processes: int) -> Pool:
    return Pool(function, _call_on_each, processes)


class AnswersAhead:
    """Stands in for the function during one batch, all of which the workers are given first."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def preview(self, flowfiles: list[FlowFile]) -> None:
        self._answers: dict[str, object] = {}
        copies = {}
        for one in flowfiles:
            try:
                copies[one.uuid] = (one.read(), one.attributes.copy(), one.entry_date, one.lineage_start_date)
            except StoreError as error:
                self._answers[one.uuid] = error
        # More parts than workers, since some FlowFiles take longer than others.
        outcomes = self._pool.map(list(copies.values()), _split_list, 4 * self._pool.size) if copies else []
        answers = (
            one for outcome in outcomes for one in ([outcome] if isinstance(outcome, Died) else outcome)
        )
        self._answers.update(zip(copies, answers, strict=True))

    def __call__(self, flowfile: FlowFile) -> object:
        answer = self._answers.pop(flowfile.uuid)
        if isinstance(answer, _Raised):
            raise answer.rebuilt()
        if isinstance(answer, Exception):
            raise answer
        return answer


def _split_list(items: list[Any], count: int) -> list[list[Any]]:
    size = -(-len(items) // count)
    return [items[start : start + size] for start in range(0, len(items), size)]


def _call_on_each(function: Callable[..., Any], copies: list[Any]) -> list[object]:
    answers = []
    for copy in copies:
        try:
            answers.append(_portable(function(WorkerFlowFile(*copy))))
        except Exception as error:
            answers.append(_Raised(type(error).__qualname__, str(error), traceback.format_exc()))
    return answers


def _portable(returned: Any) -> object:
    """The same answer in types that can be pickled. Whether it is a valid one is judged by the engine."""
    if returned is None or type(returned) in (bytes, str, bytearray):
        return returned
    if isinstance(returned, tuple):
        return tuple(map(_portable, returned))
    if isinstance(returned, Mapping):
        return {_portable(name): _portable(value) for name, value in returned.items()}
    if isinstance(returned, str):
        return str.__str__(returned)
    if isinstance(returned, bytes | memoryview):
        return bytes(returned)
    if hasattr(returned, "read"):
        return _portable(returned.read())
    if isinstance(returned, Iterator):
        return iter([_portable(chunk) for chunk in returned])
    pickle.dumps(returned)
    return returned
