"""Implements the client's Log on a Kafka broker."""

import asyncio
import weakref
from collections.abc import Sequence
from typing import Any

from aiokafka import TopicPartition

from ayes.client.kafka.cluster import CLIENT_ID, Cluster
from ayes.client.kafka.interface import Reader, Selection
from ayes.client.kafka.reader import KafkaReader
from ayes.errors import AyesError
from ayes.kafka.admin import administering, committed_offsets
from ayes.kafka.connection import Connection
from ayes.kafka.producer import EVENT_BATCH_BYTES, Producer
from ayes.kafka.records import Outgoing, Position
from ayes.kafka.retry import retrying
from ayes_schemas import Topic

# How long Kafka gets to tell the workers' position. The caller has already waited for its timeout.
PROBE_SECONDS = 5


class KafkaLog:
    """Implements Log with one shared producer, and a consumer for each reader."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        self.timeout: float | None = timeout
        self._cluster = Cluster(connection, timeout)
        self._writer = Writer(self._cluster)
        self._readers: weakref.WeakSet[KafkaReader] = weakref.WeakSet()
        self._committed: dict[TopicPartition, int] = {}  # by the workers, when last asked
        self._asking = asyncio.Lock()  # Many gates may time out together, and each question connects.

    async def append(self, records: Sequence[Outgoing]) -> None:
        await self._writer.write(records)

    async def append_one(self, record: Outgoing) -> Position:
        return await self._writer.write([record])

    async def read(self, selection: Selection, *, await_topic: bool = False) -> Reader:
        partitions = await self._cluster.partitions(selection.topic, await_topic=await_topic)
        async with self._cluster.deadline():
            reader = KafkaReader(self._cluster, selection)
            self._readers.add(reader)
            try:
                await reader.start(partitions)
            except BaseException:
                reader.abandon()
                raise
        return reader

    async def handled(self, position: Position) -> bool:
        connection = self._cluster.connection
        partition = TopicPartition(connection.topic(Topic.ECHOES), position.partition)

        async def ask() -> None:
            async with administering(connection) as admin:
                self._committed |= await committed_offsets(admin, connection.worker_group, [partition])

        async with self._cluster.deadline(), asyncio.timeout(PROBE_SECONDS), self._asking:
            if self._committed.get(partition, 0) <= position.offset:
                await retrying(ask, report=None)
        return self._committed[partition] > position.offset

    async def close(self) -> None:
        self._writer.close()
        for reader in self._readers:
            reader.abandon()
        await self._cluster.close()


class Writer:
    """Runs the one producer that all of a client's calls share, and keeps each call within the timeout."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer: Producer | None = None
        self._starting = asyncio.Lock()

    async def write(self, records: Sequence[Outgoing]) -> Position:
        """Returns once Kafka has all the records, with the position of the last batch."""
        loop, producer, writing = asyncio.get_running_loop(), None, True
        give_up_at = loop.time() + self._cluster.timeout
        counts = {topic: await self._cluster.partitions(topic) for topic in {r.topic for r in records}}
        try:
            async with self._cluster.deadline() as deadline:
                deadline.reschedule(give_up_at)

                def extend() -> None:
                    """Renews the deadline, so that a large call may take any time while it makes progress."""
                    if writing and not deadline.expired():
                        deadline.reschedule(loop.time() + self._cluster.timeout)

                try:
                    producer = await self._started()
                    return await producer.publish(records, counts, extend)
                finally:
                    writing = False
        except AyesError:
            # The producer would retry for ever, and once it has failed a batch its sequence has a hole.
            if producer is self._producer:
                self.close()
            raise

    async def _started(self) -> Producer:
        async with self._starting:
            if self._producer is None:
                options: dict[str, Any] = {"compression_type": "lz4", "max_batch_size": EVENT_BATCH_BYTES}
                producer = Producer(self._cluster.connection, CLIENT_ID, **options)
                try:
                    await producer.start(quiet=True)
                    self._cluster.check_open()
                except BaseException:
                    self._cluster.shut_down(producer.aborting())
                    raise
                self._producer = producer
            return self._producer

    def close(self) -> None:
        if self._producer:
            self._cluster.shut_down(self._producer.aborting())
            self._producer = None
