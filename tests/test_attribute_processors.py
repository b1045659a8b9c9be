"""The processors that read and write attributes, log, count and limit."""

import hashlib
import logging
import time

import headrace as hr
import pytest
from flows import into, texts
from headrace.processors import (
    AttributesToJSON,
    ControlRate,
    CryptographicHashContent,
    DuplicateFlowFile,
    LogAttribute,
    LogMessage,
    RetryFlowFile,
    RouteOnAttribute,
    UpdateAttribute,
)
from headrace.testing import Runner

DIVIDED = "${literal(6):divide(${n})}"


@pytest.mark.parametrize(
    ("processor", "queue"),
    [
        (UpdateAttribute({"share": DIVIDED}), "step.success"),
        (RouteOnAttribute({"some": "${literal(6):divide(${n}):gt(0)}"}), "step.some"),
        (LogMessage(DIVIDED), "step.success"),
        (LogAttribute(log_prefix=DIVIDED), "step.success"),
        (DuplicateFlowFile("${literal(0):divide(${n})}"), "step.success"),
    ],
)
def test_an_expression_that_fails_holds_that_flowfile_alone(processor, queue):
    with hr.Engine(None, into(processor)) as engine:
        engine.send_many("in", [(n, {"n": n}) for n in "102"])
        engine.run_until_idle(timers=False)
        assert texts(engine.queue(queue).peek()) == ["1", "2"]
        [held] = engine.queue("step.error").peek()
        assert "divide" in held.attributes["error.message"]


def test_a_failing_expression_keeps_order_if_the_step_is_to_block():
    with hr.Engine(None, into(UpdateAttribute({"share": DIVIDED}), on_error="block")) as engine:
        engine.send_many("in", [(n, {"n": n}) for n in "01"])
        assert engine.run_until_idle(timers=False).queues["in-step"].count == 2


def test_a_running_sum_survives_a_restart(state):
    total = {"sum": "${getStateValue('sum'):plus(${n})}"}
    processor = UpdateAttribute(total, store_state="Store state locally", stateful_variables_initial_value=0)
    for n in "12":
        with hr.Engine(state, into(processor)) as engine:
            engine.send("in", b"", {"n": n})
            engine.run_until_idle()
            sums = [ff.attributes["sum"] for ff in engine.queue("step.success").peek()]
    assert sums == ["1", "3"]


def test_deleting_everything_leaves_the_uuid():
    with Runner(UpdateAttribute(delete_attributes_expression=".*")) as runner:
        uuid = runner.enqueue(b"", {"a": "1"})
        assert dict(runner.run().output()[0].attributes) == {"uuid": uuid}


def test_pretty_json_is_laid_out_as_nifi_does_and_nested_numbers_stay_as_written():
    settings = {"destination": "flowfile-content", "json_handling_strategy": "NESTED", "pretty_print": True}
    with Runner(AttributesToJSON("a,b", **settings)) as runner:
        runner.enqueue(b"", {"a": "1", "b": "[2.50]"})
        assert texts(runner.run().output()) == ['{\n  "a" : "1",\n  "b" : [2.50]\n}']


def logged(caplog, count):
    deadline = time.monotonic() + 30
    while len(records := [r for r in caplog.records if r.getMessage().startswith("processor: ")]) < count:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return records


def test_every_message_of_a_burst_is_logged_at_its_level(caplog):
    caplog.set_level(logging.DEBUG, "headrace")
    with Runner(LogMessage("${n}", log_prefix="got ", log_level="${level}")) as runner:
        runner.engine.send_many("in", [(b"", {"n": str(n), "level": "warn"}) for n in range(3000)])
        runner.run()
        records = logged(caplog, 3000)
    assert {record.getMessage() for record in records} == {f"processor: got {n}" for n in range(3000)}
    assert {record.levelname for record in records} == {"WARNING"}


def test_only_the_chosen_attributes_are_logged(caplog):
    caplog.set_level(logging.INFO, "headrace")
    chosen = {"attributes_to_log_regular_expression": "a.*", "attributes_to_ignore": "api.key"}
    with Runner(LogAttribute(**chosen, log_payload=True, log_flowfile_properties=False)) as runner:
        runner.enqueue("body", {"age": "3", "api.key": "hidden", "b": "2"})
        runner.run()
        [record] = logged(caplog, 1)
    assert record.getMessage().endswith("-\nFlowFile Attribute Map Content\nKey: 'age'\n\tValue: '3'\nbody")


def test_a_retry_loop_ends_after_its_limit_with_a_penalty_each_time():
    flow = into(RetryFlowFile(2), penalty="50 ms")
    flow.connect("step", "step", "retry")
    with hr.Engine(None, flow) as engine:
        engine.send("in", b"")
        began = time.monotonic()
        status = engine.run_until_idle(timeout=30)
        assert time.monotonic() - began >= 0.09
        assert (status.processors["step"].flowfiles_in, status.queues["step.retries_exceeded"].count) == (
            3,
            1,
        )


@pytest.mark.parametrize("bits", [160, 256, 384, 512])
def test_large_content_is_hashed_whole(bits):
    content = bytes(range(256)) * 20_000
    with Runner(CryptographicHashContent(f"BLAKE2-{bits}")) as runner:
        runner.enqueue(content)
        found = runner.run().output()[0].attributes[f"content_BLAKE2-{bits}"]
    assert found == hashlib.blake2b(content, digest_size=bits // 8).hexdigest()


@pytest.mark.parametrize("grouping", [None, "g"])
def test_flowfiles_over_the_rate_follow_in_order_as_the_window_slides(grouping):
    limit = {"rate_control_criteria": "flowfile count", "maximum_rate": 2, "time_duration": "10 sec"}
    with Runner(ControlRate(**limit, grouping_attribute=grouping)) as runner:
        runner.enqueue("0")
        runner.run().advance("6 sec")
        runner.engine.send_many("in", list("12345"))
        runner.run()
        assert len(runner.engine.queue("in-processor")) == (0 if grouping else 4)
        assert [len(runner.advance(pause).output()) for pause in (3, 1, 5, 1, 10)] == [2, 3, 3, 4, 6]
        assert texts(runner.output()) == list("012345")


def test_a_flowfile_larger_than_the_rate_passes_and_is_paid_for():
    with Runner(ControlRate(maximum_rate="10 B", time_duration="1 sec")) as runner:
        runner.engine.send_many("in", [b"x" * 50, b"x"])
        assert [len(runner.run().advance(pause).output()) for pause in (4.9, 0.1)] == [1, 2]


def test_a_grouped_rate_limit_still_applies_back_pressure():
    with Runner(ControlRate(maximum_rate="1 B", grouping_attribute="g")) as runner:
        runner.engine.send_many("in", [b"x"] * 15_000)
        assert 10_000 <= runner.run().status.parked <= 11_000
