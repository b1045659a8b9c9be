"""What PutDatabaseRecord and PutSQL share: a batch is one transaction, written exactly once."""

import uuid
from collections.abc import MutableMapping

from headrace._core import FlowFile, Session
from headrace._integrations.database import Database, DBCPConnectionPool
from headrace._integrations.declaring import IntegrationProcessor, Rejected, Setting, fail

PROGRESS_TABLE = "headrace_progress"
_BATCH_BYTES = 16 << 20


class Progress:
    """One row in the target that says which FlowFiles a processor has written and may yet be given again.

    The row and the processor's state each count batches. If the state is behind, the engine never committed the
    row's latest batch, which will come back, though perhaps in parts. So its FlowFiles are carried until they have.
    """

    def __init__(self, database: Database, state: MutableMapping[str, str]) -> None:
        self._database, self._state = database, state
        if database.describe(None, PROGRESS_TABLE) is None:
            self._create()
        # The upsert takes the row's lock, and so waits for the outcome of a commit whose answer was lost.
        [(batch, latest, carried)] = self._execute(
            f"INSERT INTO {PROGRESS_TABLE} VALUES ({{}}, 0, '', '')"
            " ON CONFLICT (writer) DO UPDATE SET writer = excluded.writer RETURNING batch, latest, carried"
        )
        self.written = {*carried.split(), *(() if batch == int(state["batch"]) else latest.split())}

    def record(self, uuids: list[str]) -> None:
        """Takes all of the batch that is in the target, whenever it was written."""
        batch, carried = int(self._state["batch"]) + 1, self.written.difference(uuids)
        self._execute(
            f"UPDATE {PROGRESS_TABLE} SET batch = {{}}, latest = {{}}, carried = {{}} WHERE writer = {{}}",
            batch,
            " ".join(uuids),
            " ".join(carried),
        )
        self._state["batch"] = str(batch)

    def _execute(self, sql: str, *values: object) -> list[tuple[int, str, str]]:
        markers = (self._database.marker.format(number + 1) for number in range(len(values) + 1))
        return self._database.execute(sql.format(*markers), [*values, self._state["writer"]])  # type: ignore[return-value]

    def _create(self) -> None:
        try:
            self._database.execute(
                f"CREATE TABLE IF NOT EXISTS {PROGRESS_TABLE}"
                " (writer text PRIMARY KEY, batch bigint NOT NULL, latest text NOT NULL, carried text NOT NULL)"
            )
        except self._database.Error as error:
            raise RuntimeError(
                f"the table {PROGRESS_TABLE} cannot be created: {error}. Create it, or pass exactly_once=False"
            ) from error


class SqlWriter(IntegrationProcessor):
    package = "processors.standard"
    input_requirement = "required"
    external_effects = True
    ends_by_default = ("success", "retry")

    exactly_once = Setting(
        bool,
        "Exactly Once",
        f"Records its progress in the target's table `{PROGRESS_TABLE}`, so that a crash repeats nothing.",
        True,
        nifi_default="false",
        extension=True,
    )
    rollback_on_failure = Setting(
        bool,
        "Rollback On Failure",
        "Has a FlowFile that is refused wait, with those behind it, and not go to `failure`.",
        False,
        formerly=["rollback-on-failure"],
    )
    outcomes = {
        "success": "FlowFiles that were written.",
        "failure": "FlowFiles that the database refuses, with `error.message`. Nothing of them is written.",
        "retry": "Nothing, since FlowFiles wait in order while the database is away. NiFi's flows connect it.",
    }

    def _pool_and_batch_count(self) -> tuple[DBCPConnectionPool, int]:
        raise NotImplementedError

    def _write(self, database: Database, flowfiles: list[FlowFile]) -> dict[str, str]:
        """Returns, by uuid, why it passed over any. If it raises, parts of the batch are tried in turn."""
        raise NotImplementedError

    def on_trigger(self, session: Session) -> None:
        # Taking FlowFiles syncs the state, so the target never hears of a name or a count that could be lost.
        if self.exactly_once and "writer" not in session.state:
            session.state.update(writer=str(uuid.uuid4()), batch="0")
            return
        pool, count = self._pool_and_batch_count()
        if not (batch := {flowfile.uuid: flowfile for flowfile in session.get(count, _BATCH_BYTES)}):
            return
        with pool.transaction() as database:
            progress = Progress(database, session.state) if self.exactly_once else None
            written = progress.written if progress else ()
            fresh = [flowfile for id, flowfile in batch.items() if id not in written]
            rejections = self._write_what_it_takes(database, fresh) if fresh else {}
            if rejections and self.rollback_on_failure:
                raise Rejected(next(iter(rejections.values())))
            if progress:
                progress.record([id for id in batch if id not in rejections])
        for id in [id for id in batch if id in rejections]:
            fail(session, batch.pop(id), rejections[id])
        session.transfer(batch.values(), sent_to=pool.address)

    def _write_what_it_takes(self, database: Database, flowfiles: list[FlowFile]) -> dict[str, str]:
        database.execute("SAVEPOINT headrace")
        try:
            rejections = self._write(database, flowfiles)
            database.check_constraints()
        except Exception as error:
            if not database.is_rejection(error):
                raise
            reason = str(error)
        else:
            database.execute("RELEASE headrace")
            return rejections
        try:
            database.execute("ROLLBACK TO headrace")
        except database.Error as error:
            # As SQLite's ON CONFLICT ROLLBACK does.
            raise RuntimeError(f"the database ended the whole transaction, because: {reason}") from error
        database.execute("RELEASE headrace")
        if len(flowfiles) == 1:
            return {flowfiles[0].uuid: reason}
        middle = len(flowfiles) // 2
        earlier = self._write_what_it_takes(database, flowfiles[:middle])
        return earlier | self._write_what_it_takes(database, flowfiles[middle:])
