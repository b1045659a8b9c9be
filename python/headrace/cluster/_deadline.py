"""The end of a wait that has several steps."""

import time

from headrace._units import Duration, to_timedelta


class Deadline:
    def __init__(self, timeout: Duration | None) -> None:
        self._end = None if timeout is None else time.monotonic() + to_timedelta(timeout).total_seconds()

    @property
    def left(self) -> float | None:
        return None if self._end is None else max(0, self._end - time.monotonic())

    def at_most(self, seconds: float) -> float:
        return seconds if (left := self.left) is None else min(left, seconds)
