"""Reading a Kafka topic, beside loops over the same client. tools/fetch_kafka.sh fetches the broker.

Messages have 100 bytes and a key, in four partitions. Each contender joins a new group, and ends once it has
committed every offset. The outcome is the number of bytes that it got.
"""

import os
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import servers
from benchmarks.items import CONTENT
from benchmarks.job import Job
from benchmarks.targets import Growth
from benchmarks.trial import Trial

BARE = "a bare loop"


def prepare(data: Path, count: int) -> int:
    from confluent_kafka import Producer

    address = servers.kafka()
    topic = servers.new_topic(address, 4)
    (data / "topic").write_text(f"{address} {topic}")
    settings = {"enable.idempotence": True, "queue.buffering.max.messages": 0}
    with Producer({"bootstrap.servers": address, **settings}) as producer:
        for number in range(count):
            producer.produce(topic, CONTENT, b"key %d" % (number % 1000))
    # A new broker takes a while over its first group.
    bare(Trial("", count, data, data))
    return count * len(CONTENT)


def headrace(trial: Trial, **properties: Any) -> int:
    import confluent_kafka  # noqa: F401
    import headrace as hr
    from headrace.processors import ConsumeKafka
    from headrace.services import Kafka3ConnectionService

    address, topic = (trial.data / "topic").read_text().split()
    flow = hr.Flow()
    flow.add("kafka", Kafka3ConnectionService(address))
    flow.add(
        "read", ConsumeKafka(topic, kafka_connection_service="kafka", group_id=uuid.uuid4().hex, **properties)
    )
    flow.output("out")
    flow.connect("read", "out")
    with hr.Engine(trial.work / "state", flow) as engine:
        with trial.timed(trial.count):
            engine.run_until_idle()
        return engine.status().queues["read-out"].size


def _loop(trial: Trial, step: Callable[[Any], tuple[int, int]]) -> int:
    """`step` takes some messages, and returns their number and their size."""
    from confluent_kafka import Consumer

    address, topic = (trial.data / "topic").read_text().split()
    settings = {
        "bootstrap.servers": address,
        "group.id": uuid.uuid4().hex,
        "auto.offset.reset": "earliest",
        # As in ConsumeKafka. By default it would stall for a second whenever its read-ahead is full.
        "fetch.queue.backoff.ms": 10,
    }
    count = size = 0
    with trial.timed(trial.count), Consumer(settings) as consumer:
        consumer.subscribe([topic])
        while count < trial.count:
            messages, taken = step(consumer)
            count, size = count + messages, size + taken
    return size


def bare(trial: Trial) -> int:
    """The quickest that the client goes. It keeps nothing."""

    def step(consumer: Any) -> tuple[int, int]:
        messages = consumer.consume(10_000, 0.01)
        return len(messages), sum(len(message.value()) for message in messages)

    return _loop(trial, step)


def polling(trial: Trial) -> int:
    """The loop of the client's own examples. It keeps nothing."""

    def step(consumer: Any) -> tuple[int, int]:
        count = size = 0
        while count < 10_000 and (message := consumer.poll(0.01)) is not None:
            count, size = count + 1, size + len(message.value())
        return count, size

    return _loop(trial, step)


def syncing(trial: Trial) -> int:
    with (trial.work / "log").open("wb", buffering=0) as log:

        def step(consumer: Any) -> tuple[int, int]:
            messages = consumer.consume(10_000, 0.01)
            size = log.write(b"".join([message.value() for message in messages]))
            os.fsync(log.fileno())
            return len(messages), size

        return _loop(trial, step)


JOB = Job(
    title="{count:,} messages of 100 bytes from Kafka",
    count=1_000_000,
    prepare=prepare,
    contenders={
        "headrace": headrace,
        "headrace, joined": partial(headrace, message_demarcator=""),
        BARE: bare,
        "a bare loop of poll()": polling,
        "a loop that syncs the values": syncing,
    },
    targets=[Growth(1.3, BARE)],
    unit="messages",
)
