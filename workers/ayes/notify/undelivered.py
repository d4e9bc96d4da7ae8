"""What was given up. A compacted topic keeps each until it is delivered or discarded."""

from contextlib import aclosing
from datetime import UTC, datetime
from typing import NamedTuple, Self

from ayes.client.kafka.cluster import Cluster
from ayes.kafka.admin import administering
from ayes.kafka.connection import Connection
from ayes.kafka.consumer import scan
from ayes.kafka.producer import Producer, ProducerBatch
from ayes.kafka.records import Record
from ayes.kafka.retry import retrying
from ayes.kafka.shutdown import take_steps
from ayes.kafka.topics import ensure_compacted
from ayes.notify.receiver import Notice

TOPIC = "undelivered"


class GivenUp(NamedTuple):
    target: str
    notice: Notice
    reason: str
    time: datetime


class Undelivered:
    """Only partition 0 is used, which keeps them in order."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        self._connection, self._cluster = connection, Cluster(connection, timeout)
        self._topic = connection.prefix + TOPIC
        self._producer = Producer(connection, "ayes-notify")

    async def __aenter__(self) -> Self:
        try:
            async with self._cluster.deadline():
                await self._producer.start(quiet=True)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await take_steps(self._producer.aborting())

    async def create(self, replication: int | None) -> None:
        async with self._cluster.deadline():
            await retrying(lambda: ensure_compacted(self._connection, self._topic, replication), report=None)

    async def add(self, target: str, notice: Notice, reason: str) -> None:
        """Returns, however long it takes, once Kafka has it."""
        fields = {"type": notice.type, "subject": notice.subject, "reason": reason}
        headers = [(name, text.encode()) for name, text in fields.items()]
        record = _key(target, notice), notice.value
        await self._producer.deliver(ProducerBatch(self._topic, 0, [record], [headers]))

    async def remove(self, *entries: GivenUp) -> None:
        if tombstones := [(_key(entry.target, entry.notice), None) for entry in entries]:
            async with self._cluster.deadline():
                await self._producer.deliver(ProducerBatch(self._topic, 0, tombstones))

    async def read(self) -> list[GivenUp]:
        """In the order in which they were first given up."""
        async with self._cluster.deadline(), administering(self._connection) as admin:
            if self._topic not in await admin.list_topics():
                return []
        found: dict[bytes, GivenUp] = {}
        async with aclosing(scan(self._connection, self._topic, 0)) as batches:
            while True:
                async with self._cluster.deadline():
                    batch = await anext(batches, None)
                if batch is None:
                    return list(found.values())
                for record in batch:
                    if record.value is None:
                        found.pop(record.key, None)
                    else:
                        found[record.key] = _given_up(record.key, record.value, record)


def _key(target: str, notice: Notice) -> bytes:
    return f"{target}/{notice.id}".encode()


def _given_up(key: bytes, value: bytes, record: Record) -> GivenUp:
    target, _, name = key.decode().partition("/")
    fields = {header: text.decode() for header, text in record.headers}
    notice = Notice(name, fields["type"], fields["subject"], value)
    return GivenUp(target, notice, fields["reason"], datetime.fromtimestamp(record.timestamp / 1000, UTC))
