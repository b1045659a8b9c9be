"""The files to route, each with the name that its output gets."""

import os
import select
import stat
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from headrace._content import Content
from headrace.cli.route._names import digest, shortened
from headrace.errors import UsageError

_STANDARD_INPUT = "-"
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Input:
    path: str
    name: str
    #: 0 if it cannot be known, as for a pipe.
    size: int
    #: What it is named in any company. An earlier run may have used another of these.
    possible_names: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return "standard input" if self.path == _STANDARD_INPUT else self.path

    @cached_property
    def identity(self) -> str:
        """The same however its path is spelled."""
        return digest(os.path.realpath(self.path))

    def content(self) -> Content:
        if self.path.lower().endswith(".gz"):
            return self._decompressed()
        return Path(self.path) if self.size else self._streamed()

    def _streamed(self) -> Iterator[bytes]:
        is_own = self.path != _STANDARD_INPUT
        with open(self.path if is_own else 0, "rb", buffering=0, closefd=is_own) as file:
            while True:
                # A read that waited for a silent pipe could miss a signal.
                if select.select([file], [], [], 0.2)[0]:
                    if not (chunk := file.read(_CHUNK_BYTES)):
                        return
                    yield chunk

    def _decompressed(self) -> Iterator[bytes]:
        import gzip
        import zlib

        try:
            with gzip.open(self.path) as file:
                while chunk := file.read(_CHUNK_BYTES):
                    yield chunk
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise UsageError(f"{self.path} cannot be decompressed: {error}. Nothing was written") from None


def find_inputs(given: list[str], out: Path) -> list[Input]:
    """In the order given. A file that is named twice is taken once."""
    real_out, found = os.path.realpath(out), dict[str, Input]()
    for argument in given:
        if argument == _STANDARD_INPUT:
            found[argument] = Input(argument, "stdin", 0)
            continue
        for path, name in _files_of(argument, real_out):
            real, status = os.path.realpath(path), os.stat(path)
            if os.path.dirname(os.path.dirname(real)) == real_out and os.path.dirname(real) != real_out:
                raise UsageError(f"{path} is in a folder of {out}, where output goes. Choose another --out")
            name = name[:-3] if name.lower().endswith(".gz") and name[:-3].strip(".") else name
            found.setdefault(
                real, Input(path, shortened(name), status.st_size * stat.S_ISREG(status.st_mode))
            )
    return _named_apart(found)


def _files_of(argument: str, real_out: str) -> Iterator[tuple[str, str]]:
    """Those of a folder are named by their path in it. Hidden ones and the output folder are passed over."""
    if not os.path.isdir(argument):
        yield argument, os.path.basename(argument)
        return
    if os.path.realpath(argument) == real_out:
        raise UsageError(f"{argument} cannot be both an input and the output. Choose another --out")

    def fail(error: OSError) -> None:
        raise error

    # Links are followed, and each folder is entered once, so a loop of them ends.
    seen = {real_out}
    for folder, folders, names in os.walk(argument, onerror=fail, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name[0] != ".")
        parts = Path(folder).relative_to(argument).parts
        for name in sorted(names):
            if name[0] != "." and os.path.isfile(path := os.path.join(folder, name)):
                yield path, "_".join([*parts, name])


def _named_apart(found: dict[str, Input]) -> list[Input]:
    """Files that share a name get their folder's name in front and, if that is not enough, a digest."""
    for real, one in found.items():
        longer = shortened(f"{os.path.basename(os.path.dirname(real))}_{one.name}")
        found[real] = replace(one, possible_names=(one.name, longer, shortened(f"{digest(real)}_{longer}")))
    for step in (1, 2):
        counts = Counter(one.name.casefold() for one in found.values())
        for real, one in found.items():
            if counts[one.name.casefold()] > 1:
                found[real] = replace(one, name=one.possible_names[step])
    return list(found.values())
