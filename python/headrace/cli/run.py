"""Run a flow, as a service or to completion.

SIGTERM and Ctrl-C stop it cleanly. What is queued stays in the state directory for the next run. With
--until-idle, the exit code is 1 if FlowFiles are left in an error queue or a held "failure".
"""

import argparse
import logging
import os
import sys
import time
from contextlib import redirect_stdout, suppress

from headrace._engine import Engine
from headrace._status import Status
from headrace._table import printable
from headrace.cli._arguments import duration
from headrace.cli._errors import FAILED, OK
from headrace.cli._flows import add_downgrade, add_flow, find_code_here, load_connectors
from headrace.cli._output import add_format, fields_of, show
from headrace.cli._serving import add_serving, serve
from headrace.cli._state import FLOW_FILE, has_store
from headrace.errors import NotFoundError, UsageError

_STOP_SECONDS = 30


def configure(parser: argparse.ArgumentParser) -> None:
    add_flow(parser)
    parser.add_argument(
        "--state", metavar="DIR", help='where queues and records are kept. "state" by default'
    )
    parser.add_argument("--until-idle", action="store_true", help="stop once all is delivered or held")
    parser.add_argument(
        "--timeout", type=duration, metavar="TIME", help='with --until-idle, such as "10 min"'
    )
    parser.add_argument("--listen-host", metavar="HOST", help="where listeners bind. Loopback by default")
    add_downgrade(parser)
    parser.add_argument("--log-level", choices=["debug", "info", "warning", "error"], default="info")
    add_format(parser)
    add_serving(parser)


def execute(arguments: argparse.Namespace) -> int:
    if arguments.timeout is not None and not arguments.until_idle:
        raise UsageError("--timeout goes with --until-idle")
    find_code_here()
    _log(arguments)
    # What processors print must not get mixed into JSON.
    prints = sys.stderr if arguments.format == "json" else sys.stdout
    with redirect_stdout(prints), _open(arguments) as engine:
        serve(engine, arguments)
        if arguments.until_idle:
            engine.run_until_idle(arguments.timeout)
        else:
            _keep_running(engine)
        status = engine.status()
    show(arguments, {"healthy": status.healthy, **fields_of(status)}, status)
    return FAILED if arguments.until_idle and _has_failures(status) else OK


def _log(arguments: argparse.Namespace) -> None:
    def without_traceback(record: logging.LogRecord) -> bool:
        record.msg, record.args = (
            record.getMessage().partition("\nTraceback (most recent call last)")[0],
            None,
        )
        return True

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logger = logging.getLogger("headrace")
    logger.setLevel(arguments.log_level.upper())
    if not arguments.traceback:
        logger.addFilter(without_traceback)


def _open(arguments: argparse.Namespace) -> Engine:
    options = {name: getattr(arguments, name) for name in ("properties", "listen_host", "allow_downgrade")}
    given = arguments.flow
    if not os.path.isdir(given):
        return Engine(arguments.state or "state", connectors=load_connectors(arguments), **options)
    if arguments.state is not None:
        raise UsageError(f"{given} is itself the state directory, so --state cannot be given")
    if not (has_store(given) or os.path.exists(os.path.join(given, FLOW_FILE)) or arguments.properties):
        raise NotFoundError(f"no flow is stored in {given}")
    return Engine(given, **options)


def _keep_running(engine: Engine) -> None:
    try:
        engine.start()
        for span in engine.listen_ports()._spans():
            if address := span.first.bound_address:
                print(
                    printable(f"{span.first.component} listens on {address}/{span.first.transport}"),
                    file=sys.stderr,
                )
        print(f"Running in {engine.directory}. Ctrl-C stops it.", file=sys.stderr)
        while True:
            # Not signal.pause, which sleeps on if the signal goes to another thread.
            time.sleep(0.5)
    except KeyboardInterrupt:
        print("Stopping. Another Ctrl-C leaves open work for the next run.", file=sys.stderr)
        with suppress(TimeoutError):
            engine.stop(timeout=_STOP_SECONDS)


def _has_failures(status: Status) -> bool:
    return not status.healthy or any(
        id.endswith(".failure") and one.count for id, one in status.queues.items()
    )
