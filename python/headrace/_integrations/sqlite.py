"""SQLite, for the SQL processors."""

import os
import sqlite3
import time
from binascii import a2b_base64
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from decimal import Decimal
from functools import partial

from headrace._integrations.database import Column, Database, Row, Table
from headrace._integrations.sql_text import quoted

_OUTAGES = {
    "BUSY",
    "CANTOPEN",
    "CORRUPT",
    "FULL",
    "IOERR",
    "LOCKED",
    "NOMEM",
    "NOTADB",
    "PERM",
    "PROTOCOL",
    "READONLY",
}
_TRUTHS = {"true": 1, "false": 0}


class Sqlite(Database):
    marker = "?"
    same_or_both_null = "IS"
    Error = sqlite3.Error

    @classmethod
    def connector(cls, url: str) -> Callable[[], Database]:
        """`sqlite:path` as in JDBC, or `sqlite:///path` as in SQLAlchemy, where a fourth slash makes it absolute."""
        path = url.removeprefix("sqlite:").removeprefix("///")
        if path in ("", ":memory:") or path.startswith("file:") or "?" in path:
            raise ValueError("database_connection_url must name SQLite's file, without options")
        return partial(cls, os.path.abspath(path))

    def __init__(self, path: str) -> None:
        try:
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        except sqlite3.Error as error:
            raise OSError(f"SQLite cannot open {path}: {error}") from None
        self._is_read_only, self._timeout_seconds, self._deadline = False, 0.0, 0.0
        self._may_have_changed_mode = False

    def begin(self, read_only: bool, timeout: timedelta) -> None:
        self._timeout_seconds = timeout.total_seconds()
        self._connection.set_progress_handler(self._is_late if timeout else None, 10_000)
        # Setting it has every statement prepared again.
        if self._is_read_only != read_only or self._may_have_changed_mode:
            self._run(f"PRAGMA query_only = {read_only:d}", ())
            self._is_read_only, self._may_have_changed_mode = read_only, False
        self._run("BEGIN" if read_only else "BEGIN IMMEDIATE", ())

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline

    def _run(self, sql: str, values: Row) -> sqlite3.Cursor:
        self._deadline = time.monotonic() + self._timeout_seconds
        self._may_have_changed_mode |= "query_only" in sql.lower()
        return self._connection.execute(
            sql, [float(one) if isinstance(one, Decimal) else one for one in values]
        )

    def execute(self, sql: str, values: Row = ()) -> list[Row]:
        return self._run(sql, values).fetchall()

    def execute_many(self, sql: str, rows: Iterable[Row]) -> None:
        for row in rows:
            self.execute(sql, row)

    def insert(self, table: Table, names: list[str], rows: Iterable[Row]) -> None:
        self._connection.executemany(self.insertion(table, names), rows)

    @contextmanager
    def query(self, sql: str, values: Row) -> Iterator[tuple[list[str], Iterator[Row]]]:
        with closing(self._run(sql, values)) as cursor:
            yield [column[0] for column in cursor.description or ()], cursor

    def describe(self, schema: str | None, name: str) -> Table | None:
        rows = self.execute(
            "SELECT name, upper(type), dflt_value IS NOT NULL, pk > 0 FROM pragma_table_info(?, ?)",
            [name, schema or "main"],
        )
        full_name = ".".join(map(quoted, [schema, name] if schema else [name]))
        return Table(full_name, [Column(*row) for row in rows]) if rows else None

    def conversion(self, column: Column, field_type: str) -> Callable[[str], object] | None:
        """A column's affinity turns text into a number by itself, unless it has none."""
        if field_type == "bytes":
            return a2b_base64
        if any(part in column.type for part in ("CHAR", "CLOB", "TEXT")):
            return None
        if field_type == "boolean":
            return lambda text: _TRUTHS.get(text.lower(), text)
        if column.type in ("", "ANY", "BLOB"):
            return _NUMBERS.get(field_type)
        return None

    def is_outage(self, error: Exception) -> bool:
        name = (getattr(error, "sqlite_errorname", None) or "SQLITE_ERROR").split("_")[1]
        return name in _OUTAGES and not (name == "READONLY" and self._is_read_only)

    def is_missing_table(self, error: Exception) -> bool:
        return str(error).startswith("no such table")

    def close(self) -> None:
        self._connection.close()


def _number_if_exact(text: str) -> object:
    """SQLite has no decimals, so one that a float would change stays text."""
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else text


_NUMBERS: dict[str, Callable[[str], object]] = {"integer": int, "float": float, "decimal": _number_if_exact}
