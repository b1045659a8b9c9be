"""RouteLines in all its forms."""

import json
import re
import resource

import headrace as hr
import pytest
from flows import PATIENCE, counts, files_in, into, run, settled_file, texts
from harness import run as in_child
from headrace.processors import GetFile, PutFile, RouteLines

SAMPLE = """\
{"type":"red","payload":{"id":1}}
{"type":"black","payload":[2,"two"]}

{"type":"green","payload":"3"}
{BAD "type":"red","payload":4}
{"payload":null,"type":"red"}
{"type":"black","payload":6}"""

SOURCE = """
    import json

    def by_type(line):  #{not a parameter}
        row = json.loads(line)
        return row["type"], json.dumps(row["payload"], separators=(",", ":"))
"""


def by_type(line):
    row = json.loads(line)
    return row["type"], json.dumps(row["payload"], separators=(",", ":"))


def by_comma(line):
    return line.split(",", 1)


JSON_FORMS = pytest.mark.parametrize(
    "form",
    [
        {"function": by_type},
        {"function": by_type, "binary": True},
        {"function": f"{__name__}:by_type"},
        {"function": SOURCE},
        {"key": "$.type", "value": "$.payload"},
    ],
    ids=["function", "binary", "reference", "source", "native"],
)
COMMA_FORMS = pytest.mark.parametrize(
    "form",
    [{"function": by_comma}, {"pattern": r"(?P<key>[^,]*),(?P<value>.*)"}],
    ids=["function", "pattern"],
)


def route(content, directory=None, **settings):
    """What one input gives, as `{(relationship, key): FlowFile}`."""
    with hr.Engine(directory, into(RouteLines(**settings))) as engine:
        engine.send("in", content, {"filename": "input"})
        held = [(id, one) for id in counts(engine.run_until_idle()) for one in engine.drain(id)]
    outputs = {(id.removeprefix("step."), one.attributes.get("route.key")): one for id, one in held}
    assert len(outputs) == len(held)
    return outputs


def contents(outputs):
    return {key or relationship: one.read() for (relationship, key), one in outputs.items()}


@JSON_FORMS
def test_each_key_gives_one_flowfile_and_bad_lines_give_another(form):
    outputs = route(SAMPLE, routes=["black"], **form)
    assert {place: (one.text(), one.attributes["line.count"]) for place, one in outputs.items()} == {
        ("black", "black"): ('[2,"two"]\n6\n', "2"),
        ("unmatched", "red"): ('{"id":1}\nnull\n', "2"),
        ("unmatched", "green"): ('"3"\n', "1"),
        ("incompatible", None): ('{BAD "type":"red","payload":4}\n', "1"),
    }
    assert {one.attributes["filename"] for one in outputs.values()} == {"input"}
    assert outputs["incompatible", None].attributes["error.message"].startswith("line 5")


@JSON_FORMS
def test_colours_sample_is_routed_as_expected(form, shared):
    outputs = route((shared / "examples/colours.jsonl").read_bytes(), routes=["black"], **form)
    expected = json.loads((shared / "examples/colours.expected.json").read_text())
    assert {key: content.decode().splitlines() for key, content in contents(outputs).items()} == expected
    assert sorted(place[0] for place in outputs) == ["black", "incompatible", "unmatched", "unmatched"]


def test_folder_is_routed_into_files_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settled_file(tmp_path / "in/day.jsonl", SAMPLE)
    flow = hr.Flow()
    flow.add("read", GetFile("in"))
    flow.add("route", RouteLines(by_type, routes=["black"]))
    flow.add("write", PutFile("out/${route.key}"))
    flow.connect("read", "route")
    flow.connect("route", "write", ["black", "unmatched"])
    for _ in range(2):
        with hr.Engine("state", flow) as engine:
            assert counts(engine.run_until_idle()) == {"route.incompatible": 1}
    assert files_in(tmp_path / "out") == {
        "black/day.jsonl": '[2,"two"]\n6\n',
        "red/day.jsonl": '{"id":1}\nnull\n',
        "green/day.jsonl": '"3"\n',
    }


def test_native_value_is_kept_as_written_and_names_and_keys_are_decoded():
    line = rb'{"\u0074ype": "caf\u00e9", "payload": { "n" : 1.50, "s": "\u00e9" } }'
    assert contents(route(line, key="$.type", value="$.payload")) == {
        "café": rb'{ "n" : 1.50, "s": "\u00e9" }' b"\n"
    }
    assert contents(route(line, key="$.type")) == {"café": line + b"\n"}


@pytest.mark.parametrize(
    "line",
    [
        '{"other":"a","payload":1}',
        '{"type":"a"}',
        '{"type":"a","payload":1} trailing',
        '{"type":"a","payload":1,"later":[1,]}',
        '{"type":"a","payload":01}',
        '{"type":"a","payload":"\\x"}',
        '["a"]',
    ],
)
def test_line_without_the_key_or_with_a_flaw_anywhere_is_incompatible(line):
    assert contents(route(line, key="$.type", value="$.payload")) == {"incompatible": line.encode() + b"\n"}


@COMMA_FORMS
def test_data_key_that_names_a_fixed_relationship_is_just_unmatched(form):
    assert set(route("failure,1\noriginal,2", **form)) == {
        ("unmatched", "failure"),
        ("unmatched", "original"),
    }


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        *(
            ({"key": "$.a", "routes": [name]}, name)
            for name in ("failure", "original", "unmatched", "incompatible")
        ),
        ({"function": "def f(line:\n  pass"}, "does not compile: SyntaxError"),
        ({"function": "x = 1"}, "ends in a def or a lambda"),
        ({"function": "lambda a, b: (a, b)"}, "must take one argument"),
        ({"function": lambda: None}, "must take one argument"),
        ({"function": "no_such_module:f"}, "No module named 'no_such_module'"),
        ({"function": "json:nope"}, "has no attribute 'nope'"),
        ({"pattern": r"(\w+)"}, "key"),
        ({"pattern": "(?P<key>"}, "unclosed"),
        ({"key": "$.a["}, r"\$\.a\["),
        ({"key": "$.a", "character_set": "klingon"}, "klingon"),
        ({"function": by_type, "key": "$.a"}, "exactly one of"),
        ({}, "exactly one of"),
    ],
)
def test_mistake_is_a_validation_error_that_shows_why(settings, cause):
    with pytest.raises(hr.InvalidFlowError, match=f"(?s){cause}"):
        hr.Engine(None, into(RouteLines(**settings)))


def test_validation_compiles_source_text_without_running_it(tmp_path):
    marker = tmp_path / "ran"
    source = f"open({str(marker)!r}, 'w').close()\nlambda line: ('k', line)"
    with hr.Engine(None, into(RouteLines(source))) as engine:
        assert not marker.exists()
        engine.run_until_idle()
        assert marker.exists()


def test_function_gets_bytes_if_asked_whatever_their_encoding():
    assert contents(route(b"caf\xe9", function=lambda line: ("k", line[::-1]), binary=True)) == {
        "k": b"\xe9fac\n"
    }


def test_compiled_pattern_keeps_its_flags():
    assert contents(route("RED 1", pattern=re.compile("(?P<key>red) (?P<value>.*)", re.I))) == {"RED": b"1\n"}


@COMMA_FORMS
def test_byte_order_mark_and_line_ends_are_not_part_of_a_line(form):
    assert contents(route(b"\xef\xbb\xbfred,1\r\nblue,2\nred,3", **form)) == {
        "red": b"1\n3\n",
        "blue": b"2\n",
    }


@COMMA_FORMS
@pytest.mark.parametrize("content", ["", "\n\r\n", " \t\n"])
def test_input_without_lines_is_no_error(form, content):
    assert route(content, **form) == {}


@COMMA_FORMS
def test_other_encodings_are_decoded_before_splitting(form):
    expected = {"é": "\u010a\n".encode(), "b": b"2\n"}
    assert contents(route("é,\u010a\r\nb,2".encode("utf-16"), **form)) == expected
    assert contents(route(b"\xe9,1", character_set="ISO-8859-1", **form)) == {"é": b"1\n"}


@COMMA_FORMS
def test_only_the_line_that_is_not_utf_8_is_set_aside_with_its_bytes(form):
    outputs = route(b"k,ok\nk,caf\xe9\nk,ok\n", **form)
    assert contents(outputs) == {"k": b"ok\nok\n", "incompatible": b"k,caf\xe9\n"}
    assert "UTF-8" in outputs["incompatible", None].attributes["error.message"]


def test_huge_line_does_not_hide_the_next(state):
    huge = b"big," + b"x" * 100_000_000
    outputs = contents(route(b"a,1\n" + huge + b"\na,2\n", state, function=by_comma))
    assert outputs.pop("a") == b"1\n2\n"
    assert outputs in ({"big": huge[4:] + b"\n"}, {"incompatible": huge + b"\n"})


def test_very_many_keys_need_few_file_handles(state, few_file_handles):
    outputs = route("".join(f"{n},{n}\n" for n in range(100_000)), state, function=by_comma)
    assert contents(outputs) == {str(n): b"%d\n" % n for n in range(100_000)}


def test_each_key_keeps_input_order_across_chunks_and_cores(state):
    lines = [f'{{"k":"{n % 3}","v":{n}}}' for n in range(300_000)]
    outputs = contents(route("\n".join(lines), state, key="$.k", value="$.v"))
    assert outputs == {str(key): b"".join(b"%d\n" % n for n in range(key, 300_000, 3)) for key in range(3)}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: None, "must return (key, value)"),
        (lambda: "kv", "must return (key, value)"),
        (lambda: ("k", "v", "extra"), "not 3 items"),
        (lambda: (None, "v"), "key must be str"),
        (lambda: ("k", {}), "value must be str or bytes"),
    ],
)
def test_function_that_fails_on_one_line_loses_no_other(fault, cause):
    lines = [str(number) for number in range(1, 21)]
    outputs = route("\n".join(lines), function=lambda line: fault() if line == "10" else ("k", line))
    assert outputs["unmatched", "k"].text().split() == lines[:9] + lines[10:]
    assert outputs["incompatible", None].text() == "10\n"
    assert outputs["incompatible", None].attributes["error.message"].startswith("line 10")
    assert cause in outputs["incompatible", None].attributes["error.message"]


def route_without_a_file_handle(state):
    def inflate(line):
        if line == "large":
            resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
        return line, line * (1_000_000 if line == "large" else 1)

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with hr.Engine(state, into(RouteLines(inflate))) as engine:
        engine.send("in", "small\nlarge\nlast")
        status = engine.run_until_idle(PATIENCE)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert counts(status) == {"step.failure": 1}
        [failed] = engine.drain("step.failure")
        assert failed.text() == "small\nlarge\nlast"
        assert "Too many open files" in failed.attributes["error.message"]


def test_input_whose_outputs_cannot_be_written_fails_whole_and_none_of_them_leaves(state):
    in_child(route_without_a_file_handle, state)


def test_original_goes_on_if_it_is_connected():
    flow = into(RouteLines(by_comma))
    flow.output("out")
    flow.connect("step", "out", "original")
    assert texts(run(flow, ["a,1"])) == ["a,1"]


def test_second_routing_does_not_repeat_what_the_first_said():
    stale = {"route.key": "old", "error.message": "old"}
    with hr.Engine(None, into(RouteLines(by_comma))) as engine:
        engine.send("in", "a,1\nbad", stale)
        engine.run_until_idle()
        assert "error.message" not in engine.drain("step.unmatched")[0].attributes
        assert "route.key" not in engine.drain("step.incompatible")[0].attributes
