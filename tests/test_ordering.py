"""EnforceOrder."""

import random
import subprocess
import sys
import time
from collections import defaultdict
from datetime import timedelta
from itertools import islice

import headrace as hr
import pytest
from flows import into
from harness import wait_until
from headrace.processors import EnforceOrder, RetryFlowFile, UpdateAttribute
from headrace.testing import Runner, _EngineOnTestTime


def ordered_flow(**settings):
    """Successes and overtakers share one connection, so their order can be seen."""
    flow = hr.Flow()
    flow.input("in")
    flow.output("out")
    flow.add("order", EnforceOrder("seq", **settings), penalty="20 ms")
    flow.connect("in", "order")
    flow.connect("order", "out", ["success", "timeout"])
    return flow


def numbered(numbers, **attributes):
    return [(b"", {"seq": str(number), **attributes}) for number in numbers]


def numbers(flowfiles):
    return [int(flowfile.attributes["seq"]) for flowfile in flowfiles]


def results(flowfiles):
    return [(int(ff.attributes["seq"]), ff.attributes["EnforceOrder.result"]) for ff in flowfiles]


def feed(runner, numbers, **attributes):
    runner.engine.send_many("in", numbered(numbers, **attributes))
    return runner.run()


@pytest.mark.parametrize("is_looped", [False, True])
def test_the_awaited_flowfile_gets_in_past_more_waiters_than_a_queue_holds(state, is_looped):
    flow = ordered_flow(initial_order=1)
    if is_looped:
        flow.connect("order", "order", "wait")
    with hr.Engine(state, flow) as engine:
        engine.send_many("in", numbered(range(2, 20_001)))
        status = engine.run_until_idle(timers=False).processors["order"]
        assert status.parked == 19_999
        assert status.details == {"group default": "waiting for 1", "stalled_groups": "1"}
        assert len(engine.state("order")) == 2

        engine.send("in", b"", {"seq": "1"})
        status = engine.run_until_idle(timeout=60).processors["order"]
        assert numbers(engine.drain("out")) == list(range(1, 20_001))
        assert (status.parked, status.details) == (0, {})


def test_waiting_takes_no_triggers_writes_no_lineage_and_holds_up_no_other_group():
    with Runner(EnforceOrder("seq", group_identifier="${device}")) as runner:
        triggers = feed(runner, [1, 2], device="stalled").status.triggers
        assert runner.advance("9 min").status.triggers == triggers
        assert not runner.engine.provenance(component="processor")
        assert numbers(feed(runner, [1, 0], device="other").output()) == [0, 1]
        assert runner.status.details["group stalled"] == "waiting for 0"


def test_a_gap_times_out_without_new_input_and_its_latecomer_is_skipped():
    with Runner(EnforceOrder("seq", initial_order=1)) as runner:
        feed(runner, [1, 4, 3]).advance("599999 ms")
        assert runner.output("overtook") == []
        three, four = runner.advance("1 ms").output("overtook")
        assert numbers([three, four]) == [3, 4]
        assert three.attributes["EnforceOrder.expectedOrder"] == "2"
        [event] = runner.engine.provenance(type="ROUTE", uuid=three.uuid)
        assert event.details == "overtook: gave up on 2"
        assert numbers(feed(runner, [2, 5]).output("skipped")) == [2]
        assert numbers(runner.output()) == [1, 5]


def test_a_timeout_leaves_nothing_lower_behind_and_takes_nothing_higher_across_a_gap():
    with Runner(EnforceOrder("seq", batch_count=1)) as runner:
        feed(runner, [5]).advance("9 min")
        feed(runner, [2, 6, 8]).advance("1 min")
        assert (numbers(runner.output("overtook")), numbers(runner.output())) == ([2, 5], [6])
        assert numbers(runner.advance("9 min").output("overtook")) == [2, 5, 8]


def test_a_steady_trickle_behind_a_gap_keeps_the_state_small_and_no_deadline_early():
    with Runner(EnforceOrder("seq", wait_timeout="320 sec")) as runner:
        for second in range(300):
            feed(runner, [2 * second + 1]).advance("1 sec")
        assert len(runner.state["default.waiting"].split()) <= 64
        for second in range(0, 300, 20):
            count = len(runner.advance("20 sec").output("overtook"))
            assert second - 10 <= count <= second + 1


def test_a_restart_neither_loses_waiters_nor_resets_their_clock_nor_counts_the_downtime(state):
    open_seconds, waiting = 0, []
    for arrivals in ([1, 3], [4]):
        began = time.monotonic()
        with hr.Engine(state, ordered_flow(initial_order=1, wait_timeout="1 day")) as engine:
            time.sleep(0.005)
            engine.send_many("in", numbered(arrivals))
            engine.run_until_idle(timers=False)
            waiting.append(engine.state("order")["default.waiting"].split())
        open_seconds += time.monotonic() - began
        time.sleep(0.5)
    assert waiting[1][0] == waiting[0][0]
    three_ms, four_ms = (int(entries[-1].partition("@")[2]) for entries in waiting)
    assert 0 < four_ms - three_ms <= open_seconds * 1000 + 2
    with hr.Engine(state, ordered_flow(initial_order=1, wait_timeout="1 ms")) as engine:
        engine.run_until_idle(timeout=30)
        assert results(engine.drain("out"))[:2] == [(1, "success"), (3, "overtook")]
        assert engine.state("order") == {"default.target": "5"}


def test_numbers_are_64_bit_and_the_last_one_ends_the_group():
    last = 2**63 - 1
    with Runner(EnforceOrder("seq", initial_order="${first}", group_identifier="${first}")) as runner:
        for first in (-2, 9, 2**31 - 1, 3_000_000_000, last - 2):
            for number in (first + 2, first + 1, first):
                feed(runner, [number], first=str(first))
            assert numbers(runner.output()[-3:]) == [first, first + 1, first + 2]
        feed(runner, [last, -last - 1, last + 1], first=str(last - 2))
        assert numbers(runner.output("skipped")) == [-last - 1, last]
        assert numbers(runner.output("failure")) == [last + 1]


def test_a_bad_number_fails_alone_with_a_reason():
    with Runner(EnforceOrder("seq", maximum_order=1)) as runner:
        runner.enqueue()
        feed(runner, ["abc", "1.5", 2, 1, 0, 1])
        assert [ff.attributes["EnforceOrder.detail"] for ff in runner.output("failure")] == [
            'it has no attribute "seq"',
            'seq is "abc", not a 64-bit integer',
            'seq is "1.5", not a 64-bit integer',
            "2 is above the maximum order, 1",
        ]
        assert (numbers(runner.output()), numbers(runner.output("skipped"))) == ([0, 1], [1])


def test_a_bad_maximum_does_not_spoil_its_group():
    with Runner(EnforceOrder("seq", maximum_order="${last}")) as runner:
        feed(runner, [0], last="oops")
        assert numbers(feed(runner, [0], last="5").output()) == [0]


def test_a_second_ordering_step_starts_its_own_clock_and_clears_the_first_ones_remarks():
    earlier = {"EnforceOrder.startedAt": "1", "EnforceOrder.waitingSince": "first@0"}
    earlier |= {"EnforceOrder.result": "skipped", "EnforceOrder.detail": "late"}
    with Runner(EnforceOrder("seq")) as runner:
        feed(runner.advance("1 hour"), [1], **earlier).advance("9 min")
        _, one = feed(runner, [0]).output()
        assert int(one.attributes["EnforceOrder.startedAt"]) > 1
        assert not {"EnforceOrder.detail", "EnforceOrder.waitingSince"} & set(one.attributes)


def test_a_flowfile_that_waited_an_hour_at_one_step_waits_its_full_time_at_the_next():
    flow = hr.Flow()
    flow.input("in")
    flow.add("first", EnforceOrder("seq", wait_timeout="1 hour"))
    flow.add("second", EnforceOrder("seq", wait_timeout="10 min"))
    flow.output("out")
    for source, destination in [("first", "second"), ("second", "out")]:
        flow.connect(source, destination, ["success", "overtook"])
    flow.connect("in", "first")
    with _EngineOnTestTime(None, flow) as engine:
        engine.send_many("in", numbered([1]))
        for minutes, parked in [(0, [1, 0]), (60, [0, 1]), (9, [0, 1]), (1, [0, 0])]:
            engine._core.advance_clock(timedelta(minutes=minutes))
            processors = engine.run_until_idle(timers=False).processors
            assert [processors[name].parked for name in ("first", "second")] == parked
        assert results(engine.drain("out")) == [(1, "overtook")]


def test_idle_groups_expire_but_never_while_flowfiles_wait_or_arrive():
    processor = EnforceOrder("seq", group_identifier="${g}", inactive_timeout="1 min", wait_timeout="1 hour")
    with Runner(processor) as runner:
        runner.engine.send_many("in", ((b"", {"seq": "0", "g": str(n)}) for n in range(100_000)))
        feed(runner, [0, 2], g="waits")
        for _ in range(3):
            feed(runner, [0], g="repeats").advance("40 sec")
        assert {key.rpartition(".")[0] for key in runner.state} == {"waits", "repeats"}
        assert numbers(runner.output("skipped")) == [0, 0]
        assert feed(runner, [1], g="waits").status.parked == 0
        assert runner.advance("1 min").state == {}


def test_running_until_idle_waits_neither_for_expiry_nor_for_a_gap_that_has_filled(state):
    for number in (1, 0, 2):
        with hr.Engine(state, ordered_flow(inactive_timeout="30 min")) as engine:
            engine.send_many("in", numbered([number]))
            status = engine.run_until_idle(timers=number != 1, timeout=20)
    assert status.queues["order-out"].count == 3


def test_running_until_idle_does_not_end_while_flowfiles_wait_behind_a_gap():
    with hr.Engine(None, ordered_flow(wait_timeout="1 hour")) as engine:
        engine.send_many("in", numbered([0, 2]))
        engine.run_until_idle(timers=False)
        with pytest.raises(TimeoutError, match='"order" is'):
            engine.run_until_idle(0.2)
        engine.update(ordered_flow(wait_timeout="1 sec"))
        engine.run_until_idle(timeout=60)
        assert results(engine.drain("out")) == [(0, "success"), (2, "overtook")]


def test_clearing_the_state_starts_again_without_stranding_what_is_parked():
    with Runner(EnforceOrder("seq")) as runner:
        feed(runner, [0, 1, 3])
        runner.engine.clear_state("processor")
        assert numbers(feed(runner, [0, 1, 2]).output()) == [0, 1, 0, 1, 2, 3]


def test_clearing_the_state_lets_go_of_what_is_now_in_turn():
    with _EngineOnTestTime(None, ordered_flow()) as engine:
        engine.send_many("in", numbered([1, 2]))
        engine.run_until_idle(timers=False)
        engine.update(ordered_flow(initial_order=1))
        engine.run_until_idle(timers=False)
        engine.clear_state("order")
        engine.run_until_idle(timers=False)
        assert results(engine.drain("out")) == [(1, "success"), (2, "success")]


def test_purging_a_stray_number_leaves_the_target_where_it_was():
    with Runner(EnforceOrder("seq")) as runner:
        feed(runner, [0, 999_999]).engine.queue("processor.parked").purge()
        assert runner.run().status.details == {}
        assert numbers(feed(runner.advance("1 hour"), [1, 2]).output()) == [0, 1, 2]


def test_a_purge_does_not_make_a_busy_group_inactive():
    with Runner(EnforceOrder("seq", inactive_timeout="5 min")) as runner:
        feed(runner, [999_999])
        for number in range(7):
            feed(runner.advance("1 min"), [number])
        runner.engine.queue("processor.parked").purge()
        assert numbers(feed(runner.run(), [7]).output()) == list(range(8))


def test_what_is_parked_follows_a_change_of_groups():
    with _EngineOnTestTime(None, ordered_flow()) as engine:
        engine.send_many("in", numbered([2, 3], device="a"))
        engine.run_until_idle(timers=False)
        engine.update(ordered_flow(group_identifier="${device}"))
        engine.send_many("in", numbered([1, 0, 4], device="a"))
        status = engine.run_until_idle(timers=False).processors["order"]
        assert (results(engine.drain("out")), status.details) == ([(n, "success") for n in range(5)], {})


def held_up(items, **settings):
    """What comes out if the consumer pauses for an hour, once its queue is full."""
    flow = into(EnforceOrder("seq", **settings))
    flow.output("out")
    flow.connect("step", "out", ["success", "overtook", "skipped"], max_count=100)
    with _EngineOnTestTime(None, flow) as engine:
        engine.send_many("in", items)
        engine.start()
        wait_until(lambda: len(engine.queue("step-out")) >= 100)
        engine._core.advance_clock(timedelta(hours=1))
        received = []
        while len(received) < len(items):
            with engine.receive("out", timeout=30) as batch:
                assert batch
                received += results(batch)
        return received


def test_a_group_whose_input_is_held_up_is_not_inactive():
    expected = [*((n, "success") for n in range(500)), (0, "skipped")]
    assert held_up(numbered([*range(500), 0]), inactive_timeout="30 min") == expected


def test_a_number_that_is_queued_is_not_given_up():
    items = numbered([1], g="a") + numbered(range(500), g="b") + numbered([0], g="a")
    assert held_up(items, group_identifier="${g}")[-2:] == [(0, "success"), (1, "success")]


def test_a_busy_input_does_not_pass_for_one_that_is_still_to_be_read():
    flow = into(EnforceOrder("seq", group_identifier="${g}", batch_count=10))
    flow.input("busy")
    flow.output("out")
    flow.connect("busy", "step")
    flow.connect("step", "out", ["success", "overtook", "skipped"], max_count=10)
    with _EngineOnTestTime(None, flow) as engine:
        engine.send_many("in", numbered([1], g="a") + numbered(range(500), g="b") + numbered([0], g="a"))
        engine.start()
        wait_until(lambda: len(engine.queue("step-out")) >= 10)
        engine._core.advance_clock(timedelta(hours=1))
        busy, received = iter(range(10**9)), []
        while len(received) < 2:
            engine.send_many("busy", numbered(islice(busy, 10), g="c"))
            with engine.receive("out", timeout=30) as batch:
                received += results(one for one in batch if one.attributes["g"] == "a")
    assert received == [(0, "success"), (1, "success")]


def test_a_penalized_flowfile_on_another_input_holds_up_no_timeout():
    flow = into(EnforceOrder("seq", group_identifier="${g}", batch_count=10))
    flow.input("slow")
    flow.add("penalize", RetryFlowFile(), penalty="1 day")
    flow.output("out")
    flow.connect("slow", "penalize")
    flow.connect("penalize", "step", "retry")
    flow.connect("step", "out", ["success", "overtook"], max_count=10)
    with _EngineOnTestTime(None, flow) as engine:
        busy, received = iter(range(10**9)), []
        engine.send("slow", b"")
        engine.send_many("in", numbered([1], g="a") + numbered(islice(busy, 100), g="b"))
        engine.start()
        wait_until(lambda: len(engine.queue("step-out")) >= 10 and len(engine.queue("penalize-step")))
        engine._core.advance_clock(timedelta(hours=1))
        while (1, "overtook") not in received:
            assert len(received) < 1000
            with engine.receive("out", timeout=30) as batch:
                received += results(batch)
                engine.send_many("in", numbered(islice(busy, len(batch)), g="b"))


def test_a_long_release_keeps_to_back_pressure(state):
    flow = ordered_flow()
    with hr.Engine(state, flow) as engine:
        engine.send_many("in", numbered(range(25_000, -1, -1)))
        engine.start()
        received = []
        while len(received) <= 25_000:
            assert len(engine.queue("order-out")) <= 11_000
            with engine.receive("out", limit=500, timeout=30) as batch:
                assert batch
                received += numbers(batch)
    assert received == list(range(25_001))


def test_a_backlog_that_is_parked_on_disk_leaves_in_order_without_waiting_for_a_timeout(state):
    count, groups = 120_000, 40
    shuffled = random.Random(0).sample(range(count), count)
    with hr.Engine(state, ordered_flow(group_identifier="${g}")) as engine:
        engine.send_many(
            "in", ((bytes(500), {"seq": str(n // groups), "g": str(n % groups)}) for n in shuffled)
        )
        engine.send_many("in", numbered([0, 2999], g="7"))
        assert engine.run_until_idle(timers=False, timeout=100).processors["order"].parked == 0
        received = defaultdict(list)
        for flowfile in engine.drain("out"):
            received[flowfile.attributes["g"]].append(int(flowfile.attributes["seq"]))
        assert sorted(numbers(engine.drain("order.skipped"))) == [0, 2999]
    assert list(received.values()) == [list(range(count // groups))] * groups


def test_waiters_keep_their_order_and_their_clock_after_months_of_running():
    with Runner(EnforceOrder("seq", wait_timeout="30 days")) as runner:
        feed(runner, [256, 255], tag="early").advance("29 days")
        feed(runner, [65_536, 256], tag="late").advance("1 day")
        assert [ff.attributes["tag"] for ff in runner.output("overtook") + runner.output("skipped")] == [
            "early",
            "early",
            "late",
        ]
        assert numbers(runner.advance("29 days").output("overtook")) == [255, 256, 65_536]


def with_detour(flow):
    flow.add("detour", UpdateAttribute({"laps": "${laps:replaceNull(0):plus(1)}"}))
    flow.connect("order", "detour", "wait")
    flow.connect("detour", "order")
    return flow


def test_early_flowfiles_go_penalized_to_another_processor_and_still_leave_in_order(state):
    with _EngineOnTestTime(state, with_detour(ordered_flow(wait_timeout="300 ms", batch_count=2))) as engine:
        engine.send_many("in", numbered([0, *range(20, 1, -2)]))
        for _ in range(32):
            engine.run_until_idle(timers=False)
            engine._core.advance_clock(timedelta(milliseconds=10))
        flowfiles = engine.drain("out")
        assert results(flowfiles) == [(0, "success"), *((n, "overtook") for n in range(2, 21, 2))]
        assert {ff.attributes["laps"] for ff in flowfiles[1:]} == {"15"}  # a penalty of 20 ms each
        assert engine.state("order") == {"default.target": "21"}


def test_mistakes_in_the_flow_are_refused():
    flow = hr.Flow()
    flow.input("in")
    flow.add("order", EnforceOrder("seq"))
    flow.connect("in", "order")
    with pytest.raises(hr.InvalidFlowError, match='connect or terminate its relationship "overtook"'):
        hr.Engine(None, flow)
    with pytest.raises(hr.InvalidFlowError, match='initial_order: "one" is not a whole number'):
        hr.Engine(None, ordered_flow(initial_order="one"))


class Model:
    """One group, in the plainest way."""

    def __init__(self):
        self.target, self.waiting, self.left = 0, [], []

    def release(self, overdue=-1):
        self.waiting.sort()
        while self.waiting and self.waiting[0][0] <= max(self.target, overdue):
            number, _, tag = self.waiting.pop(0)
            result = "skipped" if number < self.target else "overtook" if number <= overdue else "success"
            self.left.append((result, tag))
            self.target = max(self.target, number + 1)

    def tick(self, now, timeout):
        self.release(max((number for number, since, _ in self.waiting if since + timeout <= now), default=-1))


@pytest.mark.parametrize("seed", range(25))
def test_any_arrivals_and_pauses_give_what_a_simple_model_gives(seed):
    chance, models, now, tag = random.Random(seed), defaultdict(Model), 0, 0
    settings = {"wait_timeout": 10, "batch_count": chance.choice([1, 3, 1000])}
    with Runner(EnforceOrder("seq", group_identifier="${g}", **settings)) as runner:
        for _ in range(60):
            for _ in range(chance.randrange(12)):
                group, tag = chance.choice(["a", "a.b", "ab", "é" * 20]), tag + 1
                number = max(0, models[group].target + chance.randrange(-1, 9))
                runner.enqueue(str(tag), {"seq": str(number), "g": group})
                models[group].waiting.append((number, now, tag))
                models[group].release()
            runner.run()
            for _ in range(chance.choice([0, 1, 1, 4, 11])):
                now += 1
                runner.advance(1)
                for model in models.values():
                    model.tick(now, 10)
        for result in ("success", "overtook", "skipped"):
            arrange = sorted if result == "skipped" else list
            for group, model in models.items():
                tags = [int(ff.text()) for ff in runner.output(result) if ff.attributes["g"] == group]
                assert arrange(tags) == arrange(tag for how, tag in model.left if how == result)
        assert runner.status.parked == sum(len(model.waiting) for model in models.values())


KILLED = """
import os, sys, headrace as hr
engine = hr.Engine(sys.argv[1], start=True)
while engine.status().processors["order"].flowfiles_out < int(sys.argv[2]):
    pass
os.kill(os.getpid(), 9)
"""


def test_kills_in_mid_stream_leave_no_gap_repeat_or_swap(state):
    count, groups = 30_000, "abc"
    items = [item for group in groups for item in numbered(range(count), g=group)]
    chance = random.Random(1)
    items.sort(key=lambda item: int(item[1]["seq"]) + chance.randrange(5000))
    with hr.Engine(state, ordered_flow(group_identifier="${g}", batch_count=200)) as engine:
        engine.send_many("in", items)
    received = []
    for progress in (1, 2500, 6000, 1, 9000):
        killed = subprocess.run([sys.executable, "-c", KILLED, state, str(progress)], timeout=60)
        assert killed.returncode == -9
        with hr.Engine(state) as engine:
            received += engine.drain("out")
    assert 0 < len(received) < len(items)
    with hr.Engine(state) as engine:
        status = engine.run_until_idle(timeout=60)
        received += engine.drain("out")
    assert status.queues["order.skipped"].count == 0
    for group in groups:
        assert numbers(ff for ff in received if ff.attributes["g"] == group) == list(range(count))


KILLED_WHILE_PARKING = """
import os, sys, headrace as hr
engine = hr.Engine(sys.argv[1], start=True)
while engine.status().processors["order"].parked < int(sys.argv[2]):
    pass
engine.send("in", "", {"seq": "not a number", "g": "sync"})
os.kill(os.getpid(), 9)
"""


def test_a_deep_shuffle_of_many_groups_comes_out_whole_through_kills(state):
    count, groups = 300_000, [f"a name that is longer than a short key {n}" for n in range(3)] + ["1", "10"]
    # The first number of each group comes last, so everything is parked before anything may leave.
    positions = random.Random(0).sample(range(5, count), count - 5)
    with hr.Engine(state, ordered_flow(group_identifier="${g}")) as engine:
        engine.send_many("in", ((str(n), {"seq": str(n // 5), "g": groups[n % 5]}) for n in positions))
    for parked in (120_000, 220_000):
        killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_PARKING, state, str(parked)])
        assert killed.returncode == -9
    with hr.Engine(state) as engine:
        engine.send_many("in", ((str(n), {"seq": "0", "g": groups[n]}) for n in range(5)))
        engine.run_until_idle()
        left = defaultdict(list)
        for flowfile in engine.drain("out"):
            left[flowfile.attributes["g"]].append(int(flowfile.text()))
        story = [event.type for event in engine.lineage(flowfile.uuid).events]
    assert left == {group: list(range(n, count, 5)) for n, group in enumerate(groups)}
    assert story == ["RECEIVE", "ATTRIBUTES_MODIFIED", "ROUTE", "DROP"]


def test_a_deep_wait_times_out_while_other_input_stays_queued(state):
    flow = hr.Flow()
    flow.input("in")
    flow.output("out")
    flow.add("order", EnforceOrder("seq", group_identifier="${g}", wait_timeout="3 sec"))
    flow.connect("in", "order")
    flow.connect("order", "out", max_count=10)
    flow.terminate("order", "overtook")
    with hr.Engine(state, flow) as engine:
        engine.send_many("in", numbered(range(1, 60_001), g="stalled"))
        engine.run_until_idle(timers=False)
        busy = iter(range(10**9))
        engine.send_many("in", numbered(islice(busy, 500), g="busy"))
        engine.start()
        deadline = time.monotonic() + 60
        while engine.status().processors["order"].parked >= 60_000:
            assert time.monotonic() < deadline
            with engine.receive("out", limit=10, timeout=10) as batch:
                engine.send_many("in", numbered(islice(busy, len(batch)), g="busy"))
        assert len(engine.queue("in-order")) > 0
