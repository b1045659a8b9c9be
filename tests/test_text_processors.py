"""The processors that read text, beyond what NiFi's recorded answers show."""

import headrace as hr
import pytest
from flows import into
from headrace.processors import (
    EvaluateJsonPath,
    ExtractText,
    ReplaceText,
    RouteOnContent,
    RouteText,
    SplitJson,
    SplitText,
)
from headrace.testing import Runner

PIECE = 256 * 1024  # content is read this much at a time
VARYING = {"uuid", "filename", "path", "error.message", "fragment.identifier", "segment.original.filename"}


def run_each(processor, contents, attributes=None):
    """For each input, the FlowFiles that it gave, by relationship."""
    results = [{} for _ in contents]
    with hr.Engine(None, into(processor)) as engine:
        engine.send_many(
            "in", [(one, {**(attributes or {}), "filename": str(n)}) for n, one in enumerate(contents)]
        )
        for queue in engine.run_until_idle().queues:
            for flowfile in engine.drain(queue) if queue.startswith("step.") else []:
                results[int(flowfile.attributes["filename"])].setdefault(queue[5:], []).append(flowfile)
    return results


def run(processor, content, attributes=None):
    return run_each(processor, [content], attributes)[0]


def contents(result):
    return {name: [one.read() for one in flowfiles] for name, flowfiles in result.items()}


def table(result):
    """For each relationship, a column of contents and one for each attribute."""
    return {
        name: {"content": [one.read().decode(errors="surrogateescape") for one in flowfiles]}
        | {
            key: [one.attributes.get(key) for one in flowfiles]
            for key in sorted({key for one in flowfiles for key in one.attributes} - VARYING)
        }
        for name, flowfiles in result.items()
    }


EACH = {
    "RouteOnContent": (lambda: RouteOnContent({"found": r"\[.*"}), "found"),
    "RouteText": (lambda: RouteText({"found": "["}, matching_strategy="Starts With"), "found"),
    "EvaluateJsonPath": (lambda: EvaluateJsonPath({"first": "$[0]"}), "matched"),
    "SplitJson": (lambda: SplitJson("$"), "split"),
    "SplitJson with a tree": (lambda: SplitJson("$[0:2]"), "split"),
    "SplitText": (lambda: SplitText(1), "splits"),
    "ExtractText": (lambda: ExtractText({"all": "^(.*)"}), "matched"),
    "ReplaceText": (lambda: ReplaceText(r"^\[", "("), "success"),
}


@pytest.mark.parametrize("name", EACH)
def test_a_byte_order_mark_gives_the_result_of_a_clean_file(name):
    make, relationship = EACH[name]
    inputs = ['["é",2]'.encode(codec) for codec in ("utf-8", "utf-8-sig", "utf-16")]
    clean, *marked = (table(result) for result in run_each(make(), inputs))
    assert list(clean) == [relationship]
    for result, content in zip(marked, inputs[1:], strict=True):
        if name in ("RouteOnContent", "ExtractText"):  # these leave the content alone
            clean[relationship]["content"] = [content.decode(errors="surrogateescape")]
        assert result == clean


@pytest.mark.parametrize("name", EACH)
def test_undecodable_content_fails_unchanged_and_harms_no_other(name):
    make, relationship = EACH[name]
    bad = '["a"]'.encode("utf-16")[:-1] if name in ("SplitText", "RouteText") else b'["caf\xe9"]'
    before, failed, after = run_each(make(), [b"[1]", bad, b"[2]"])
    assert list(before) == list(after) == [relationship]
    assert contents(failed) == {"failure": [bad]}
    assert "not valid UTF-" in failed["failure"][0].attributes["error.message"]


def test_route_text_sets_aside_only_the_line_that_is_not_text():
    result = run(RouteText({"ok": "ok"}, matching_strategy="Equals"), b"ok\ncaf\xe9\nok\n")
    assert contents(result) == {"ok": [b"ok\nok\n"], "incompatible": [b"caf\xe9\n"]}
    assert result["incompatible"][0].attributes["error.message"] == (
        'line 2: the text is not valid UTF-8 at the byte 0xE9 after "caf"'
    )


def test_a_runner_shows_the_routes_that_the_configuration_adds():
    with Runner(RouteOnContent({"digits": r"\d+"})) as runner:
        runner.enqueue("12")
        assert [one.text() for one in runner.run().output("digits")] == ["12"]


@pytest.mark.parametrize(("processor", "output"), [(SplitText(1), "splits"), (SplitJson("$"), "split")])
def test_fragments_and_their_original_share_an_identifier(processor, output):
    with Runner(processor) as runner:
        for name in "ab":
            runner.enqueue("[1,\n2]", {"filename": name})
        originals, fragments = runner.run().output("original"), runner.output(output)
    a, b = (one.attributes["fragment.identifier"] for one in originals)
    assert a != b
    names = ("fragment.identifier", "segment.original.filename", "fragment.count")
    assert [tuple(one.attributes[name] for name in names) for one in fragments] == (
        [(a, "a", "2")] * 2 + [(b, "b", "2")] * 2
    )
    assert [one.attributes["fragment.count"] for one in originals] == ["2", "2"]


def test_lines_are_whole_wherever_a_read_ends():
    inputs = [b"x" * (PIECE - shift) + "é\r\nb\r\n".encode() for shift in range(8)]
    firsts = [one[:-5] for one in inputs]
    assert [contents(one) for one in run_each(SplitText(1), inputs)] == [
        {"splits": [x, b"b"]} for x in firsts
    ]
    last = ReplaceText(
        replacement_value=";", replacement_strategy="Append", line_by_line_evaluation_mode="Last-Line"
    )
    assert [contents(one) for one in run_each(last, inputs)] == [
        {"success": [x + b"\r\nb;\r\n"]} for x in firsts
    ]


def test_json_items_are_whole_wherever_a_read_ends():
    tail = '",-12.50e+3,"é\\"",true]}'.encode()
    pads = [b"x" * (PIECE - shift - 7) for shift in range(len(tail))]
    results = run_each(SplitJson("$.a"), [b'{"a":["' + pad + tail for pad in pads])
    assert [contents(one) for one in results] == [
        {"split": [pad, b"-12.50e+3", 'é"'.encode(), b"true"]} for pad in pads
    ]


def test_a_flaw_at_the_end_of_a_large_array_lets_no_item_escape():
    content = b"[" + b'{"a":1},' * 50_000 + b"oops]"
    assert contents(run(SplitJson("$"), content)) == {"failure": [content]}


ROWS = [b'{"%d":"%s"}' % (n, b"x" * 9_000) for n in range(400)]


@pytest.mark.parametrize(
    ("processor", "content", "expected"),
    [
        (SplitText(1), b"\n".join(ROWS), ROWS),
        (
            SplitText(100, header_line_count=1),
            b"\xef\xbb\xbfh\n" + b"\n".join(ROWS),
            [b"\n".join([b"h", *ROWS[n : n + 100]]) for n in range(0, 400, 100)],
        ),
        (SplitJson("$"), b"[" + b",\n".join(ROWS) + b"]", ROWS),
    ],
    ids=["lines", "lines with a header", "JSON"],
)
def test_large_splits_share_their_parents_bytes_and_survive_a_restart(state, processor, content, expected):
    with hr.Engine(state, into(processor)) as engine:
        engine.send("in", content)
        (held,) = (name for name, queue in engine.run_until_idle().queues.items() if queue.count)
        assert [file.stat().st_size for file in state.rglob("*.content")] == [len(content)]
    with hr.Engine(state) as engine:
        assert [one.read() for one in engine.drain(held)] == expected


def test_a_split_into_very_many_keeps_count_and_order():
    lines = [b"%d" % n for n in range(100_001)]
    splits = run(SplitText(1, header_line_count=1), b"h\n" + b"\n".join(lines))["splits"]
    assert [one.read() for one in splits] == [b"h\n" + line for line in lines]
    assert splits[-1].attributes["fragment.index"] == splits[0].attributes["fragment.count"] == "100001"


def test_route_text_makes_a_flowfile_for_each_of_many_groups():
    processor = RouteText({"all": ","}, matching_strategy="Contains", grouping_regular_expression="(.*),.")
    outputs = run(processor, "".join(f"{n},{turn}\n" for turn in "ab" for n in range(5000)))["all"]
    assert {one.attributes["RouteText.Group"]: one.text() for one in outputs} == {
        str(n): f"{n},a\n{n},b\n" for n in range(5000)
    }


def test_nothing_is_cut_short_unless_that_is_asked_for():
    content = "x" * 2_000_000 + "<" + "y" * 2000 + ">"
    assert list(run(RouteOnContent({"y": "y"}, match_requirement="content must contain match"), content)) == [
        "y"
    ]
    assert run(ExtractText({"y": "<(.*)>"}), content)["matched"][0].attributes["y"] == "y" * 2000


def test_content_that_is_only_overwritten_need_not_be_text():
    entire = {"evaluation_mode": "Entire text"}
    assert contents(run(ReplaceText(replacement_value="new", **entire), b"\xd6")) == {"success": [b"new"]}
    assert contents(run(ReplaceText(replacement_value="[$1]", **entire), b"\xd6")) == {"failure": [b"\xd6"]}


def test_a_limit_is_named_when_it_is_passed():
    (failed,) = run(ReplaceText("a", "b", maximum_buffer_size=4, evaluation_mode="Entire text"), "aaaaa")[
        "failure"
    ]
    assert (
        failed.attributes["error.message"] == "the content is longer than the maximum_buffer_size of 4 bytes"
    )


def test_canonical_equivalence_is_refused():
    with pytest.raises(TypeError, match="enable_canonical_equivalence"):
        ExtractText({"a": "a"}, enable_canonical_equivalence=True)
