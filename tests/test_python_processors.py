"""Processors written in Python: the short forms, sessions, properties and the test runner."""

import enum
import itertools
import re
import threading
from datetime import timedelta
from pathlib import Path

import headrace as hr
import pytest
from flows import PATIENCE, collect, counts, into, numbers, out_of, run, texts, through
from harness import line
from headrace.processors import GenerateFlowFile, RouteLines
from headrace.testing import Runner


class Count(hr.Processor):
    relationships = ("success",)
    step = hr.Property(int, default=1, description="Added for each FlowFile.")

    def on_trigger(self, session):
        for flowfile in session.get(1000):
            total = int(session.state.get("total", "0")) + self.step
            session.state["total"] = str(total)
            session.transfer(session.put_attributes(flowfile, {"total": str(total)}), "success")


class Delay(hr.Processor):
    wait = hr.Property(timedelta)

    def on_trigger(self, session):
        if session.woken:
            session.transfer(session.unpark())
        for flowfile in session.get():
            session.park(flowfile, flowfile.attributes.get("key", ""))
            session.wake_after(self.wait)


class Scripted(hr.Processor):
    def __init__(self, script):
        super().__init__()
        self.on_trigger = script


@pytest.mark.parametrize(
    ("function", "content", "attributes"),
    [
        (lambda flowfile: flowfile.read().upper(), "X", {"a": "1"}),
        (lambda flowfile: "é", "é", {"a": "1"}),
        (lambda flowfile: b"", "", {"a": "1"}),
        (lambda flowfile: iter(["p", b"q"]), "pq", {"a": "1"}),
        (lambda flowfile: {"b": "2"}, "x", {"a": "1", "b": "2"}),
        (lambda flowfile: ("y", {"a": None}), "y", {}),
        (lambda flowfile: None, "x", {"a": "1"}),
        (lambda flowfile: flowfile, "x", {"a": "1"}),
        ("lambda flowfile: flowfile.text() * 2", "xx", {"a": "1"}),
    ],
)
def test_transform_sets_content_or_attributes(function, content, attributes):
    [flowfile] = run(through(hr.Transform(function)), [("x", {"a": "1"})])
    assert flowfile.text() == content
    assert flowfile.attributes == attributes | {
        "uuid": flowfile.uuid,
        "filename": flowfile.uuid,
        "path": "./",
    }


@pytest.mark.parametrize(
    ("make", "relationship"),
    [
        (lambda: hr.Transform(lambda flowfile: str(6 // int(flowfile.text()))), "success"),
        (lambda: hr.Route(lambda flowfile: 6 // int(flowfile.text()) and "ok", routes=["ok"]), "ok"),
    ],
)
def test_exception_in_a_function_sends_that_flowfile_alone_to_failure(make, relationship):
    with hr.Engine(None, through(make(), relationship)) as engine:
        engine.send_many("in", ["1", "2", "0", "3"])
        assert counts(engine.run_until_idle()) == {"step-out": 3, "step.failure": 1}
        [failed] = engine.drain("step.failure")
    assert failed.text() == "0"
    assert failed.attributes["error.message"].startswith("ZeroDivisionError")
    assert "<lambda>" in failed.attributes["error.traceback"]


@pytest.mark.parametrize(("result", "cause"), [(5, "not int"), (("new", {"n": 5}), '"n" must be str')])
def test_transform_with_a_wrong_result_fails_unchanged(result, cause):
    [failed] = run(into(hr.Transform(lambda flowfile: result)), ["x"], "step.failure")
    assert failed.text() == "x"
    assert cause in failed.attributes["error.message"]


def test_route_sends_unknown_names_to_unmatched():
    route = hr.Route(lambda flowfile: flowfile.text() or None, routes=["big", "small"])
    with hr.Engine(None, into(route)) as engine:
        engine.send_many("in", ["big", "small", "big", "failure", ""])
        assert counts(engine.run_until_idle()) == {"step.big": 2, "step.small": 1, "step.unmatched": 2}


def test_source_yields_content_with_or_without_attributes():
    def generate():
        yield from numbers(2500)
        yield b"last", {"a": "1"}

    flowfiles = run(out_of(hr.Source(generate)))
    assert texts(flowfiles) == [*numbers(2500), "last"]
    assert flowfiles[-1].attributes["a"] == "1"


def test_endless_source_loses_nothing_to_back_pressure_or_a_stop():
    source = hr.Source(lambda: map(str, itertools.count()), endless=True)
    with hr.Engine(None, out_of(source, queue={"max_count": 10})) as engine:
        engine.run_until_idle(PATIENCE)
        engine.start()
        received = collect(engine, 1500)
        engine.stop()
        engine.start()
        assert received + collect(engine, 3500) == numbers(5000)


def test_source_that_raises_keeps_what_it_yielded_and_shows_its_error():
    def generate():
        yield "first"
        raise OSError("the feed broke")

    with hr.Engine(None, out_of(hr.Source(generate))) as engine:
        status = engine.run_until_idle(timers=False)
        assert status.problems == ['"source" is failing: OSError: the feed broke']
        assert texts(engine.drain("out")) == ["first"]


def test_state_survives_a_restart_until_it_is_cleared(state):
    for total in ("4", "8"):
        with hr.Engine(state, through(Count(step=2))) as engine:
            engine.send_many("in", ["a", "b"])
            engine.run_until_idle()
            assert engine.state("step") == {"total": total}
    with hr.Engine(state, through(Count())) as engine:
        engine.clear_state("step")
        engine.send("in", "c")
        engine.run_until_idle()
        assert [one.attributes["total"] for one in engine.drain("out")] == ["2", "4", "6", "8", "1"]


def test_concurrent_sessions_lose_no_update_of_the_state():
    flowfiles = run(through(Count(), concurrency=4), numbers(8000))
    assert sorted(int(one.attributes["total"]) for one in flowfiles) == list(range(1, 8001))


def test_children_inherit_what_their_parents_agree_on():
    def script(session):
        parents = session.get()
        child = session.write(session.create(parents[0]), "child")
        joined = session.create(parents, content="joined")
        copied = session.write(session.create(), parents[0])
        session.transfer([child, session.clone(parents[1]), joined, copied])
        session.remove(parents)

    made = run(
        through(Scripted(script)), [("p", {"own": "1", "both": "x"}), ("q", {"own": "2", "both": "x"})]
    )
    assert [(one.text(), one.attributes.get("own"), one.attributes.get("both")) for one in made] == [
        ("child", "1", "x"),
        ("q", "2", "x"),
        ("joined", None, "x"),
        ("p", None, None),
    ]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (lambda session: session.get(), "neither transferred, parked nor removed"),
        (lambda session: session.transfer(session.get(), "sucess"), 'no relationship "sucess"'),
        (lambda session: session.transfer(session.get() * 2), "not open in this session"),
        (lambda session: session.get() and session.state.update(n=1), "must be str"),
        (lambda session: session.get() and session.create(b"x"), "by keyword"),
    ],
)
def test_misused_session_rolls_back_and_says_why(script, cause):
    [held] = run(into(Scripted(script), retry=0), ["x"], "step.error")
    assert cause in held.attributes["error.message"]


def test_session_is_dead_after_its_trigger():
    kept = []
    run(through(Scripted(lambda session: kept.append(session) or session.transfer(session.get()))), ["x"])
    with pytest.raises(hr.UsageError, match="after its trigger"):
        kept[0].get()


def test_source_is_acknowledged_only_for_a_session_that_committed(state):
    pending, acknowledged, failures = ["a", "b"], [], [OSError("once")]

    def poll(session):
        if pending:
            session.transfer(session.create(content=pending[0]))
            session.on_durable(lambda: acknowledged.append((pending.pop(0), len(engine.queue("out")))))
            if failures:
                raise failures.pop()

    with hr.Engine(state, out_of(Scripted(poll))) as engine:
        engine.run_until_idle()
        assert texts(engine.drain("out")) == ["a", "b"]
    assert acknowledged == [("a", 1), ("b", 2)]


def test_start_triggers_and_stop_come_in_order_on_one_thread():
    calls = []

    class Recorder(hr.Processor):
        def on_start(self):
            calls.append(("start", threading.get_ident()))

        def on_trigger(self, session):
            calls.append(("trigger", threading.get_ident()))
            session.transfer(session.get(1))

        def on_stop(self):
            calls.append(("stop", threading.get_ident()))

    run(through(Recorder()), ["a", "b"])
    names, threads = zip(*calls, strict=True)
    assert names == ("start", "trigger", "trigger", "stop")
    assert len(set(threads)) == 1


def test_parked_flowfiles_and_their_timer_survive_a_restart(state):
    flow = through(Delay(wait="1 hour"), queue={"max_count": 1})
    with hr.Engine(state, flow) as engine:
        engine.send_many("in", numbers(3))
        engine.run_until_idle(timers=False)
    with hr.Engine(state, flow) as engine:
        status = engine.run_until_idle(timers=False)
        assert (status.processors["step"].parked, counts(status)) == (3, {})
        with pytest.raises(TimeoutError, match='"step" is waiting'):
            engine.run_until_idle(0.05)


def test_run_waits_for_a_parking_timer():
    assert texts(run(through(Delay(wait=0.1)), numbers(3))) == numbers(3)


class Level(enum.Enum):
    LOW = 1
    HIGH = 2


@pytest.mark.parametrize(
    ("kind", "given", "value"),
    [
        (int, "#{n}", 7),
        (float, 2, 2.0),
        (bool, False, False),
        (str, "", ""),
        (bytes, b"\r\n", b"\r\n"),
        (Path, "a/b", Path("a/b")),
        (list, ["a", 1], ["a", 1]),
        (list[str], ["a"], ["a"]),
        (dict, {"a": [1]}, {"a": [1]}),
        (Level, Level.HIGH, Level.HIGH),
    ],
)
def test_property_has_its_declared_type(kind, given, value):
    class Typed(hr.Processor):
        setting = hr.Property(kind)

        def on_trigger(self, session):
            session.transfer([session.write(one, repr(self.setting)) for one in session.get()])

    assert texts(run(through(Typed(setting=given), parameters={"n": 7}), ["x"])) == [repr(value)]


def test_bad_property_is_named():
    with pytest.raises(TypeError, match=r"no property 'stride'.*step"):
        Count(stride=2)
    with pytest.raises(hr.InvalidFlowError, match="step: 'two' is not a valid int"):
        hr.Engine(None, through(Count(step="two")))
    with pytest.raises(hr.InvalidFlowError, match="wait is required"):
        hr.Engine(None, through(Delay()))


def test_stored_properties_are_migrated(state, monkeypatch):
    with hr.Engine(state, through(Count(step=5))) as engine:
        engine.send("in", "x")

    class Renamed(hr.Processor):
        stride = hr.Property(int)

        @classmethod
        def migrate_properties(cls, properties):
            properties["stride"] = properties.pop("step")

        def on_trigger(self, session):
            session.transfer([session.write(one, str(self.stride)) for one in session.get()])

    monkeypatch.setitem(globals(), "Count", Renamed)
    with hr.Engine(state) as engine:
        engine.run_until_idle()
        assert texts(engine.drain("out")) == ["5"]


def test_runner_shows_outputs_and_state():
    with Runner(Count(step=3)) as runner:
        runner.enqueue("a")
        runner.enqueue("b")
        assert [one.attributes["total"] for one in runner.run().output()] == ["3", "6"]
        assert runner.state == {"total": "6"}
        with pytest.raises(KeyError, match=r"no relationship 'failure'.*success"):
            runner.output("failure")


def test_runner_clock_moves_only_when_told():
    with Runner(Delay(wait="1 hour")) as runner:
        for content, key in [("b1", "b"), ("a1", "a"), ("b2", "b")]:
            runner.enqueue(content, {"key": key})
        assert runner.run().advance("59 min").output() == []
        assert runner.status.parked == 3
        assert texts(runner.advance(60).output()) == ["a1", "b1", "b2"]


def test_runner_raises_what_the_processor_does_and_goes_on():
    with Runner(
        Scripted(lambda session: session.transfer([one for one in session.get() if int(one.text())]))
    ) as runner:
        runner.enqueue("x")
        with pytest.raises(hr.HeadraceError, match="invalid literal"):
            runner.run()
        runner.enqueue("1")
        assert texts(runner.run().output()) == ["1"]


def test_runner_runs_built_in_processors_and_sources():
    with Runner(RouteLines(pattern=r"(?P<key>\w) (?P<value>.*)", routes=["a"])) as runner:
        runner.enqueue("a 1\nb 2")
        assert texts(runner.run().output("a")) == ["1\n"]
    for source in (GenerateFlowFile("x"), hr.Source(lambda: ["x"])):
        with Runner(source) as runner:
            assert texts(runner.run().output()) == ["x"]


def test_transfer_gives_a_batch_its_attributes_and_a_send_event():
    def script(session):
        session.transfer(session.get(), attributes={"new": "x", "old": None}, sent_to="db://ana:hunter2@host")

    with Runner(Scripted(script)) as runner:
        runner.engine.send_many("in", [("", {"old": "y"})] * 2)
        assert [(one.attributes["new"], "old" in one.attributes) for one in runner.run().output()] == [
            ("x", False)
        ] * 2
        assert [event.details for event in runner.engine.provenance(type="SEND")] == [
            "db://ana:********@host"
        ] * 2


def test_emit_makes_a_batch_from_columns():
    def script(session):
        if "done" not in session.state:
            session.state["done"] = str(session.room)
            columns = {"all": "x", "n": range(3), "text": ["é", "é".encode(), None]}
            session.emit([b"a", "b", None], columns, received_from="db://ana:hunter2@host")

    with hr.Engine(None, out_of(Scripted(script), queue={"max_count": 7})) as engine:
        engine.start()
        assert collect(engine, 3) == ["a", "b", ""]
        events = engine.provenance(type="RECEIVE")
        assert engine.state("source") == {"done": "7"}
    assert [[event.attributes.get(name) for name in ("all", "n", "text")] for event in events] == [
        ["x", "0", "é"],
        ["x", "1", "é"],
        ["x", "2", None],
    ]
    assert {event.details for event in events} == {"db://ana:********@host"}


@pytest.mark.parametrize(
    ("contents", "column", "cause"),
    [
        (["a", "b"], ["1"], "one value for each content"),
        (["a"], ["1", "2"], "one value for each content"),
        (["a"], [b"\xff"], "is not text"),
        (["a"], [1.5], "must be str, bytes, int or None"),
        (["a"], 1, "must be str or a column"),
        ("a", ["1"], "must be a list"),
    ],
)
def test_emit_refuses_what_is_not_a_batch(contents, column, cause):
    with Runner(Scripted(lambda session: session.emit(contents, {"n": column}))) as runner:
        runner.enqueue()
        with pytest.raises(hr.HeadraceError, match=cause):
            runner.run()


def test_get_stops_at_a_size_and_properties_may_be_expressions_and_patterns():
    class Tag(hr.Processor):
        tag = hr.Property(hr.Expression)
        pattern = hr.Property(re.Pattern)

        def on_trigger(self, session):
            batch = session.get(max_bytes=3)
            for flowfile in batch:
                tag = self.pattern.sub(str(len(batch)), self.tag.evaluate(flowfile))
                session.transfer(session.write(flowfile, tag))

    assert texts(run(through(Tag(tag="${fileSize} N", pattern=re.compile("n", re.I))), ["ab"] * 3)) == [
        "2 2",
        "2 2",
        "2 1",
    ]
    with pytest.raises(hr.InvalidFlowError, match=r"(?s)tag: .*pattern: '\(' is not a valid pattern"):
        hr.Engine(None, through(Tag(tag="${", pattern="(")))


def test_a_function_may_be_annotated_with_what_only_a_type_checker_imports():
    def shout(flowfile: Unimported) -> Unimported:  # noqa: F821
        return flowfile.text().upper()

    with hr.Engine(None, line(hr.Transform(shout))) as engine:
        engine.send("in", "a")
        engine.run_until_idle()
        assert [one.text() for one in engine.drain("out")] == ["A"]
