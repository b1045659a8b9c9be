"""Starting, stopping, schedules, and knowing when the work is done."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import headrace as hr
import pytest
from flows import PATIENCE, collect, counts, into, numbers, out_of, pipe, run, texts, through
from harness import stored, wait_until
from headrace.processors import GenerateFlowFile, UpdateAttribute


class Gate(hr.Processor):
    """Keeps its session open until the test lets it go."""

    def __init__(self):
        super().__init__()
        self.entered, self.released = threading.Event(), threading.Event()

    def on_trigger(self, session):
        flowfiles = session.get()
        self.entered.set()
        self.released.wait(PATIENCE)
        session.transfer(flowfiles)


def test_nothing_runs_until_asked_and_a_run_stops_what_it_started():
    with hr.Engine(None, through(UpdateAttribute({}))) as engine:
        engine.send_many("in", ["ab", "c"])
        assert counts(engine.status()) == {"in-step": 2}
        status = engine.run_until_idle()
        step = status.processors["step"]
        assert (step.state, step.flowfiles_in, step.flowfiles_out, step.bytes_out) == ("stopped", 2, 2, 3)
        assert status.healthy
        assert counts(status) == {"step-out": 2}


def test_run_returns_only_once_a_spilled_backlog_is_delivered_and_counts_it(state):
    flow = through(UpdateAttribute({}))
    with hr.Engine(state, flow) as engine:
        engine.send_many("in", numbers(50_000))
    assert stored(state, "*.blocks")
    with hr.Engine(state, flow) as engine:
        status = engine.run_until_idle(PATIENCE)
    assert (counts(status), status.processors["step"].flowfiles_out) == ({"step-out": 50_000}, 50_000)


def test_run_leaves_running_what_was_running():
    flow = through(UpdateAttribute({}))
    flow.add("make", GenerateFlowFile("x"), schedule="1 hour")
    flow.connect("make", "step")
    with hr.Engine(None, flow) as engine:
        engine.start("step")
        status = engine.run_until_idle()
        assert {name: one.state for name, one in status.processors.items()} == {
            "make": "stopped",
            "step": "running",
        }


def test_one_processor_can_be_stopped_and_started():
    with hr.Engine(None, through(UpdateAttribute({})), start=True) as engine:
        engine.stop("step")
        engine.send("in", "x")
        time.sleep(0.05)
        assert counts(engine.status()) == {"in-step": 1}
        engine.start("step")
        assert collect(engine, 1) == ["x"]
        with pytest.raises(KeyError, match=r'"stp".*step'):
            engine.stop("stp")


def test_stop_returns_once_open_sessions_have_ended():
    gate = Gate()
    with hr.Engine(None, through(gate), start=True) as engine, ThreadPoolExecutor() as pool:
        engine.send("in", "x")
        assert gate.entered.wait(PATIENCE)
        stopping = pool.submit(engine.stop, "step")
        wait_until(lambda: engine.status().processors["step"].state == "stopping")
        assert not stopping.done()
        gate.released.set()
        stopping.result()
        assert counts(engine.status()) == {"step-out": 1}


def test_timeout_names_what_is_busy_and_loses_nothing():
    gate = Gate()
    with hr.Engine(None, through(gate), start=True) as engine:
        engine.send("in", "x")
        with pytest.raises(TimeoutError, match='"step" is running'):
            engine.run_until_idle(timeout=0.05)
        gate.released.set()
        assert counts(engine.run_until_idle()) == {"step-out": 1}


def test_stuck_flow_names_each_blocked_step_and_the_error():
    def deliver(batch):
        raise ConnectionError("the database is down")

    class Lazy(hr.Processor):
        def on_trigger(self, session):
            pass

    flow = into(UpdateAttribute({}))
    flow.add("store", hr.Sink(deliver))
    flow.add("lazy", Lazy())
    flow.connect("step", "store", max_count=2)
    flow.connect("in", "lazy")
    with hr.Engine(None, flow) as engine:
        engine.send_many("in", numbers(5))
        with pytest.raises(hr.StuckFlowError) as caught:
            engine.run_until_idle(PATIENCE)
        assert counts(engine.status()) == {"in-step": 3, "step-store": 2, "in-lazy": 5}
        assert not engine.status().healthy
    for cause in [
        '"store" keeps failing',
        "the database is down",
        '"step-store" is full',
        '"lazy" takes none',
    ]:
        assert cause in str(caught.value)


def test_processor_that_cannot_start_is_named_with_its_cause():
    class Broken(hr.Processor):
        def on_start(self):
            raise OSError("no route to host")

    with hr.Engine(None, through(Broken())) as engine:
        with pytest.raises(hr.StartError, match=r'"step".*no route to host') as caught:
            engine.run_until_idle()
        assert isinstance(caught.value.__cause__, OSError)


def test_closed_engine_says_so_and_can_be_closed_again(state):
    with hr.Engine(state, pipe()) as engine:
        queue = engine.queue("out")
    engine.close()
    for call in (
        engine.status,
        engine.start,
        engine.run_until_idle,
        queue.peek,
        lambda: engine.send("in", "x"),
    ):
        with pytest.raises(hr.EngineClosedError, match="closed"):
            call()


def test_engine_in_memory_writes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(pipe(), [b"x" * 5_000_000])[0].size == 5_000_000
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("schedule", [None, "1 hour", "0 0 0 1 1 ?"])
def test_endless_or_scheduled_source_fires_once_in_each_run(schedule):
    with hr.Engine(None, out_of(GenerateFlowFile("x"), schedule=schedule, concurrency=3)) as engine:
        assert [counts(engine.run_until_idle(PATIENCE)) for _ in range(2)] == [
            {"source-out": 1},
            {"source-out": 2},
        ]


class Clock(hr.Processor):
    def on_trigger(self, session):
        session.transfer(session.create(content=str(time.time())))


def test_timer_schedule_pauses_between_triggers():
    with hr.Engine(None, out_of(Clock(), schedule="50 ms"), start=True) as engine:
        times = [float(text) for text in collect(engine, 4)]
    assert all(later - earlier > 0.045 for earlier, later in itertools.pairwise(times))


def test_cron_schedule_fires_once_for_each_tick_and_not_before():
    flow = out_of(Clock(), schedule="* * * * * ?")
    flow.add("yearly", Clock(), schedule=f"0 0 0 1 {(time.localtime().tm_mon + 5) % 12 + 1} ?")
    began = time.time()
    with hr.Engine(None, flow, start=True) as engine:
        first, second = (int(float(text)) for text in collect(engine, 2))
        assert engine.status().processors["yearly"].triggers == 0
    assert int(began) < first < second


def test_concurrent_triggers_overlap():
    barrier = threading.Barrier(3, timeout=PATIENCE)

    def meet(flowfile):
        barrier.wait()

    assert sorted(texts(run(through(hr.Transform(meet), concurrency=3), numbers(3)))) == numbers(3)


def test_blocked_function_does_not_starve_other_steps():
    flow, gates = through(UpdateAttribute({})), [Gate() for _ in range(8)]
    for number, gate in enumerate(gates):
        flow.add(f"gate{number}", gate)
        flow.connect("in", f"gate{number}")
    with hr.Engine(None, flow, start=True) as engine:
        engine.send("in", "first")
        assert all(gate.entered.wait(PATIENCE) for gate in gates)
        engine.send("in", "second")
        assert collect(engine, 2) == ["first", "second"]
        for gate in gates:
            gate.released.set()


def test_generated_flowfiles_have_the_content_and_attributes_asked_for():
    made = run(out_of(GenerateFlowFile("${literal(2):plus(3)}", batch_size=2, attributes={"a": "1"})))
    assert [(one.text(), one.attributes["a"]) for one in made] == [("5", "1")] * 2
    for is_unique, distinct in [(False, 1), (True, 3)]:
        made = run(out_of(GenerateFlowFile(file_size="1 KB", batch_size=3, unique_flowfiles=is_unique)))
        assert [one.size for one in made] == [1024] * 3
        assert len(set(texts(made))) == distinct
