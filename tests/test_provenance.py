import os
import time
from datetime import UTC, datetime, timedelta

import headrace as hr
import pytest
from harness import wait_until
from headrace.processors import RouteOnAttribute, UpdateAttribute
from lanes import drop, evolving, lanes, number, numbered, queued, relocate, through


class Split(hr.Processor):
    def on_trigger(self, session):
        for flowfile in session.get():
            session.transfer([session.create(flowfile, content=word) for word in flowfile.text().split()])
            session.remove(flowfile)


class Join(hr.Processor):
    def on_trigger(self, session):
        if parts := session.get():
            session.transfer(session.create(parts, content="+".join(part.text() for part in parts)))
            session.remove(parts)


def upper():
    return through("upper", hr.Transform(lambda flowfile: (flowfile.read().upper(), {"case": "upper"})))


def types(events):
    return [event.type for event in events]


def disk_bytes(directory):
    return sum(path.stat().st_blocks * 512 for path in directory.rglob("*"))


def test_events_say_what_happened_oldest_first_also_after_a_restart(state):
    began = datetime.now(UTC)
    with hr.Engine(state, upper()) as engine:
        uuid = engine.send("in", "abc", {"n": "1"})
        engine.run_until_idle()
        engine.drain("out")
        events = engine.provenance()
    with hr.Engine(state, upper()) as engine:
        assert list(engine.provenance()) == list(events)
        received, modified, dropped = events = engine.provenance()
        assert types(events) == ["RECEIVE", "CONTENT_MODIFIED", "DROP"]
        assert [event.component for event in events] == ["in", "upper", "out"]
        assert {event.uuid for event in events} == {uuid}
        assert began <= received.time <= modified.time <= dropped.time <= datetime.now(UTC)
        assert modified.previous_attributes == received.attributes
        assert modified.attributes == received.attributes | {"case": "upper"}
        assert (received.parents, received.children, received.previous_attributes) == ([], [], {})
        assert (received.flowfile.text(), modified.flowfile.text()) == ("abc", "ABC")
        engine.send("in", "later")
        ids = [event.id for event in engine.provenance()]
        assert ids == sorted(set(ids)) and len(ids) == 4


def test_each_condition_narrows_a_query(state):
    with hr.Engine(state, upper()) as engine:
        uuids = [engine.send("in", "x", {"n": str(n), "odd": str(n % 2)}) for n in range(4)]
        engine.run_until_idle()
        times = [event.time for event in engine.provenance(type="RECEIVE")]

        def found(**conditions):
            return [number(event) for event in engine.provenance(**conditions)]

        assert found(type="RECEIVE", attributes={"odd": "1"}) == [1, 3]
        assert found(type=["receive", "DROP"], limit=3) == [0, 1, 2]
        assert found(component="upper", attributes={"odd": "0", "n": "2"}) == [2]
        assert found(uuid=uuids[3]) == found(attributes={"uuid": uuids[3]}) == [3, 3]
        assert found(since=times[1], until=times[2]) == [1, 2]
        assert len(found(since=timedelta(hours=1))) == 8
        assert found(until="1 hour") == found(limit=0) == found(component="nobody") == []
        assert found(uuid="00000000-0000-4000-8000-000000000000") == []
        for mistake in [{"type": "MOVED"}, {"uuid": "abc"}]:
            with pytest.raises(ValueError):
                engine.provenance(**mistake)


def test_lineage_crosses_forks_clones_and_joins_and_leaves_out_siblings(state):
    flow = lanes()
    flow.input("in")
    flow.output("spare")
    flow.add("split", Split())
    flow.add("join", Join())
    for source, destination in [("in", "split"), ("split", "join"), ("split", "spare"), ("join", "out")]:
        flow.connect(source, destination)
    with hr.Engine(state, flow) as engine:
        root = engine.send("in", "a b")
        engine.run_until_idle()
        (joined,), copies = engine.drain("out"), engine.drain("spare")
    with hr.Engine(state, flow) as engine:
        (fork,), (join,) = engine.provenance(type="FORK"), engine.provenance(type="JOIN")
        assert (fork.parents, len(fork.children), join.children) == ([root], 2, [joined.uuid])
        assert list(engine.lineage(root).events) == list(engine.provenance())
        story = engine.lineage(joined.uuid).events
        assert story[0].uuid == root and fork in story and join in story
        assert not {event.uuid for event in story} & {copy.uuid for copy in copies}
        assert copies[1].uuid not in {event.uuid for event in engine.lineage(copies[0].uuid).events}
        assert fork in engine.provenance(uuid=fork.children[1])


@pytest.mark.parametrize("pieces", [1, 2])
def test_lineage_runs_through_flowfiles_that_lived_for_one_session(state, pieces):
    class Rebuild(hr.Processor):
        def on_trigger(self, session):
            for flowfile in session.get():
                between = [session.create(flowfile) for _ in range(pieces)]
                session.transfer(session.create(between))
                session.remove([flowfile, *between])

    with hr.Engine(state, through("rebuild", Rebuild())) as engine:
        root = engine.send("in", "")
        engine.run_until_idle()
        (result,) = engine.drain("out")
        assert engine.lineage(result.uuid).events[0].uuid == root
        assert engine.lineage(root).events[-1].uuid == result.uuid


def test_lineage_finds_one_child_of_a_fork_too_large_for_memory(state):
    with hr.Engine(state, through("split", Split())) as engine:
        root = engine.send("in", " ".join(map(str, range(12_000))), {"padding": "x" * 1000})
        engine.run_until_idle()
        child = engine.queue("out").peek(12_000)[-1]
        story = engine.lineage(child.uuid).events
        assert (types(story), story[0].uuid) == (["RECEIVE", "FORK", "DROP"], root)
        assert sum(len(event.children) for event in engine.provenance(type="FORK")) == 12_000


def test_replay_queues_the_flowfile_as_it_was_before_the_event_also_after_a_restart(state):
    with hr.Engine(state, upper()) as engine:
        uuid = engine.send("in", "abc" * 10_000)
        engine.run_until_idle()
        engine.drain("out")
    with hr.Engine(state, upper()) as engine:
        received, modified, dropped = engine.provenance()
        assert modified.content_available
        copies = [engine.replay(received), engine.replay(modified)]
        waiting = [(one.uuid, one.text(), "case" in one.attributes) for one in engine.queue("before").peek()]
        assert waiting == [(copy, "abc" * 10_000, False) for copy in copies]
        engine.replay(dropped)
        engine.start()
        wait_until(lambda: len(engine.queue("out")) == 3)
        assert {one.text() for one in engine.drain("out")} == {"ABC" * 10_000}
        (replay,) = engine.provenance(type="REPLAY", uuid=copies[0])
        assert (replay.parents, replay.children) == ([uuid], [copies[0]])
        assert replay in engine.lineage(uuid).events and received in engine.lineage(copies[0]).events


def test_a_fork_is_replayed_to_the_processor_that_made_it(state):
    class Copy(hr.Processor):
        def on_trigger(self, session):
            for flowfile in session.get():
                session.transfer([flowfile, session.create(flowfile)])

    flow = lanes()
    flow.input("in")
    flow.funnel("on")
    flow.add("copy", Copy())
    for source, destination in [("in", "on"), ("on", "copy"), ("copy", "out")]:
        flow.connect(source, destination)
    with hr.Engine(state, flow) as engine:
        engine.send_many("in", numbered([1]))
        engine.run_until_idle()
        engine.replay(engine.provenance(type="FORK")[0])
        assert queued(engine, "on-copy") == [1]


def test_what_an_evolution_moved_or_dropped_can_be_replayed(state):
    with hr.Engine(state, lanes("a")) as engine:
        engine.send_many("a", numbered([1, 2]))
        engine.update(evolving(lanes("x"), drop("a", filter="${n:equals(2)}"), relocate("a", "x")))
        (moved,), (dropped,) = engine.provenance(type="RELOCATED"), engine.provenance(type="DROP")
        engine.replay(moved)
        with pytest.raises(hr.UsageError, match='no connection "a"'):
            engine.replay(dropped)
        engine.replay(dropped, to="x")
        assert queued(engine, "x") == [1, 1, 2]


def test_old_events_age_out_and_later_ones_still_show_whole_attributes(state):
    with hr.Engine(state, upper()) as engine:
        uuid = engine.send("in", "abc", {"born": "early"})
    time.sleep(0.3)
    with hr.Engine(state, upper(), retention="200 ms") as engine:
        assert engine.provenance() == []
        wait_until(lambda: not any(state.rglob("*.journal")))
    with hr.Engine(state, upper()) as engine:
        engine.run_until_idle()
        (event,) = engine.lineage(uuid).events
        assert (event.previous_attributes["born"], event.attributes["born"]) == ("early", "early")
        engine.replay(event)
        assert engine.queue("before").peek()[0].text() == "abc"


def test_disk_use_levels_off_at_the_retention_size_and_live_flowfiles_stay_whole(state):
    with hr.Engine(state, lanes("a", "kept"), retention="256 KB") as engine:
        kept = engine.send("kept", "k" * 20_000, {"born": "early"})
        engine.send("a", bytes(3_000_000))
        first = engine.provenance()[-1]
        for start in range(0, 2000, 50):
            engine.send_many("a", [(os.urandom(1000), {"n": str(n)}) for n in range(start, start + 50)])
            engine.queue("a").purge()
        wait_until(lambda: engine.lineage(kept).events == [] and not first.content_available)
        with pytest.raises(hr.ContentUnavailableError):
            engine.replay(first)
    assert disk_bytes(state) < 1_000_000
    with hr.Engine(state, lanes("a", "kept"), retention="256 KB") as engine:
        numbers = [number(event) for event in engine.provenance(type="DROP")]
        assert 50 <= len(numbers) < 500 and numbers == list(range(2000 - len(numbers), 2000))
        assert engine.drain("kept")[0].text() == "k" * 20_000
        (event,) = engine.lineage(kept).events
        assert event.attributes["born"] == "early"


def test_a_retention_without_a_unit_is_refused(state):
    with pytest.raises(TypeError, match="Give a unit"):
        hr.Engine(state, lanes(), retention=60)


def test_replay_of_content_that_compaction_freed_is_unavailable_and_not_damage(state):
    with hr.Engine(state, lanes("a"), retention="1 MB") as engine:
        engine.send_many("a", [os.urandom(100_000) for _ in range(40)])
        with engine.receive("a", limit=39):
            pass
    with hr.Engine(state, lanes("a"), retention="1 MB") as engine, pytest.raises(hr.ContentUnavailableError):
        engine.replay(engine.provenance(type="RECEIVE")[3])


def test_each_flowfile_of_a_batch_that_moves_as_one_keeps_its_own_story(state):
    def kind_of(n):
        return "gone" if n % 13 == 0 else "own" if n % 7 == 0 else "plain"

    def sort(flowfile):
        return None if flowfile.attributes["kind"] != "own" else {"own": flowfile.attributes["n"]}

    flow = hr.Flow()
    flow.input("in")
    flow.output("out")
    flow.add("sort", hr.Transform(sort))
    flow.add("drop", RouteOnAttribute({"gone": "${kind:equals('gone')}"}))
    flow.add("one", UpdateAttribute({"one": "1"}))
    flow.add("two", UpdateAttribute({"two": "2"}))
    flow.connect("in", "sort")
    flow.connect("sort", "drop")
    flow.terminate("drop", "gone")
    flow.connect("drop", "one", "unmatched")
    flow.connect("one", "two")
    flow.connect("two", "out")
    with hr.Engine(state, flow) as engine:
        engine.send_many("in", [(str(n), {"n": str(n), "kind": kind_of(n)}) for n in range(2500)])
        engine.run_until_idle()
        # These are decoded from the journal, where runs of like changes are copies of one.
        events = engine.provenance(component="two", limit=None)
        told = [(event.attributes["uuid"], dict(event.attributes)) for event in events]
        assert told == [(one.uuid, dict(one.attributes)) for one in engine.drain("out")]
        assert len(told) == sum(kind_of(n) != "gone" for n in range(2500))
