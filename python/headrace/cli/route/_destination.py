"""The output folder. Files are made in a hidden folder of it, and moved into place once all are ready."""

import fcntl
import filecmp
import os
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from headrace._files import sync
from headrace._table import counted
from headrace.cli.route._inputs import Input
from headrace.cli.route._marks import Place, mark, source_of
from headrace.cli.route._names import BAD_ROWS, folder_name, told_apart
from headrace.cli.route._routing import Output
from headrace.errors import UsageError

_WORK = ".headrace-route"


def _ending(name: str) -> str:
    return name.rpartition("_")[2]


class Destination:
    """Commands that share one take turns at it, for the length of a `with` block."""

    def __init__(self, path: Path) -> None:
        self._path, self.work = path, path / _WORK
        #: Of the files that have an input's name and no successor: earlier output, and all others.
        self.removed: list[str] = []
        self.spared: list[str] = []

    def __enter__(self) -> Self:
        if self._path.exists() and not self._path.is_dir():
            raise UsageError(f"{self._path} is a file, and --out must be a folder")
        self._new = [one for one in (self._path, *self._path.parents) if not one.exists()]
        self._path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as undo:
            descriptor = os.open(self._path, os.O_RDONLY)
            undo.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            # A command that was killed leaves its own behind.
            shutil.rmtree(self.work, ignore_errors=True)
            self.work.mkdir(mode=0o700)
            undo.callback(shutil.rmtree, self.work, ignore_errors=True)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        self._undo.close()
        with suppress(OSError):
            for folder in self._new if error_type else ():
                folder.rmdir()

    def publish(self, outputs: list[Output], inputs: list[Input], may_overwrite: bool) -> dict[str, str]:
        """Puts `outputs` in the place of the earlier output of `inputs`. Returns each key's folder."""
        entries = {entry.name: entry.is_dir() for entry in os.scandir(self._path) if entry.name != _WORK}
        folders = {key: folder_name(key) for key in {one.key for one in outputs} if key is not None}
        if self.work.with_name(_WORK.upper()).exists():
            folders = told_apart(folders, set(entries))
        placed = {(BAD_ROWS if one.key is None else folders[one.key], one.input.name): one for one in outputs}
        needed = {folder: output.folder for (folder, _), output in placed.items()}
        for folder in sorted(needed):
            if entries.get(folder) is False:
                raise UsageError(f"{self._at(folder)} is in the way of a folder. Nothing was written")

        names = {name for one in inputs for name in one.possible_names}
        akin = self._holding(names, [name for name in entries if entries[name] and name[0] != "."])
        stale = self._output_of(inputs, akin - placed.keys())
        earlier = {place for place in akin if place[1] in names} | stale
        others = earlier - placed.keys() - stale
        if not may_overwrite:
            self._refuse_changes(earlier - others, others, placed)
        for place, output in placed.items():
            is_there = place in earlier and not may_overwrite
            mark(self._at(*place) if is_there else output.path, place, output.input.identity)
        for folder in needed.keys() - entries.keys():
            os.rename(needed[folder], self._at(folder))
        added = {place for place in placed if place[0] in entries and (may_overwrite or place not in earlier)}
        for place in added:
            os.replace(placed[place].path, self._at(*place))
        for place in stale:
            os.remove(self._at(*place))
        self.removed = sorted(self._at(*place) for place in stale)
        self.spared = sorted(self._at(*place) for place in others)
        emptied = {folder for folder, _ in stale}
        sync(map(self._at, {folder for folder, _ in added} | emptied))
        for folder in emptied:
            with suppress(OSError):
                os.rmdir(self._at(folder))
        sync([self._path, *(one.parent for one in self._new)])
        return folders

    def _at(self, *parts: str) -> str:
        return os.path.join(self._path, *parts)

    def _holding(self, names: set[str], folders: list[str]) -> set[Place]:
        """The files that end as these names do. What comes before depends on the folder that was given."""
        found: set[Place] = set()
        endings = set(map(_ending, names))
        for folder in folders:
            # One that cannot be read, such as lost+found, is not ours.
            with suppress(PermissionError):
                found.update(
                    (folder, name) for name in os.listdir(self._at(folder)) if _ending(name) in endings
                )
        return found

    def _output_of(self, inputs: list[Input], places: set[Place]) -> set[Place]:
        """Those that this command wrote, from one of these inputs or under the name that one has now."""
        names, identities = {one.name for one in inputs}, {one.identity for one in inputs}
        return {
            place
            for place in places
            if (source := source_of(self._at(*place), place)) and (place[1] in names or source in identities)
        }

    def _refuse_changes(self, earlier: set[Place], others: set[Place], placed: dict[Place, Output]) -> None:
        if changed := {
            one
            for one in earlier
            if one not in placed or not filecmp.cmp(self._at(*one), placed[one].path, shallow=False)
        }:
            raise UsageError(
                f"{self._named(changed)} came from different input of the same name, or from this input under "
                "another. Nothing was written. Replace the earlier output with --overwrite, or choose another --out"
            )
        if others:
            raise UsageError(
                f"{self._named(others)} could be taken for output of this input. Nothing was written. "
                "Move that away, choose another --out, or write beside it with --overwrite"
            )

    def _named(self, places: set[Place]) -> str:
        others = f" and {counted(len(places) - 1, 'other file')}" * (len(places) > 1)
        return self._at(*min(places)) + others
