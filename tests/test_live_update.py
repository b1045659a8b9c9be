import itertools
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import headrace as hr
import pytest
from harness import wait_until
from lanes import drop, evolving, lanes, number, numbered, queued, relocate, through

LIFE = []


class Step(hr.Processor):
    """Notes its starts and stops."""

    label = hr.Property(str)

    def on_start(self):
        LIFE.append(f"start {self.label}")

    def on_stop(self):
        LIFE.append(f"stop {self.label}")

    def on_trigger(self, session):
        session.transfer(session.get(50))


def steps(**labels):
    flow = lanes()
    flow.input("in")
    for name, label in labels.items():
        flow.add(name, Step(label=label))
    for source, destination in itertools.pairwise(["in", *labels, "out"]):
        flow.connect(source, destination, max_count=0)
    return flow


def assert_runs(engine):
    engine.send("in", "", {"n": "-1"})
    wait_until(lambda: -1 in queued(engine, "out"))
    engine.drain("out")


def test_an_update_stops_only_what_changes(state):
    with hr.Engine(state, steps(a="a", b="b", c="c"), start=True) as engine:
        LIFE.clear()
        engine.update(steps(a="a", b="b", c="c"))
        assert LIFE == []
        plan = engine.update(steps(a="a", b="new b", c="c"))
        assert (LIFE, plan.difference.changed_processors) == (["stop b", "start new b"], ["b"])
        engine.update(steps(a="a", x="x", c="c"))
        assert LIFE[2:] == ["stop new b", "start x"]
        assert_runs(engine)
        engine.stop("x")
        engine.update(steps(a="a", x="new x", c="c"))
        assert engine.status().processors["x"].state == "stopped"


def test_updates_under_load_lose_repeat_and_reorder_nothing(state):
    def version(new, old):
        rules = relocate(f"{old}-c", f"{new}-c"), relocate(f"a-{old}", f"a-{new}")
        return evolving(steps(**{"a": "a", new: new, "c": "c"}), *rules)

    def feed():
        for start in itertools.count(step=200):
            if is_done.is_set():
                return start
            engine.send_many("in", numbered(range(start, start + 200)))
            is_done.wait(0.005)

    is_done = threading.Event()
    with hr.Engine(state, version("x", "y"), start=True) as engine, ThreadPoolExecutor() as pool:
        feeding = pool.submit(feed)
        try:
            for names in ["yx", "xy"] * 8:
                passed = len(engine.queue("out"))
                wait_until(lambda passed=passed: len(engine.queue("out")) > passed)
                engine.update(version(*names))
        finally:
            is_done.set()
        count = feeding.result()
        engine.run_until_idle()
        assert queued(engine, "out") == list(range(count))


def test_the_rest_of_the_flow_runs_while_data_is_moved(state):
    def both(id):
        flow = steps(a="a")
        flow.input("side")
        flow.output("end")
        flow.connect("side", "end", id=id)
        return flow

    with hr.Engine(state, both("old"), start=True) as engine:
        engine.send_many("side", numbered([1]))
        engine.update(evolving(both("new"), relocate("old", "new", filter=lambda _: not assert_runs(engine))))
        assert queued(engine, "new") == [1]


def test_an_update_waits_for_open_work_and_times_out_with_the_old_flow_running(state):
    entered, released = threading.Event(), threading.Event()
    slow = hr.Transform(lambda _: (entered.set(), released.wait(60)) and {"by": "old"})
    new = through("step", hr.Transform(lambda _: {"by": "new"}))
    with hr.Engine(state, through("step", slow), start=True) as engine, ThreadPoolExecutor() as pool:
        engine.send("in", "")
        entered.wait(60)
        with pytest.raises(TimeoutError, match="step"):
            engine.update(new, timeout=0.05)
        assert engine.status().processors["step"].state == "running"
        updating = pool.submit(engine.update, new)
        released.set()
        updating.result()
        engine.send("in", "")
        engine.run_until_idle()
        assert [one.attributes["by"] for one in engine.drain("out")] == ["old", "new"]


def test_an_update_waits_for_an_open_receive(state):
    new = evolving(lanes("x"), relocate("a", "x"))
    with hr.Engine(state, lanes("a")) as engine, ThreadPoolExecutor() as pool:
        engine.send_many("a", numbered([1, 2]))
        with engine.receive("out", limit=1):
            with pytest.raises(hr.UsageError):
                engine.update(new)
            with pytest.raises(TimeoutError):
                pool.submit(engine.update, new, timeout=0.05).result()
        engine.update(new)
        assert queued(engine, "x") == [2]


def test_a_callback_that_would_wait_for_its_own_update_raises(state):
    with hr.Engine(state, lanes("a")) as engine:
        engine.send("a", "")
        for call in [
            lambda _: engine.send("a", ""),
            lambda _: engine.drain("out"),
            lambda _: engine.run_until_idle(),
            lambda _: engine.update(lanes("a")),
        ]:
            with pytest.raises(hr.EvolutionError, match="would wait for the one that it was made from"):
                engine.update(evolving(lanes("x"), call))


def test_a_refused_update_restarts_nothing(state):
    with hr.Engine(state, steps(a="a"), start=True) as engine:
        engine.send_many("in", numbered([1]))
        wait_until(lambda: len(engine.queue("a-out")))
        LIFE.clear()
        for new in [steps(x="x"), evolving(steps(x="x"), drop("a-out", filter=lambda _: 1 / 0))]:
            with pytest.raises(hr.EvolutionError):
                engine.update(new)
        assert (LIFE, queued(engine, "a-out")) == ([], [1])
        assert_runs(engine)


def test_a_processor_that_cannot_start_fails_the_update_with_the_old_flow_running(state):
    class Listen(Step):
        def on_start(self):
            socket.create_server(taken.getsockname()).close()

    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        hr.Engine(state, steps(a="a"), start=True) as engine,
    ):
        engine.send_many("in", numbered([1]))
        wait_until(lambda: len(engine.queue("a-out")))
        with pytest.raises(hr.StartError, match="in use"):
            engine.update(evolving(through("listen", Listen(label="")), relocate("a-out", "after")))
        assert queued(engine, "a-out") == [1]
        assert_runs(engine)
    with hr.Engine(state) as engine:
        assert list(engine.status().processors) == ["a"]


def test_a_processor_that_was_too_slow_to_stop_runs_again(state):
    class Lingering(Step):
        def on_stop(self):
            released.wait(60)

    released = threading.Event()
    with hr.Engine(state, through("step", Lingering(label="")), start=True) as engine:
        with pytest.raises(TimeoutError):
            engine.update(through("step", Step(label="")), timeout=0.05)
        released.set()
        assert_runs(engine)


@pytest.mark.parametrize("retry", [None, hr.Retry(1000, backoff="10 min")])
def test_correcting_a_failing_destination_takes_effect_at_once_with_the_backlog_kept(state, retry):
    def sending_to(address):
        def send(batch):
            tried.set()
            if address == "right":
                delivered.extend(map(number, batch))
            elif retry:
                batch.reject(batch[0])
            else:
                raise ConnectionError(address)

        return through("send", hr.Sink(send), retry=retry)

    tried, delivered = threading.Event(), []
    with hr.Engine(state, sending_to("wrong"), start=True) as engine:
        engine.send_many("in", numbered(range(20)))
        tried.wait(60)
        engine.update(sending_to("right"))
        wait_until(lambda: len(delivered) == 20)
        assert delivered == list(range(20))


def test_what_a_source_hands_over_as_it_stops_is_moved_with_the_rest(state):
    def generate():
        yield from numbered([0])
        is_full.wait(60)
        yield from numbered([1, 2])
        is_fetched.set()

    is_full, is_fetched, flow = threading.Event(), threading.Event(), lanes()
    flow.add("source", hr.Source(generate))
    flow.connect("source", "out", max_count=1)
    with hr.Engine(state, flow, start=True) as engine:
        wait_until(lambda: len(engine.queue("out")))
        is_full.set()
        is_fetched.wait(60)
        engine.update(evolving(lanes("x"), relocate("source-out", "x")))
        assert queued(engine, "x") == [0, 1, 2]
