"""Taking batches out of the nodes."""

import time
import uuid
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager, suppress
from typing import Self

from headrace._queues import Batch
from headrace._table import FlowFiles
from headrace.cluster._coordinator import Coordinator
from headrace.cluster._deadline import Deadline
from headrace.cluster._member import Member
from headrace.cluster._runtime import in_background
from headrace.errors import EngineClosedError, NodeUnavailableError, NotFoundError

_SLICE_SECONDS = 0.02


class _Lease:
    """A batch that a node holds back for a `with` block. It goes back unless it is committed."""

    def __init__(self, member: Member, source: str, limit: int | None, seconds: float) -> None:
        self._member, self._id, self._is_settled = member, uuid.uuid4().hex, False
        self.batch = Batch()
        self._answer = in_background(member.call, "lease", self._id, source, limit, seconds)

    def take(self, *, waits_for_restart: bool) -> Batch:
        self.batch = Batch(
            self._answer.result() if waits_for_restart else self._member.unless_down(self._answer)
        )
        self._is_settled = not self.batch
        return self.batch

    def commit(self) -> None:
        member = self._member
        try:
            member.unless_down(in_background(member.handle.call, "commit", self._id, self.batch._reasons))
        except NodeUnavailableError as error:
            raise NodeUnavailableError(f"{error}, so this batch may be delivered again") from error
        self._is_settled = True

    def _release(self) -> None:
        # A request that was given up may still be granted.
        wait([self._answer])
        self._member.call("release", self._id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        if not self._is_settled:
            with suppress(NodeUnavailableError, EngineClosedError):
                self._member.unless_down(in_background(self._release))


@contextmanager
def receive(coordinator: Coordinator, source: str, limit: int, deadline: Deadline) -> Iterator[Batch]:
    """The batch is empty only once every node has said that it has nothing."""
    seconds, outage = 0.0, None
    while True:
        with coordinator.gate.passing():
            members = coordinator.members_in_turn()
            silent, unknown = [one for one in members if one.is_down], []
            for member in [one for one in members if one not in silent]:
                with _Lease(member, source, limit, seconds) as lease:
                    try:
                        lease.take(waits_for_restart=False)
                    except NotFoundError as error:
                        unknown.append(error)
                    except NodeUnavailableError:
                        if not member.is_down:
                            raise
                        silent.append(member)
                    if lease.batch:
                        yield lease.batch
                        return lease.commit()
        if len(unknown) == len(members):
            raise unknown[0]
        outage = (outage or Deadline(coordinator.patience)) if silent else None
        if outage is None and (deadline.left == 0 or limit == 0):
            yield Batch()
            return
        if outage is not None:
            if outage.left == 0:
                raise NodeUnavailableError(
                    f"{silent[0].name} does not answer, after {coordinator.patience:g} s of waiting"
                )
            time.sleep(_SLICE_SECONDS)
        seconds = deadline.at_most(_SLICE_SECONDS)


def drain(coordinator: Coordinator, source: str) -> FlowFiles:
    with coordinator.gate.passing(), ExitStack() as held:
        leases = [held.enter_context(_Lease(*place, None, 0)) for place in coordinator.places_of(source)]
        filled = [lease for lease in leases if lease.take(waits_for_restart=True)]
        for lease in filled:
            with suppress(NodeUnavailableError):
                lease.commit()
    return FlowFiles(one for lease in filled for one in lease.batch)
