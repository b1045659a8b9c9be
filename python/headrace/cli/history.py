"""List who changed what in a flow, newest first.

If the history is kept elsewhere, give the --properties that the engine runs with.
"""

import argparse
import json
import os
from pathlib import Path

from headrace._audit import Change, History, HistoryQuery, SqliteAuditService, parse_history
from headrace._persistence import ProviderContext
from headrace._properties import load_properties
from headrace._providers import Chosen
from headrace._wire import to_wire
from headrace.cli._arguments import add_period, count
from headrace.cli._errors import OK
from headrace.cli._flows import add_properties, find_code_here
from headrace.cli._output import add_format, columns, local_time, show
from headrace.cli._state import AUDIT_FILE, add_directory, require_store
from headrace.errors import NotFoundError


def configure(parser: argparse.ArgumentParser) -> None:
    add_directory(parser)
    parser.add_argument("--component", metavar="NAME")
    parser.add_argument("--user", metavar="NAME")
    parser.add_argument("--operation", metavar="NAME", help="such as Add, Configure or Start")
    add_period(parser)
    parser.add_argument("--limit", type=count, metavar="N", help="only the newest N")
    add_properties(parser)
    add_format(parser)


def execute(arguments: argparse.Namespace) -> int:
    require_store(arguments.directory)
    conditions = ("component", "user", "operation", "since", "until", "limit")
    history = _ask(arguments, HistoryQuery(**{name: getattr(arguments, name) for name in conditions}))
    rows = [
        (
            local_time(one.time),
            one.user,
            Change(one.operation, one.component, one.component_type, one.details),
        )
        for one in history
    ]
    lines = [f"{len(history):,} of {history.total:,} actions", *columns(rows, "<<<")]
    show(arguments, list(history), "\n".join(lines))
    return OK


def _ask(arguments: argparse.Namespace, query: HistoryQuery) -> History:
    find_code_here()
    chosen = Chosen(None, None, None, load_properties(arguments.properties))
    directory = os.path.abspath(chosen.audit_directory or arguments.directory)
    if chosen.audit is not None:
        chosen.audit("initialize", to_wire([directory, chosen.audit_properties]))
        return parse_history(json.loads(chosen.audit("get_actions", to_wire([query]))))
    if not Path(directory, AUDIT_FILE).exists():
        raise NotFoundError(f"there is no history in {directory}. If it is kept elsewhere, give --properties")
    service = SqliteAuditService()
    service.initialize(ProviderContext(Path(directory), {}))
    return service.get_actions(query)
