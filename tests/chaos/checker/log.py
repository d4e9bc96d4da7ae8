"""What the checker reads, and what it reports."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

INPUTS = ("comments", "echoes")
OUTPUTS = ("scores", "citations", "decisions", "gates", "dead-letters")
CHANGELOG = "threads-changelog"
SILENCE_SECONDS = 120


class Violation(NamedTuple):
    rule: str
    detail: str


class Record(NamedTuple):
    topic: str  # without the prefix
    partition: int
    offset: int
    time_ms: int
    key: bytes | None
    value: bytes | None
    headers: dict[str, bytes]
    base: int = 0  # of an input record that was read after partitions were added

    @property
    def revision(self):
        return self.base + self.offset

    @property
    def logged_ms(self):
        """When it counts as logged. A forwarded record wins a tie."""
        return max(self.first_logged_ms - ("ayes-logged-at" in self.headers), 0)

    @property
    def first_logged_ms(self):
        """When Kafka first had it, on whichever partition."""
        return int(self.headers.get("ayes-logged-at", self.time_ms))

    @property
    def place(self):
        return f"{self.topic}/{self.partition}@{self.offset}"


def compare(rule, record, right):
    """A violation of that rule, unless the record has each of the right fields."""
    payload = json.loads(record.value)
    wrong = [
        f"{name} is {payload.get(name)}, not {value}"
        for name, value in right.items()
        if payload.get(name, ...) != value
    ]
    if wrong:
        yield Violation(rule, f"{record.place} {record.key.decode()}: {'; '.join(wrong)}")


class Growth(NamedTuple):
    """Partitions were added, and the deployment was repaired."""

    before: int  # how many there were
    read_to: dict[tuple[str, int], int]  # by input topic and partition
    bases: dict[str, int]  # by input topic: what is added to later offsets

    def applied_to(self, record):
        is_later = record.offset >= self.read_to.get((record.topic, record.partition), 0)
        return record._replace(base=self.bases[record.topic]) if is_later else record


@dataclass
class Log:
    """Each topic's committed records, in offset order within a partition, and the aborted inputs."""

    prefix: str
    partitions: int
    topics: dict[str, list[Record]]
    aborted: list[Record]
    growth: Growth | None = None
    deleted_scores: list[Record] = field(default_factory=list)  # saved before their topic was deleted

    def partitions_for(self, record):
        """How many there were when this input record was read."""
        return self.growth.before if self.growth and not record.base else self.partitions


def read_log(address, prefix, partitions, growth=None):
    """Nothing may be writing."""
    topics = read_topics(address, prefix, partitions, (*INPUTS, *OUTPUTS, CHANGELOG))
    written = read_topics(address, prefix, partitions, INPUTS, "read_uncommitted")
    committed = {record.place for name in INPUTS for record in topics[name]}
    aborted = [record for name in INPUTS for record in written[name] if record.place not in committed]
    if growth:
        topics |= {name: [*map(growth.applied_to, topics[name])] for name in INPUTS}
    return Log(prefix, partitions, topics, aborted, growth)


def read_topics(address, prefix, partitions, names, isolation="read_committed"):
    options = {"isolation.level": isolation, "enable.partition.eof": True, "enable.auto.commit": False}
    consumer = Consumer({"bootstrap.servers": address, "group.id": "checker", "log_level": 0, **options})
    unread = {(prefix + name, number) for name in names for number in range(partitions)}
    consumer.assign([TopicPartition(*partition, OFFSET_BEGINNING) for partition in unread])
    topics = {name: [] for name in names}
    try:
        while unread:
            if (message := consumer.poll(SILENCE_SECONDS)) is None:
                raise TimeoutError(f"Kafka sent nothing of {unread}")
            if message.error() is None:
                record = _record(message, prefix)
                topics[record.topic].append(record)
            elif message.error().code() == KafkaError._PARTITION_EOF:
                unread.discard((message.topic(), message.partition()))
            else:
                raise KafkaException(message.error())
    finally:
        consumer.close()
    return topics


def _record(message, prefix):
    return Record(
        message.topic().removeprefix(prefix),
        message.partition(),
        message.offset(),
        message.timestamp()[1],
        message.key(),
        message.value(),
        dict(message.headers() or ()),
    )
