"""Connections to a database, and what the SQL processors need of any kind of database."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar

from headrace._component import Service
from headrace._integrations.declaring import Integration, Rejected, Setting
from headrace._integrations.sql_text import quoted

Row = Sequence[Any]


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    has_default: bool
    is_key: bool


@dataclass(frozen=True)
class Table:
    #: Quoted, and with its schema if one was asked for.
    name: str
    columns: list[Column]
    takes_bulk: bool = False


class Database(ABC):
    """One connection, in which nothing commits unless it is told to."""

    #: The placeholder of a value, with `{}` for its number.
    marker: ClassVar[str]
    same_or_both_null: ClassVar[str]
    #: What its library raises.
    Error: ClassVar[type[Exception]]

    @abstractmethod
    def begin(self, read_only: bool, timeout: timedelta) -> None:
        """`timeout` is for each statement, and zero means none."""

    @abstractmethod
    def execute(self, sql: str, values: Row = ()) -> list[Row]: ...

    @abstractmethod
    def execute_many(self, sql: str, rows: Iterable[Row]) -> None: ...

    @abstractmethod
    def query(self, sql: str, values: Row) -> AbstractContextManager[tuple[list[str], Iterator[Row]]]:
        """The names of the columns, and the rows as they come."""

    @abstractmethod
    def describe(self, schema: str | None, name: str) -> Table | None: ...

    @abstractmethod
    def conversion(self, column: Column, field_type: str) -> Callable[[str], object] | None:
        """What must be done to the text of a record's value before this column takes it, if anything."""

    @abstractmethod
    def is_outage(self, error: Exception) -> bool:
        """Whether one of its errors is no fault of the statement or its values."""

    @abstractmethod
    def is_missing_table(self, error: Exception) -> bool: ...

    @abstractmethod
    def close(self) -> None: ...

    def check_constraints(self) -> None:  # noqa: B027
        """Raises now for those that would wait for the commit, where no FlowFile could be blamed."""

    def insert(self, table: Table, names: list[str], rows: Iterable[Row]) -> None:
        self.execute_many(self.insertion(table, names), rows)

    def insertion(self, table: Table, names: list[str]) -> str:
        markers = ", ".join(self.marker.format(number + 1) for number in range(len(names)))
        return f"INSERT INTO {table.name} ({', '.join(map(quoted, names))}) VALUES ({markers})"

    def is_rejection(self, error: Exception) -> bool:
        """Whether trying the same again would fail in the same way."""
        if isinstance(error, self.Error):
            return not self.is_outage(error)
        return isinstance(error, Rejected | ArithmeticError | TypeError | ValueError)


class DBCPConnectionPool(Integration, Service):
    """Connections to PostgreSQL or SQLite, for the SQL processors.
    PostgreSQL needs `pip install 'headrace[postgres]'`."""

    package = "dbcp"

    database_connection_url = Setting(
        str,
        "Database Connection URL",
        "`postgresql://host/database`, `sqlite:path`, or either as a JDBC URL.",
        positional=True,
    )
    database_user = Setting(str, "Database User", "The user, if the URL has none.", None)
    password = Setting(str, "Password", "That user's password.", None, sensitive=True)
    max_total_connections = Setting(
        int,
        "Max Total Connections",
        "The most that are open at once. A processor waits for its turn.",
        8,
        least=1,
    )
    lacks = {
        "Database Driver Class Name|Max Wait Time|Validation Query|Validation-query": "*",
        "Database Driver Locations|Database Driver Location(s)|database-driver-locations": "*",
        "Minimum Idle Connections|dbcp-min-idle-conns|Maximum Idle Connections|dbcp-max-idle-conns": "*",
        "Maximum Connection Lifetime|dbcp-max-conn-lifetime": "*",
        "Time Between Eviction Runs|dbcp-time-between-eviction-runs": "*",
        "Minimum Evictable Idle Time|dbcp-min-evictable-idle-time": "*",
        "Soft Minimum Evictable Idle Time|dbcp-soft-min-evictable-idle-time": "*",
        "Password Source": "PASSWORD",
    }

    def on_start(self) -> None:
        url = self.database_connection_url.strip().removeprefix("jdbc:")
        self._connect: Callable[[], Database]
        if url.startswith("sqlite:"):
            from headrace._integrations.sqlite import Sqlite

            self._connect = Sqlite.connector(url)
        elif url.startswith(("postgresql:", "postgres:")):
            from headrace._integrations.postgres import Postgres

            self._connect = Postgres.connector(url, self.database_user, self.password)
        else:
            raise ValueError("database_connection_url must start with postgresql: or sqlite:")
        #: For provenance, so without the user, the password and the options.
        self.address = (
            url.partition(":")[0] + ":" + url.partition(":")[2].partition("?")[0].rpartition("@")[2]
        )
        self._idle: list[Database] = []
        self._turns = threading.Semaphore(self.max_total_connections)

    def on_stop(self) -> None:
        while database := self._take_idle():
            database.close()

    @contextmanager
    def transaction(self, read_only: bool = False, timeout: timedelta = timedelta()) -> Iterator[Database]:
        with self._turns:
            database = self._begin(read_only, timeout)
            try:
                yield database
                database.execute("COMMIT")
            except BaseException:
                self._roll_back(database)
                raise
            self._idle.append(database)

    def _roll_back(self, database: Database) -> None:
        try:
            database.execute("ROLLBACK")
            self._idle.append(database)
        except database.Error:
            database.close()

    def _begin(self, read_only: bool, timeout: timedelta) -> Database:
        while True:
            idle = self._take_idle()
            database = idle or self._connect()
            try:
                database.begin(read_only, timeout)
                return database
            except database.Error:
                database.close()
                # One that lay idle may have been cut off long ago, which is no outage.
                if not idle:
                    raise

    def _take_idle(self) -> Database | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None
