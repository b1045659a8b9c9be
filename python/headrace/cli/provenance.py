"""List what happened to FlowFiles, oldest first.

Every condition that is given must hold. Events are printed as they are found, however many there are.
"""

import argparse
from collections import deque
from collections.abc import Callable

from headrace import _core
from headrace._core import ProvenanceEvent
from headrace._table import printable
from headrace._units import to_microseconds
from headrace.cli._arguments import add_period, count
from headrace.cli._errors import OK
from headrace.cli._output import add_format, local_time, to_json
from headrace.cli._state import add_directory
from headrace.errors import UsageError

_FIELDS = (
    *("id", "time", "type", "component", "uuid", "size", "details", "attributes", "previous_attributes"),
    *("parents", "children", "source_connection", "destination_connection", "content_available"),
)
_CONDITIONS = ("type", "uuid", "component", "attribute", "since", "until", "limit")


def configure(parser: argparse.ArgumentParser) -> None:
    add_directory(parser)
    parser.add_argument(
        "--type", action="append", help="such as DROP or RELOCATED. Repeat it for any of several"
    )
    parser.add_argument("--uuid", help="of the FlowFile, or of a parent or a child in the event")
    parser.add_argument("--component", metavar="NAME")
    parser.add_argument("--attribute", action="append", type=_pair, metavar="NAME=VALUE")
    add_period(parser)
    parser.add_argument("--lineage", metavar="UUID", help="a FlowFile's whole story, in place of conditions")
    some = parser.add_mutually_exclusive_group()
    some.add_argument("--limit", type=count, metavar="N", help="only the oldest N")
    some.add_argument("--last", type=count, metavar="N", help="only the newest N")
    add_format(parser)


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def execute(arguments: argparse.Namespace) -> int:
    printer = _Printer(is_json=arguments.format == "json")
    _search(arguments, printer.add)
    printer.finish()
    return OK


def _search(arguments: argparse.Namespace, visit: Callable[[ProvenanceEvent], None]) -> None:
    snapshot = _core.Snapshot(arguments.directory)
    if arguments.lineage is None:
        since, until = (
            None if one is None else to_microseconds(one) for one in (arguments.since, arguments.until)
        )
        snapshot.provenance(
            visit,
            types=arguments.type or [],
            uuid=arguments.uuid,
            component=arguments.component,
            attributes=arguments.attribute or [],
            times_us=(since or 0, until),
            limit=arguments.limit,
            last=arguments.last,
        )
    elif given := [name for name in _CONDITIONS if getattr(arguments, name) is not None]:
        raise UsageError(f"--lineage cannot be combined with --{given[0]}")
    else:
        events = snapshot.lineage(arguments.lineage)
        for event in deque(events, arguments.last):
            visit(event)


class _Printer:
    """A line for each event. As JSON, the lines make one array."""

    def __init__(self, is_json: bool) -> None:
        self._is_json, self._is_empty = is_json, True

    def add(self, event: ProvenanceEvent) -> None:
        if self._is_json:
            fields = {name: getattr(event, name) for name in _FIELDS}
            print("[" if self._is_empty else ",", to_json(fields), sep="\n", end="")
        else:
            place = f"{event.id:>8}  {local_time(event.time)}  {event.type:<19}  {event.uuid}"
            print(printable(f"{place}  {event.component}  {event.details}").rstrip())
        self._is_empty = False

    def finish(self) -> None:
        if self._is_json:
            print("[]" if self._is_empty else "\n]")
        elif self._is_empty:
            print("No events match.")
