"""PublishKafka: a batch leaves the queue only once the brokers have acknowledged all of it."""

import codecs
import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from headrace._core import Expression, FlowFile, Session
from headrace._integrations.declaring import ByteCount, IntegrationProcessor, Rejected, Setting, fail
from headrace._integrations.kafka import Kafka3ConnectionService
from headrace._integrations.kafka_messages import ANY_PARTITION, Messages, checked_partition, checked_topic

if TYPE_CHECKING:
    from confluent_kafka import KafkaError, Producer

_BATCH_COUNT, _BATCH_BYTES = 10_000, 32 << 20
_DEFAULTS = {
    # As in Java's client, so that both put a key in the same partition.
    "partitioner": "murmur2_random",
    # A missing topic must show as such before the wait for acknowledgments ends.
    "topic.metadata.propagation.max.ms": 4000,
}
#: The errors that are the message's own fault.
_REJECTIONS = {
    "INVALID_RECORD",
    "MSG_SIZE_TOO_LARGE",
    "RECORD_LIST_TOO_LARGE",
    "TOPIC_EXCEPTION",
    "_UNKNOWN_PARTITION",
}
#: Those that are its fault if it chose its topic.
_TOPIC_REJECTIONS = {"TOPIC_AUTHORIZATION_FAILED", "UNKNOWN_TOPIC_OR_PART", "_UNKNOWN_TOPIC"}


@dataclass(frozen=True, slots=True)
class _Run:
    """Neighbours in a batch that went to the same topic, each as the same number of messages."""

    topic: str
    message_count: int
    positions: list[int]


class PublishKafka(IntegrationProcessor):
    """Sends each FlowFile to a Kafka topic, in order and at least once. While the brokers are away,
    FlowFiles wait. Needs `pip install 'headrace[kafka]'`."""

    package = "kafka.processors"
    input_requirement = "required"
    single_threaded = external_effects = True
    ends_by_default = ("success",)

    topic_name = Setting(Expression, "Topic Name", "The topic.", positional=True)
    kafka_connection_service = Setting(
        Kafka3ConnectionService, "Kafka Connection Service", "A Kafka3ConnectionService."
    )
    kafka_key = Setting(Expression, "Kafka Key", "The key. By default it is the attribute `kafka.key`.", None)
    kafka_key_attribute_encoding = Setting(
        str,
        "Kafka Key Attribute Encoding",
        "How the key is written there. `do-not-add` sends none.",
        "utf-8",
        choices=["utf-8", "hex", "do-not-add"],
    )
    partition = Setting(Expression, "partition", "The partition. By default the key decides.", None)
    flowfile_attribute_header_pattern = Setting(
        re.Pattern,
        "FlowFile Attribute Header Pattern",
        "The attributes whose whole name matches become headers.",
        None,
    )
    header_encoding = Setting(str, "Header Encoding", "The character set of headers' values.", "UTF-8")
    message_demarcator = Setting(
        Expression,
        "Message Demarcator",
        "Cuts the content into messages at this text. Empty ones are skipped.",
        None,
    )
    delivery_guarantee = Setting(
        str, "acks", "How many replicas must have a message.", "all", choices=["all", "1", "0"]
    )
    compression_type = Setting(
        str, "compression.type", "How to compress.", "none", choices=["none", "gzip", "snappy", "lz4", "zstd"]
    )
    max_request_size = Setting(ByteCount, "max.request.size", "The largest message.", "1 MB")
    transactions_enabled = Setting(
        bool,
        "Transactions Enabled",
        "Sends each batch as a transaction, so that readers see nothing of one that failed.",
        False,
        nifi_default="true",
    )
    transactional_id_prefix = Setting(
        str, "Transactional ID Prefix", "What its transactional id starts with.", None
    )
    failure_strategy = Setting(
        str,
        "Failure Strategy",
        "What becomes of a FlowFile that Kafka refuses. With `Rollback` it waits, and so do those behind it.",
        "Route to Failure",
        choices=["Route to Failure", "Rollback"],
    )
    outcomes = {
        "success": "FlowFiles that were sent, with `msg.count`.",
        "failure": "FlowFiles that Kafka will never take, such as those too large, with `error.message`.",
    }
    lacks = {
        "partitioner.class": "org.apache.kafka.clients.producer.internals.DefaultPartitioner",
        "Publish Strategy": "USE_VALUE",
        "Record Metadata Strategy": "*",
        "Record Reader|Record Writer|Record Key Writer|Message Key Field": None,
    }

    def on_start(self) -> None:
        codecs.lookup(self.header_encoding)
        if self.transactions_enabled and self.delivery_guarantee != "all":
            raise ValueError('transactions need the delivery_guarantee "all"')
        self._messages = Messages(
            self.kafka_key,
            self.kafka_key_attribute_encoding,
            self.flowfile_attribute_header_pattern,
            self.header_encoding,
            self.message_demarcator,
            int(self.max_request_size),
        )
        self._producer: Producer | None = None
        self._trouble = "no broker has answered"
        self._wait_seconds = self.kafka_connection_service.acknowledgment_wait_time.total_seconds()
        #: By position in the batch.
        self._errors: dict[int, KafkaError] = {}
        # One for each position, and kept, since new ones for every batch keep the garbage collector busy.
        self._error_callbacks: list[partial[None]] = []

    def on_trigger(self, session: Session) -> None:
        if self.transactions_enabled and "producer" not in session.state:
            # Under the same id, a restart aborts the transaction that a crash left open.
            session.state["producer"] = str(uuid.uuid4())
            return
        flowfiles = session.get(_BATCH_COUNT, _BATCH_BYTES)
        if not flowfiles:
            return
        try:
            sent, rejections = self._publish(self._producer or self._connect(session), flowfiles)
        except BaseException:
            self.on_stop()
            raise
        for position, reason in sorted(rejections.items()):
            fail(session, flowfiles[position], reason)
        for run in sent:
            done = [flowfiles[position] for position in run.positions if position not in rejections]
            address = self.kafka_connection_service.address_of(run.topic)
            session.transfer(done, attributes={"msg.count": str(run.message_count)}, sent_to=address)

    def on_stop(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            # What it still holds must not arrive after the next try.
            producer.purge()
            producer.close()

    def _connect(self, session: Session) -> "Producer":
        from confluent_kafka import Producer

        configuration = self.kafka_connection_service.configuration() | {
            "acks": self.delivery_guarantee,
            "compression.type": self.compression_type,
            "message.max.bytes": max(1000, int(self.max_request_size)),
            "delivery.report.only.error": True,
            "error_cb": self._note_trouble,
        }
        # Either keeps a resent message from overtaking another.
        order = {"enable.idempotence": True} if self.delivery_guarantee == "all" else {"max.in.flight": 1}
        if self.transactions_enabled:
            configuration["transactional.id"] = (self.transactional_id_prefix or "") + session.state[
                "producer"
            ]
        self._producer = Producer(_DEFAULTS | order | configuration)
        if self.transactions_enabled:
            self._producer.init_transactions(self._wait_seconds)
        return self._producer

    def _note_trouble(self, error: "KafkaError") -> None:
        if error.name() != "_ALL_BROKERS_DOWN":
            self._trouble = error.str()

    def _note_error(self, position: int, error: "KafkaError", message: object) -> None:
        self._errors.setdefault(position, error)

    def _publish(self, producer: "Producer", flowfiles: list[FlowFile]) -> tuple[list[_Run], dict[int, str]]:
        """What was handed to the producer, and by position why any FlowFile was rejected, then or later."""
        rejections: dict[int, str] = {}
        while True:
            if self.transactions_enabled:
                producer.begin_transaction()
            self._errors = {}
            sent, refused = self._send(producer, flowfiles, rejections)
            self._flush(producer)
            refused = self._with_refusals_of_brokers(flowfiles, refused)
            if refused and self.failure_strategy == "Rollback":
                raise Rejected(next(iter(refused.values())))
            rejections |= refused
            if self.transactions_enabled and refused:
                producer.abort_transaction(self._wait_seconds)
                continue
            if self.transactions_enabled:
                producer.commit_transaction(self._wait_seconds)
            return sent, rejections

    def _send(
        self, producer: "Producer", flowfiles: list[FlowFile], skipped: dict[int, str]
    ) -> tuple[list[_Run], dict[int, str]]:
        from confluent_kafka import KafkaException

        callbacks = self._error_callbacks
        callbacks += [partial(self._note_error, n) for n in range(len(callbacks), len(flowfiles))]
        runs, refused, run = [], {}, _Run("", 0, [])
        topic, varies = "", not self.topic_name.is_constant
        chooser, messages = self.partition, self._messages
        produce: Callable[..., None] = producer.produce
        for position, flowfile in enumerate(flowfiles):
            if position in skipped:
                continue
            try:
                if varies or not topic:
                    topic = checked_topic(self.topic_name.evaluate(flowfile))
                partition = checked_partition(chooser.evaluate(flowfile)) if chooser else ANY_PARTITION
                if messages.header_pattern:
                    produce = partial(producer.produce, headers=messages.headers_of(flowfile))
                key, on_error, count = messages.key_of(flowfile), callbacks[position], 0
                for value in messages.values_of(flowfile):
                    try:
                        produce(topic, value, key, partition, on_error)
                    except BufferError:
                        self._flush(producer)
                        produce(topic, value, key, partition, on_error)
                    count += 1
            except (Rejected, OverflowError, ValueError) as error:
                refused[position] = str(error)
            except KafkaException as error:
                self._errors.setdefault(position, error.args[0])
            else:
                if topic != run.topic or count != run.message_count:
                    runs.append(run := _Run(topic, count, []))
                run.positions.append(position)
        return runs, refused

    def _with_refusals_of_brokers(self, flowfiles: list[FlowFile], refused: dict[int, str]) -> dict[int, str]:
        """Raises for an error that is no FlowFile's fault."""
        errors = self._errors
        at_fault = _REJECTIONS if self.topic_name.is_constant else _REJECTIONS | _TOPIC_REJECTIONS
        refused |= {position: error.str() for position, error in errors.items() if error.name() in at_fault}
        # One refusal fails the rest of its transaction too.
        if errors.keys() - refused.keys() and not (self.transactions_enabled and refused):
            position = min(errors.keys() - refused.keys())
            topic = self.topic_name.evaluate(flowfiles[position])
            raise ConnectionError(f"Kafka did not take a message for {topic!r}: {errors[position].str()}")
        return refused

    def _flush(self, producer: "Producer") -> None:
        """Waits for as long as acknowledgments keep coming."""
        waiting = len(producer)
        while left := producer.flush(self._wait_seconds):
            if left >= waiting:
                servers = self.kafka_connection_service.bootstrap_servers
                raise ConnectionError(f"Kafka at {servers} cannot be reached: {self._trouble}")
            waiting = left
