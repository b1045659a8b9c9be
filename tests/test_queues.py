"""Order, limits and expiration of connections."""

import time

import headrace as hr
import pytest
from flows import PATIENCE, collect, counts, into, numbers, out_of, pipe, run, texts, through
from harness import wait_until
from headrace.processors import GenerateFlowFile, UpdateAttribute

#: Attributes that make 50,000 FlowFiles too much for a queue to keep in memory.
BULKY = {"padding": "x" * 1500}


def test_first_in_first_out_survives_spilling_rollback_and_restart(state):
    with hr.Engine(state, pipe()) as engine:
        engine.send_many("in", ((number, BULKY) for number in numbers(49_999)))
        received = collect(engine, 1500)
        engine.send("in", "49999")
        with pytest.raises(ZeroDivisionError), engine.receive("out", limit=25_000):
            raise ZeroDivisionError
        received += collect(engine, 1500)
    with hr.Engine(state, pipe()) as engine:
        assert received + texts(engine.drain("out")) == numbers(50_000)


def test_urgent_flowfile_passes_a_spilled_backlog(state):
    with hr.Engine(state, pipe(prioritizers="priority")) as engine:
        engine.send_many("in", ((number, BULKY | {"priority": "5"}) for number in numbers(50_000)))
        assert collect(engine, 1) == ["0"]
        engine.send("in", "urgent", {"priority": "1"})
        assert collect(engine, 2) == ["urgent", "1"]
        engine.send("in", "stored", {"priority": "1"})
    with hr.Engine(state, pipe(prioritizers="priority")) as engine:
        assert collect(engine, 2) == ["stored", "2"]


@pytest.mark.parametrize("name", ["priority", "PriorityAttributePrioritizer"])
def test_priority_puts_numbers_before_text_before_nothing(name):
    expected = ["-3", "01", "1", "9", "10", "+1", "1.5", "a", "ab", "b"]
    items = ["none", *((value, {"priority": value}) for value in reversed(expected))]
    assert texts(run(pipe(prioritizers=[name]), items)) == [*expected, "none"]


class Rotate(hr.Processor):
    def on_trigger(self, session):
        flowfiles = session.get()
        session.transfer(flowfiles[1:] + flowfiles[:1])


@pytest.mark.parametrize(
    ("prioritizers", "expected"),
    [
        ([], "bca"),
        (["fifo"], "bca"),
        (["oldest"], "abc"),
        (["newest"], "cba"),
        (["priority", "newest"], "bac"),
        (["org.apache.nifi.prioritizer.FirstInFirstOutPrioritizer", "newest"], "bca"),
    ],
)
def test_prioritizers_apply_in_turn(prioritizers, expected):
    flow = into(Rotate())
    flow.output("out")
    flow.connect("step", "out", prioritizers=prioritizers)
    items = [("a", {"priority": "1"}), ("b", {"priority": "1"}), ("c", {"priority": "2"})]
    assert "".join(texts(run(flow, items))) == expected


def test_changing_the_prioritizer_reorders_what_is_queued(state):
    with hr.Engine(state, pipe()) as engine:
        engine.send_many("in", numbers(3))
    with hr.Engine(state, pipe(prioritizers="newest")) as engine:
        engine.send("in", "3")
        assert texts(engine.drain("out")) == ["3", "2", "1", "0"]


@pytest.mark.parametrize("limit", [{"max_count": 4}, {"max_size": "1 KB"}, {"max_size": 1000}])
def test_source_waits_while_its_connection_is_full(limit):
    with hr.Engine(None, out_of(GenerateFlowFile(file_size=256), queue=limit), start=True) as engine:
        for made in (4, 7):
            wait_until(lambda: engine.status().queues["source-out"].full)
            time.sleep(0.05)
            status = engine.status()
            assert (status.queues["source-out"].count, status.queues["source-out"].size) == (4, 1024)
            assert status.processors["source"].triggers == made
            collect(engine, 3)


@pytest.mark.parametrize("limit", [{"max_count": 4}, {"max_size": 4}])
def test_backlog_does_not_flood_a_narrow_connection(limit):
    flow = into(UpdateAttribute({}))
    flow.output("out")
    flow.connect("step", "out", **limit)
    with hr.Engine(None, flow) as engine:
        engine.send_many("in", ["x"] * 100)
        engine.start()
        wait_until(lambda: engine.status().queues["step-out"].full)
        assert counts(engine.status()) == {"in-step": 96, "step-out": 4}


def test_old_flowfiles_expire_with_an_event_even_if_nothing_reads_them():
    with hr.Engine(None, pipe(expiration="50 ms")) as engine:
        uuid = engine.send("in", "x")
        wait_until(lambda: len(engine.queue("in-out")) == 0)
        assert [event.uuid for event in engine.provenance(type="EXPIRE")] == [uuid]


def test_what_expired_while_the_engine_was_closed_is_never_processed(state):
    flow = through(UpdateAttribute({}), queue={"expiration": 0.1})
    with hr.Engine(state, flow) as engine:
        engine.send("in", "x")
    time.sleep(0.11)
    with hr.Engine(state, flow) as engine:
        assert counts(engine.run_until_idle()) == {}


def test_peeking_takes_nothing_and_purging_takes_all():
    with hr.Engine(None, pipe()) as engine:
        engine.send_many("in", numbers(150))
        queue = engine.queue("in-out")
        assert texts(queue.peek()) == numbers(100)
        assert texts(queue.peek(limit=2)) == numbers(2)
        assert (len(queue), queue.size) == (150, 340)
        assert (queue.purge(), len(queue)) == (150, 0)
        assert len(engine.provenance(type="DROP")) == 150


class Lap(hr.Processor):
    """Sends each FlowFile round five times."""

    relationships = ("success", "again")

    def on_trigger(self, session):
        for flowfile in session.get():
            laps = int(flowfile.attributes.get("laps", "0")) + 1
            flowfile = session.put_attributes(flowfile, {"laps": str(laps)})
            session.transfer(flowfile, "again" if laps < 5 else "success")


@pytest.mark.parametrize("via", ["step", "back"])
def test_full_loop_keeps_moving(via):
    flow = through(Lap())
    flow.connect("step", via, "again", max_count=2)
    if via == "back":
        flow.add("back", UpdateAttribute({}))
        flow.connect("back", "step", max_count=2)
    assert sorted(texts(run(flow, numbers(200))), key=int) == numbers(200)


@pytest.mark.parametrize("loop", [["step-step"], ["step-back", "back-step"]], ids=["itself", "two steps"])
def test_loop_that_is_full_all_round_moves_before_it_takes_new_input(loop):
    flow = through(Lap())
    if "step-back" in loop:
        flow.add("back", UpdateAttribute({}))
    for id in loop:
        source, destination = id.split("-")
        flow.connect(source, destination, "again" if source == "step" else "success", max_count=2)
    with hr.Engine(None, flow) as engine:
        for id in loop:
            engine.send_many("in", ["old"] * 10)
            engine.queue("in-step").requeue(to=id)
        engine.send_many("in", [("new", {"age": "new"})] * 100)
        assert all(engine.status().queues[id].full for id in loop)
        assert counts(engine.run_until_idle(PATIENCE)) == {"step-out": 10 * len(loop) + 100}
        inside = set()
        for event in engine.provenance(component="step", type="ATTRIBUTES_MODIFIED"):
            if event.attributes["laps"] == "1" and event.attributes.get("age") == "new":
                assert len(inside) <= 2 * len(loop)
            inside.add(event.uuid)
            if event.attributes["laps"] == "5":
                inside.remove(event.uuid)


def test_full_loop_holds_back_new_input():
    flow = through(Lap())
    flow.add("back", UpdateAttribute({}))
    flow.connect("step", "back", "again", max_count=2)
    flow.connect("back", "step", max_count=2)
    with hr.Engine(None, flow) as engine:
        engine.send_many("in", numbers(100))
        engine.start("step")
        wait_until(lambda: engine.status().queues["step-back"].full)
        time.sleep(0.05)
        assert counts(engine.status()) == {"in-step": 98, "step-back": 2}
        assert counts(engine.run_until_idle(PATIENCE)) == {"step-out": 100}
