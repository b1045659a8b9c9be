"""Writing to a Kafka topic from a full queue, beside a loop over the same client. It needs what `kafka` needs.

Messages have 100 bytes and no key. Each contender writes to a new topic, in order, and ends once all replicas have
acknowledged everything. A first message is not timed, since the client can wait up to a second over it. The
outcome is the number of messages in the topic.
"""

from functools import partial
from pathlib import Path

from benchmarks import servers
from benchmarks.items import CONTENT
from benchmarks.job import Job
from benchmarks.trial import Trial

PARTITIONS = 4


def prepare(data: Path, count: int) -> int:
    (data / "address").write_text(servers.kafka())
    # A new broker is slow over its first messages.
    bare(Trial("", count, data, data))
    return 1 + count


def _new_topic(trial: Trial) -> tuple[str, str]:
    address = (trial.data / "address").read_text()
    return address, servers.new_topic(address, PARTITIONS)


def _messages_in(address: str, topic: str) -> int:
    from confluent_kafka import Consumer, TopicPartition

    with Consumer({"bootstrap.servers": address, "group.id": topic}) as consumer:
        return sum(consumer.get_watermark_offsets(TopicPartition(topic, n), 30)[1] for n in range(PARTITIONS))


def headrace(trial: Trial, messages_each: int = 1) -> int:
    import headrace as hr
    from headrace.processors import PublishKafka, UpdateAttribute
    from headrace.services import Kafka3ConnectionService

    address, topic = _new_topic(trial)
    demarcator = "\n" if messages_each > 1 else None
    flow = hr.Flow()
    flow.add("kafka", Kafka3ConnectionService(address))
    flow.add("write", PublishKafka(topic, kafka_connection_service="kafka", message_demarcator=demarcator))
    flow.input("in")
    # It keeps the queue from the connected producer until the clock starts.
    flow.add("gate", UpdateAttribute({}))
    flow.connect("in", "gate")
    flow.connect("gate", "write")
    with hr.Engine(trial.work / "state", flow) as engine:
        engine.start("write")
        engine.send("in", CONTENT)
        engine.run_until_idle()
        counts = (min(messages_each, left) for left in range(trial.count, 0, -messages_each))
        engine.send_many("in", (b"\n".join([CONTENT] * count) for count in counts))
        with trial.timed(trial.count):
            engine.run_until_idle()
    return _messages_in(address, topic)


def bare(trial: Trial) -> int:
    from confluent_kafka import Producer

    address, topic = _new_topic(trial)
    settings = {
        "bootstrap.servers": address,
        "acks": "all",
        "enable.idempotence": True,
        "delivery.report.only.error": True,
        "queue.buffering.max.messages": 0,
    }
    with Producer(settings) as producer:
        producer.produce(topic, CONTENT)
        producer.flush()
        with trial.timed(trial.count):
            for _ in range(trial.count):
                producer.produce(topic, CONTENT)
            producer.flush()
    return _messages_in(address, topic)


JOB = Job(
    title="{count:,} messages of 100 bytes to Kafka",
    count=500_000,
    prepare=prepare,
    contenders={
        "headrace": headrace,
        "headrace, joined": partial(headrace, messages_each=1000),
        "a bare loop": bare,
    },
    targets=[],
    unit="messages",
)
