"""The state directory that a reading command is given."""

import argparse
import json
import os
from pathlib import Path

from headrace import _core
from headrace._connector import DEFAULT
from headrace._flow import Flow
from headrace._hosting import stored_flows
from headrace.errors import NotFoundError

FLOW_FILE = "flow.json.gz"
AUDIT_FILE = "audit.sqlite"


def add_directory(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directory", metavar="DIR", help="a state directory, with or without a running engine"
    )


def has_store(directory: str) -> bool:
    return os.path.isdir(os.path.join(directory, "store"))


def require_store(directory: str) -> None:
    if not has_store(directory):
        raise NotFoundError(f"there is no headrace store in {directory}")


def flows_in(snapshot: _core.Snapshot) -> dict[str, Flow]:
    """The flows that its data belongs to, by Connector. No code that they name is imported."""
    stored = snapshot.flow()
    return {} if stored is None else stored_flows(json.loads(stored))


def flows_at(directory: str) -> dict[str, Flow]:
    if flows := flows_in(_core.Snapshot(directory)) if has_store(directory) else {}:
        return flows
    if not (path := Path(directory, FLOW_FILE)).exists():
        raise NotFoundError(f"no flow is stored in {directory}")
    return {DEFAULT: Flow.load(path)}
