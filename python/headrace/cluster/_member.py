"""The coordinator's view of one node: calls that outlast a restart, and a watch that reopens it after one."""

import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from headrace.cluster._node import Assignment
from headrace.cluster._runtime import Handle
from headrace.cluster._wording import in_users_words
from headrace.errors import (
    EngineClosedError,
    EngineTimeoutError,
    HeadraceError,
    NodeUnavailableError,
    StartError,
)

_RETRY_SECONDS = 0.05
_REOPEN_SECONDS = 0.2
_PING_SECONDS = 5


class Member:
    def __init__(self, name: str, handle: Handle, patience: float) -> None:
        self.name, self.handle, self._patience = name, handle, patience
        #: Why it cannot be reopened.
        self.problem: str | None = None
        #: From when the watch has lost it until it is reopened.
        self.is_down = False
        self._assignment: Assignment | None = None
        self._configuring, self._ended = threading.Lock(), threading.Event()

    def call(self, method: str, *arguments: object) -> Any:
        return self._persist(lambda: self.handle.call(method, *arguments))

    def ask(self, method: str, *arguments: object, **options: object) -> Any:
        """Calls a method of its engine."""
        return self.call("ask", method, arguments, options)

    def unless_down[T](self, answer: Future[T]) -> T:
        """Waits for a call that goes on in the background, but not for a restart."""
        while not wait([answer], _RETRY_SECONDS).done:
            if self.is_down:
                raise NodeUnavailableError(f"{self.name} does not answer")
        return answer.result()

    def has_store(self) -> bool:
        """With a limit, since Ray holds calls back for as long as it finds no place for a new node."""
        return bool(self._persist(lambda: self.handle.call("has_store", timeout=_PING_SECONDS)))

    def assign(self, assignment: Assignment) -> None:
        """Even if this fails, it is what the node gets when it is next reopened."""
        is_watched, self._assignment = self._assignment is not None, assignment
        if not is_watched:
            threading.Thread(target=self._watch, name=f"headrace-{self.name}", daemon=True).start()
        try:
            self._persist(self._configure)
        except NodeUnavailableError:
            # It may only be out of reach, and still have its earlier orders.
            threading.Thread(target=self._reopen, name=f"headrace-{self.name}", daemon=True).start()
            raise

    def end(self, timeout: float | None) -> None:
        self._ended.set()
        try:
            with contextlib.suppress(NodeUnavailableError):
                limit = None if timeout is None else timeout + _PING_SECONDS
                self.handle.call("close", timeout, timeout=limit)
        finally:
            self.handle.end()

    def _configure(self) -> None:
        self.handle.call("has_store", timeout=_PING_SECONDS)
        # One at a time, so that an older assignment never follows a newer one.
        with self._configuring:
            self.handle.call("configure", self._assignment)
        self.problem, self.is_down = None, False

    def _persist[T](self, attempt: Callable[[], T]) -> T:
        deadline = None
        while not self._ended.is_set():
            began = time.monotonic()
            try:
                return attempt()
            except NodeUnavailableError as error:
                # A long attempt shows that the node was back, so this is a new outage.
                if deadline is None or time.monotonic() - began > 6 * _PING_SECONDS:
                    deadline = time.monotonic() + self._patience
                if time.monotonic() >= deadline:
                    why = f"{error}{f' ({self.problem})' * bool(self.problem)}"
                    raise NodeUnavailableError(f"{why}, after {self._patience:g} s of waiting") from error
            except HeadraceError as error:
                error.args = (in_users_words(str(error)),)
                raise
            self._ended.wait(_RETRY_SECONDS)
        raise EngineClosedError("the cluster is closed")

    def _watch(self) -> None:
        while not self._ended.wait(_REOPEN_SECONDS):
            with contextlib.suppress(NodeUnavailableError):
                self.handle.call("outlive")
            self.is_down = True
            self._reopen()

    def _reopen(self) -> None:
        while not self._ended.is_set():
            try:
                return self._configure()
            except NodeUnavailableError:
                self._ended.wait(_REOPEN_SECONDS)
            except Exception as error:
                self.problem = str(error)
                # Those come from its processors, so its store is open.
                self.is_down &= not isinstance(error, StartError | EngineTimeoutError)
                self._ended.wait(_PING_SECONDS)
