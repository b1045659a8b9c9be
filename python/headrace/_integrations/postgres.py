"""PostgreSQL, for the SQL processors."""

import json
import re
from binascii import a2b_base64
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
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
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader

_ROWS_AT_ONCE = 10_000
_FETCH = f"FETCH {_ROWS_AT_ONCE} FROM headrace"
#: By SQLSTATE: connections, a standby, logins, deadlocks, privileges, resources, locks, shutdowns and its own faults.
_OUTAGES = ("08", "25006", "25P03", "28", "3D", "40", "42501", "53", "55P03", "57", "58", "XX")
#: Whether a cursor on the server can hold its result.
_PLAIN_QUERY = re.compile(r"[\s(]*(select|table|values|with)\b(?!.*\b(delete|into|update)\b)", re.I | re.S)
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
        self._is_read_only = False

    def begin(self, read_only: bool, timeout: timedelta) -> None:
        limit = f"; SET LOCAL statement_timeout = {timeout // timedelta(milliseconds=1)}" if timeout else ""
        self._connection.execute(("BEGIN READ ONLY" if read_only else "BEGIN") + limit)
        self._own_faults = ("25006",) * read_only + ("57014",) * bool(timeout)
        self._is_read_only = read_only

    def execute(self, sql: str, values: Row = ()) -> list[Row]:
        cursor = self._connection.execute(sql, values or None)
        return list(cursor) if cursor.description else []

    def execute_many(self, sql: str, rows: Iterable[Row]) -> None:
        self._connection.cursor().executemany(sql, rows)

    @contextmanager
    def query(self, sql: str, values: Row) -> Iterator[tuple[list[str], Iterator[Row]]]:
        with self._connection.cursor() as cursor:
            if is_paged := bool(_PLAIN_QUERY.match(sql)):
                # By hand, since psycopg's own server cursor takes three more round trips over a short result.
                # `binary` only picks the protocol that refuses a second statement: this one has no result.
                cursor.execute(
                    f"DECLARE headrace CURSOR FOR {sql}", values or None, prepare=False, binary=True
                )
                cursor.execute(_FETCH, prepare=False)
            else:
                cursor.execute(sql, values or None)
            names = [column.name for column in cursor.description or ()]
            pages = _pages(cursor) if is_paged else [cursor]
            yield names, chain.from_iterable(pages if names else ())
            # The commit closes it too, but until then its tables could not be altered.
            if is_paged and not self._is_read_only:
                cursor.execute("CLOSE headrace", prepare=False)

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


def _pages(cursor: psycopg.Cursor[Row]) -> Iterator[list[Row]]:
    """The page that it has fetched, and those that follow."""
    yield cursor.fetchall()
    while cursor.rowcount == _ROWS_AT_ONCE:
        yield cursor.execute(_FETCH, prepare=False).fetchall()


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
