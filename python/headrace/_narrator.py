"""What an engine tells a person unasked: how a long call is going, and what a run has left behind."""

import json
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from headrace import _core
from headrace._screen import Notebook, Terminal, find_screen
from headrace._status import Status, parse_status
from headrace._table import counted
from headrace.errors import HeadraceError

#: What has been done in so many seconds, and which part of the whole that is, if that is known.
type Reading = Callable[[float], tuple[str, float | None]]

_SECONDS_UNSEEN = 0.5
_SECONDS_PER_FRAME = 0.2
_MOST_QUEUES_NAMED = 4


class Narrator:
    def __init__(self, quiet: bool = False) -> None:
        self._quiet, self._last_ending = quiet, ""

    @contextmanager
    def progress(self, begin: Callable[[], Reading]) -> Iterator[None]:
        """Shows a bar from when the block has lasted a while until it ends."""
        # The bar of a background thread would land in the middle of other output.
        is_in_front = (
            threading.current_thread() is threading.main_thread() and threading.main_thread().is_alive()
        )
        screen = find_screen() if is_in_front and not self._quiet else None
        if screen is None:
            yield
            return
        ended = threading.Event()
        painter = threading.Thread(
            target=_paint, args=(screen, begin(), ended), name="headrace-progress", daemon=True
        )
        painter.start()
        try:
            yield
        finally:
            ended.set()
            painter.join()

    def ending(self, status: Status) -> None:
        """Says what is held, failed or parked, unless that is what it said last time."""
        line = "" if self._quiet else left_behind(status)
        if line and line != self._last_ending:
            logger = logging.getLogger("headrace")
            handlers = [*logger.handlers, *logging.getLogger().handlers]
            if any(not isinstance(handler, logging.NullHandler) for handler in handlers):
                logger.warning("%s", line)
            else:
                print(f"headrace: {line}", file=sys.stderr)
        self._last_ending = line


def _paint(screen: Notebook | Terminal, read: Reading, ended: threading.Event) -> None:
    began = time.monotonic()
    ended.wait(_SECONDS_UNSEEN - _SECONDS_PER_FRAME)
    # Neither an engine that closes nor a terminal that goes away is the bar's to report.
    with suppress(HeadraceError, OSError):
        while not ended.wait(_SECONDS_PER_FRAME):
            screen.show_bar(*read(time.monotonic() - began))
    with suppress(OSError):
        screen.clear()


def left_behind(status: Status) -> str:
    held = {id: queue for id, queue in status.queues.items() if queue.held and queue.count}
    places = [(queue.count, f"failed in {id!r}") for id, queue in held.items() if queue.failed]
    places += [(queue.count, f"held in {id!r}") for id, queue in held.items() if not queue.failed]
    places += [(one.parked, f"parked in {name!r}") for name, one in status.processors.items() if one.parked]
    if rest := sum(count for count, _ in places[_MOST_QUEUES_NAMED:]):
        places[_MOST_QUEUES_NAMED:] = [(rest, "elsewhere")]
    return ", ".join(
        f"{f'{count:,}' if index else counted(count, 'FlowFile')} {where}"
        for index, (count, where) in enumerate(places)
    )


def counting(verb: str, progress: _core.Progress, total: int = 0) -> Reading:
    def read(seconds: float) -> tuple[str, float | None]:
        done, expected = progress.read()
        whole = total or expected
        text = f"{verb} {done:,}{f' of {whole:,}' * bool(whole)} FlowFiles, {done / seconds:,.0f}/s"
        return text, min(done / whole, 1) if whole else None

    return read


def running(engine: _core.Engine) -> Reading:
    """The bar follows the backlog that the run began with. While sources add to it, there is no telling."""
    connections = json.loads(engine.outline())["connections"]
    senders = {one["source"] for one in connections}
    first = parse_status(engine.status())
    # What waits at an output port has arrived.
    on_the_way = [
        one["id"]
        for one in connections
        if one["destination"] in senders or one["destination"] in first.processors
    ]

    def backlog(status: Status) -> int:
        return sum(status.queues[id].count for id in on_the_way if id in status.queues)

    def read(seconds: float) -> tuple[str, float | None]:
        status = parse_status(engine.status())
        steps, queued = _steps(status) - _steps(first), backlog(status)
        text = f"Running: {counted(steps, 'step')} done, {steps / seconds:,.0f}/s, {queued:,} queued"
        return text, 1 - queued / backlog(first) if 0 < queued <= backlog(first) else None

    return read


def _steps(status: Status) -> int:
    return sum(one.flowfiles_in or one.flowfiles_out for one in status.processors.values())
