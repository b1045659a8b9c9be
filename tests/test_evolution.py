import signal
import subprocess
import sys
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import headrace as hr
import pytest
from headrace.processors import UpdateAttribute
from lanes import drop, evolving, fill, hold, lanes, number, numbered, queued, relocate, through


def chain(*names):
    flow = hr.Flow()
    flow.input(names[0])
    for name in names[1:-1]:
        flow.add(name, UpdateAttribute({f"seen.{name}": "yes"}))
    flow.output(names[-1])
    for source, destination in pairwise(names):
        flow.connect(source, destination)
    return flow


def files_of(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_data_in_two_removed_connections_goes_through_the_new_processor(state):
    with hr.Engine(state, chain("A", "B", "C", "D")) as engine:
        late = engine.send("A", "late", {"mime.type": "text/plain"})
        engine.run_until_idle()
        early = engine.send("A", "early", {"mime.type": "text/plain"})
        engine.run_until_idle(only="B")
    change = {"attributeA": "valueA", "mime.type": None}
    new = evolving(chain("A", "X", "D"), relocate("B-C", "A-X"), relocate("C-D", "A-X", transform=change))
    with hr.Engine(state, new) as engine:
        fresh = engine.send("A", "fresh")
        engine.run_until_idle()
        first, second, third = engine.drain("D")
        assert [first.uuid, second.uuid, third.uuid] == [early, late, fresh]
        assert (first.text(), first.attributes["mime.type"]) == ("early", "text/plain")
        assert "attributeA" not in first.attributes and "mime.type" not in second.attributes
        assert (second.attributes["attributeA"], second.attributes["seen.X"]) == ("valueA", "yes")
        (event,) = engine.provenance(type="RELOCATED", uuid=late)
        assert (event.source_connection, event.destination_connection) == ("C-D", "A-X")
        assert event.previous_attributes["mime.type"] == "text/plain"
        assert "mime.type" not in event.attributes and "attributeA" not in event.previous_attributes
        assert event in engine.lineage(late).events


def test_unclaimed_flowfiles_are_refused_with_their_counts_and_the_calls_that_settle_them(state):
    fill(state, a=range(1200), b=range(3), c=range(2))
    saved = (state / "flow.json.gz").read_bytes()
    with pytest.raises(hr.StrandedFlowFilesError) as refusal:
        hr.Engine(state, evolving(lanes("x"), drop("b", filter="${n:equals(0)}"), relocate("c", "x")))
    assert refusal.value.counts == {"a": 1200, "b": 2}
    for text in ["1,200", 'relocate_flowfiles("a"', 'drop_flowfiles("b")', 'hold_flowfiles("b")']:
        assert text in str(refusal.value)
    assert (state / "flow.json.gz").read_bytes() == saved
    with hr.Engine(state) as engine:
        assert [len(engine.queue(id)) for id in "abc"] == [1200, 3, 2]
        assert engine.provenance(type=["RELOCATED", "DROP"]) == []


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        (relocate("a", "nowhere"), 'no connection "nowhere"'),
        (relocate("a", "a"), 'no connection "a"'),
        (relocate("x", "x"), "still in the flow"),
        (drop("x"), "still in the flow"),
        (hold("x"), "still in the flow"),
        (drop("a", filter="${n:nonsense()}"), "not valid"),
        (drop("a", filter="true"), "not valid"),
        (lambda context: context.relocate_state("old", "nobody"), 'no processor "nobody"'),
    ],
)
def test_a_mistaken_rule_raises_at_the_call_even_with_nothing_queued(state, rule, complaint):
    def evolve(context):
        with pytest.raises(hr.EvolutionError, match=complaint):
            rule(context)
        reached.append(True)

    reached = []
    fill(state, a=[])
    hr.Engine(state, evolving(lanes("x"), evolve)).close()
    assert reached
    with pytest.raises(hr.EvolutionError, match=complaint):
        hr.Engine(state, evolving(lanes("x", "y"), rule))


def test_rules_of_the_wrong_shape_are_refused_and_drop_nothing(state):
    async def never(flowfile):
        return False

    fill(state, a=[1])
    for rule in [
        lambda context: context.relocate_flowfiles("a", "x", lambda flowfile: True),
        drop("a", filter=never),
        drop("a", filter=lambda flowfile: (False for _ in flowfile.attributes)),
        drop("a", filter=1),
        relocate("a", "x", transform="text"),
        relocate("a", "x", transform={"n": 1}),
        relocate("a", "x", transform=lambda flowfile: None),
        relocate("a", "x", transform=lambda flowfile: b"content"),
    ]:
        with pytest.raises(hr.EvolutionError) as refusal:
            hr.Engine(state, evolving(lanes("x"), rule))
        assert isinstance(refusal.value.__cause__, TypeError)
    with hr.Engine(state) as engine:
        assert queued(engine, "a") == [1]


def test_a_context_takes_no_rules_once_evolve_flow_has_returned(state):
    contexts = []
    fill(state, a=[])
    with hr.Engine(state, evolving(lanes("x"), contexts.append)), pytest.raises(hr.UsageError):
        contexts[0].drop_flowfiles("a")


def test_evolve_flow_runs_only_when_something_differs_or_a_removed_connection_holds_data(state):
    def calls_on_opening(flow, *rules, version):
        calls = []
        note = lambda context: calls.append((context.previous_version, context.removed_connections))  # noqa: E731
        hr.Engine(state, evolving(flow, note, *rules, version=version)).close()
        return calls

    assert calls_on_opening(lanes("a", "b"), version=1) == []
    assert calls_on_opening(lanes("b", "a"), version=1) == []
    assert calls_on_opening(lanes("a", "b"), version=2) == [(1, {})]
    with hr.Engine(state) as engine:
        engine.send("a", "x")
    assert calls_on_opening(lanes("b"), hold("a"), version=2) == [(2, {"a": 1})]
    assert calls_on_opening(lanes("b"), drop("a"), version=2) == [(2, {"a": 1})]
    assert calls_on_opening(lanes("b"), drop("a"), version=2) == []


def test_rules_can_stay_in_the_code_so_that_versions_can_be_skipped(state):
    fill(state, first=[1, 2])
    latest = evolving(lanes("third"), relocate("second", "third"), relocate("first", "third"), version=3)
    for _ in range(2):
        with hr.Engine(state, latest) as engine:
            assert queued(engine, "third") == [1, 2]
            assert len(engine.provenance(type="RELOCATED")) == 2


def test_a_lower_version_is_refused_unless_asked_for(state):
    hr.Engine(state, hr.Connector(lanes("a"), version=3)).close()
    hr.Engine(state, lanes("a", "b")).close()
    older = hr.Connector(lanes("a"), version=2)
    with pytest.raises(hr.EvolutionError, match=r"version 3.*version 2.*allow_downgrade"):
        hr.Engine(state, older)
    hr.Engine(state, older, allow_downgrade=True).close()
    hr.Engine(state, older).close()


def test_the_first_matching_rule_takes_each_flowfile_and_drops_name_the_evolution(state):
    fill(state, a=range(12), x=[100])
    rules = [
        relocate("a", "x", filter="${n:mod(2):equals(0)}"),
        relocate("a", "y", filter=lambda flowfile: number(flowfile) % 3 == 0),
        relocate("a", "x", filter=lambda flowfile: flowfile.read() == b"5"),
        drop("a", filter="${fileSize:gt(1)}"),
        hold("a"),
        drop("a"),
    ]
    with hr.Engine(state, evolving(lanes("x", "y"), *rules, version=2)) as engine:
        assert [queued(engine, id) for id in "xya"] == [[100, 0, 2, 4, 5, 6, 8, 10], [3, 9], [1, 7]]
        (event,) = engine.provenance(type="DROP")
        assert (number(event), event.source_connection) == (11, "a")
        assert "evolution of default from version 1 to 2" in event.details


def test_a_move_keeps_the_uuid_the_dates_and_the_stored_content(state):
    content, began = bytes(range(256)) * 20_000, datetime.now(UTC)
    with hr.Engine(state, lanes("a", "b")) as engine:
        engine.send("a", content, {"gone": "1"})
        engine.send("b", "small")
        before = [*engine.queue("a").peek(), *engine.queue("b").peek()]
    is_recent = lambda flowfile: abs(flowfile.entry_date - began).total_seconds() < 60  # noqa: E731
    rules = [
        relocate("a", "x", filter=is_recent, transform=lambda flowfile: {"uuid": "mine", "new": "1"}),
        relocate("b", "x", transform={"uuid": None}),
    ]
    with hr.Engine(state, evolving(lanes("x"), *rules)) as engine:
        after = engine.queue("x").peek()
        for field in ["uuid", "size", "entry_date", "lineage_start_date"]:
            assert [getattr(one, field) for one in after] == [getattr(one, field) for one in before]
        assert dict(after[0].attributes) == {"uuid": before[0].uuid, "new": "1"}
        assert after[1].attributes["uuid"] == before[1].uuid
        assert after[0].read() == content
    assert sum(path.stat().st_blocks * 512 for path in state.rglob("*")) < 1.5 * len(content)


def test_held_flowfiles_stay_visible_until_a_rule_or_a_call_takes_them(state):
    fill(state, a=range(4), b=[4], c=[5])
    hr.Engine(state, evolving(lanes("x"), hold("a"), hold("b"), hold("c"))).close()
    with hr.Engine(state, lanes("x")) as engine:
        status = engine.run_until_idle()
        assert (status.queues["a"].count, status.queues["a"].held) == (4, True)
        with engine.receive("a", limit=1) as batch:
            assert [number(one) for one in batch] == [0]
        assert engine.queue("b").requeue(to="x") == 1
    with hr.Engine(state, evolving(lanes("x", "c"), relocate("a", "x", filter="${n:gt(1)}"))) as engine:
        assert [queued(engine, id) for id in "axc"] == [[1], [4, 2, 3], [5]]
        assert "b" not in engine.status().queues and not engine.status().queues["c"].held


def test_a_spilled_queue_is_split_in_order_past_the_limit_of_its_destination(state):
    count = 60_000
    padded = ((b"", {"n": str(n), "padding": f"{n:0900}"}) for n in range(count))
    with hr.Engine(state, lanes("a")) as engine:
        engine.send_many("a", padded)
    flow = lanes("x", max_count=10)
    rules = [relocate("a", "x", filter="${n:mod(3):equals(0)}"), drop("a", filter="${n:mod(3):equals(1)}")]
    with pytest.raises(hr.StrandedFlowFilesError, match="20,000"):
        hr.Engine(state, evolving(flow, *rules))
    hr.Engine(state, evolving(flow, *rules, relocate("a", "x", transform={"padding": None}))).close()
    with hr.Engine(state, flow) as engine:
        engine.send("x", "", {"n": "-1"})
        assert queued(engine, "x") == [n for n in range(count) if n % 3 != 1] + [-1]
        last = engine.queue("x").peek(count)[-2]
        assert [event.type for event in engine.lineage(last.uuid).events] == ["RECEIVE", "RELOCATED"]
        assert len(engine.provenance(type="DROP")) == count // 3


def test_moved_flowfiles_are_all_in_their_full_destination_before_anything_starts(state):
    class Fresh(hr.Processor):
        def on_start(self):
            steps.append("start")

        def on_trigger(self, session):
            session.transfer(session.create(attributes={"n": "-1"}))

    steps, flow = [], lanes()
    flow.add("fresh", Fresh(), schedule="1 hour")
    flow.connect("fresh", "out", id="busy", max_count=10)
    fill(state, a=range(3000), busy=range(3000, 3010))
    rule = relocate("a", "busy", filter=lambda _: not steps.append("move"))
    with hr.Engine(state, evolving(flow, rule), start=True) as engine:
        assert steps == ["move"] * 3000 + ["start"]
        assert queued(engine, "busy") == [*range(3000, 3010), *range(3000)]


def mark(flowfile):
    return {**flowfile.attributes, "marks": flowfile.attributes.get("marks", "") + "!"}


def assert_old_and_then_marked_once(state, count):
    with hr.Engine(state, lanes("a")) as engine:
        assert len(engine.queue("a")) == count
        assert engine.provenance(type="RELOCATED") == []
    for _ in range(2):
        with hr.Engine(state, evolving(lanes("x"), relocate("a", "x", transform=mark))) as engine:
            found = [(number(one), one.attributes["marks"]) for one in engine.queue("x").peek(count + 1)]
            assert found == [(n, "!") for n in range(count)]


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_exception_halfway_leaves_the_store_wholly_old(state, error):
    def fail_halfway(flowfile):
        if number(flowfile) == 500:
            raise error
        return mark(flowfile)

    fill(state, a=range(1000))
    with pytest.raises(hr.EvolutionError if error is ZeroDivisionError else error) as raised:
        hr.Engine(state, evolving(lanes("x"), relocate("a", "x", transform=fail_halfway)))
    assert isinstance(raised.value.__cause__ or raised.value, error)
    assert_old_and_then_marked_once(state, 1000)


KILLED = """
import os, sys
import headrace as hr
from lanes import evolving, lanes, number, relocate

def transform(flowfile):
    if number(flowfile) == 9_000:
        os.kill(os.getpid(), 9)
    return {**flowfile.attributes, "marks": "!", "large enough to be staged": f"{number(flowfile):02000}"}

hr.Engine(sys.argv[1], evolving(lanes("x"), relocate("a", "x", transform=transform)))
"""


def test_a_kill_halfway_leaves_the_store_wholly_old(state):
    fill(state, a=range(10_000))
    killed = subprocess.run([sys.executable, "-c", KILLED, state], cwd=Path(__file__).parent)
    assert killed.returncode == -signal.SIGKILL
    assert_old_and_then_marked_once(state, 10_000)


def routing(*connected, terminated=()):
    flow = lanes()
    flow.input("in")
    flow.add("pick", hr.Route(lambda flowfile: "odd" if number(flowfile) % 2 else "even", ["odd", "even"]))
    flow.connect("in", "pick")
    for id in connected:
        flow.connect("pick", "out", "odd", id=id)
    for relationship in terminated:
        flow.terminate("pick", relationship)
    return flow


def test_a_held_queue_moves_on_once_connected_and_is_not_dropped_in_hindsight(state):
    with hr.Engine(state, routing()) as engine:
        engine.send_many("in", numbered(range(6)))
        engine.run_until_idle()
    for _ in range(2):
        with hr.Engine(state, routing("one", "two", terminated=["even"])) as engine:
            assert [queued(engine, id) for id in ["one", "two", "pick.even"]] == [[1, 3, 5]] * 2 + [[0, 2, 4]]
            assert len({one.uuid for one in engine.queue("out").peek()}) == 6


def test_the_held_queues_of_a_removed_processor_need_rules_too(state):
    with hr.Engine(state, through("step", hr.Transform(lambda flowfile: 1 / 0))) as engine:
        engine.send_many("in", numbered([1]))
        engine.run_until_idle()
    with pytest.raises(hr.StrandedFlowFilesError, match=r"step\.failure"):
        hr.Engine(state, lanes("x"))
    with hr.Engine(state, evolving(lanes("x"), relocate("step.failure", "x"))) as engine:
        assert queued(engine, "x") == [1]


def test_changed_prioritizers_reorder_what_is_queued(state):
    with hr.Engine(state, lanes("a")) as engine:
        engine.send_many("a", [("", {"n": str(n), "priority": str(n % 3)}) for n in range(6)])
    with hr.Engine(state, lanes("a", prioritizers="priority")) as engine:
        engine.send("a", "", {"n": "6", "priority": "1"})
        assert queued(engine, "a") == [0, 3, 1, 4, 6, 2, 5]
        engine.update(lanes("a", prioritizers="newest"))
        assert queued(engine, "a") == [6, 5, 4, 3, 2, 1, 0]
        engine.update(lanes("a"))
        engine.send("a", "", {"n": "7"})
        assert [number(one) for one in engine.drain("out")] == [6, 5, 4, 3, 2, 1, 0, 7]


def test_rules_reach_into_nested_groups(state):
    def nesting(name):
        flow = hr.Flow()
        flow.input("in")
        flow.add(name, lanes("a"))
        flow.connect("in", name, id="entry")
        return flow

    with hr.Engine(state, nesting("old")) as engine:
        engine.send_many("in", numbered([1]))
        engine.run_until_idle()
        engine.update(evolving(nesting("new"), relocate("old/a", "new/a")))
        assert queued(engine, "new/a") == [1]


def test_a_plan_reports_the_difference_and_each_rule_and_changes_nothing(state):
    fill(state, a=range(20), b=[1], kept=[1])
    before = files_of(state)
    rules = [relocate("a", "x", filter="${n:ge(5)}", transform={"new": "1"}), drop("a"), drop("unknown")]
    plan = hr.plan_evolution(state, evolving(lanes("x", "kept"), *rules, version=2))
    assert files_of(state) == before
    assert plan.versions == {"default": (1, 2)}
    assert (plan.difference.added_connections, plan.difference.removed_connections) == (["x"], ["a", "b"])
    taken = [(rule.action, rule.source, rule.destination, rule.count) for rule in plan.rules]
    assert taken == [("relocate", "a", "x", 15), ("drop", "a", None, 5), ("drop", "unknown", None, 0)]
    assert [(one.text(), one.attributes["new"]) for one in plan.rules[0].samples[:2]] == [
        ("5", "1"),
        ("6", "1"),
    ]
    assert (plan.ok, plan.stranded) == (False, {"b": 1})
    assert "relocate 15" in repr(plan)


def test_a_plan_can_be_made_beside_a_running_engine_and_sees_changed_parameters(state):
    def tagging(tag):
        flow = through("tag", UpdateAttribute({"tag": "#{tag}"}))
        flow.parameters["tag"] = tag
        return flow

    with hr.Engine(state, tagging("red"), start=True):
        assert hr.plan_evolution(state, tagging("red")).difference.changed_processors == []
        assert hr.plan_evolution(state, tagging("blue")).difference.changed_processors == ["tag"]
