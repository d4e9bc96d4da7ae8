"""The parts of a connection to Kafka, put together."""

import asyncio
import weakref
from collections.abc import Sequence

from aiokafka import TopicPartition

from ayes.client.kafka.cluster import Cluster
from ayes.client.kafka.reader import KafkaReader
from ayes.client.kafka.writer import Writer
from ayes.client.log import Query, Reader
from ayes.kafka.admin import administering, committed_offsets
from ayes.kafka.connection import Connection
from ayes.kafka.records import Outgoing, Position
from ayes.kafka.retry import retrying
from ayes_schemas import Topic

# How long Kafka gets to tell the workers' position. The caller has already waited for its timeout.
PROBE_SECONDS = 5


class KafkaLog:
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

    async def read(self, query: Query, *, await_topic: bool = False) -> Reader:
        partitions = await self._cluster.partitions(query.topic, await_topic=await_topic)
        async with self._cluster.deadline():
            reader = KafkaReader(self._cluster, query)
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
