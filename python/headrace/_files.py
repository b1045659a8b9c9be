"""Making what Python has written survive a power loss."""

import os
from collections.abc import Iterable

from headrace._units import PathLike


def sync(paths: Iterable[PathLike]) -> None:
    """Files or directories."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
