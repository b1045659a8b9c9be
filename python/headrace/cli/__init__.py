"""The `headrace` command.

Each command is a module here. Its docstring is its help, `configure(parser)` adds its arguments, and
`execute(arguments)` returns its exit code. All of them are imported for `--help`, so they import lightly.
"""

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from headrace import __version__
from headrace.cli._errors import FAILED, explain

COMMANDS = ("run", "route", "validate", "ports", "status", "plan", "history", "provenance", "graph", "check")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if argv is None and arguments.needs_utf8 and sys.getfilesystemencoding() != "utf-8":
        # Python chooses the encoding of arguments and file names only as it starts.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code: int = arguments.execute(arguments)
        sys.stdout.flush()
        return code
    except KeyboardInterrupt as interrupt:
        print("headrace: interrupted", file=sys.stderr)
        return 128 + int(next(iter(interrupt.args), signal.SIGINT))
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Without this, the flush at exit would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        if arguments.traceback:
            raise
        print(f"headrace: {explain(error)}", file=sys.stderr)
        return FAILED


def _interrupt(number: int, frame: object) -> None:
    """SIGTERM unwinds as Ctrl-C does, so that what is open gets closed."""
    raise KeyboardInterrupt(number)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="headrace",
        description="Runs and inspects dataflows with durable queues, back pressure and provenance.",
        epilog="Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=f"headrace {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"{__name__}.{name}")
        command = commands.add_parser(
            name,
            help=(module.__doc__ or "").partition("\n")[0],
            description=module.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.set_defaults(execute=module.execute, needs_utf8=False)
        module.configure(command)
        command.add_argument("--traceback", action="store_true", help="show an error's traceback")
    return parser
