"""PublishKafka: a batch leaves the queue only once the brokers have acknowledged all of it."""

import codecs
import re
import uuid
from collections.abc import Iterator
from functools import cache, partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

from headrace._core import Expression, FlowFile, Session
from headrace._integrations.declaring import ByteCount, IntegrationProcessor, Rejected, Setting, fail
from headrace._integrations.kafka import KEY_ENCODING, Kafka3ConnectionService

if TYPE_CHECKING:
    from confluent_kafka import KafkaError, Producer

_BATCH_COUNT, _BATCH_BYTES = 10_000, 32 << 20
_ANY_PARTITION = -1
_TOPIC = re.compile(r"[\w.-]{1,249}", re.ASCII)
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
        self._producer: Producer | None = None
        self._trouble = "no broker has answered"
        self._wait_seconds = self.kafka_connection_service.acknowledgment_wait_time.total_seconds()
        #: By position in the batch.
        self._errors: dict[int, KafkaError] = {}
        # One for each position, and kept, since new ones for every batch keep the garbage collector busy.
        self._error_callback = cache(partial(partial, self._note_error))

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
        taken = (position for position in sent if position not in rejections)
        for (address, count), positions in groupby(taken, sent.__getitem__):
            run, attributes = [flowfiles[position] for position in positions], {"msg.count": str(count)}
            for flowfile in run:
                session.put_attributes(flowfile, attributes)
                session.note(flowfile, "SEND", address)
            session.transfer(run)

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

    def _publish(
        self, producer: "Producer", flowfiles: list[FlowFile]
    ) -> tuple[dict[int, tuple[str, int]], dict[int, str]]:
        """By position: where each FlowFile went and as how many messages, or why it was rejected."""
        rejections: dict[int, str] = {}
        while True:
            if self.transactions_enabled:
                producer.begin_transaction()
            rest = {n: flowfile for n, flowfile in enumerate(flowfiles) if n not in rejections}
            sent, refused = self._send_all(producer, rest)
            if refused and self.failure_strategy == "Rollback":
                raise Rejected(next(iter(refused.values())))
            rejections |= refused
            if self.transactions_enabled and refused:
                producer.abort_transaction(self._wait_seconds)
                continue
            if self.transactions_enabled:
                producer.commit_transaction(self._wait_seconds)
            return sent, rejections

    def _send_all(
        self, producer: "Producer", flowfiles: dict[int, FlowFile]
    ) -> tuple[dict[int, tuple[str, int]], dict[int, str]]:
        from confluent_kafka import KafkaException

        errors = self._errors = {}
        sent, refused = {}, {}

        @cache
        def outcome(topic: str, count: int) -> tuple[str, int]:
            return self.kafka_connection_service.address_of(topic), count

        is_plain = not (self.partition or self.flowfile_attribute_header_pattern or self.message_demarcator)
        send, checked = self._send_plain if is_plain else self._send, None
        for position, flowfile in flowfiles.items():
            try:
                if (topic := self.topic_name.evaluate(flowfile)) != checked:
                    if not _TOPIC.fullmatch(topic):
                        raise Rejected(f"{topic!r} is not a valid name for a topic")
                    checked = topic
                sent[position] = outcome(
                    topic, send(producer, topic, flowfile, self._error_callback(position))
                )
            except (Rejected, OverflowError, ValueError) as error:
                refused[position] = str(error)
            except KafkaException as error:
                errors.setdefault(position, error.args[0])
        self._flush(producer)
        at_fault = _REJECTIONS if self.topic_name.is_constant else _REJECTIONS | _TOPIC_REJECTIONS
        refused |= {position: error.str() for position, error in errors.items() if error.name() in at_fault}
        # One refusal fails the rest of its transaction too.
        if errors.keys() - refused.keys() and not (self.transactions_enabled and refused):
            position = min(errors.keys() - refused.keys())
            topic = self.topic_name.evaluate(flowfiles[position])
            raise ConnectionError(f"Kafka did not take a message for {topic!r}: {errors[position].str()}")
        return sent, refused

    def _send_plain(self, producer: "Producer", topic: str, flowfile: FlowFile, on_error: Any) -> int:
        """A quicker `_send`, for when there is no partition, header or demarcator to see to."""
        if not 0 < flowfile.size <= self.max_request_size:
            return self._send(producer, topic, flowfile, on_error)
        try:
            producer.produce(topic, flowfile.read(), self._key_of(flowfile), _ANY_PARTITION, on_error)
        except BufferError:
            return self._send(producer, topic, flowfile, on_error)
        return 1

    def _send(self, producer: "Producer", topic: str, flowfile: FlowFile, on_error: Any) -> int:
        options: dict[str, Any] = {}
        if self.partition and (number := self.partition.evaluate(flowfile)):
            if not number.isdecimal():
                raise Rejected(f"{number!r} is not the number of a partition")
            options["partition"] = int(number)
        if pattern := self.flowfile_attribute_header_pattern:
            options["headers"] = [
                (name, value.encode(self.header_encoding))
                for name, value in flowfile.attributes.items()
                if pattern.fullmatch(name)
            ]
        key, count = self._key_of(flowfile), 0
        # Looked at first, or the messages before the one that is too large would be sent from a failure.
        limit = self.max_request_size
        if flowfile.size > limit and any(len(one or b"") > limit for one in self._values_of(flowfile)):
            raise Rejected(f"a message is larger than the max_request_size of {limit} bytes")
        for value in self._values_of(flowfile):
            try:
                producer.produce(topic, value, key, on_delivery=on_error, **options)
            except BufferError:
                self._flush(producer)
                producer.produce(topic, value, key, on_delivery=on_error, **options)
            count += 1
        return count

    def _key_of(self, flowfile: FlowFile) -> bytes | None:
        encoding = self.kafka_key_attribute_encoding
        if self.kafka_key:
            text = self.kafka_key.evaluate(flowfile) or None
        elif (text := flowfile.attributes.get("kafka.key")) and KEY_ENCODING in flowfile.attributes:
            encoding = encoding.replace("utf-8", "hex")
        if text is None or encoding == "do-not-add":
            return None
        return bytes.fromhex(text) if encoding == "hex" else text.encode()

    def _values_of(self, flowfile: FlowFile) -> Iterator[bytes | None]:
        too_large = self.max_request_size
        demarcator = self.message_demarcator and self.message_demarcator.evaluate(flowfile).encode()
        if flowfile.size == 0 and flowfile.attributes.get("kafka.tombstone") == "true":
            yield None
        elif demarcator:
            stream, rest = flowfile.open(), b""
            while len(rest) <= too_large and (chunk := stream.read(1 << 20)):
                *whole, rest = (rest + chunk).split(demarcator)
                yield from filter(None, whole)
            if len(rest) > too_large:
                raise Rejected(f"a message is larger than the max_request_size of {too_large} bytes")
            yield from filter(None, [rest])
        elif flowfile.size > too_large:
            raise Rejected(f"it is larger than the max_request_size of {too_large} bytes")
        else:
            yield flowfile.read()

    def _flush(self, producer: "Producer") -> None:
        """Waits for as long as acknowledgments keep coming."""
        waiting = len(producer)
        while left := producer.flush(self._wait_seconds):
            if left >= waiting:
                servers = self.kafka_connection_service.bootstrap_servers
                raise ConnectionError(f"Kafka at {servers} cannot be reached: {self._trouble}")
            waiting = left
