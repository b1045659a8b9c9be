import json

import headrace as hr
import pytest
from headrace.processors import ConvertRecord, MergeRecord, PartitionRecord, SplitRecord
from headrace.services import CSVReader, CSVRecordSetWriter, JsonRecordSetWriter, JsonTreeReader
from records import converted, refusal, runner
from test_records_in_python import Pairs, Shout


def texts(flowfiles):
    return [one.text() for one in flowfiles]


def column(flowfiles, name):
    return [one.attributes.get(name) for one in flowfiles]


def test_a_bad_flowfile_fails_alone_and_an_empty_one_can_be_dropped():
    with runner(ConvertRecord("r", "w", include_zero_record_flowfiles=False)) as run:
        run.engine.send_many("in", ["a,b\n1,2\n", "a,b\n1\n", "a,b\n", "", "a\nx\ny\n"])
        assert column(run.run().output(), "record.count") == ["1", "2"]
        assert column(run.output(), "mime.type") == ["application/json"] * 2
        assert texts(run.output("failure")) == ["a,b\n1\n"]


def test_built_in_processors_use_readers_and_writers_in_python():
    assert converted("a=x b=y\nb=z\n", Pairs(), CSVRecordSetWriter()) == b"a,b\nx,y\n,z\n"
    assert "ValueError" in refusal("nonsense\n", Pairs())
    with runner(SplitRecord("r", "w", 1), writer=Shout()) as run:
        run.enqueue("a,b\nx,1.10\ny,\n")
        assert texts(run.run().output("splits")) == ["[('X', DECIMAL('1.10'))]", "[('Y', NONE)]"]


def test_splits_each_have_a_header_and_the_types_of_the_whole():
    with runner(SplitRecord("r", "w", "${size}"), writer=CSVRecordSetWriter(quote_mode="NON_NUMERIC")) as run:
        run.enqueue("a,b\n1,1\n2,2\n03,3\n", {"size": "2"})
        run.enqueue("a\n1\n", {"size": "0"})
        splits = run.run().output("splits")
        assert texts(splits) == ['"a","b"\n"1",1\n"2",2\n', '"a","b"\n"03",3\n']
        assert (column(splits, "fragment.index"), column(splits, "fragment.count")) == (
            ["0", "1"],
            ["2", "2"],
        )
        assert "records_per_split" in run.output("failure")[0].attributes["error.message"]


def test_no_split_leaves_if_a_late_record_is_bad():
    for writer, last in [(None, '"'), (CSVRecordSetWriter(character_set="windows-1252"), "東")]:
        with runner(SplitRecord("r", "w", 1000), writer=writer) as run:
            run.enqueue("a\n" + "12345678\n" * 100_000 + last)
            assert (len(run.run().output("splits")), len(run.output("failure"))) == (0, 1)


def test_splitting_and_merging_again_gives_the_same_file():
    text = "n,name\n" + "".join(f"{n},row {n}\n" for n in range(36_001))
    flow = hr.Flow()
    for name, service in {"csv": CSVReader(), "json": JsonTreeReader()}.items():
        flow.add(name, service)
    flow.add("to_csv", CSVRecordSetWriter())
    flow.add("to_json", JsonRecordSetWriter())
    flow.add("split", SplitRecord("csv", "to_json", 3))
    flow.add("merge", MergeRecord("json", "to_csv", merge_strategy="Defragment"))
    flow.input("in")
    flow.connect("in", "split")
    flow.connect("split", "merge", "splits")
    with hr.Engine(None, flow) as engine:
        engine.send("in", text, {"filename": "rows.csv"})
        engine.run_until_idle()
        [merged] = engine.drain("merge.merged")
    assert merged.text() == text
    assert [merged.attributes[name] for name in ("filename", "merge.count")] == ["rows.csv", "12001"]


def test_partitions_keep_their_order_and_carry_their_values():
    records = [
        {"n": n, "at": {"city": ["Oslo", 'A "b"', None][n % 3]}, "tags": [0, n % 2]} for n in range(20_000)
    ]
    with runner(PartitionRecord("r", "w", {"city": "/at/city", "odd": "/tags[-1]"}), JsonTreeReader()) as run:
        run.enqueue(json.dumps(records), {"city": "stale"})
        parts = run.run().output()
        assert [json.loads(text) for text in texts(parts)] == [records[n::6] for n in range(6)]
        assert column(parts, "city") == ["Oslo", 'A "b"', None] * 2
        assert column(parts, "odd") == ["0", "1"] * 3


@pytest.mark.parametrize("paths", [{}, {"a": "city"}, {"a": "//city"}, {"a": "/tags[*]"}, {"a": "trim(/a)"}])
def test_a_path_that_does_not_name_one_value_makes_the_flow_invalid(paths):
    with pytest.raises(hr.InvalidFlowError, match="paths"):
        runner(PartitionRecord("r", "w", paths))


def test_a_bin_counts_records_and_waits_for_its_minimum_or_its_age():
    merge = MergeRecord(
        "r", "w", minimum_number_of_records=3, maximum_number_of_records=3, max_bin_age="1 min"
    )
    with runner(merge) as run:
        run.engine.send_many("in", ["zip\n12345\n", "b,b\n", "zip,x\n007,1\n8,2\n9,3\n", "zip\n5\n"])
        assert texts(run.run().output("merged")) == [
            '[{"zip":"12345"},{"zip":"007","x":1},{"zip":"8","x":2},{"zip":"9","x":3}]'
        ]
        assert texts(run.output("failure")) == ["b,b\n"]
        merged = run.advance("61 sec").output("merged")
        assert column(merged, "record.count") == ["4", "1"]
        assert column(merged, "merge.completion.reason") == ["Bin is full", "Bin has reached Max Bin Age"]


def test_a_part_that_cannot_be_written_fails_alone():
    with runner(MergeRecord("r", "w"), writer=CSVRecordSetWriter(character_set="windows-1252")) as run:
        run.engine.send_many("in", ["a\n1\n", "a\n東\n", "b\n2\n"])
        assert texts(run.run().output("merged")) == ["a,b\n1,\n,2\n"]
        assert texts(run.output("failure")) == ["a\n東\n"]


def merging():
    flow = hr.Flow()
    flow.add("r", CSVReader())
    flow.add("w", CSVRecordSetWriter())
    flow.add("merge", MergeRecord("r", "w", minimum_number_of_records=2, correlation_attribute_name="kind"))
    flow.input("in")
    flow.connect("in", "merge")
    return flow


def test_bins_survive_a_restart_and_a_saved_flow_behaves_the_same(tmp_path):
    with hr.Engine(tmp_path / "state", merging()) as engine:
        engine.send_many("in", [("a;b\n1;\\n\n", {"kind": "x"}), ("a\n2\n", {"kind": "y"})])
        engine.run_until_idle()
    merging().save(tmp_path / "flow.json")
    with hr.Engine(tmp_path / "state", hr.Flow.load(tmp_path / "flow.json")) as engine:
        engine.send("in", "a;b\n3; 4\n", {"kind": "x"})
        engine.run_until_idle()
        assert texts(engine.drain("merge.merged")) == ['a,b\n1,\\n\n3," 4"\n']


def test_names_match_in_any_letter_case():
    declared = '{"type":"record","name":"r","fields":[{"name":"city","type":["null","string"]}]}'
    expected = b'[{"city":"Oslo"},{"city":"Rome"}]'
    assert converted("City\nOslo\nRome\n", writer=JsonRecordSetWriter(schema_text=declared)) == expected
    mixed = '{"CITY":"Oslo"} {"city":"Rome","CITY":"x"}'
    assert converted(mixed, JsonTreeReader(schema_text=declared)) == expected
    assert "repeats the header" in refusal("id,n\n1,2\nID,N\n3,4\n")
    with runner(PartitionRecord("r", "w", {"c": "/city"})) as run:
        run.enqueue("id,City\n1,Oslo\n2,Rome\n")
        assert column(run.run().output(), "c") == ["Oslo", "Rome"]


@pytest.mark.parametrize("count", [1, 700_000])
def test_merged_headers_match_in_any_letter_case(count):
    merge = MergeRecord("r", "w", minimum_number_of_records=count + 1)
    with runner(merge, writer=CSVRecordSetWriter()) as run:
        run.enqueue("id,city\n1,a\n")
        run.enqueue("City,ID\n" + "b,2\n" * count)
        assert texts(run.run().output("merged")) == ["id,city\n1,a\n" + "2,b\n" * count]
