"""Data in and out of Python."""

import asyncio
import io
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import headrace as hr
import pytest
from flows import PATIENCE, collect, counts, numbers, pipe, texts, through
from headrace.processors import UpdateAttribute

LARGE = bytes(range(256)) * 12_000


@pytest.fixture
def engine(state):
    with hr.Engine(state, pipe(max_count=2)) as engine:
        yield engine


def test_flowfile_comes_back_as_it_was_sent(engine):
    uuid = engine.send("in", "café", {"seq": "1", "uuid": "forged"})
    with engine.receive("out") as batch:
        [flowfile] = batch
        assert (flowfile.uuid, flowfile.size, flowfile.text()) == (uuid, 5, "café")
        assert flowfile.read() == flowfile.open().read() == "café".encode()
        assert flowfile.attributes == {"uuid": uuid, "filename": uuid, "path": "./", "seq": "1"}
        assert isinstance(flowfile.attributes, Mapping)
        with pytest.raises(TypeError):
            flowfile.attributes["seq"] = "2"
    assert len(engine.queue("in-out")) == 0


@pytest.mark.parametrize(
    "wrap", [bytes, bytearray, memoryview, io.BytesIO, lambda data: iter([data[:9], data[9:]])]
)
@pytest.mark.parametrize("content", [b"", b"small", LARGE], ids=len)
def test_content_may_be_bytes_or_a_stream(engine, wrap, content):
    engine.send("in", wrap(content))
    assert engine.drain("out")[0].read() == content


def test_large_content_is_streamed_and_can_be_sought(engine):
    engine.send("in", LARGE)
    with engine.receive("out") as [flowfile], flowfile.open() as stream:
        assert stream.read(3) == LARGE[:3]
        stream.seek(-300, io.SEEK_END)
        assert stream.read() == LARGE[-300:]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((7,), "not int"), (({"a": 1},), "not dict"), (("x", {"seq": 1}), '"seq" must be str')],
)
def test_wrong_type_is_named_and_queues_nothing(engine, arguments, cause):
    with pytest.raises(TypeError, match=cause):
        engine.send("in", *arguments)
    assert len(engine.queue("out")) == 0


def test_a_send_takes_10_000_attributes_and_no_more(engine):
    attributes = dict.fromkeys(numbers(10_000), "")
    engine.send("in", "most", attributes)
    with pytest.raises(ValueError, match="limit of 10000"):
        engine.send_many("in", ["fine", ("too many", attributes | {"more": ""})])
    assert texts(engine.drain("out")) == ["most"]


def test_unknown_name_lists_the_known_ones(engine):
    with pytest.raises(KeyError, match=r'no input port "out".*in'):
        engine.send("out", "x")
    with pytest.raises(KeyError, match=r'"outt".*out'):
        engine.drain("outt")
    with pytest.raises(KeyError, match=r'"in-ou".*in-out'):
        engine.queue("in-ou")


@pytest.mark.parametrize("count", [2, 200_000])
def test_send_many_is_all_or_nothing(engine, count):
    def failing():
        yield from numbers(count)
        raise OSError("the source broke")

    with pytest.raises(OSError, match="the source broke"):
        engine.send_many("in", failing())
    assert engine.send_many("in", iter([b"a", (b"b", {"seq": "2"}), "c"])) == 3
    assert [(one.text(), one.attributes.get("seq")) for one in engine.drain("out")] == [
        ("a", None),
        ("b", "2"),
        ("c", None),
    ]


def test_send_many_takes_nothing_but_not_one_string(engine):
    assert engine.send_many("in", []) == 0
    with pytest.raises(TypeError, match="Use send"):
        engine.send_many("in", "abc")


def test_batch_is_kept_in_order_if_its_block_raises(engine):
    engine.send_many("in", numbers(5))
    with pytest.raises(ZeroDivisionError), engine.receive("out", limit=2) as batch:
        assert texts(batch) == ["0", "1"]
        raise ZeroDivisionError
    assert texts(engine.drain("out")) == numbers(5)


def test_receive_is_empty_after_its_timeout(engine):
    with engine.receive("out", timeout="10 ms") as batch:
        assert list(batch) == []


def test_rejected_flowfile_is_set_aside_and_can_be_requeued(engine):
    engine.send_many("in", numbers(3))
    with engine.receive("out") as batch:
        batch.reject(batch[1], "odd")
    assert counts(engine.status()) == {"out.rejected": 1}
    assert engine.queue("out.rejected").peek()[0].attributes["error.message"] == "odd"
    assert engine.queue("out.rejected").requeue(to="in-out") == 1
    [flowfile] = engine.drain("out")
    assert (flowfile.text(), flowfile.attributes.get("error.message")) == ("1", None)


def test_only_a_running_engine_applies_back_pressure_and_only_as_a_send_begins(engine):
    engine.start()
    engine.send_many("in", numbers(5))
    with pytest.raises(TimeoutError, match='"in-out" is full'):
        engine.send("in", "refused", timeout=0.01)
    engine.stop()
    engine.send("in", "5", timeout=0)
    assert texts(engine.drain("out")) == numbers(6)


def test_waiting_senders_go_on_as_room_is_made(engine):
    engine.start()
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(lambda: [engine.send("in", number) for number in numbers(20)])
        assert collect(engine, 20) == numbers(20)
        sending.result()


def test_concurrent_receivers_never_share_a_flowfile(engine):
    engine.send_many("in", numbers(4))
    with engine.receive("out", limit=2) as first, engine.receive("out", limit=3) as second:
        assert (texts(first), texts(second)) == (["0", "1"], ["2", "3"])


def test_repeated_dedupe_key_queues_nothing_even_after_delivery_and_a_restart(state):
    with hr.Engine(state, pipe()) as engine:
        uuid = engine.send("in", "a", dedupe_key="k")
        engine.send_many("in", ["b", "c"], dedupe_key="m")
        assert texts(engine.drain("out")) == ["a", "b", "c"]
    with hr.Engine(state, pipe()) as engine:
        assert engine.send("in", "a", dedupe_key="k") == uuid
        assert engine.send_many("in", ["b", "c"], dedupe_key="m") == 2
        engine.send("in", "d", dedupe_key="other")
        assert texts(engine.drain("out")) == ["d"]


def test_drained_content_outlives_the_engine(engine):
    engine.send("in", LARGE)
    [flowfile] = engine.drain("out")
    engine.close()
    assert flowfile.read() == LARGE


@pytest.mark.parametrize("content", [b"small", LARGE], ids=len)
def test_peeked_content_can_be_read_after_the_engine_has_closed(engine, content):
    engine.send("in", content)
    [flowfile] = engine.queue("out").peek()
    engine.close()
    assert flowfile.read() == content


def test_flowfile_can_be_sent_on_to_another_engine(engine):
    with hr.Engine(None, pipe()) as other:
        engine.send("in", LARGE, {"a": "1"})
        with engine.receive("out") as batch:
            other.send_many("in", batch)
        [flowfile] = other.drain("out")
    assert (flowfile.read(), flowfile.attributes["a"]) == (LARGE, "1")


def test_output_port_holds_back_a_service_but_never_a_run_until_idle():
    flow = through(UpdateAttribute({}))
    flow.output("narrow")
    flow.connect("step", "narrow", max_count=3)
    with hr.Engine(None, flow, start=True) as engine:
        engine.send_many("in", numbers(10))
        assert collect(engine, 3) == numbers(3)
        assert counts(engine.status()) == {"in-step": 7, "step-narrow": 3}
        assert counts(engine.run_until_idle(PATIENCE)) == {"step-out": 7, "step-narrow": 10}


def test_asyncio_sends_and_receives_without_blocking_its_loop(state):
    async def consume(engine):
        received = []
        while len(received) < 10:
            async with engine.receive_async("out", timeout=PATIENCE) as batch:
                received += texts(batch)
        return received

    async def main():
        async with hr.Engine(state, pipe(max_count=1), start=True) as engine:
            consumer = asyncio.create_task(consume(engine))
            for number in numbers(10):
                await engine.send_async("in", number)
            assert await consumer == numbers(10)
            await engine.send_async("in", "fills")
            with pytest.raises(TimeoutError, match="is full"):
                await engine.send_async("in", "refused", timeout=0.01)

    asyncio.run(main())


def test_cancelled_receive_loses_nothing(engine):
    async def main():
        async def wait_forever():
            async with engine.receive_async("out", timeout=None):
                await asyncio.Event().wait()

        task = asyncio.create_task(wait_forever())
        await asyncio.sleep(0.01)
        task.cancel()
        engine.send("in", "kept")
        async with engine.receive_async("out", timeout=PATIENCE) as batch:
            assert texts(batch) == ["kept"]

    asyncio.run(main())
