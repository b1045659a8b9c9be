import gzip
import json
import stat
import sys

import flows
import headrace as hr
import pytest
from headrace.processors import (
    ConvertRecord,
    EnforceOrder,
    GenerateFlowFile,
    GetFile,
    InvokeHTTP,
    PutFile,
    RouteLines,
    RouteOnAttribute,
    UpdateAttribute,
)
from headrace.services import CSVReader, JsonRecordSetWriter

STANDARD = "org.apache.nifi.processors.standard."
UPDATE = "org.apache.nifi.processors.attributes.UpdateAttribute"
UNKNOWN = "com.example.Enrich"


def processor(identifier, name, type=UPDATE, properties=None, **more):
    return {"identifier": identifier, "name": name, "type": type, "properties": properties or {}, **more}


def connection(identifier, source, destination, relationship="success"):
    def end(given):
        return given if isinstance(given, dict) else {"id": given, "type": "PROCESSOR"}

    return {
        "identifier": identifier,
        "source": end(source),
        "destination": end(destination),
        "selectedRelationships": [relationship],
    }


def through(middle, **more):
    """A group in which the port `in` feeds `middle`, and that feeds the port `out`."""
    return {
        "identifier": "top",
        "inputPorts": [{"identifier": "i", "name": "in"}],
        "outputPorts": [{"identifier": "o", "name": "out"}],
        "processors": [middle],
        "connections": [
            connection("c1", {"id": "i", "type": "INPUT_PORT"}, middle["identifier"], ""),
            connection("c2", middle["identifier"], {"id": "o", "type": "OUTPUT_PORT"}),
        ],
        **more,
    }


@pytest.fixture
def load(tmp_path):
    def load(group, ignore=(), **envelope):
        (tmp_path / "flow.json").write_text(json.dumps({"flowContents": group, **envelope}))
        return hr.Flow.load(tmp_path / "flow.json", ignore=ignore)

    return load


def one_through(flow, directory=None, content="text"):
    with hr.Engine(directory, flow) as engine:
        engine.send("in", content)
        engine.run_until_idle()
        [result] = engine.drain("out")
        return result


def read(path):
    return json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())


def top_group(document):
    return document.get("flowContents") or document.get("rootGroup") or document["content"]


def public_flows(shared):
    """Each with its numbers of processors and connections, from the table that describes them."""
    folder = shared / "nifi" / "flows"
    rows = [
        line.split("|") for line in (folder / "SOURCES.md").read_text().splitlines() if line.startswith("| `")
    ]
    flows = [
        (folder / row[1].strip(" `"), int(row[3]), int(row[4])) for row in rows if row[3].strip().isdigit()
    ]
    assert len(flows) == 15
    return flows


def test_every_public_flow_loads_whole_and_reports_each_missing_type(shared):
    for path, processors, connections in public_flows(shared):
        flow = hr.Flow.load(path)
        assert (len(flow.processors), len(flow.connections)) == (processors, connections), path.name
        report = flow.report()
        missing = {name for name, one in flow.processors.items() if isinstance(one, hr.Placeholder)}
        assert missing <= {problem.component for problem in report}, path.name
        assert "there is no processor, port or funnel" not in repr(report), path.name


def test_every_public_flow_is_saved_as_it_was_loaded(shared, tmp_path):
    for path, _, _ in public_flows(shared):
        hr.Flow.load(path).save(tmp_path / path.name)
        before, after = read(path), read(tmp_path / path.name)
        assert top_group(after) == top_group(before), path.name
        for key in before.keys() - {"flowContents", "rootGroup", "content"}:
            assert after[key] == before[key] or not (after[key] or before[key]), (path.name, key)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda group: {"flowContents": group},
        lambda group: {"rootGroup": group, "encodingVersion": {"majorVersion": 2}},
        lambda group: {"content": {"flowSnapshot": {"flowContents": group}}},
        lambda group: {"header": {}, "content": group},
    ],
)
@pytest.mark.parametrize("encode", [bytes, gzip.compress])
def test_every_envelope_runs(tmp_path, wrap, encode):
    group = through(
        processor("p", "tag", properties={"a": "1", "Store State": "Do not store state", "b": None})
    )
    (tmp_path / "flow").write_bytes(encode(json.dumps(wrap(group)).encode()))
    attributes = one_through(hr.Flow.load(tmp_path / "flow")).attributes
    assert attributes["a"] == "1"
    assert "Store State" not in attributes


def test_old_property_names_and_nifis_defaults_apply(load, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "data.tmp").write_text("read")
    old = {"generate-ff-custom-text": "made", "mime-type": "a/b", "character-set": "UTF-8"}
    sources = [
        processor("1", "make", STANDARD + "GenerateFlowFile", old),
        processor("2", "read", STANDARD + "GetFile", {"Input Directory": str(tmp_path / "in")}),
    ]
    with hr.Engine(None, load({"processors": sources})) as engine:
        engine.run_until_idle()
        [made], [taken] = engine.drain("make.success"), engine.drain("read.success")
    assert (made.text(), made.attributes["mime.type"], taken.text()) == ("made", "a/b", "read")
    assert "character-set" not in made.attributes
    assert not list((tmp_path / "in").iterdir())


def test_an_engines_own_file_loads_with_our_defaults(tmp_path, state):
    flow = hr.Flow()
    flow.add("read", GetFile(tmp_path))
    hr.Engine(state, flow).close()
    assert hr.Flow.load(state / "flow.json.gz").processors["read"].properties == {
        "Input Directory": str(tmp_path)
    }


def test_a_placeholder_keeps_its_settings_and_can_be_replaced(load, tmp_path):
    ends = {"autoTerminatedRelationships": ["failure", "odd"], "comments": "why", "penaltyDuration": "7 sec"}
    flow = load(through(processor("p", "enrich", UNKNOWN, {"Table": "users"}, **ends)))
    placeholder = flow.processors["enrich"]
    assert (placeholder.type, placeholder.properties) == (UNKNOWN, {"Table": "users"})
    with pytest.raises(hr.InvalidFlowError, match=f"\"enrich\": there is no component type '{UNKNOWN}'"):
        hr.Engine(None, flow)

    flow.add("enrich", hr.Transform(lambda ff: ff.text().upper()), replace=True)
    assert flow.report() == []
    assert one_through(flow).text() == "TEXT"
    flow.save(tmp_path / "saved.json")
    [saved] = read(tmp_path / "saved.json")["flowContents"]["processors"]
    assert (saved["identifier"], saved["comments"], saved["penaltyDuration"]) == ("p", "why", "7 sec")


def test_a_disabled_placeholder_lets_the_rest_run_and_be_reopened(load, state):
    flow = load(through(processor("p", "enrich", UNKNOWN, {"Table": "#{none}"}, scheduledState="DISABLED")))
    assert flow.report().ok
    assert [problem.component for problem in flow.report()] == ["enrich"]
    with hr.Engine(state, flow) as engine:
        engine.send("in", "waits")
    with hr.Engine(state) as engine:
        assert len(engine.queue("c1")) == 1
        assert engine.status().processors["enrich"].state == "disabled"


def test_a_remote_group_can_be_replaced_by_a_processor(load, tmp_path):
    group = through(processor("p", "tag"), remoteProcessGroups=[{"identifier": "r", "name": "far"}])
    group["connections"][1]["destination"] = {"id": "x", "groupId": "r", "type": "REMOTE_INPUT_PORT"}
    flow, received = load(group), []
    assert "RemoteProcessGroup" in repr(flow.report())
    flow.add("far", hr.Sink(lambda batch: received.extend(ff.text() for ff in batch)), replace=True)
    with hr.Engine(None, flow) as engine:
        engine.send("in", "text")
        engine.run_until_idle()
    assert received == ["text"]
    flow.save(tmp_path / "saved.json")
    saved = read(tmp_path / "saved.json")["flowContents"]
    assert (saved["remoteProcessGroups"], saved["connections"][1]["destination"]["type"]) == ([], "PROCESSOR")


@pytest.mark.parametrize(
    ("setting", "own", "around"),
    [
        ("Odd", {"type": STANDARD + "ReplaceText", "properties": {"Odd": "on"}}, {}),
        (
            "schedulingPeriod",
            {
                "schedulingStrategy": "CRON_DRIVEN",
                "schedulingPeriod": "* * * ? * 1-7",
                "bundle": {"version": "1.28"},
            },
            {},
        ),
        ("annotationData", {"annotationData": "<criteria><rules><name>r</name></rules></criteria>"}, {}),
        ("componentState", {"componentState": {"clusterState": {"a": "1"}}}, {}),
        ("variables", {"properties": {"a": "${site:trim()}"}}, {"variables": {"site": "x"}}),
        ("flowFileConcurrency", {}, {"flowFileConcurrency": "SINGLE_BATCH_PER_NODE"}),
        ("flowFileOutboundPolicy", {}, {"flowFileOutboundPolicy": "BATCH_OUTPUT"}),
        ("executionEngine", {}, {"executionEngine": "STATELESS"}),
        (
            "allowRemoteAccess",
            {},
            {"inputPorts": [{"identifier": "i", "name": "in", "allowRemoteAccess": True}]},
        ),
        (
            "versionedFlowCoordinates",
            {},
            {"processGroups": [{"name": "g", "versionedFlowCoordinates": {"v": 1}}]},
        ),
    ],
)
def test_a_setting_that_is_not_followed_is_refused_until_it_is_ignored_by_name(load, setting, own, around):
    group = through(processor("p", "tag", **own), **around)
    with pytest.raises(hr.InvalidFlowError, match=setting):
        hr.Engine(None, load(group))
    flow = load(group, ignore=setting)
    assert setting in repr(flow.report())
    assert one_through(flow).text() == "text"


def test_a_route_that_nifi_kept_after_it_was_deleted_is_reported_and_does_no_harm(load, tmp_path, state):
    rules = {"success": "${fileSize:gt(0)}"}
    group = through(
        processor("p", "pick", STANDARD + "RouteOnAttribute", rules, autoTerminatedRelationships=["old"])
    )
    group["connections"].append(connection("c3", "p", {"id": "o", "type": "OUTPUT_PORT"}, "gone"))
    flow = load(group)
    assert [str(problem) for problem in flow.report()] == [
        "\"pick\": relationships: it has no 'gone', 'old', so nothing is sent there"
    ]
    assert one_through(flow, state).text() == one_through(None, state).text() == "text"
    flow.save(tmp_path / "saved.json")
    assert read(tmp_path / "saved.json")["flowContents"] == group


def test_nifis_own_file_as_the_stored_flow_is_checked_migrated_and_kept(tmp_path, state):
    def put(**more):
        tag = processor("p", "a.tag", properties={"a": "1", "canonical-value-lookup-cache-size": "100"})
        document = {"encodingVersion": {"majorVersion": 2}, "rootGroup": through(tag, **more)}
        file.write_bytes(gzip.compress(json.dumps(document).encode()))
        return file.read_bytes()

    file = tmp_path / "flow.json.gz"
    properties = {"nifi.flow.configuration.file": file}
    refused = put(executionEngine="STATELESS")
    with pytest.raises(hr.InvalidFlowError, match="executionEngine"):
        hr.Engine(state, properties=properties)
    assert file.read_bytes() == refused

    original = put()
    for _ in range(2):
        with hr.Engine(state, properties=properties) as engine:
            engine.send("in", "text")
            engine.run_until_idle()
            assert engine.drain("out")[0].attributes.keys() == {"uuid", "filename", "path", "a"}
    assert (tmp_path / "flow.json.gz.nifi").read_bytes() == original


def test_one_report_lists_every_kind_of_problem(load):
    processors = [
        processor("1", "odd", UNKNOWN),
        processor("2", "read", STANDARD + "GetFile", {"Input Directory": "${HOME}", "Batch Size": "many"}),
        processor("3", "write", STANDARD + "PutFile", {"Directory": "out", "Owner": "ana"}),
    ]
    flow = load(
        {"processors": processors, "connections": [connection("c", "1", "3"), connection("d", "1", "9")]}
    )
    with pytest.raises(hr.InvalidFlowError) as refusal:
        hr.Engine(None, flow)
    assert refusal.value.problems == [str(problem) for problem in flow.report()]
    assert [problem.component for problem in flow.report()] == ["d", "odd", "read", "read", "write"]


def test_loading_and_reporting_import_nothing_and_running_does(load, tmp_path, monkeypatch):
    (tmp_path / "named_by_a_flow.py").write_text(
        "import headrace as hr\n"
        "class Pass(hr.Processor):\n"
        "    def on_trigger(self, session):\n"
        "        for ff in session.get(9):\n"
        "            session.transfer(ff, 'success')\n"
        "def route(line): return 'k', line\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    routing = hr.Flow()
    routing.add("route", RouteLines("named_by_a_flow:route"))
    routing.save(tmp_path / "routing.json")
    flow = load(through(processor("p", "pass", "named_by_a_flow:Pass")))
    hr.Flow.load(tmp_path / "routing.json").report()
    assert flow.report().ok
    assert "named_by_a_flow" not in sys.modules
    assert one_through(flow).text() == "text"


def test_repeated_and_odd_names_get_keys_that_do_not_depend_on_order(load):
    processors = [
        processor("aaaaaaaa-1", "tag"),
        processor("bbbbbbbb-2", "tag"),
        processor("cccccccc-3", "a.b/c"),
    ]
    keys = {"tag~aaaaaaaa", "tag~bbbbbbbb", "a%2Eb%2Fc~cccccccc"}
    assert load({"processors": processors}).processors.keys() == keys
    assert load({"processors": processors[::-1]}).processors.keys() == keys


def test_renaming_and_swapping_names_in_the_file_keeps_state_and_queues(load, tmp_path, state):
    def named(group, first, second):
        def reader(folder, name):
            properties = {"Input Directory": str(tmp_path / folder), "Keep Source File": "true"}
            return processor(folder, name, STANDARD + "GetFile", properties)

        inner = {
            "identifier": "g",
            "name": group,
            "processors": [reader("a", first), reader("b", second), reader("c", "third")],
            "funnels": [{"identifier": "f"}],
            "connections": [connection("queue", "c", {"id": "f", "type": "FUNNEL"})],
        }
        return load({"processGroups": [inner]})

    for folder in "abc":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / folder).write_text(folder)
    with hr.Engine(state, named("old", "one", "two")) as engine:
        engine.run_until_idle()
    hr.Engine(state).close()
    for group, first, second in [("old", "two", "one"), ("new", "x", "y")]:
        with hr.Engine(state, named(group, first, second)) as engine:
            engine.run_until_idle()
            queues = [f"{group}/{first}.success", f"{group}/{second}.success", f"{group}/queue"]
            assert [[ff.text() for ff in engine.queue(id).peek()] for id in queues] == [["a"], ["b"], ["c"]]


def test_groups_share_a_context_and_inherit_in_order(load, tmp_path):
    def context(name, inherited, **values):
        parameters = [{"name": key, "value": value, "note": 1} for key, value in values.items()]
        return {"name": name, "parameters": parameters, "inheritedParameterContexts": inherited}

    contexts = [
        context("own", ["near", "far"], a="1"),
        context("near", [], a="x", b="2"),
        context("far", [], b="x"),
    ]
    group = through(processor("p", "tag", properties={"sum": "#{a}#{b}"}), parameterContextName="own")
    flow = load(group, parameterContexts={one["name"]: one for one in contexts})
    assert one_through(flow).attributes["sum"] == "12"
    flow.parameters["a"] = 3
    flow.save(tmp_path / "saved.json")
    assert one_through(hr.Flow.load(tmp_path / "saved.json")).attributes["sum"] == "32"
    assert read(tmp_path / "saved.json")["parameterContexts"]["own"]["parameters"][0]["note"] == 1


def test_service_references_are_converted_between_the_two_formats(load, tmp_path):
    service = processor("portable", "pool", UNKNOWN, instanceIdentifier="instance")
    flow = load(through(processor("p", "use", UNKNOWN, {"Pool": "portable"}), controllerServices=[service]))
    assert list(flow.services) == ["pool"]
    flow.save(tmp_path / "flow.json.gz")
    assert read(tmp_path / "flow.json.gz")["rootGroup"]["processors"][0]["properties"] == {"Pool": "instance"}
    hr.Flow.load(tmp_path / "flow.json.gz").save(tmp_path / "back.json")
    assert read(tmp_path / "back.json")["flowContents"]["processors"][0]["properties"] == {"Pool": "portable"}


def written_in_code(tmp_path):
    inner = hr.Flow()
    inner.input("in")
    inner.add("name", UpdateAttribute({"filename": "#{name}.txt"}))
    inner.output("out")
    inner.connect("in", "name")
    inner.connect("name", "out")
    flow = hr.Flow(parameters={"name": "greeting"})
    flow.add("make", GenerateFlowFile("hello"), schedule="1 hour")
    flow.add("inner", inner)
    flow.add(
        "write",
        PutFile(tmp_path / "out", permissions="rw-r-----", last_modified_time="2020-01-01T00:00:00+0100"),
    )
    flow.connect("make", "inner")
    flow.connect("inner", "write")
    return flow


@pytest.mark.parametrize("name", ["saved.json", "saved.json.gz"])
def test_a_saved_flow_loads_as_the_same_flow(tmp_path, name):
    flow = written_in_code(tmp_path)
    assert flow.save(tmp_path / name) == []
    loaded = hr.Flow.load(tmp_path / name)
    assert (loaded.processors.keys(), loaded.connections.keys()) == (
        flow.processors.keys(),
        flow.connections.keys(),
    )
    assert list(loaded.groups) == ["inner"]
    with hr.Engine(None, loaded) as engine:
        engine.run_until_idle()
    written = tmp_path / "out" / "greeting.txt"
    assert (written.read_text(), stat.S_IMODE(written.stat().st_mode)) == ("hello", 0o640)
    assert written.stat().st_mtime == 1577833200
    loaded.save(tmp_path / f"again-{name}")
    assert read(tmp_path / f"again-{name}") == read(tmp_path / name)


def test_a_saved_flow_spells_out_what_nifi_would_do_differently(tmp_path):
    flow = written_in_code(tmp_path)
    flow.add("read", GetFile("in"))
    flow.add("python", hr.Transform("lambda ff: None"))
    report = flow.save(tmp_path / "saved.json")
    assert [(one.component, one.blocks) for one in report] == [
        ("read", False),
        ("read", False),
        ("python", True),
    ]
    group = read(tmp_path / "saved.json")["flowContents"]
    make, write, reader, _ = group["processors"]
    assert make["properties"]["generate-ff-custom-text"] == "hello"
    assert reader["properties"] == {
        "Input Directory": "in",
        "Keep Source File": "true",
        "Minimum File Age": "1 sec",
    }
    assert write["autoTerminatedRelationships"] == ["success"]
    [held] = [one for one in group["connections"] if one["source"]["id"] == write["identifier"]]
    assert (held["selectedRelationships"], held["destination"]["type"]) == (["failure"], "FUNNEL")
    assert all(one["prioritizers"][-1].endswith("FirstInFirstOutPrioritizer") for one in group["connections"])


def test_a_saved_flow_decides_every_relationship_under_nifis_name_for_it(tmp_path):
    flow = hr.Flow(parameters={"a": "1"})
    flow.input("in")
    flow.add("pick", RouteOnAttribute({"near": "${a:isNull()}", "far": "${a:notNull()}"}))
    flow.add("order", EnforceOrder("seq"))
    flow.add("ask", InvokeHTTP("http://127.0.0.1/", response_body_attribute_name="answer"))
    flow.connect("in", "pick")
    flow.connect("pick", "order", "near")
    flow.connect("order", "ask")
    flow.connect("ask", "order", "retry")
    flow.terminate("order", "timeout", "skipped", "failure")
    flow.terminate("ask", "success", "no retry", "failure")
    [note] = flow.save(tmp_path / "flow.json.gz")
    assert str(note) == '"order": Inactive Timeout: it has no limit here, and NiFi\'s is 30 min'

    saved = read(tmp_path / "flow.json.gz")
    names = {one["identifier"]: one["name"] for one in saved["rootGroup"]["processors"]}
    assert {
        (names.get(one["source"]["id"]), *one["selectedRelationships"], names.get(one["destination"]["id"]))
        for one in saved["rootGroup"]["connections"]
    } == {
        (None, "", "pick"), ("pick", "near", "order"), ("pick", "far", None), ("pick", "unmatched", None),
        ("order", "success", "ask"), ("order", "wait", "order"), ("ask", "Retry", "order"), ("ask", "Original", None),
    }  # fmt: skip
    assert [one["autoTerminatedRelationships"] for one in saved["rootGroup"]["processors"]] == [
        [], ["failure", "overtook", "skipped"], ["Failure", "No Retry", "Response"],
    ]  # fmt: skip
    assert saved["parameterContexts"][0]["instanceIdentifier"]


WHOLE = json.dumps({"flowContents": through(processor("p", "tag"))}, indent=1).encode()


@pytest.mark.parametrize(
    ("content", "place"),
    [
        (lambda: WHOLE[:100], r"line \d+ column \d+"),
        (lambda: gzip.compress(WHOLE)[:-20], r"cut short or damaged by byte \d+"),
        (lambda: gzip.compress(b" " * (1 << 20)) * 5000, "past byte 67,108,864"),
        (lambda: b'{"a": "[[",\n"b": ' + b"[" * 1_000_000, "100 deep: line 2 column 105"),
        (
            lambda: b'{"content": ' + b'{"processGroups": [' * 60 + b"]}" * 60 + b"}",
            r"\[0\] is nested more than 40",
        ),
        (
            lambda: b'{"flowContents": {"processors": [{}, {"properties": []}]}}',
            r"processors\[1\].properties must",
        ),
        (
            lambda: b'{"rootGroup": {"processors": [{"retryCount": -1}]}}',
            r"processors\[0\].retryCount is out of",
        ),
        (lambda: b'{"rootGroup": {}, "encodingVersion": {"majorVersion": 3}}', "encoding version 3"),
        (lambda: b'{"name": "\xff"}', "byte 10 is not UTF-8"),
        (lambda: rb'{"a": "\\ud800 \ud83c\udf0a \ud800"}', "surrogate pair: line 1 column 29"),
        (lambda: b'{"rootGroup": {"funnels": [null]}}', r"funnels\[0\] must be an object"),
        (lambda: b"<template/>", "it is XML"),
        (lambda: b"{}", "not a NiFi flow"),
    ],
)
def test_a_bad_file_gets_an_error_that_names_the_place(tmp_path, content, place):
    (tmp_path / "bad").write_bytes(content())
    with pytest.raises(hr.InvalidFlowError, match=f"bad cannot be loaded: .*{place}"):
        hr.Flow.load(tmp_path / "bad")


def saved_and_loaded(flow, path):
    path.parent.mkdir(exist_ok=True)
    flow.save(path)
    return hr.Flow.load(path)


def test_flows_from_files_of_one_name_keep_their_own_parameters(tmp_path):
    outer = hr.Flow(parameters={"x": "outer"})
    outer.input("in")
    outer.output("out")
    for name in "ab":
        inner = flows.through(UpdateAttribute({name: "#{x}"}), parameters={"x": name.upper()})
        outer.add(name, saved_and_loaded(inner, tmp_path / name / "flow.json"))
    for source, destination in [("in", "a"), ("a", "b"), ("b", "out")]:
        outer.connect(source, destination)
    attributes = one_through(saved_and_loaded(outer, tmp_path / "flow.json")).attributes
    assert (attributes["a"], attributes["b"]) == ("A", "B")


@pytest.mark.parametrize("name", ["flow.json", "flow.json.gz"])
def test_saving_and_loading_changes_nothing_for_an_engine(tmp_path, state, name):
    flow = flows.out_of(GetFile(tmp_path), queue={"prioritizers": "newest"}, schedule="1 min")
    flow.input("in")
    flow.add("inner", flows.through(ConvertRecord("csv", "json")))
    flow.add("csv", CSVReader())
    flow.add("json", JsonRecordSetWriter())
    flow.add("put", PutFile(tmp_path / "out"))
    flow.connect("in", "inner/in")
    flow.connect("inner/out", "put")
    with hr.Engine(state, flow) as engine:
        engine.send("in", "a\n1\n")
        actions = len(engine.history())
        plan = engine.update(saved_and_loaded(flow, tmp_path / name))
        assert not any(vars(plan.difference).values())
        assert (len(engine.history()), len(engine.queue("in-inner/in"))) == (actions, 1)


def test_saving_again_gives_the_same_report(tmp_path):
    first = flows.through(hr.Transform("builtins:repr")).save(tmp_path / "a.json")
    assert "NiFi has no component type" in str(first)
    assert str(hr.Flow.load(tmp_path / "a.json").save(tmp_path / "b.json")) == str(first)


def test_terminating_a_relationship_that_held_results_is_a_change():
    flow = flows.into(InvokeHTTP("http://127.0.0.1/", response_body_attribute_name="b"))
    with hr.Engine(None, flow) as engine:
        flow.terminate("step", "Original")
        assert engine.update(flow).difference.changed_processors == ["step"]
        assert len(engine.history(operation="Configure")) == 1
