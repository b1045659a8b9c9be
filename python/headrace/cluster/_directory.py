"""The coordinator's own directory, which one cluster holds at a time."""

import fcntl
from pathlib import Path
from typing import IO

from headrace.errors import StoreError, StoreLockedError

RECORD_FILE = "cluster.json"


def claim(directory: Path) -> IO[str]:
    """It is held until the returned file is closed."""
    if (directory / "store").is_dir() and not (directory / RECORD_FILE).exists():
        raise StoreError(
            f"{directory} is a single engine's, and a cluster would not see its FlowFiles or state. "
            "Use another directory"
        )
    directory.mkdir(parents=True, exist_ok=True)
    lock = (directory / "lock").open("w")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise StoreLockedError(f"another cluster has {directory} open. Close it first") from None
    return lock
