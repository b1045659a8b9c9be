"""ExecuteSQLRecord, PutDatabaseRecord and PutSQL, against SQLite and a real PostgreSQL."""

import json
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from decimal import Decimal

import headrace as hr
import psycopg
import pytest
from flows import out_of, through
from harness import crash, die, wait_until
from headrace.processors import ExecuteSQLRecord, PutDatabaseRecord, PutSQL
from headrace.services import (
    CSVReader,
    CSVRecordSetWriter,
    DBCPConnectionPool,
    JsonRecordSetWriter,
    JsonTreeReader,
)
from servers import running_postgres

NASTY = "x'); DROP TABLE t; -- \" \\ ? $1 %s ${a}\t\n"


@pytest.fixture(scope="module")
def server():
    with running_postgres() as server:
        yield server


class Database:
    def __init__(self, url, connect):
        self.url, self._connect = url, connect

    def __call__(self, sql):
        with closing(self._connect()) as connection:
            cursor = connection.execute(sql)
            return cursor.description and cursor.fetchall()

    def flow(self, kind, *arguments, shape=through, reader=None, writer=None, **properties):
        pool = {"database_connection_pooling_service": "database"}
        services = {
            PutSQL: {"jdbc_connection_pool": "database"},
            PutDatabaseRecord: pool | {"record_reader": "reader"},
            ExecuteSQLRecord: pool | {"record_writer": "writer"},
        }
        flow = shape(kind(*arguments, **services[kind], **properties))
        flow.add("database", DBCPConnectionPool(self.url))
        flow.add("reader", reader or JsonTreeReader())
        flow.add("writer", writer or JsonRecordSetWriter())
        return flow

    def run(self, kind, argument, *items, **properties):
        """Returns what succeeded, and the message of each failure."""
        with hr.Engine(None, self.flow(kind, argument, **properties)) as engine:
            engine.send_many(
                "in", [json.dumps(one) if isinstance(one, dict | list) else one for one in items]
            )
            engine.run_until_idle(timeout=100)
            return engine.drain("out"), [
                one.attributes["error.message"] for one in engine.drain("step.failure")
            ]

    def put(self, *items, table="t", **properties):
        return self.run(PutDatabaseRecord, table, *items, **properties)[1]

    def query(self, sql, attributes=None, **properties):
        results, failures = self.run(ExecuteSQLRecord, sql, ("", attributes or {}), **properties)
        return failures or [row for one in results for row in json.loads(one.read(), parse_float=Decimal)]


@pytest.fixture
def postgres(server):
    schema = f"s{uuid.uuid4().hex}"
    options = {"autocommit": True, "options": f"-csearch_path={schema}"}
    database = Database(
        f"jdbc:{server.url}?currentSchema={schema}", lambda: psycopg.connect(server.url, **options)
    )
    database(f"CREATE SCHEMA {schema}")
    return database


@pytest.fixture
def sqlite(tmp_path):
    path = tmp_path / "data.db"
    return Database(f"sqlite:{path}", lambda: sqlite3.connect(path, isolation_level=None, timeout=60))


@pytest.fixture(params=["postgres", "sqlite"])
def database(request):
    return request.getfixturevalue(request.param)


def test_records_become_rows_with_their_values_as_written(database):
    database("CREATE TABLE t (id bigint, user_name text, code text, ok boolean, kind text DEFAULT 'plain')")
    items = [
        '{"id": 9007199254740993, "userName": %s, "code": 1.10, "ok": true}' % json.dumps(NASTY),  # noqa: UP031
        [{"id": 2, "code": 1, "ok": False, "kind": None}, {"id": 3, "code": "007", "kind": "odd"}],
        "[]",
    ]
    assert database.put(*items) == []
    assert database("SELECT * FROM t ORDER BY id") == [
        (2, None, "1", False, None),
        (3, None, "007", None, "odd"),
        (9007199254740993, NASTY, "1.10", True, "plain"),
    ]


def test_a_csv_file_as_people_save_it(database):
    database("CREATE TABLE t (item_id int, price real)")
    assert database.put("\ufeffItem ID,Price\r\n1,2.5\r\n\r\n2,\r\n", reader=CSVReader(), table="T") == []
    assert database("SELECT * FROM t") == [(1, 2.5), (2, None)]


def test_a_flowfile_is_stored_alike_whatever_shares_its_batch(sqlite):
    sqlite("CREATE TABLE t (v, paid boolean)")
    assert not sqlite.put({"v": 5, "paid": True}, {"v": "true", "paid": "n/a"})
    assert sqlite("SELECT * FROM t") == [(5, 1), ("true", "n/a")]


def test_a_truth_is_stored_alike_beside_text_in_a_typed_column(sqlite):
    sqlite("CREATE TABLE t (day date, paid boolean)")
    assert not sqlite.put({"day": 5, "paid": "n/a"}, {"day": "soon", "paid": False})
    assert sqlite("SELECT * FROM t") == [(5, "n/a"), ("soon", 0)]


def test_truths_in_several_fields_are_found_with_as_few_readings_as_in_one(sqlite):
    class Counting(hr.RecordReader):
        def parse(self, stream):
            readings.append(None)
            # Records so large are not kept in memory, and are read anew for each pass.
            yield json.load(stream) | {"filler": "x" * (17 << 20)}

    def readings_for(table, names):
        sqlite(f"CREATE TABLE {table} (filler text, {', '.join(f'{name} date' for name in names)})")
        record = dict.fromkeys(names, "soon")
        readings.clear()
        assert not sqlite.put(record, record, table=table, reader=Counting())
        return len(readings)

    readings = []
    assert readings_for("wide", "abcd") == readings_for("narrow", "a")


def test_each_value_of_a_mixed_field_keeps_its_own_type(sqlite):
    sqlite("CREATE TABLE t (v)")
    assert not sqlite.put([{"v": 5}, {"v": "true"}, {"v": True}, {"v": "6"}, {"v": 0.5}])
    assert sqlite("SELECT v FROM t") == [(5,), ("true",), (1,), ("6",), (0.5,)]


def test_names_are_quoted(database):
    database('CREATE TABLE "a ""b""; %s" ("select" int, "x""?$1%" int)')
    items = [
        (json.dumps({"select": 1, 'x"?$1%': 2}), {"to": to})
        for to in ('a "b"; %s', NASTY, "", "headrace_progress")
    ]
    assert len(database.put(*items, table="${to}")) == 3
    assert database.put(items[0], table="${to}", statement_type="INSERT_IGNORE") == []
    assert database('SELECT * FROM "a ""b""; %s"') == [(1, 2), (1, 2)]


def test_a_flowfile_that_is_refused_fails_whole_and_alone(database):
    database("CREATE TABLE t (id int PRIMARY KEY)")
    items = [{"id": 1}, [{"id": 2}, {"id": 1}], {"id": 3}, "{broken", {"id": 4, "extra": 1}, {}, {"id": 5}]
    repeat, _, extra, empty = database.put(*items)
    assert "unique" in repeat.lower() and "no column for 'extra'" in extra and "no field" in empty
    assert database.put(items[4], unmatched_field_behavior="Ignore Unmatched Fields") == []
    assert database("SELECT id FROM t ORDER BY id") == [(1,), (3,), (4,), (5,)]


def test_each_type_of_statement(database):
    database("CREATE TABLE t (id int PRIMARY KEY, a text, b text)")
    steps = [
        ("insert", [{"id": id, "a": "a", "b": "b"} for id in (1, 2, 3)] + [{"id": 4}]),
        ("UPSERT", [{"id": 1, "a": "new"}, {"id": 5, "b": "5"}, {"id": 5, "a": "5"}]),
        ("UPDATE", [{"id": 2, "b": None}]),
        ("INSERT_IGNORE", [{"id": 2, "a": "ignored"}]),
        ("DELETE", [{"id": 3}, {"id": 4, "a": None}, {"id": 1, "a": "other"}]),
        ("UPDATE", [{"a": "no key"}]),
        ("DELETE", [{}]),
        ("DROP", []),
    ]
    items = [(json.dumps(records), {"statement.type": action}) for action, records in steps]
    assert len(database.put(*items, statement_type="Use statement.type Attribute")) == 3
    assert database("SELECT * FROM t ORDER BY id") == [(1, "new", "b"), (2, "a", None), (5, "5", "5")]


def test_postgres_own_types_go_there_and_back(postgres):
    postgres(
        "CREATE TABLE t (n numeric, at timestamptz, day date, doc jsonb, tags text[], span interval, id uuid)"
    )
    record = (
        '{"n": 12345678901234567890.123456789, "at": "2027-01-04T10:00:00+00:00", "day": "2027-01-04",'
        ' "doc": {"a": [0.12345678901234567890123]}, "tags": ["a,\\"b\\\\", null, "NULL"], "span": "1 mon",'
        f' "id": "{uuid.uuid4()}"}}'
    )
    assert postgres.put(record) == []
    found = postgres.query("SELECT * FROM t", sql_pre_query="SET LOCAL TIME ZONE 'UTC'")
    assert found == [json.loads(record, parse_float=Decimal)]


def test_a_deferred_constraint_and_a_view_are_no_obstacle(postgres):
    postgres("CREATE TABLE t (id int UNIQUE DEFERRABLE INITIALLY DEFERRED); CREATE VIEW v AS SELECT * FROM t")
    assert len(postgres.put({"id": 1}, {"id": 1}, {"id": "x"}, {"id": 2}, table="v")) == 2
    assert postgres("SELECT id FROM t") == [(1,), (2,)]


@pytest.mark.parametrize("properties", [{"table": "absent"}, {"rollback_on_failure": True}])
def test_flowfiles_wait_for_a_missing_table_or_if_asked_to(sqlite, properties):
    sqlite("CREATE TABLE t (id int PRIMARY KEY)")
    flow = sqlite.flow(PutDatabaseRecord, properties.pop("table", "t"), **properties)
    with hr.Engine(None, flow) as engine:
        engine.send_many("in", ['{"id": 1}'] * 2)
        engine.start()
        message = wait_until(lambda: engine.status().processors["step"].last_error).message
        engine.stop()
        assert ("UNIQUE" if properties else "no table 'absent'") in message
        assert (len(engine.queue("in-step")), sqlite("SELECT * FROM t")) == (2, [])


def test_expressions_and_arguments_are_bound(database):
    database("CREATE TABLE t (a text, b text, n int, m int)")
    sql = """INSERT INTO "${table}" VALUES ('<${v}> it''s', ? || '?', ${n:plus('1')}, ?); -- ${v} ?"""
    attributes = {"table": "t", "v": NASTY, "n": "4", "sql.args.1.value": NASTY, "sql.args.2.type": "4"}
    items = [attributes, attributes | {"sql.args.2.value": "7"}, attributes | {"sql.args.2.value": "x"}]
    items += [attributes | {"table": 't" VALUES (1, 2, 3, 4); --'}, {"table": "t", "n": "1"}]
    _, failures = database.run(PutSQL, sql, *[("", one) for one in items])
    assert "sql.args.2.value, 'x'" in failures[0] and "no attribute sql.args.1.value" in failures[2]
    assert database("SELECT * FROM t") == [(f"<{NASTY}> it's", f"{NASTY}?", 5, m) for m in (None, 7)]
    assert database.query("SELECT count(*) AS c FROM t WHERE b = '${v}?' AND n + 0 > ${n}", attributes) == [
        {"c": 2}
    ]


def test_flowfiles_wait_for_the_missing_table_of_a_fixed_statement(database):
    with pytest.raises(hr.StuckFlowError, match="absent"):
        database.run(PutSQL, "INSERT INTO absent VALUES ('${filename}')", "waits")
    assert database.run(PutSQL, 'INSERT INTO "${table}" VALUES (1)', ("", {"table": "absent"}))[1]


def test_the_content_may_be_one_statement(database):
    statements = [
        "\ufeffCREATE TABLE t (a text);\r\n",
        "INSERT INTO t VALUES ('${a};')",
        "INSERT INTO t VALUES ('1'); INSERT INTO t VALUES ('2')",
        "/* early */ COMMIT",
        "INSERT INTO nowhere VALUES (1)",
        b"\xff",
        "",
        "INSERT INTO t VALUES ('last')",
    ]
    done, failures = database.run(PutSQL, None, *statements)
    assert (len(done), len(failures)) == (3, 5)
    assert database("SELECT * FROM t") == [("${a};",), ("last",)]


def test_a_long_result_is_split_and_an_empty_one_is_kept(database):
    counting = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 25000)"
    counting += " SELECT n FROM c WHERE n <= ?"
    items = [(counting, {"sql.args.1.type": "4", "sql.args.1.value": limit}) for limit in ("24000", "0")]
    parts, _ = database.run(ExecuteSQLRecord, None, *items, max_rows_per_flowfile=12_000)
    names = ("fragment.index", "fragment.count", "record.count", "sql.args.1.value")
    assert [tuple(one.attributes[name] for name in names) for one in parts] == [
        ("0", "2", "12000", "24000"),
        ("1", "2", "12000", "24000"),
        ("0", "1", "0", "0"),
    ]
    assert [row["n"] for one in parts for row in json.loads(one.read())] == list(range(1, 24_001))


def test_a_query_that_is_wrong_slow_or_writes_fails(database):
    database("CREATE TABLE t (a int)")
    endless = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n FROM c) SELECT count(*) FROM c"
    assert "nowhere" in database.query("SELECT * FROM nowhere")[0]
    assert isinstance(database.query(endless, max_wait_time="50 ms")[0], str)
    assert "only" in database.query("INSERT INTO t VALUES (1) RETURNING a")[0]
    assert database.query("INSERT INTO t VALUES (2) RETURNING a", read_only=False) == [{"a": 2}]
    assert database("SELECT * FROM t") == [(2,)]


def test_each_of_many_queries_is_answered_or_fails_alone_and_in_order(database):
    statements = [f"SELECT {n} AS a FROM nowhere" if n % 7 == 3 else f"SELECT {n} AS c{n}" for n in range(70)]
    results, failures = database.run(ExecuteSQLRecord, None, *statements)
    assert [json.loads(one.read()) for one in results] == [[{f"c{n}": n}] for n in range(70) if n % 7 != 3]
    assert len(failures) == 10


@pytest.mark.parametrize("count", [9_999, 10_000, 20_000])
def test_a_result_that_ends_with_a_page_is_whole(postgres, count):
    rows = postgres.query(f"SELECT generate_series(1, {count}) AS n")
    assert [row["n"] for row in rows] == list(range(1, count + 1))


def test_a_query_that_fails_in_mid_result_leaves_no_part_and_harms_no_other(postgres):
    statements = [
        "SELECT 1 / (5000 - n) AS a FROM generate_series(1, 6000) n",
        "COPY (SELECT 1) TO STDOUT",
        "SELECT n AS a, n AS a FROM generate_series(1, 100000) n",
        "SELECT 1 AS a",
    ]
    results, failures = postgres.run(ExecuteSQLRecord, None, *statements, max_rows_per_flowfile=100)
    assert [one.text() for one in results] == ['[{"a":1}]']
    assert len(failures) == 3 and "division by zero" in failures[0] and "COPY" in failures[1]


def test_a_connection_that_is_cut_in_mid_query_sets_nothing_aside(postgres):
    postgres("CREATE TABLE nap AS SELECT 60 AS seconds")
    flow = postgres.flow(ExecuteSQLRecord, "SELECT 1 AS a FROM nap, pg_sleep(seconds)")
    cut = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with hr.Engine(None, flow, start=True) as engine:
        engine.send("in", "")
        wait_until(lambda: postgres(cut.replace("pg_terminate_backend(pid)", "1")))
        postgres("UPDATE nap SET seconds = 0")
        postgres(cut)
        wait_until(lambda: len(engine.queue("step-out")))
        assert not engine.drain("step.failure")


def test_an_empty_result_keeps_its_columns(database):
    flow = database.flow(ExecuteSQLRecord, 'SELECT 1 AS a, 2 AS "é" WHERE false', writer=CSVRecordSetWriter())
    with hr.Engine(None, flow) as engine:
        engine.send("in", "")
        engine.run_until_idle()
        assert engine.drain("out")[0].text().split() == ["a,é"]


def test_one_query_cannot_let_the_next_write(sqlite):
    sqlite("CREATE TABLE t (a int)")
    _, failures = sqlite.run(ExecuteSQLRecord, None, "PRAGMA Query_Only = 0", "INSERT INTO t VALUES (1)")
    assert len(failures) == 1 and sqlite("SELECT * FROM t") == []


def test_a_table_may_be_dropped_after_its_query(database):
    around = {"sql_pre_query": "CREATE TABLE t AS SELECT 1 AS a", "sql_post_query": "DROP TABLE t"}
    assert database.query("SELECT * FROM t", read_only=False, **around) == [{"a": 1}]


@pytest.mark.parametrize("read_only", [True, False])
def test_an_outage_holds_back_and_repeats_no_earlier_query(postgres, read_only):
    postgres("CREATE TABLE t (n int); CREATE TABLE closed AS SELECT 5 AS n")
    postgres(f"""
        CREATE FUNCTION visit(asked int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN
            IF asked IN (SELECT n FROM closed) THEN RAISE 'away' USING ERRCODE = '53000'; END IF;
            {"" if read_only else "INSERT INTO t VALUES (asked);"}
            RETURN asked;
        END $$""")
    flow = postgres.flow(ExecuteSQLRecord, "SELECT visit(${n}::int) AS n", read_only=read_only)
    with hr.Engine(None, flow) as engine:
        engine.send_many("in", [("", {"n": str(n)}) for n in range(9)])
        engine.start()
        wait_until(lambda: len(engine.queue("step-out")) == 5)
        postgres("DELETE FROM closed")
        wait_until(lambda: len(engine.queue("step-out")) == 9)
        assert [json.loads(one.read()) for one in engine.drain("out")] == [[{"n": n}] for n in range(9)]
    assert postgres("SELECT n FROM t") == ([] if read_only else [(n,) for n in range(9)])


def test_a_query_without_an_input_runs_once_for_each_run(database):
    with hr.Engine(None, database.flow(ExecuteSQLRecord, "SELECT 1 AS a", shape=out_of)) as engine:
        engine.run_until_idle(timeout=100)
        engine.run_until_idle(timeout=100)
        assert [json.loads(one.read()) for one in engine.drain("out")] == [[{"a": 1}]] * 2


def write_until_killed(state, url, batch_size, batches):
    """Dies after the database has committed and before the engine has."""
    from headrace._integrations import sql_writer

    record, fates = sql_writer.Progress.record, iter(range(batches))

    def record_and_perhaps_die(progress, uuids):
        record(progress, uuids)
        if next(fates, None) is None:
            progress._database.execute("COMMIT")
            die()

    sql_writer.Progress.record = record_and_perhaps_die
    flow = through(
        PutSQL("INSERT INTO t VALUES (${n})", jdbc_connection_pool="database", batch_size=batch_size)
    )
    flow.add("database", DBCPConnectionPool(url))
    hr.Engine(state, flow).run_until_idle()


def test_kills_between_the_two_commits_repeat_nothing_however_the_batches_fall(database, state):
    database("CREATE TABLE t (n int)")
    flow = database.flow(PutSQL, "INSERT INTO t VALUES (${n})")
    with hr.Engine(state, flow) as engine:
        engine.send_many("in", [("", {"n": str(n)}) for n in range(100)])
    for batch_size, batches, written in [(30, 0, 30), (7, 2, 30), (20, 0, 34), (10, 3, 54)]:
        crash(write_until_killed, state, database.url, batch_size, batches)
        assert database("SELECT count(*) FROM t") == [(written,)]
    with hr.Engine(state, flow) as engine:
        engine.run_until_idle(timeout=100)
        assert len(engine.drain("out")) == 100
    assert database("SELECT n FROM t") == [(n,) for n in range(100)]
    assert database("SELECT carried FROM headrace_progress") == [("",)]


def test_a_server_that_crashes_in_mid_stream_gets_every_row_once(server, postgres):
    postgres("CREATE TABLE t (arrival serial, n int)")
    items = [json.dumps({"n": n}) for n in range(3000)]
    with hr.Engine(None, postgres.flow(PutDatabaseRecord, "t"), start=True) as engine:
        engine.send_many("in", items[:1000])
        wait_until(lambda: len(engine.queue("step-out")) > 0)
        engine.send_many("in", items[1000:2000])
        server.crash()
        try:
            engine.send_many("in", items[2000:])
            wait_until(lambda: engine.status().processors["step"].last_error)
        finally:
            server.start()
        wait_until(lambda: len(engine.queue("step-out")) == 3000)
    assert postgres("SELECT n FROM t ORDER BY arrival") == [(n,) for n in range(3000)]


@pytest.mark.parametrize(
    "url, cause",
    [
        ("jdbc:mysql://127.0.0.1/x", "must start with postgresql: or sqlite:"),
        ("sqlite::memory:", "must name SQLite's file"),
        ("postgresql://ana:hunter2@127.0.0.1/x?nonsense=1", "not a URL that libpq takes"),
    ],
)
def test_a_url_that_cannot_work_is_refused_at_the_start(url, cause):
    with (
        hr.Engine(None, Database(url, None).flow(PutSQL)) as engine,
        pytest.raises(hr.StartError, match=cause),
    ):
        engine.start()


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    for module in ("headrace.postgres", "headrace._integrations.postgres"):
        monkeypatch.delitem(sys.modules, module, raising=False)
    flow = Database("postgresql://127.0.0.1/x", None).flow(PutSQL)
    with hr.Engine(None, flow) as engine, pytest.raises(hr.StartError, match=r"headrace\[postgres\]"):
        engine.start()


def test_a_saved_flow_has_nifis_names_and_runs_again(sqlite, tmp_path):
    sqlite("CREATE TABLE t (id int)")
    assert sqlite.flow(PutDatabaseRecord, "t").save(tmp_path / "flow.json").ok
    [saved] = json.loads((tmp_path / "flow.json").read_text())["flowContents"]["processors"]
    assert saved["type"] == "org.apache.nifi.processors.standard.PutDatabaseRecord"
    assert {"put-db-record-table-name": "t", "put-db-record-statement-type": "INSERT"}.items() <= saved[
        "properties"
    ].items()
    with hr.Engine(None, hr.Flow.load(tmp_path / "flow.json")) as engine:
        engine.send("in", '{"id": 1}')
        engine.run_until_idle(timeout=100)
    assert sqlite("SELECT * FROM t") == [(1,)]


def test_declaring_them_imports_none_of_their_libraries():
    libraries = "{'confluent_kafka', 'obstore', 'psycopg', 'sqlite3'}"
    program = (
        f"import sys; from headrace.processors import *; print(ListS3('b'), {libraries} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "ListS3(bucket='b') set()\n"


def test_a_number_keeps_its_type_in_an_untyped_column_whatever_shares_its_batch(sqlite):
    sqlite("CREATE TABLE t (v)")
    assert not sqlite.put("v\n9007199254740993\n", "v\n1.5\n", reader=CSVReader())
    assert not sqlite.put("v\n1\n", "v\n1.5\n", reader=CSVReader())
    assert sqlite("SELECT quote(v) FROM t") == [("9007199254740993",), ("1.5",), ("1",), ("1.5",)]


def test_a_decimal_is_a_number_in_an_untyped_column_unless_that_would_change_it(sqlite):
    sqlite("CREATE TABLE t (v)")
    assert not sqlite.put("v\n1.50\n12345678901234567.89\n", reader=CSVReader())
    assert sqlite("SELECT v FROM t") == [(1.5,), ("12345678901234567.89",)]


def test_a_schedule_lets_one_query_through_at_each_tick(sqlite):
    flow = sqlite.flow(ExecuteSQLRecord, "SELECT 1 AS a", shape=lambda step: through(step, schedule="1 hour"))
    with hr.Engine(None, flow) as engine:
        engine.send_many("in", [""] * 5)
        engine.start()
        wait_until(lambda: len(engine.queue("step-out")))
        assert len(engine.queue("in-step")) == 4
