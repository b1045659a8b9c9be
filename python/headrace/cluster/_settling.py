"""Waiting until the nodes are idle, and until nothing is between them."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, wait

from headrace.cluster._deadline import Deadline
from headrace.cluster._member import Member
from headrace.cluster._node import Traffic
from headrace.cluster._runtime import in_background, on_each
from headrace.errors import EngineTimeoutError

_POLL_SECONDS = 0.02


def traffic(members: Sequence[Member]) -> list[Traffic]:
    return on_each(lambda one: one.call("traffic"), members)


def await_arrivals(members: Sequence[Member], deadline: Deadline) -> None:
    while any(one.packed or one.waiting for one in traffic(members)):
        if deadline.left == 0:
            raise EngineTimeoutError("FlowFiles are still crossing between nodes. Nothing was changed")
        time.sleep(_POLL_SECONDS)


def settle(members: Sequence[Member], deadline: Deadline, *, timers: bool, with_sources: bool) -> None:
    """The cluster is idle once every node has been, in a round in which nothing crossed."""
    after = traffic(members)
    while True:
        _round(members, deadline, timers, with_sources)
        before, after = after, traffic(members)
        if all(
            new.last_arrival == old.last_arrival and not new.packed
            for old, new in zip(before, after, strict=True)
        ):
            return
        if deadline.left == 0:
            raise EngineTimeoutError("FlowFiles are still crossing between nodes. Nothing was lost")
        with_sources = False


def _round(members: Sequence[Member], deadline: Deadline, timers: bool, with_sources: bool) -> None:
    unfinished, over = set(members), threading.Event()

    def run(member: Member) -> None:
        member.call("settle", with_sources, timers, deadline.left)
        unfinished.discard(member)
        if not unfinished:
            over.set()
        # Outside a run its output ports apply back pressure, which could hold the others up for ever.
        while not over.wait(10 * _POLL_SECONDS):
            member.call("settle", False, False, deadline.left)

    try:
        for future in wait([in_background(run, one) for one in members], return_when=FIRST_EXCEPTION).done:
            future.result()
    finally:
        over.set()
