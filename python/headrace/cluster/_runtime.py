"""All that a cluster needs from whatever places, restarts and reaches its nodes."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import Any, Protocol


class Handle(Protocol):
    """Reaches one node, from the coordinator or from another node. A restarted node is blank."""

    def call(self, method: str, *arguments: object, timeout: float | None = None) -> Any:
        """Calls a method of the `Node`. After a `NodeUnavailableError` it may or may not have run."""

    def end(self) -> None:
        """Ends the node for good."""


class Runtime(Protocol):
    def launch(self, name: str, directory: str, resource: str | None) -> Handle:
        """Starts a `Node` where `resource` is, or else on this machine, and again whenever it dies."""


def in_background[R](function: Callable[..., R], *arguments: object) -> Future[R]:
    """On a daemon thread, unlike an executor's, so that a silent node cannot keep the process from ending."""
    future: Future[R] = Future()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="headrace-cluster", daemon=True).start()
    return future


def on_each[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Runs them all at once and to their end, and then raises the first error."""
    futures = [in_background(function, item) for item in items]
    wait(futures)
    return [future.result() for future in futures]
