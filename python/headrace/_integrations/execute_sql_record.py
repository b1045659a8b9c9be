"""ExecuteSQLRecord: the rows of a query become records."""

import time
import uuid
from collections.abc import Iterator
from datetime import timedelta
from itertools import chain, islice

from headrace._core import FlowFile, Session
from headrace._integrations.database import Database, DBCPConnectionPool, Row
from headrace._integrations.declaring import IntegrationProcessor, Setting, fail
from headrace._integrations.sql_text import Sql, SqlSetting, only, statements_in
from headrace.records import Records, RecordWriter

_UNSCHEDULED_PAUSE = "1 min"
_BATCH_COUNT = 1000
#: A trigger starts no query after this long, so slow or large results are passed on one by one.
_BATCH_SECONDS = 0.05


class ExecuteSQLRecord(IntegrationProcessor):
    """Runs a query for each FlowFile, with values bound as in PutSQL, and writes its rows as records.
    Without an input it runs on its schedule, or else once a minute."""

    package = "processors.standard"
    # The first so that an outage blocks and sets nothing aside.
    external_effects = endless = True

    sql_query = SqlSetting(
        Sql,
        "SQL Query",
        "By default it is the FlowFile's content.",
        None,
        positional=True,
        formerly=["SQL select query"],
    )
    database_connection_pooling_service = Setting(
        DBCPConnectionPool, "Database Connection Pooling Service", "A DBCPConnectionPool."
    )
    record_writer = Setting(
        RecordWriter, "Record Writer", "Writes the rows.", formerly=["esqlrecord-record-writer"]
    )
    sql_pre_query = SqlSetting(
        Sql,
        "SQL Pre-Query",
        "Statements to run first, in the same transaction.",
        None,
        formerly=["sql-pre-query"],
    )
    sql_post_query = SqlSetting(
        Sql, "SQL Post-Query", "Statements to run last.", None, formerly=["sql-post-query"]
    )
    max_rows_per_flowfile = Setting(
        int,
        "Max Rows Per FlowFile",
        "A longer result is split. So many rows are held in memory, and `0` means all.",
        100_000,
        nifi_default="0",
        formerly=["esql-max-rows", "Max Rows Per Flow File"],
    )
    max_wait_time = Setting(
        timedelta, "Max Wait Time", "A statement that takes longer fails. `0` is no limit.", "0 sec"
    )
    read_only = Setting(
        bool,
        "Read Only",
        "Refuses statements that write, since after a crash they would run again.",
        True,
        nifi_default="false",
        extension=True,
    )
    outcomes = {
        "success": "The rows, with `record.count` and `fragment.identifier`, `fragment.index` and `fragment.count`.",
        "failure": "FlowFiles whose query the database refuses, with `error.message`.",
    }
    lacks = {
        "Normalize Table/Column Names|esqlrecord-normalize": "false",
        "Use Avro Logical Types|dbf-user-logical-types|Set Auto Commit|esql-auto-commit": "*",
        "Default Decimal Precision|dbf-default-precision|Default Decimal Scale|dbf-default-scale": "*",
        "Output Batch Size|esql-output-batch-size|Fetch Size|esql-fetch-size": "*",
    }

    def on_start(self) -> None:
        self._answered_before_outage = 0

    def on_trigger(self, session: Session) -> None:
        if not session.has_input:
            self._answer(session, None)
            if not session.scheduled:
                session.pause(_UNSCHEDULED_PAUSE)
            return
        # An outage undoes the whole trigger. So one that may write takes a single FlowFile, and the next try
        # stops short of the FlowFile that met it.
        takes_many = self.read_only and not session.scheduled
        limit = (self._answered_before_outage or _BATCH_COUNT) if takes_many else 1
        self._answered_before_outage, deadline = 0, time.monotonic() + _BATCH_SECONDS
        for answered in range(limit):
            if not (taken := session.get(1)):
                return
            try:
                self._answer(session, taken[0])
            except Exception:
                self._answered_before_outage = answered
                raise
            if time.monotonic() > deadline:
                return

    def _answer(self, session: Session, flowfile: FlowFile | None) -> None:
        pool, database = self.database_connection_pooling_service, None
        parts: list[FlowFile] = []
        try:
            with pool.transaction(self.read_only, self.max_wait_time) as database:
                self._run(session, database, flowfile, parts)
        except Exception as error:
            if not (flowfile and database and database.is_rejection(error)):
                raise
            session.remove(parts)
            return fail(session, flowfile, error)
        fragment = {"fragment.identifier": str(uuid.uuid4()), "fragment.count": str(len(parts))}
        for index, part in enumerate(parts):
            counts = {"fragment.index": str(index), "executesql.row.count": part.attributes["record.count"]}
            session.put_attributes(part, fragment | counts)
            session.transfer(session.note(part, "FETCH" if flowfile else "RECEIVE", pool.address))
        if flowfile:
            session.remove(flowfile)

    def _run(
        self, session: Session, database: Database, flowfile: FlowFile | None, parts: list[FlowFile]
    ) -> None:
        def run_each(sql: Sql | None) -> None:
            for statement in sql.statements(flowfile) if sql else ():
                database.execute(*statement.bind(flowfile, database.marker))

        if self.sql_query:
            query = only(self.sql_query.statements(flowfile))
        elif flowfile:
            query = only(statements_in(flowfile.text()))
        else:
            raise ValueError("without an input it needs an sql_query")
        run_each(self.sql_pre_query)
        with database.query(*query.bind(flowfile, database.marker)) as (names, rows):
            for some in _portions(rows, self.max_rows_per_flowfile or None):
                parts.append(session.create(flowfile))
                parts[-1] = self.record_writer.write(session, parts[-1], Records(some, names, default=str))
        run_each(self.sql_post_query)


def _portions(rows: Iterator[Row], size: int | None) -> Iterator[Iterator[Row]]:
    """At least one, even if it is empty."""
    yield islice(rows, size)
    for first in rows:
        yield islice(chain([first], rows), size)
