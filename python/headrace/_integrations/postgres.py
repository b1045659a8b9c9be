"""PostgreSQL, for the SQL processors."""

import json
from binascii import a2b_base64
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from headrace._integrations.database import Column, Database, Row, Table
from headrace._integrations.sql_text import quoted
from headrace.postgres import _parse_url

# isort: split
# After headrace.postgres, which says how to install it.
import psycopg
from psycopg import generators
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader

_ROWS_AT_ONCE = 1000
_ANSWERS = {
    ExecStatus.COMMAND_OK,
    ExecStatus.EMPTY_QUERY,
    ExecStatus.SINGLE_TUPLE,
    ExecStatus.TUPLES_CHUNK,
    ExecStatus.TUPLES_OK,
}
#: By SQLSTATE: connections, a standby, logins, deadlocks, privileges, resources, locks, shutdowns and its own faults.
_OUTAGES = ("08", "25006", "25P03", "28", "3D", "40", "42501", "53", "55P03", "57", "58", "XX")
_COLUMNS = """
    SELECT attname, CASE typcategory WHEN 'A' THEN 'array' ELSE typname END,
           atthasdef OR attidentity <> '' OR typdefault IS NOT NULL OR relkind NOT IN ('r', 'p'),
           EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY (indkey)),
           relkind IN ('r', 'p') AND NOT relrowsecurity AND NOT relhasrules
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid JOIN pg_class ON pg_class.oid = attrelid
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""


class Postgres(Database):
    marker = "${}"
    same_or_both_null = "IS NOT DISTINCT FROM"
    Error = psycopg.Error

    @classmethod
    def connector(cls, url: str, user: str | None, password: str | None) -> Callable[[], Database]:
        place, _, options = url.partition("?")
        translated = urlencode(
            [_libpq_option(*pair) for pair in parse_qsl(options.replace("+", "%2B"))], quote_via=quote
        )
        try:
            settings = _parse_url(f"{place}?{translated}" if translated else place)
        except ValueError as error:
            raise ValueError(f"database_connection_url: {error}") from None
        return partial(cls, {"user": user, "password": password, "application_name": "headrace"} | settings)

    def __init__(self, settings: dict[str, Any]) -> None:
        self._connection = psycopg.connect(**settings, autocommit=True, cursor_factory=psycopg.RawCursor)
        # Python's own types for these would change their values.
        set_json_loads(partial(json.loads, parse_float=Decimal), self._connection)
        self._connection.adapters.register_loader("interval", TextLoader)
        self._own_faults: tuple[str, ...] = ()
        # Transactions and queries go straight to libpq. psycopg's cursors cost more than a short query does,
        # and those that stream a result take more round trips, or lose the columns of an empty one.
        self._libpq = self._connection.pgconn
        self._has_chunks = psycopg.capabilities.has_stream_chunked()

    def begin(self, read_only: bool, timeout: timedelta) -> None:
        limit = f"; SET LOCAL statement_timeout = {timeout // timedelta(milliseconds=1)}" if timeout else ""
        self._command(("BEGIN READ ONLY" if read_only else "BEGIN") + limit)
        self._own_faults = ("25006",) * read_only + ("57014",) * bool(timeout)

    def commit(self) -> None:
        self._command("COMMIT")

    def _command(self, sql: str) -> None:
        self._libpq.send_query(sql.encode())
        for result in self._connection.wait(generators.execute(self._libpq)):
            self._check(result)

    def _check(self, result: PGresult) -> None:
        if result.status in _ANSWERS:
            return
        if result.status != ExecStatus.FATAL_ERROR:
            raise psycopg.ProgrammingError("COPY cannot be used as a query")
        encoding = self._connection.info.encoding
        if not result.error_field(DiagnosticField.SQLSTATE):
            raise psycopg.OperationalError(result.get_error_message(encoding))
        # The connection is free again only once the end has been read.
        with suppress(psycopg.OperationalError):
            self._connection.wait(generators.fetch_many(self._libpq))
        raise psycopg.errors.error_from_result(result, encoding)

    def execute(self, sql: str, values: Row = ()) -> list[Row]:
        cursor = self._connection.execute(sql, values or None)
        return list(cursor) if cursor.description else []

    def execute_many(self, sql: str, rows: Iterable[Row]) -> None:
        self._connection.cursor().executemany(sql, rows)

    @contextmanager
    def query(self, sql: str, values: Row) -> Iterator[tuple[list[str], Iterator[Row]]]:
        libpq, adapter = self._libpq, Transformer(self._connection)
        encoding, dumped = adapter.encoding, adapter.dump_sequence(values, [PyFormat.AUTO] * len(values))
        libpq.send_query_params(sql.encode(encoding), dumped, adapter.types, adapter.formats)
        if self._has_chunks:
            libpq.set_chunked_rows_mode(_ROWS_AT_ONCE)
        else:
            libpq.set_single_row_mode()
        self._connection.wait(generators.send(libpq))
        results = self._results()
        first = next(results)
        adapter.set_pgresult(first)

        def rows_of(result: PGresult) -> list[Row]:
            adapter.set_pgresult(result, set_loaders=False)
            return adapter.load_rows(0, result.ntuples, tuple) if names else []

        names = [(first.fname(column) or b"").decode(encoding) for column in range(first.nfields)]
        yield names, chain.from_iterable(map(rows_of, chain([first], results)))

    def _results(self) -> Iterator[PGresult]:
        while result := self._connection.wait(generators.fetch(self._libpq)):
            self._check(result)
            yield result

    def describe(self, schema: str | None, name: str) -> Table | None:
        full_name = ".".join(map(quoted, [schema, name] if schema else [name]))
        rows = self.execute(_COLUMNS, [full_name])
        return Table(full_name, [Column(*row[:4]) for row in rows], rows[0][4]) if rows else None

    def conversion(self, column: Column, field_type: str) -> Callable[[str], object] | None:
        if column.type == "bytea":
            return a2b_base64 if field_type == "bytes" else str.encode
        if column.type == "array":
            return lambda text: (
                _array(json.loads(text, parse_float=Decimal)) if text.startswith("[") else text
            )
        return None

    def insert(self, table: Table, names: list[str], rows: Iterable[Row]) -> None:
        if not table.takes_bulk:
            return super().insert(table, names, rows)
        statement = f"COPY {table.name} ({', '.join(map(quoted, names))}) FROM STDIN"
        with self._connection.cursor().copy(statement) as copy:
            for row in rows:
                copy.write_row(row)

    def check_constraints(self) -> None:
        self._connection.execute("SET CONSTRAINTS ALL IMMEDIATE")

    def is_outage(self, error: Exception) -> bool:
        state = getattr(error, "sqlstate", None)
        if state is None:
            return isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
        # 08P01 is also what a statement gets for the wrong number of values.
        return state.startswith(_OUTAGES) and state not in ("08P01", *self._own_faults)

    def is_missing_table(self, error: Exception) -> bool:
        return isinstance(error, psycopg.errors.UndefinedTable)

    def close(self) -> None:
        self._connection.close()


def _libpq_option(name: str, value: str) -> tuple[str, str]:
    """JDBC's driver has other names for some."""
    return {
        "ApplicationName": ("application_name", value),
        "connectTimeout": ("connect_timeout", value),
        "currentSchema": ("options", f"-csearch_path={value}"),
        "ssl": ("sslmode", "prefer" if value == "false" else "verify-full"),
    }.get(name, (name, value))


def _array(value: object) -> str:
    if isinstance(value, list):
        return "{" + ",".join(map(_array, value)) + "}"
    text = value if isinstance(value, str) else _json(value)
    return "NULL" if value is None else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _json(value: object) -> str:
    """As `json.dumps`, which cannot write a number with the digits that it came with."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(name)}:{_json(one)}" for name, one in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_json, value)) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)
