"""Telling the command's own output from other files, by an extended attribute.

A file with no mark counts as the user's. So does one that was changed, moved or copied since it was marked.
"""

import os
from contextlib import suppress

from headrace.cli.route._names import digest

_ATTRIBUTE = "user.headrace.route"
#: Some systems have no extended attributes.
_UNSUPPORTED = (OSError, AttributeError)

#: A folder of the output, and a file's name in it.
Place = tuple[str, str]


def mark(path: str, place: Place, source: str) -> None:
    with suppress(*_UNSUPPORTED):
        os.setxattr(path, _ATTRIBUTE, f"{_seal(path, place)} {source}".encode())


def source_of(path: str, place: Place) -> str | None:
    """What it was marked with, if the mark still holds."""
    with suppress(*_UNSUPPORTED):
        seal, _, source = os.getxattr(path, _ATTRIBUTE).decode(errors="replace").partition(" ")
        if seal == _seal(path, place):
            return source
    return None


def _seal(path: str, place: Place) -> str:
    status = os.lstat(path)
    return digest(f"{'/'.join(place)} {status.st_size} {status.st_mtime_ns}")
