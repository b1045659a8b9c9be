"""The rows of `csv_to_json` into a table and out again as CSV, beside the quickest plain code for each database.

That is COPY in psycopg, where Python sees no value, and `executemany` in sqlite3. "put" has all the rows in one CSV,
and "put small" a tenth of them, each in a CSV of its own. "lookups" queries a hundredth by key, one at a time.
PostgreSQL does not sync. The outcome is digests of what comes back out of each table.
"""

import csv
import io
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks import servers
from benchmarks.job import Job
from benchmarks.jobs import csv_to_json
from benchmarks.lines import digest
from benchmarks.trial import Trial

COLUMNS = (
    "id int PRIMARY KEY, customer text, city text, day date, quantity int, price float, paid bool, note text"
)
PUTS = {"put": "large", "put small": "small"}
"""Each phase's table."""
EVERYTHING, ONE = "SELECT * FROM large", "SELECT * FROM small WHERE id = "


class Work:
    def __init__(self, data: Path, count: int) -> None:
        large = (data / csv_to_json.FILE_NAME).read_bytes()
        header, *lines = large.splitlines(keepends=True)
        small = [header + line for line in lines[: max(1, count // 10)]]
        self.files, self.rows = {"large": [large], "small": small}, {"large": count, "small": len(small)}
        # From the end, so that finding them shows that the last put was made.
        self.ids = range(len(small) - 1, -1, -10)


def _digest(files: Iterable[bytes]) -> str:
    """The databases differ in the order of rows, and in how they spell numbers and truths."""
    rows = (row for file in files for row in csv.DictReader(io.StringIO(file.decode())))
    plain = (row | {"price": float(row["price"]), "paid": row["paid"][0] in "Tt1"} for row in rows)
    return digest(sorted(repr(row).encode() for row in plain))


def _csv_of(cursor: Any) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(column[0] for column in cursor.description)
    writer.writerows(cursor)
    return text.getvalue().encode()


def _with_empty_tables(database: Any) -> Any:
    for table in PUTS.values():
        database.execute(f"DROP TABLE IF EXISTS {table}")
        database.execute(f"CREATE TABLE {table} ({COLUMNS})")
    return closing(database)


def _postgres(trial: Trial) -> Any:
    import psycopg

    return _with_empty_tables(psycopg.connect((trial.data / "url").read_text(), autocommit=True))


def _sqlite(trial: Trial) -> Any:
    return _with_empty_tables(sqlite3.connect(trial.work / "orders.db"))


def prepare(data: Path, count: int) -> list[str]:
    csv_to_json.prepare(data, count)
    (data / "url").write_text(servers.postgres())
    work = Work(data, count)
    return [_digest(work.files["large"]), _digest(work.files["small"][id] for id in work.ids)] * 2


def _headrace(trial: Trial, work: Work, name: str, url: str) -> list[str]:
    import headrace as hr
    from headrace.processors import ExecuteSQLRecord, PutDatabaseRecord
    from headrace.services import CSVReader, CSVRecordSetWriter, DBCPConnectionPool

    def run(phase: str, processor: Any, items: Iterable[Any], rows: int) -> list[bytes]:
        flow = hr.Flow()
        flow.add("database", DBCPConnectionPool(url))
        flow.add("reader", CSVReader())
        flow.add("writer", CSVRecordSetWriter())
        flow.add("step", processor)
        flow.input("in")
        flow.output("out")
        flow.connect("in", "step")
        flow.connect("step", "out", "success")
        with hr.Engine(trial.work / name / phase, flow) as engine:
            engine.send_many("in", items)
            with trial.timed(rows, f"{name} {phase}"):
                engine.run_until_idle()
            return [flowfile.read() for flowfile in engine.drain("out")]

    pool = {"database_connection_pooling_service": "database"}
    for phase, table in PUTS.items():
        put = PutDatabaseRecord(table, record_reader="reader", **pool)
        run(phase, put, work.files[table], work.rows[table])
    query, lookup = (
        ExecuteSQLRecord(sql, record_writer="writer", **pool) for sql in (EVERYTHING, ONE + "${id}")
    )
    return [
        _digest(run("query", query, [b""], trial.count)),
        _digest(run("lookups", lookup, ((b"", {"id": str(id)}) for id in work.ids), len(work.ids))),
    ]


def headrace(trial: Trial) -> list[str]:
    work = Work(trial.data, trial.count)
    with _postgres(trial), _sqlite(trial):
        return [
            *_headrace(trial, work, "Postgres", (trial.data / "url").read_text()),
            *_headrace(trial, work, "SQLite", f"sqlite:{trial.work / 'orders.db'}"),
        ]


def _plain_postgres(trial: Trial, work: Work) -> list[str]:
    with _postgres(trial) as database, database.cursor() as cursor:
        for phase, table in PUTS.items():
            statement = f"COPY {table} FROM STDIN (FORMAT csv)"
            with trial.timed(work.rows[table], f"Postgres {phase}"), cursor.copy(statement) as copy:
                copy.write(b"".join(file.partition(b"\n")[2] for file in work.files[table]))
        statement = f"COPY ({EVERYTHING}) TO STDOUT (FORMAT csv, HEADER)"
        with trial.timed(trial.count, "Postgres query"), cursor.copy(statement) as copy:
            everything = b"".join(copy)
        with trial.timed(len(work.ids), "Postgres lookups"):
            found = [_csv_of(cursor.execute(ONE + "%s", [id])) for id in work.ids]
    return [_digest([everything]), _digest(found)]


def _plain_sqlite(trial: Trial, work: Work) -> list[str]:
    with _sqlite(trial) as database:
        for phase, table in PUTS.items():
            statement = f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?, ? = 'True', nullif(?, ''))"
            with trial.timed(work.rows[table], f"SQLite {phase}"), database:
                lines = (line for file in work.files[table] for line in file.decode().splitlines()[1:])
                database.executemany(statement, csv.reader(lines))
        with trial.timed(trial.count, "SQLite query"):
            everything = _csv_of(database.execute(EVERYTHING))
        with trial.timed(len(work.ids), "SQLite lookups"):
            found = [_csv_of(database.execute(ONE + "?", [id])) for id in work.ids]
    return [_digest([everything]), _digest(found)]


def plain(trial: Trial) -> list[str]:
    work = Work(trial.data, trial.count)
    return _plain_postgres(trial, work) + _plain_sqlite(trial, work)


JOB = Job(
    title="write {count:,} rows of 8 columns to PostgreSQL and SQLite, and read them back",
    count=100_000,
    prepare=prepare,
    contenders={"headrace": headrace, "plain": plain},
    targets=[],
    unit="rows",
)
