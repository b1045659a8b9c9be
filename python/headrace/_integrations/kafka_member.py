"""One member of a consumer group, which never tells Kafka more than what is safely stored here.

Kafka learns of a batch only after it is synced, so a crash can leave the group behind the store. `unconfirmed`
closes that gap: its owner stores it with each batch, and a partition resumes from whichever is further.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse, groupby
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from headrace._integrations.kafka import log

type Partition = tuple[str, int]
type Offsets = dict[Partition, int]
type Messages = list[Message[Any, Any]]

_POLL_SECONDS = 0.1
_PROBE_SECONDS = 1
_REQUEST_SECONDS = 10

_DEFAULTS = {
    # A killed engine keeps its partitions for this long, even from its own restart.
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
    # By default, a full read-ahead stops fetching for a whole second.
    "fetch.queue.backoff.ms": 10,
    "topic.metadata.refresh.interval.ms": 30_000,
}
_FIXED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    # A rebalance then takes every partition away, and with it every message that is not yet stored.
    "group.protocol": "classic",
    "partition.assignment.strategy": "range,roundrobin",
}
#: What a broker that answers does not cure.
_LASTING = {
    KafkaError._AUTO_OFFSET_RESET,
    KafkaError._FATAL,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
}


class Member:
    def __init__(self, configuration: dict[str, Any], topics: list[str], unconfirmed: Offsets) -> None:
        """A topic that starts with `^` is a pattern."""
        #: For each partition, the offset to resume from, until Kafka has confirmed it. Its owner shares it.
        self.unconfirmed = unconfirmed
        #: Whether every message that it has handed out is stored. If not, it must be replaced.
        self.is_in_step = True
        self._servers, self._topics = configuration["bootstrap.servers"], topics
        self._owned: set[Partition] | None = None
        #: Those whose end it has not reached since it got them.
        self._behind: set[Partition] = set()
        self._ends: Offsets = {}
        self._was_revoked = self._owes_commit = False
        self._trouble: KafkaError | None = None
        callbacks = {"error_cb": self._note_trouble, "on_commit": self._note_commit}
        self._consumer = Consumer(_DEFAULTS | configuration | _FIXED | callbacks)
        self._consumer.subscribe(topics, on_assign=self._assign, on_revoke=self._revoke, on_lost=self._lose)

    @property
    def is_catching_up(self) -> bool:
        return self._owned is None or bool(self._behind)

    def fetch(self, limit: int) -> tuple[list[tuple[Partition, Messages]], Offsets]:
        """Runs of messages from one partition, and the offsets to `acknowledge` once they are stored."""
        self.is_in_step = False
        first = self._consumer.poll(_POLL_SECONDS)
        self._was_revoked = False
        messages = [] if first is None else [first, *self._consumer.consume(limit - 1, 0)]
        if self._was_revoked and self._owned is not None:
            return [], {}  # Messages from before and after cannot be told apart, so it stays out of step.
        runs = [] if self._was_revoked else list(self._runs(messages))
        offsets = {}
        for partition, run in runs:
            self.unconfirmed.setdefault(partition, run[0].offset() or 0)
            offsets[partition] = (run[-1].offset() or 0) + 1
        # The event that says so comes only after a fetch has waited in vain.
        self._behind -= {key for key in self._behind & offsets.keys() if offsets[key] == self._end_of(key)}
        for partition, end in self._ends.items():
            offsets[partition] = max(end, offsets.get(partition, 0))
        self._ends = {}
        self.is_in_step = not offsets
        if offsets:
            self._trouble = None
        elif self._trouble is not None:
            self._diagnose(self._trouble)
        elif self._owes_commit:
            self._commit()
        return runs, offsets

    def acknowledge(self, offsets: Offsets) -> None:
        self.unconfirmed.update(offsets)
        self.is_in_step = True
        self._commit()

    def close(self) -> None:
        self._consumer.close()

    def _end_of(self, partition: Partition) -> int:
        return self._consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)[1]

    def _runs(self, messages: Messages) -> Iterator[tuple[Partition, Messages]]:
        if any(map(Message.error, messages)):
            for event in filter(Message.error, messages):
                self._note_event(event)
            messages = list(filterfalse(Message.error, messages))
        has_one_topic = len(self._topics) == 1 and not self._topics[0].startswith("^")
        for topic, of_topic in (
            [(self._topics[0], messages)] if has_one_topic else groupby(messages, Message.topic)
        ):
            for number, run in groupby(of_topic, Message.partition):
                yield (str(topic), number or 0), list(run)

    def _note_event(self, event: Message[Any, Any]) -> None:
        error, partition = event.error(), (str(event.topic()), event.partition() or 0)
        assert error is not None
        if error.code() != KafkaError._PARTITION_EOF:
            log.warning("%s", error.str())
            self._note_trouble(error)
        elif partition in self._behind:
            # Committing it anchors a group that starts from `latest`, even if no message comes before it stops.
            self._behind.remove(partition)
            self._ends[partition] = event.offset() or 0

    def _note_trouble(self, error: KafkaError) -> None:
        if self._trouble is None or error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._trouble = error

    def _diagnose(self, trouble: KafkaError) -> None:
        """Raises unless the trouble has passed, as most does: the client reconnects by itself."""
        try:
            listed = self._consumer.list_topics(timeout=_PROBE_SECONDS).topics
        except KafkaException:
            raise ConnectionError(f"Kafka at {self._servers} cannot be reached: {trouble.str()}") from None
        if trouble.code() in _LASTING or trouble.fatal():
            self.is_in_step = not trouble.fatal()
            raise KafkaException(trouble)
        for topic in self._topics:
            if not (
                any(re.match(topic, name) for name in listed) if topic.startswith("^") else topic in listed
            ):
                raise LookupError(f"Kafka at {self._servers} has no topic {topic!r}")
        self._trouble = None

    def _commit(self, wait: bool = False) -> None:
        self._owes_commit = False
        owned = self._owned or ()
        offsets = [TopicPartition(*key, offset) for key, offset in self.unconfirmed.items() if key in owned]
        if offsets and wait:
            self._note_commit(None, self._consumer.commit(offsets=offsets, asynchronous=False))
        elif offsets:
            self._consumer.commit(offsets=offsets, asynchronous=True)

    def _note_commit(self, error: KafkaError | None, partitions: list[TopicPartition]) -> None:
        for one in partitions:
            if error or one.error:
                self._owes_commit = True
            elif self.unconfirmed.get((one.topic, one.partition)) == one.offset:
                del self.unconfirmed[one.topic, one.partition]

    def _assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        starts = {(one.topic, one.partition): one for one in partitions}
        doubtful = [TopicPartition(*key) for key in starts if key in self.unconfirmed]
        for committed in consumer.committed(doubtful, timeout=_REQUEST_SECONDS) if doubtful else ():
            key = committed.topic, committed.partition
            if committed.error:
                raise KafkaException(committed.error)
            if committed.offset >= self.unconfirmed[key]:
                del self.unconfirmed[key]
            else:
                starts[key].offset, self._owes_commit = self.unconfirmed[key], True
        consumer.assign(partitions)
        self._owned, self._behind = set(starts), set(starts)

    def _revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        if self._trouble is None:
            with suppress(KafkaException):  # They stay unconfirmed.
                self._commit(wait=True)
        self._lose(consumer, partitions)

    def _lose(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._owned, self._was_revoked = None, True
