import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import headrace as hr
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from headrace.processors import PartitionRecord, QueryRecord
from headrace.services import (
    AvroReader,
    AvroRecordSetWriter,
    CSVRecordSetWriter,
    JsonTreeReader,
    ParquetReader,
    ParquetRecordSetWriter,
)
from records import converted, exact, refusal, runner

AWKWARD = 'zip,price,big,ratio,n,ok,note\n007,1.10,12345678901234567890,0.5,1,true,"a,b"\n12345,2.25,1,2.5,,false,\n'
NESTED = '[{"a":{"b":[{"c":1.10,"d":12345678901234567890}],"e":"x"},"f":[]},{"a":null,"f":[1]}]'
FORMATS = pytest.mark.parametrize(
    ("reader", "writer"),
    [(ParquetReader(), ParquetRecordSetWriter()), (AvroReader(), AvroRecordSetWriter("DEFLATE"))],
)


@FORMATS
def test_no_value_changes_on_the_way_there_and_back(reader, writer):
    assert converted(converted(AWKWARD, writer=writer), reader, CSVRecordSetWriter()).decode() == AWKWARD
    assert converted(converted(NESTED, JsonTreeReader(), writer), reader).decode() == NESTED
    assert converted(converted("a,b\n", writer=writer), reader, CSVRecordSetWriter()) == b"a,b\n"


@FORMATS
def test_a_file_of_many_batches_is_typed_by_all_of_them(reader, writer):
    text = "n,late\n" + "".join(f"{n},\n" for n in range(60_000)) + "60000,x\n"
    assert converted(converted(text, writer=writer), reader, CSVRecordSetWriter()).decode() == text


@FORMATS
def test_another_format_or_half_a_file_goes_to_failure(reader, writer):
    assert type(reader).__name__.removesuffix("Reader") in refusal(AWKWARD, reader)
    assert refusal(converted(AWKWARD, writer=writer)[:-20], reader)


def test_partitions_of_parquet_keep_its_exact_types():
    table = pa.table(
        {
            "key": ["a", "b", "a"],
            "small": pa.array([1, None, 3], pa.int16()),
            "at": pa.array([1_700_000_000_123_456_789, 0, None], pa.timestamp("ns", "Asia/Tokyo")),
            "ratio": pa.array([0.1, float("-inf"), 3], pa.float32()),
            "blob": [b"\xff", None, b""],
            "items": [[{"on": date(2020, 1, 1), "cost": Decimal("1.50")}], None, []],
        }
    )
    pq.write_table(table, file := io.BytesIO())
    with runner(PartitionRecord("r", "w", {"key": "/key"}), ParquetReader(), ParquetRecordSetWriter()) as run:
        run.enqueue(file.getvalue())
        parts = [pq.read_table(pa.BufferReader(one.read())) for one in run.run().output()]
    assert parts == [table.take([0, 2]), table.take([1])]


def test_avro_from_elsewhere_keeps_its_logical_types():
    at = {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}}
    tags = {"name": "tags", "type": {"type": "map", "values": "bytes"}}
    rows = [{"at": datetime(2024, 1, 2, 3, 4, 5, 6000, UTC), "tags": {"k": b"\xff"}}]
    fastavro.writer(file := io.BytesIO(), {"type": "record", "name": "r", "fields": [at, tags]}, rows)
    assert json.loads(converted(file.getvalue(), AvroReader())) == [
        {"at": "2024-01-02T03:04:05.006000+00:00", "tags": {"k": "/w=="}}
    ]
    assert (
        list(fastavro.reader(io.BytesIO(converted(file.getvalue(), AvroReader(), AvroRecordSetWriter()))))
        == rows
    )


def test_what_avro_cannot_hold_is_named():
    assert "'first name'" in refusal("first name\nx\n", writer=AvroRecordSetWriter())
    assert "/a has values of several types" in refusal(
        '{"a":1}{"a":"x"}', JsonTreeReader(), AvroRecordSetWriter()
    )


def answers(queries, content=AWKWARD, attributes=None, reader=None, **settings):
    with runner(QueryRecord("r", "w", queries, **settings), reader) as run:
        run.enqueue(content, attributes)
        run.run()
        found = {name: [exact(one.read()) for one in run.output(name)] for name in queries}
        return found, [one.attributes["error.message"] for one in run.output("failure")]


def test_each_query_feeds_its_relationship():
    queries = {
        "cheap": "SELECT zip, price, big FROM FLOWFILE WHERE price < 2",
        "pairs": "SELECT count(*) AS n, sum(a.n) AS total FROM flowfile a, flowfile b",
        "none": "SELECT * FROM FLOWFILE WHERE false",
    }
    found, failures = answers(queries, include_zero_record_flowfiles=False)
    assert repr(found["cheap"]) == repr(
        [[{"zip": "007", "price": Decimal("1.10"), "big": 12345678901234567890}]]
    )
    assert (found["pairs"], found["none"], failures) == ([[{"n": 4, "total": 2}]], [], [])
    assert answers(queries, "[]", reader=JsonTreeReader())[0]["cheap"] == [[]]


def test_a_query_of_everything_changes_no_value():
    for text in (NESTED, '[{"a":1.10,"b":null},{"a":"x","b":null}]', f'[{{"a":{"9" * 50}}}]'):
        assert answers({"all": "SELECT * FROM FLOWFILE"}, text, reader=JsonTreeReader()) == (
            {"all": [exact(text)]},
            [],
        )


def test_a_query_keeps_odd_names_counts_an_empty_input_and_spells_out_an_interval():
    def answer(query, text):
        return answers({"q": query}, text, reader=JsonTreeReader())[0]["q"]

    assert answer("SELECT * FROM FLOWFILE", '{"":0,"id":1,"ID":2}') == [[{"": 0, "id": 1, "ID": 2}]]
    assert answer("SELECT count(*) AS n FROM FLOWFILE", "[]") == [[{"n": 0}]]
    assert answer("SELECT a, INTERVAL 26 HOUR AS b FROM FLOWFILE", '{"a":1}') == [[{"a": 1, "b": "26:00:00"}]]


def test_attributes_are_values_in_a_query_and_never_sql():
    query = (
        "SELECT zip, 'to ${who:append('!')}' AS who FROM FLOWFILE WHERE zip = '${zip}' AND price < ${most}"
    )
    given = {"who": "O'Neil", "zip": "007", "most": "1.5"}
    assert answers({"q": query}, attributes=given)[0] == {"q": [[{"zip": "007", "who": "to O'Neil!"}]]}
    assert answers({"q": query}, attributes=given | {"zip": "' OR ''='"})[0] == {"q": [[]]}


def test_one_failing_query_lets_no_result_out_and_none_reads_a_file(tmp_path):
    (tmp_path / "other.csv").write_text("a\n1\n")
    found, [failure] = answers({"good": "SELECT 1", "bad": f"SELECT * FROM read_csv('{tmp_path}/other.csv')"})
    assert found == {"good": [], "bad": []} and "disabled" in failure


@pytest.mark.parametrize("query", ["SELEC 1", "DROP TABLE FLOWFILE", "SELECT 1; SELECT 2"])
def test_a_query_that_is_not_one_select_is_refused_at_the_start(query):
    with pytest.raises(hr.HeadraceError, match="the query 'q'"):
        answers({"q": query})


def parquet_of(array):
    pq.write_table(pa.table({"a": array}), saved := io.BytesIO())
    return saved.getvalue()


FINE = 1_600_000_000_123_456_789


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([1500, -60_000, None], pa.duration("ms")), ["PT1.5S", "-PT60S", None]),
        (pa.array([[(1000, 1)]], pa.map_(pa.duration("ms"), pa.int8())), [{"PT1S": 1}]),
        (
            pa.array([[FINE]], pa.list_(pa.timestamp("ns", "Europe/Oslo"))),
            [["2020-09-13T12:26:40.123456789Z"]],
        ),
        (pa.array([1501], pa.duration("ns")), ["PT0.000001501S"]),
        (pa.array([1_000_000_001, 10**9], pa.time64("ns")), ["00:00:01.000000001", "00:00:01"]),
        (pa.array([bytes(15) + b"\5"], pa.uuid()), ["00000000-0000-0000-0000-000000000005"]),
        (
            pa.array([[FINE, 0]], pa.list_(pa.timestamp("ns", "UTC"))),
            [["2020-09-13T12:26:40.123456789Z", "1970-01-01T00:00:00+00:00"]],
        ),
        (pa.array([[(1, "x")], [(2, None)]], pa.map_(pa.int32(), pa.string())), [{"1": "x"}, {"2": None}]),
        (
            pa.array([{"d": 1, "n": 2}], pa.struct({"d": pa.duration("s"), "n": pa.int8()})),
            [{"d": "PT1S", "n": 2}],
        ),
    ],
)
def test_parquet_keeps_the_types_that_python_lacks(array, expected):
    saved = parquet_of(array)
    again = converted(saved, ParquetReader(), ParquetRecordSetWriter())
    assert pq.read_table(io.BytesIO(again)) == pq.read_table(io.BytesIO(saved))
    assert [row["a"] for row in json.loads(converted(saved, ParquetReader()))] == expected


def test_a_time_that_a_format_cannot_hold_is_refused():
    fine = parquet_of(pa.array([FINE], pa.timestamp("ns")))
    assert "have microseconds" in refusal(fine, ParquetReader(), AvroRecordSetWriter())
    endless = QueryRecord("r", "w", {"success": "SELECT 'infinity'::TIMESTAMP AS t"})
    assert "'t' has an infinite date" in refusal("a\n1\n", through=endless)


@pytest.mark.parametrize(
    ("content", "query", "expected"),
    [
        ("[]", "SELECT count(*) AS n, sum(x) AS s FROM FLOWFILE WHERE x > 1", [{"n": 0, "s": None}]),
        ("[]", 'SELECT * FROM FLOWFILE WHERE "a b" > 1', []),
        ("[{},{}]", "SELECT count(*) AS n FROM FLOWFILE", [{"n": 2}]),
        ("[]", "SELECT coalesce(sum(a), 0) AS a FROM FLOWFILE", [{"a": 0}]),
        ("[{},{}]", "FROM FLOWFILE", [{}, {}]),
        ("[{}]", "SELECT *, 1 AS x, current_date IS NULL AS d FROM FLOWFILE", [{"x": 1, "d": False}]),
        (
            '{"a":1}',
            "SELECT [INTERVAL 1 DAY] AS i, histogram(a) AS h FROM FLOWFILE",
            [{"i": ["P0M1DT0S"], "h": {"1": 1}}],
        ),
    ],
)
def test_a_query_needs_no_fields_and_may_give_any_type(content, query, expected):
    through = QueryRecord("r", "w", {"success": query})
    assert json.loads(converted(content, JsonTreeReader(), through=through)) == expected
