"""A library's manners towards its process: logging, forks, a re-run notebook cell, and exit."""

import atexit
import contextlib
import functools
import logging
import os
import sys
import threading
import time
from datetime import timedelta

from headrace import _core

_EXIT_SECONDS = 2.0

#: The engines that are open, with the real paths of their directories.
_open: dict[_core.Engine, str | None] = {}


def register(engine: _core.Engine, directory: str | None) -> None:
    _install_hooks()
    _forward_logs(os.getpid())
    _open[engine] = directory


def close(engine: _core.Engine, timeout: timedelta | None) -> None:
    engine.close(timeout)
    _open.pop(engine, None)
    flush_logs()


def close_briskly(engine: _core.Engine) -> None:
    """For an engine that nobody refers to any more. This may be one of its own threads, which cannot wait."""
    if _open.pop(engine, False) is not False:
        with contextlib.suppress(Exception):
            engine.close(timedelta(seconds=_EXIT_SECONDS))


def in_ipython() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and ipython.get_ipython() is not None


def take_over(directory: str) -> None:
    """Under IPython, opening a directory again means that a cell was run again."""
    if in_ipython():
        # A copy, since a collected engine can leave at any moment.
        for engine in [engine for engine, held in _open.copy().items() if held == directory]:
            close(engine, timedelta(seconds=5))


def flush_logs(wait: bool = False) -> None:
    while record := _core.next_log(wait):
        logging.getLogger("headrace").log(record[0], "%s", record[1].rstrip())


@functools.cache
def _forward_logs(process: int) -> None:
    threading.Thread(target=flush_logs, args=(True,), name="headrace-logs", daemon=True).start()


@functools.cache
def _install_hooks() -> None:
    # Without a handler, a background failure would be printed into whichever cell is active.
    logging.getLogger("headrace").addHandler(logging.NullHandler())
    atexit.register(_close_all)
    os.register_at_fork(after_in_child=_disown_all)


def _disown_all() -> None:
    for engine in _open:
        engine.forget_lock()
    _open.clear()


def _close_all() -> None:
    deadline = time.monotonic() + _EXIT_SECONDS
    try:
        for engine in list(_open):
            with contextlib.suppress(Exception):
                close(engine, timedelta(seconds=max(0.1, deadline - time.monotonic())))
    finally:
        _core.bar_callbacks()
