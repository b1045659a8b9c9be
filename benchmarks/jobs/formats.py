"""The record processors from a file to files, on the rows of `csv_to_json`. Avro gets a tenth of them.

DuckDB has two threads and need not keep the order, which headrace must. fastavro is given the schema, which headrace
has to find. The outcome is a digest of each output's rows, in any order.
"""

import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.job import Job
from benchmarks.jobs import csv_to_json
from benchmarks.trial import Trial

EVERYTHING = "FROM FLOWFILE"
TOTALS = (
    "SELECT city, count(*) AS orders, sum(quantity)::BIGINT AS items FROM FLOWFILE WHERE paid GROUP BY city"
)
AVRO_SHARE = 10
AVRO_TYPES = {
    **dict.fromkeys(["id", "quantity"], "long"),
    **dict.fromkeys(["customer", "city", "day"], "string"),
    **{"price": "double", "paid": "boolean", "note": ["null", "string"]},
}
AVRO_SCHEMA = {
    "type": "record",
    "name": "Order",
    "fields": [{"name": name, "type": kind} for name, kind in AVRO_TYPES.items()],
}

Digest = tuple[int, ...]


@dataclass(frozen=True)
class Case:
    input: str
    format: str
    query: str = EVERYTHING
    partition: str | None = None

    @property
    def input_format(self) -> str:
        return self.input.partition(".")[2]

    @property
    def is_avro(self) -> bool:
        return "avro" in (self.input_format, self.format)

    def rows(self, count: int) -> int:
        return max(1, count // AVRO_SHARE) if self.is_avro else count


CASES = {
    "JSON to CSV": Case("orders.json", "csv"),
    "CSV to Parquet": Case("orders.csv", "parquet"),
    "Parquet to JSON": Case("orders.parquet", "json"),
    "query": Case("orders.csv", "json", query=TOTALS),
    "partition": Case("orders.csv", "csv", partition="quantity"),
    "JSON to Avro": Case("few.json", "avro"),
    "Avro to JSON": Case("few.avro", "json"),
}


def _digest(path: Path, format: str, query: str = EVERYTHING, only: str = "true") -> Digest:
    import duckdb
    import fastavro
    import pyarrow

    with duckdb.connect() as database:
        if format == "avro":
            with path.open("rb") as file:
                database.register("FLOWFILE", pyarrow.Table.from_pylist(list(fastavro.reader(file))))
        else:
            rows = f"read_{format}('{path}', hive_partitioning = false)"
            database.execute(f"CREATE VIEW FLOWFILE AS FROM {rows} WHERE {only}")
        texts = ", ".join(f"{name}::VARCHAR" for name in sorted(database.sql(query).columns))
        return database.sql(f"SELECT count(*), sum(hash({texts})) FROM ({query})").fetchall()[0]


def _digest_of_output(case: Case, out: Path) -> Digest:
    if not case.partition:
        return _digest(out / case.input, case.format)
    # A row in the wrong folder is left out, and so spoils the digest.
    return _digest(out / "*/*", case.format, only=f"contains(filename, '=' || {case.partition} || '/')")


def _json_to_avro(source: Path, target: Path) -> None:
    import fastavro
    import orjson

    with source.open("rb") as lines, target.open("wb") as file:
        fastavro.writer(file, AVRO_SCHEMA, map(orjson.loads, lines))


def _avro_to_json(source: Path, target: Path) -> None:
    import fastavro
    import orjson

    with source.open("rb") as file, target.open("wb") as lines:
        lines.writelines(orjson.dumps(row) + b"\n" for row in fastavro.reader(file))


def prepare(data: Path, count: int) -> dict[str, Digest]:
    import duckdb

    csv_to_json.prepare(data, count)
    orders = f"FROM '{data / csv_to_json.FILE_NAME}'"
    with duckdb.connect() as database:
        database.execute(f"COPY ({orders}) TO '{data}/orders.json'")
        database.execute(f"COPY ({orders}) TO '{data}/orders.parquet'")
        database.execute(f"COPY ({orders} LIMIT {CASES['JSON to Avro'].rows(count)}) TO '{data}/few.json'")
    _json_to_avro(data / "few.json", data / "few.avro")
    for path in data.iterdir():
        # GetFile waits for a fresh file to settle.
        os.utime(path, (0, 0))
    # Otherwise they would be written back while the first contender runs.
    os.sync()
    return {name: _digest(data / case.input, case.input_format, case.query) for name, case in CASES.items()}


def _compete(trial: Trial, convert: Callable[[Case, Path, Path], None]) -> dict[str, Digest]:
    """`convert` is given the input and a folder for the output."""
    for library in ("duckdb", "fastavro", "orjson"):
        importlib.import_module(library)
    for name, case in CASES.items():
        (out := trial.work / name / "out").mkdir(parents=True)
        with trial.timed(case.rows(trial.count), name):
            convert(case, trial.data / case.input, out)
    return {name: _digest_of_output(case, trial.work / name / "out") for name, case in CASES.items()}


def headrace(trial: Trial) -> dict[str, Digest]:
    import headrace as hr
    import pyarrow.compute
    import pyarrow.dataset
    import pyarrow.parquet  # noqa: F401
    from headrace import processors, services

    formats = {
        "csv": (services.CSVReader, services.CSVRecordSetWriter),
        "json": (services.JsonTreeReader, partial(services.JsonRecordSetWriter, "output-oneline")),
        "parquet": (services.ParquetReader, services.ParquetRecordSetWriter),
        "avro": (services.AvroReader, services.AvroRecordSetWriter),
    }

    def convert(case: Case, source: Path, out: Path) -> None:
        flow = hr.Flow()
        flow.add("reader", formats[case.input_format][0]())
        flow.add("writer", formats[case.format][1]())
        if key := case.partition:
            flow.add("step", processors.PartitionRecord("reader", "writer", {key: f"/{key}"}))
        elif case.query != EVERYTHING:
            flow.add("step", processors.QueryRecord("reader", "writer", {"success": case.query}))
        else:
            flow.add("step", processors.ConvertRecord("reader", "writer"))
        flow.add("read", processors.GetFile(source))
        flow.add("write", processors.PutFile(out / f"{key}=${{{key}}}" if key else out))
        flow.connect("read", "step")
        flow.connect("step", "write", "success")
        with hr.Engine(out.parent / "state", flow) as engine:
            engine.run_until_idle()

    return _compete(trial, convert)


def peers(trial: Trial) -> dict[str, Digest]:
    import duckdb

    def convert(case: Case, source: Path, out: Path) -> None:
        if case.is_avro:
            (_json_to_avro if case.format == "avro" else _avro_to_json)(source, out / case.input)
            return
        target, options = out / case.input, f"FORMAT {case.format}"
        if case.partition:
            target, options = out, f"{options}, PARTITION_BY {case.partition}, WRITE_PARTITION_COLUMNS"
        query = case.query.replace("FLOWFILE", f"'{source}'")
        database.execute(f"COPY ({query}) TO '{target}' ({options})")

    with duckdb.connect(config={"threads": 2, "preserve_insertion_order": False}) as database:
        return _compete(trial, convert)


JOB = Job(
    title="convert, query and partition {count:,} rows of 8 columns. The peer is DuckDB, or fastavro for Avro",
    count=300_000,
    prepare=prepare,
    contenders={"headrace": headrace, "peer": peers},
    targets=[],
    unit="rows",
)
