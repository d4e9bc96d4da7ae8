"""The parts of a connection to Kafka, put together."""

import asyncio
import weakref
from collections.abc import Sequence

from aiokafka import AIOKafkaConsumer, TopicPartition

from ayes.client.kafka.cluster import Cluster, keep_trying
from ayes.client.kafka.reader import KafkaReader
from ayes.client.kafka.writer import Writer
from ayes.client.log import Query, Reader
from ayes.kafka.connection import Connection
from ayes.kafka.records import Outgoing, Position
from ayes.kafka.shutdown import stop_consumer
from ayes_schemas import Topic

# How long Kafka gets to tell the workers' position. The caller has already waited for its timeout.
PROBE_SECONDS = 5


class KafkaLog:
    def __init__(self, connection: Connection, timeout: float) -> None:
        self.timeout: float | None = timeout
        self._cluster = Cluster(connection, timeout)
        self._writer = Writer(self._cluster)
        self._readers: weakref.WeakSet[KafkaReader] = weakref.WeakSet()
        # It only looks up the workers' offsets. With no subscription, it never joins their group.
        self._onlooker: AIOKafkaConsumer | None = None
        self._looking = asyncio.Lock()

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
        async with self._cluster.deadline(), asyncio.timeout(PROBE_SECONDS):
            async with self._looking:
                if self._onlooker is None:
                    onlooker = AIOKafkaConsumer(
                        **self._cluster.options, group_id=connection.worker_group, enable_auto_commit=False
                    )
                    try:
                        await keep_trying(onlooker.start)
                    except BaseException:
                        self._cluster.shut_down(stop_consumer(onlooker))
                        raise
                    self._onlooker = onlooker
            partition = TopicPartition(connection.topic(Topic.ECHOES), position.partition)
            committed: int | None = await self._onlooker.committed(partition)
        return committed is not None and committed > position.offset

    async def close(self) -> None:
        self._writer.close()
        for reader in self._readers:
            reader.abandon()
        if self._onlooker:
            self._cluster.shut_down(stop_consumer(self._onlooker))
            self._onlooker = None
        await self._cluster.close()
