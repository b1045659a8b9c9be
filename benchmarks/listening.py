"""What the jobs of the listeners share."""

import socket
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import headrace as hr

HOST = "127.0.0.1"


def flow_behind(listener: Any) -> "hr.Flow":
    """Each FlowFile is queued, and then taken by a step that sets an attribute and ends it."""
    import headrace as hr
    from headrace.processors import UpdateAttribute

    flow = hr.Flow()
    flow.add("listen", listener)
    flow.add("end", UpdateAttribute({"seen": "true"}))
    flow.connect("listen", "end", max_count=20_000)
    flow.terminate("end", "success")
    return flow


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until(condition: Callable[[], object], seconds: float = 120, pause: float = 0.002) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("it did not get there")
        time.sleep(pause)
