"""The contenders of the routing jobs. Each sorts payloads into a file for each type, and keeps bad lines."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.lines import BAD, FILE_NAME, Digests, digest, read
from benchmarks.trial import Trial


def headrace_native(trial: Trial) -> Digests:
    return _headrace(trial, key="$.type", value="$.payload")


def headrace_function(trial: Trial) -> Digests:
    # The function gets bytes, as it does in the plain loop.
    return _headrace(trial, orjson_function(), binary=True)


def python_loop(trial: Trial) -> Digests:
    function, out = orjson_function(), trial.work / "out"
    writers: dict[str, Callable[[bytes], int]] = {}
    with trial.timed(trial.count), ExitStack() as files:
        for line in files.enter_context((trial.data / FILE_NAME).open("rb", buffering=1 << 18)):
            try:
                key, value = function(line)
            except (ValueError, KeyError, TypeError):
                key, value = BAD, line.rstrip(b"\n")
            try:
                write = writers[key]
            except KeyError:
                (out / key).mkdir(parents=True)
                file = files.enter_context((out / key / FILE_NAME).open("wb", buffering=1 << 18))
                write = writers[key] = file.write
            write(value + b"\n")
    return digests(out)


def gathering_loop(trial: Trial) -> Digests:
    """For more outputs than can be open at once: it holds an input's values in memory, then writes them."""
    function, out = orjson_function(), trial.work / "out"
    with trial.timed(trial.count):
        for path in trial.data.iterdir():
            values = defaultdict(bytearray)
            for line in path.read_bytes().splitlines():
                try:
                    key, value = function(line)
                except (ValueError, KeyError, TypeError):
                    key, value = BAD, line
                values[key] += value + b"\n"
            for key, lines in values.items():
                os.makedirs(f"{out}/{key}", exist_ok=True)
                with open(f"{out}/{key}/{path.name}", "wb", buffering=0) as file:
                    file.write(lines)
    return digests(out)


def duckdb_copy(trial: Trial) -> Digests:
    import duckdb

    # read_json would lose the bad lines, so lines are read as CSV with one column. Both paths are taken
    # in one parse, and DuckDB need not keep the order, which headrace must.
    out = trial.work / "out"
    query = f"""
        COPY (
            SELECT coalesce(parts[1], '{BAD}') AS key, coalesce(parts[2], line) AS value
            FROM (
                SELECT line, CASE WHEN json_valid(line)
                    THEN json_extract_string(line, ['$.type', '$.payload']) END AS parts
                FROM read_csv($input, columns = {{'line': 'VARCHAR'}}, auto_detect = false,
                              header = false, delim = e'\\x01', quote = '', escape = '')
            )
        ) TO '{out}' (FORMAT csv, PARTITION_BY (key), HEADER false, DELIMITER e'\\x01', QUOTE '', ESCAPE '')
    """
    with (
        duckdb.connect(config={"threads": 2, "preserve_insertion_order": False}) as database,
        trial.timed(trial.count),
    ):
        database.execute(query, {"input": str(trial.data / FILE_NAME)})

    number = re.compile(rb'"id":(\d+)')
    return {
        folder.name.removeprefix("key="): digest(
            sorted(read(folder), key=lambda x: int(number.findall(x)[0]))
        )
        for folder in out.iterdir()
    }


def routing_flow(trial: Trial, *function: Any, **properties: Any) -> Any:
    import headrace as hr
    from headrace.processors import GetFile, PutFile, RouteLines

    out = trial.work / "out"
    flow = hr.Flow()
    flow.add("read", GetFile(trial.data))
    flow.add("route", RouteLines(*function, routes=["black"], **properties))
    flow.add("write", PutFile(out / "${route.key}"))
    flow.connect("read", "route")
    flow.connect("route", "write", ["black", "unmatched"])
    return flow


def _headrace(trial: Trial, *function: Any, **properties: Any) -> Digests:
    import headrace as hr

    flow, out = routing_flow(trial, *function, **properties), trial.work / "out"
    with trial.timed(trial.count), hr.Engine(trial.work / "state", flow, quiet=True) as engine:
        engine.run_until_idle()
        bad = [flowfile.read() for flowfile in engine.drain("route.incompatible")]
    return digests(out) | ({BAD: digest(bad)} if bad else {})


def orjson_function() -> Callable[[bytes], tuple[str, bytes]]:
    import orjson

    def by_type(line: bytes) -> tuple[str, bytes]:
        row = orjson.loads(line)
        return row["type"], orjson.dumps(row["payload"])

    return by_type


def digests(out: Path) -> Digests:
    return {folder.name: digest(read(folder)) for folder in out.iterdir()}
