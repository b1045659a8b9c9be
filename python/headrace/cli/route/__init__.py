"""Sort the lines of files into a folder for each key.

  headrace route events.jsonl --key '$.type' --out sorted

writes sorted/KEY/events.jsonl for each key, with the lines in their order. Lines that cannot be routed go, as
they were, to sorted/incompatible/events.jsonl, and are no failure. Nothing appears until every input is
routed. Running it again is harmless, and different output under the same name needs --overwrite.
"""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from headrace import processors
from headrace._native import Native
from headrace._table import counted, printable
from headrace.cli._arguments import count
from headrace.cli._errors import OK
from headrace.cli._flows import find_code_here, load_object
from headrace.cli._output import add_format, columns, show
from headrace.cli.route._destination import Destination
from headrace.cli.route._inputs import find_inputs
from headrace.cli.route._names import BAD_ROWS
from headrace.cli.route._routing import Output, route, without_parameters
from headrace.errors import UsageError

_KEYS_SHOWN = 20
_ERRORS_SHOWN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="a file, a .gz, a folder, or - for standard input"
    )
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="the folder that gets a folder for each key"
    )
    how = parser.add_mutually_exclusive_group(required=True)
    how.add_argument("--key", metavar="PATH", help="where each line of JSON has its key, such as '$.type'")
    how.add_argument(
        "--pattern", metavar="REGEX", help="with the group (?P<key>...), and perhaps (?P<value>...)"
    )
    how.add_argument("--function", metavar="FILE.py:NAME", help="takes a line and returns (key, value)")
    parser.add_argument(
        "--value", metavar="PATH", help="with --key, the part to keep. By default, the whole line"
    )
    parser.add_argument(
        "--processes", type=count, metavar="N", help="with --function, how many processes run it"
    )
    parser.add_argument(
        "--encoding", metavar="NAME", help="of input without a byte order mark. UTF-8 by default"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace earlier output of files with these names"
    )
    add_format(parser)
    # Keys become the names of folders, in UTF-8 whatever the locale.
    parser.set_defaults(needs_utf8=True)


def execute(arguments: argparse.Namespace) -> int:
    router, out = _router(arguments), Path(arguments.out)
    inputs = find_inputs(arguments.files, out)
    with Destination(out) as destination:
        with _printing_to_stderr():
            outputs = route(inputs, router, destination.work)
        folders = destination.publish(outputs, inputs, arguments.overwrite)
    for path in destination.removed:
        print(printable(f"Deleted {path}"), file=sys.stderr)
    for path in destination.spared:
        print(printable(f"Kept {path}, which is not known to be earlier output"), file=sys.stderr)
    _summarise(arguments, len(inputs), outputs, folders, destination.spared)
    return OK


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """What a function prints must not get mixed into JSON. Its worker processes inherit the descriptor."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def _router(arguments: argparse.Namespace) -> Native:
    if arguments.value is not None and arguments.key is None:
        raise UsageError("--value goes with --key")
    if arguments.processes is not None and arguments.function is None:
        raise UsageError("--processes goes with --function. --key and --pattern already use every core")
    function = arguments.function
    if function is not None:
        find_code_here()
        function = load_object(function) if ".py:" in function else function
    given = _json_path(arguments.key), _json_path(arguments.value), arguments.pattern
    key, value, pattern = (text and without_parameters(text) for text in given)
    return processors.RouteLines(
        function,
        key=key,
        value=value,
        pattern=pattern,
        processes=arguments.processes,
        character_set=arguments.encoding or "UTF-8",
    )


def _json_path(text: str | None) -> str | None:
    """`type` and `.type` can only mean `$.type`."""
    if text is None or text.startswith("$") or not text:
        return text
    return f"${text}" if text.startswith((".", "[")) else f"$.{text}"


def _summarise(
    arguments: argparse.Namespace, files: int, outputs: list[Output], folders: dict[str, str], kept: list[str]
) -> None:
    lines: Counter[str] = Counter()
    for output in outputs:
        if output.key is not None:
            lines[output.key] += output.lines
    bad = [output for output in outputs if output.key is None]
    bad_rows, ranked = sum(one.lines for one in bad), lines.most_common()

    text = [
        f"Routed {counted(lines.total(), 'line')} from {counted(files, 'file')} "
        f"into {counted(len(lines), 'folder')} of {arguments.out}",
        *columns([(folders[key], number) for key, number in ranked[:_KEYS_SHOWN]], "<>"),
        *[f"  and {len(lines) - _KEYS_SHOWN:,} more"] * (len(lines) > _KEYS_SHOWN),
        counted(bad_rows, "bad row") + f", kept in {Path(arguments.out, BAD_ROWS)}" * bool(bad),
        *columns([(f"{one.input.label}, {one.error}"[:300],) for one in bad[:_ERRORS_SHOWN]], "<"),
        *[f"  and in {counted(len(bad) - _ERRORS_SHOWN, 'more file')}"] * (len(bad) > _ERRORS_SHOWN),
    ]
    if arguments.key is not None and bad_rows > lines.total():
        text.append(
            f"Most rows are bad. Each line must be one whole JSON value that has {_json_path(arguments.key)}"
        )
    data = {
        "files": files,
        "lines": lines.total(),
        "bad_rows": bad_rows,
        "keys": {key: {"folder": folders[key], "lines": number} for key, number in ranked},
        "errors": [{"file": one.input.label, "bad_rows": one.lines, "first": one.error} for one in bad],
        "kept": kept,
    }
    show(arguments, data, "\n".join(text))
