"""Verify a state directory, and show which queues hold the disk.

It reads every stored byte that is still needed, and changes nothing. The exit code is 1 if there is damage.

--salvage copies all that is healthy into a new state directory: queued, held and parked FlowFiles in their
order, state, the flow and its history. Provenance starts afresh. The exit code is then 0 once that is made.
"""

import argparse
import json
import os
import shutil
from contextlib import closing
from pathlib import Path
from typing import Any

from headrace import _core
from headrace._files import sync
from headrace._persistence import FileFlowProvider, ProviderContext
from headrace._table import counted
from headrace.cli._errors import FAILED, OK
from headrace.cli._output import add_format, columns, show
from headrace.cli._state import AUDIT_FILE, FLOW_FILE, add_directory, require_store
from headrace.errors import PersistenceError, UsageError

_ARCHIVE = "archive"


def configure(parser: argparse.ArgumentParser) -> None:
    add_directory(parser)
    parser.add_argument("--salvage", metavar="NEW_DIR", help="where to copy all that is healthy")
    add_format(parser)


def execute(arguments: argparse.Namespace) -> int:
    require_store(arguments.directory)
    directory = Path(arguments.directory)
    faults = {FLOW_FILE: _fault_in_flow(directory), AUDIT_FILE: _fault_in_history(directory)}
    if arguments.salvage is None:
        found = json.loads(_core.check_store(directory, None))
    else:
        found = _salvage(directory, Path(arguments.salvage), {name for name in faults if faults[name]})
    found["damage"] += filter(None, faults.values())
    found["queues"] = dict(
        sorted(found["queues"].items(), key=lambda pair: (-pair[1]["disk"], -pair[1]["size"]))
    )
    data = {"healthy": not found["damage"], **found, "salvaged_to": arguments.salvage}
    show(arguments, data, "\n".join(_describe(found, arguments)))
    return FAILED if found["damage"] and arguments.salvage is None else OK


def _fault_in_flow(directory: Path) -> str | None:
    try:
        provider = FileFlowProvider()
        provider.initialize(ProviderContext(directory, {}))
        provider.load_flow()
    except PersistenceError as error:
        return f"{FLOW_FILE} is damaged, and the journal has a copy of the flow: {error}"
    return None


def _fault_in_history(directory: Path) -> str | None:
    import sqlite3

    path = (directory / AUDIT_FILE).resolve()
    if not path.exists():
        return None
    # Merely reading would otherwise leave two more files beside it.
    is_at_rest = not Path(f"{path}-wal").exists() and _core.holder_of(directory) is None
    try:
        with closing(
            sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable={is_at_rest:d}", uri=True)
        ) as database:
            verdict = database.execute("PRAGMA integrity_check(1)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    return None if verdict == "ok" else f"{AUDIT_FILE} is damaged ({verdict}): the history is lost"


def _salvage(directory: Path, target: Path, damaged: set[str]) -> Any:
    """The new directory appears whole or not at all."""
    target = target.resolve()
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise UsageError(f"{target} already exists. Salvage into a new directory")
    unfinished = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        found = json.loads(_core.check_store(directory, unfinished))
        for name in {FLOW_FILE, AUDIT_FILE} - damaged:
            for path in filter(Path.exists, [directory / name, directory / f"{name}-wal"]):
                shutil.copy2(path, unfinished)
        if (directory / _ARCHIVE).is_dir():
            shutil.copytree(directory / _ARCHIVE, unfinished / _ARCHIVE)
        shutil.copymode(directory, unfinished)
        sync([*unfinished.rglob("*"), unfinished])
        unfinished.rename(target)
        sync([target.parent])
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
    return found


def _describe(found: dict[str, Any], arguments: argparse.Namespace) -> list[str]:
    size = _core.format_size
    rows = [
        ("queue", "FlowFiles", "content", "disk", ""),
        *(
            (
                id,
                one["count"],
                size(one["size"]),
                size(one["disk"]),
                f"{one['damaged']:,} more damaged" * bool(one["damaged"]),
            )
            for id, one in found["queues"].items()
        ),
        ("(journal and provenance)", "", "", size(found["journal_disk"]), ""),
        ("(finished content)", "", "", size(found["finished_disk"]), ""),
    ]
    lines = [f"{arguments.directory} is {'damaged' if found['damage'] else 'healthy'}."]
    lines += [*(f"  ! {one}" for one in found["damage"]), *columns(rows, "<>>><")]
    healthy = counted(sum(one["count"] for one in found["queues"].values()), "healthy FlowFile")
    if arguments.salvage is not None:
        lines.append(f"Copied {healthy} to {arguments.salvage}. Run the flow there.")
    elif found["damage"]:
        lines.append(f"--salvage NEW_DIR would copy {healthy} into a new state directory.")
    return lines
