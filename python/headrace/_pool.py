"""Worker processes that each hold one function.

They come from loky, which starts them without importing the main script again, and cloudpickle carries
functions that were made in a notebook. Each has a pipe of its own in place of loky's shared queue. So a death
is known to belong to one piece of work and disturbs no other, and a worker ends when its engine does.
"""

import os
import pickle
import queue
import select
import signal
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.util import is_exiting
from typing import Any, NamedTuple

from headrace import _core
from headrace._functions import Function
from headrace.errors import Cancelled, HeadraceError

#: Runs in a worker, and takes the user's function and a part of the work.
type Task = Callable[[Callable[..., Any], Any], object]

MOST_PROCESSES = 256
_LOOK_SECONDS = 0.1
_EXIT_SECONDS = 2.0
#: What reading gives when the other end goes, before or during a message.
_BROKEN = (EOFError, ConnectionError, pickle.UnpicklingError)


class Died(HeadraceError):
    """What an item comes to if a worker died on it alone, and then a new worker did too."""


class Pool:
    """Several threads may use it at once."""

    def __init__(self, function: Function, task: Task, size: int) -> None:
        self._function, self._task, self.size = function, task, size
        #: A dead worker keeps its place until it is next needed.
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()

    def start(self) -> None:
        """Returns once every worker has loaded the function."""
        from headrace._pickling import pickled

        if not 1 <= self.size <= MOST_PROCESSES:
            raise ValueError(f"processes must be from 1 to {MOST_PROCESSES}, not {self.size}")
        try:
            self._setup: bytes = pickled((self._task, self._function.given))
        except Exception as error:
            raise TypeError(
                f"{self._function.text} cannot be sent to a worker process: {error}. Have it open files, locks "
                "and connections itself"
            ) from None
        self._idle = queue.SimpleQueue()
        for worker in self._new_workers(self.size):
            self._idle.put(worker)

    def stop(self) -> None:
        workers = [self._idle.get() for _ in range(self._idle.qsize())]
        for worker in workers:
            worker.pipe.close()
        for worker in workers:
            worker.end(_EXIT_SECONDS)

    def map[Work](self, work: Work, split: Callable[[Work, int], list[Work]], parts: int) -> list[Any]:
        """The task's answer for each part of the work, in order.

        A part whose worker dies is halved and tried again, until one item is left, whose answer is `Died`.
        """
        waiting = deque(_Part((number,), part) for number, part in enumerate(split(work, parts)))
        busy: dict[_Worker, _Part] = {}
        answers: dict[tuple[int, ...], object] = {}
        try:
            while waiting or busy:
                _core.check_cancellation()
                while waiting and (worker := self._take(may_wait=not busy, is_new=waiting[0].is_last_try)):
                    busy[worker] = waiting.popleft()
                    worker.send(busy[worker].work)
                for worker in _finished(list(busy)):
                    part = busy[worker]
                    try:
                        answers[part.place] = worker.receive()
                    except Died as death:
                        if part.is_last_try:
                            answers[part.place] = death.with_traceback(None)
                        else:
                            waiting += part.retries(split(part.work, 2))
                    del busy[worker]
                    self._idle.put(worker)
        finally:
            for worker in busy:
                worker.end(0)
                self._idle.put(worker)
        return [answers[place] for place in sorted(answers)]

    def _take(self, may_wait: bool, is_new: bool) -> _Worker | None:
        """A last try gets a new worker, since an old one may have died of something else."""
        try:
            worker = self._idle.get(may_wait, _LOOK_SECONDS)
        except queue.Empty:
            return None
        if not (is_new or worker.pipe.closed):
            return worker
        try:
            worker.end(_EXIT_SECONDS)
            return self._new_workers(1)[0]
        except BaseException:
            self._idle.put(worker)
            raise

    def _new_workers(self, count: int) -> list[_Worker]:
        workers: list[_Worker] = []
        try:
            workers.extend(_Worker() for _ in range(count))
            for worker in workers:
                worker.send(self._setup)
            for worker in workers:
                worker.wait_until_ready()
        except BaseException:
            for worker in workers:
                worker.end(0)
            raise
        return workers


class _Part(NamedTuple):
    #: Its path down the tree of halves, which sorts in the order of the work.
    place: tuple[int, ...]
    work: Any
    is_last_try: bool = False

    def retries(self, halves: list[Any]) -> list[_Part]:
        return [_Part((*self.place, side), half, len(halves) == 1) for side, half in enumerate(halves)]


def _finished(workers: list[_Worker]) -> list[_Worker]:
    pipes, poll = {worker.pipe.fileno(): worker for worker in workers}, select.poll()
    for pipe in pipes:
        poll.register(pipe, select.POLLIN)
    return [pipes[pipe] for pipe, _ in poll.poll(_LOOK_SECONDS * 1000)] if pipes else []


class _Pipe:
    """Carries one pickle at a time. Large bytes go straight from and into their objects, with no copy between."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(True)
        end.set_inheritable(False)
        self._end, self._reader = end, end.makefile("rb")
        self.write, self.fileno = end.sendall, end.fileno

    @property
    def closed(self) -> bool:
        return self._reader.closed

    def send(self, message: object) -> None:
        pickle.dump(message, self, pickle.HIGHEST_PROTOCOL)

    def receive(self) -> Any:
        return pickle.load(self._reader)

    def close(self) -> None:
        self._reader.close()
        self._end.close()


class _Worker:
    def __init__(self) -> None:
        from loky.backend import get_context

        if is_exiting():
            raise Cancelled
        context, (ours, theirs) = get_context("loky"), socket.socketpair()
        self.pipe = _Pipe(ours)
        self._process = context.Process(target=_serve, args=(theirs,), name="headrace-worker", daemon=True)
        with theirs:
            self._process.start()

    def wait_until_ready(self) -> None:
        while not _finished([self]):
            _core.check_cancellation()
        if problem := self.receive():
            raise HeadraceError(f"a worker process cannot load the function: {problem}")

    def send(self, message: object) -> None:
        # If it is dead, `receive` says so.
        with suppress(ConnectionError):
            self.pipe.send(message)

    def receive(self) -> Any:
        try:
            return self.pipe.receive()
        except _BROKEN:
            code = self.end(_EXIT_SECONDS)
            how = f"signal {-code}" if code is not None and code < 0 else f"exit code {code}"
            raise Died(f"the worker process died, with {how}") from None

    def end(self, patience_seconds: float) -> int | None:
        """Returns its exit code."""
        self.pipe.close()
        self._process.join(patience_seconds)
        if self._process.exitcode is None:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGKILL)
            self._process.join(_EXIT_SECONDS)
        code: int | None = self._process.exitcode
        return code


def _serve(end: socket.socket) -> None:
    """A worker's life. The engine closing its end of the pipe, or dying, ends it."""
    # Ctrl-C in a terminal reaches every process, and it is for the engine to say what becomes of the work.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    pipe = _Pipe(end)
    threading.Thread(target=_end_with_engine, args=(pipe,), daemon=True).start()
    with suppress(*_BROKEN):
        setup = pipe.receive()
        try:
            task, given = pickle.loads(setup)
            function = Function(given).load()
        except Exception as error:
            return pipe.send(f"{type(error).__name__}: {error}")
        pipe.send(None)
        while True:
            answer = task(function, pipe.receive())
            sys.stdout.flush()
            pipe.send(answer)


def _end_with_engine(pipe: _Pipe) -> None:
    """A function that is still at work would otherwise go on beside the engine's next run."""
    poll = select.poll()
    poll.register(pipe, select.POLLHUP)
    poll.poll()
    time.sleep(_EXIT_SECONDS)
    os._exit(1)
