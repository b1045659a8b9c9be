"""Poison, outages, retries and penalties."""

import itertools
import time

import headrace as hr
import pytest
from flows import PATIENCE, collect, counts, into, numbers, texts, through
from harness import wait_until
from headrace.processors import UpdateAttribute


class Picky(hr.Processor):
    """Raises for the FlowFiles in `poison`, after doing some work."""

    def __init__(self, *poison, **settings):
        super().__init__(**settings)
        self.poison, self.lone_tries = set(poison), []

    def on_trigger(self, session):
        flowfiles = session.get()
        for flowfile in flowfiles:
            session.state["seen"] = str(int(session.state.get("seen", "0")) + 1)
            if flowfile.text() in self.poison:
                self.lone_tries += [time.monotonic()] * (len(flowfiles) == 1)
                raise ValueError(f"cannot digest {flowfile.text()}")
            session.transfer(flowfile)


def test_poison_is_held_alone_after_three_backed_off_tries_and_can_be_sent_again():
    picky = Picky("1")
    with hr.Engine(None, through(picky)) as engine:
        engine.send_many("in", numbers(3))
        status = engine.run_until_idle(PATIENCE)
        assert texts(engine.drain("out")) == ["0", "2"]
        assert engine.state("step") == {"seen": "2"}
        first, second = (later - earlier for earlier, later in itertools.pairwise(picky.lone_tries))
        assert first > 0.095 and second > 0.195
        [held] = engine.queue("step.error").peek()
        assert held.attributes["error.message"] == "ValueError: cannot digest 1"
        assert "in on_trigger" in held.attributes["error.traceback"]
        assert "in on_trigger" in status.processors["step"].last_error.traceback
        assert not status.healthy

        picky.poison.clear()
        engine.queue("step.error").requeue(to="in-step")
        assert engine.run_until_idle().healthy
        assert texts(engine.drain("out")) == ["1"]


def test_tries_are_counted_across_restarts(state):
    picky = Picky("x")
    with hr.Engine(state, through(picky)) as engine:
        engine.send("in", "x")
        engine.run_until_idle(timers=False)
    with hr.Engine(state, through(picky)) as engine:
        assert counts(engine.run_until_idle()) == {"step.error": 1}
    assert len(picky.lone_tries) == 3


def test_retry_says_how_often_an_exception_is_tried_again():
    picky = Picky("x")
    with hr.Engine(None, through(picky, retry=0)) as engine:
        engine.send("in", "x")
        assert counts(engine.run_until_idle()) == {"step.error": 1}
    assert len(picky.lone_tries) == 1


def test_poison_in_a_large_batch_leaves_the_rest_in_order():
    with hr.Engine(None, through(Picky("700", "701"), retry=0)) as engine:
        engine.send_many("in", numbers(3000))
        engine.run_until_idle(PATIENCE)
        assert texts(engine.drain("step.error")) == ["700", "701"]
        assert texts(engine.drain("out")) == numbers(700) + numbers(3000)[702:]


@pytest.mark.parametrize("settings", [{"on_error": "block"}, {"external_effects": True}])
def test_blocking_processor_keeps_order_and_sets_nothing_aside(settings):
    picky = Picky("1", **settings)
    with hr.Engine(None, through(picky)) as engine:
        engine.send_many("in", numbers(3))
        engine.start()
        wait_until(lambda: engine.status().processors["step"].errors > 3)
        assert counts(engine.status()) == {"in-step": 3}
        assert engine.status().problems == ['"step" is failing: ValueError: cannot digest 1']
        picky.poison.clear()
        assert engine.run_until_idle().healthy
        assert texts(engine.drain("out")) == numbers(3)


def test_sink_waits_out_an_outage_and_sends_a_permanent_rejection_to_failure():
    delivered, outages = [], [ConnectionError("down")] * 4

    def deliver(batch):
        if outages:
            raise outages.pop()
        batch.reject(batch[1], "no such customer")
        delivered.extend(texts(batch))

    with hr.Engine(None, into(hr.Sink(deliver))) as engine:
        engine.send_many("in", numbers(3))
        assert counts(engine.run_until_idle()) == {"step.failure": 1}
        [rejected] = engine.drain("step.failure")
    assert delivered == numbers(3)
    assert (rejected.text(), rejected.attributes["error.message"]) == ("1", "no such customer")


def test_what_a_destination_rejected_is_retried_then_set_aside_and_can_be_sent_again():
    refused, offers, delivered = {"1"}, [], []

    def deliver(batch):
        for flowfile in batch:
            offers.append(flowfile.text())
            if flowfile.text() in refused:
                batch.reject(flowfile, "no such customer")
            else:
                delivered.append(flowfile.text())

    with hr.Engine(None, into(hr.Sink(deliver), retry=hr.Retry(2, backoff="5 ms"))) as engine:
        engine.send_many("in", numbers(3))
        assert counts(engine.run_until_idle(PATIENCE)) == {"step.failure": 1}
        assert (delivered, offers.count("1")) == (["0", "2"], 3)
        refused.clear()
        engine.queue("step.failure").requeue(to="in-step")
        assert (counts(engine.run_until_idle(PATIENCE)), delivered) == ({}, ["0", "2", "1"])


def test_retried_flowfile_waits_in_place_and_fails_once_its_tries_are_used():
    tries = []

    def flaky(flowfile):
        tries.append(flowfile.text())
        if flowfile.text() == "never" or (flowfile.text() == "late" and tries.count("late") < 3):
            raise OSError("not now")

    with hr.Engine(None, through(hr.Transform(flaky), retry=hr.Retry(2, backoff="5 ms"))) as engine:
        engine.send_many("in", ["late", "never", "fine"])
        engine.run_until_idle()
        delivered = engine.drain("out")
        assert texts(engine.drain("step.failure")) == ["never"]
    assert tries == ["late"] * 3 + ["never"] * 3 + ["fine"]
    assert texts(delivered) == ["late", "fine"]
    assert set(delivered[0].attributes) == {"uuid", "filename", "path"}


def test_run_without_timers_leaves_a_retry_waiting():
    flow = through(hr.Transform(lambda flowfile: 1 / 0), retry=hr.Retry(1, backoff="5 min"))
    with hr.Engine(None, flow) as engine:
        engine.send("in", "x")
        assert counts(engine.run_until_idle(PATIENCE, timers=False)) == {"in-step": 1}
        with pytest.raises(TimeoutError, match=r'"step" is waiting.*ZeroDivisionError'):
            engine.run_until_idle(0.05)


class Penalize(hr.Processor):
    def on_trigger(self, session):
        session.transfer([session.penalize(one) if one.text() == "slow" else one for one in session.get()])


def penalizing(penalty):
    flow = into(Penalize(), penalty=penalty)
    flow.add("next", UpdateAttribute({}))
    flow.connect("step", "next")
    return flow


def test_penalized_flowfile_lets_others_pass_and_stays_penalized_after_a_restart(state):
    with hr.Engine(state, penalizing("5 min")) as engine:
        engine.send_many("in", ["slow", "quick"])
        engine.run_until_idle(timers=False)
    with hr.Engine(state, penalizing("5 min")) as engine:
        engine.run_until_idle(timers=False)
        assert texts(engine.queue("step-next").peek()) == ["slow"]
        assert texts(engine.drain("next.success")) == ["quick"]


def test_run_waits_out_a_penalty():
    with hr.Engine(None, penalizing(0.2)) as engine:
        began = time.monotonic()
        engine.send("in", "slow")
        assert counts(engine.run_until_idle()) == {"next.success": 1}
        assert time.monotonic() - began > 0.195


def test_receive_respects_a_penalty_but_drain_takes_everything():
    with hr.Engine(None, through(Penalize(), penalty="5 min"), start=True) as engine:
        engine.send_many("in", ["slow", "quick"])
        assert collect(engine, 1) == ["quick"]
        assert texts(engine.drain("out")) == ["slow"]


def test_route_named_error_is_not_mistaken_for_poison():
    class Levels(Picky):
        relationships = ("success", "error")

        def on_trigger(self, session):
            session.transfer([one for one in session.get() if int(one.text())], "error")

    with hr.Engine(None, into(Levels(), retry=0)) as engine:
        engine.send("in", "1")
        assert engine.run_until_idle().healthy
        engine.send("in", "poison")
        assert counts(engine.run_until_idle()) == {"step.error": 1, "step.error.held": 1}


@pytest.mark.parametrize("is_native", [True, False])
def test_a_failure_that_loops_back_waits_out_its_penalty(tmp_path, is_native):
    (tmp_path / "taken").write_text("old")
    flow = hr.Flow()
    flow.input("in")
    flow.add("step", hr.processors.PutFile(tmp_path) if is_native else hr.Transform(lambda ff: 1 / 0))
    flow.connect("in", "step")
    flow.connect("step", "step", "failure")
    with hr.Engine(None, flow) as engine:
        engine.send("in", "new", {"filename": "taken"})
        assert engine.run_until_idle(timeout=5, timers=False).processors["step"].errors == 1
