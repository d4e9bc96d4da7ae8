"""One producer for all of a client's calls."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from aiokafka import AIOKafkaProducer

from ayes.client.kafka.cluster import Cluster, keep_trying
from ayes.errors import AyesError
from ayes.kafka.connection import PRODUCER_OPTIONS
from ayes.kafka.partitioning import partition_of
from ayes.kafka.records import Outgoing, Position
from ayes.kafka.retry import pace_metadata
from ayes.kafka.shutdown import abort_producer
from ayes_schemas import Topic

BATCH_BYTES = 256 * 1024
# From this many records on, a call builds its own batches. Fewer share a batch with other calls.
OWN_BATCH_RECORDS = 16


class Writer:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer: AIOKafkaProducer | None = None
        self._starting = asyncio.Lock()

    async def write(self, records: Sequence[Outgoing]) -> Position:
        """Returns once Kafka has all the records, with the position of the last batch."""
        loop, producer = asyncio.get_running_loop(), None
        deliveries: list[asyncio.Future[Any]] = []
        started = loop.time()
        counts = {topic: await self._cluster.partitions(topic) for topic in {r.topic for r in records}}
        waited = loop.time() - started
        routes: defaultdict[tuple[Topic, int], list[Outgoing]] = defaultdict(list)
        for record in records:
            routes[record.topic, partition_of(record.key, counts[record.topic])].append(record)
        try:
            async with self._cluster.deadline() as deadline:
                deadline.reschedule(loop.time() + self._cluster.timeout - waited)

                def extend(delivery: asyncio.Future[Any]) -> None:
                    """A large call may take any time, as long as it moves."""
                    succeeded = not delivery.cancelled() and not delivery.exception()
                    if succeeded and deliveries and not deadline.expired():
                        deadline.reschedule(loop.time() + self._cluster.timeout)

                try:
                    producer = await self._started()
                    for (topic, partition), routed in routes.items():
                        for send in _sends(
                            producer, self._cluster.connection.topic(topic), partition, routed
                        ):
                            deliveries.append(await send)
                            deliveries[-1].add_done_callback(extend)
                    for delivery in deliveries:
                        stored = await delivery
                finally:
                    deliveries.clear()
        except AyesError:
            # The producer would retry for ever, and once it has failed a batch its sequence has a hole.
            if producer is self._producer:
                self.close()
            raise
        return Position(stored.partition, stored.offset)

    async def _started(self) -> AIOKafkaProducer:
        async with self._starting:
            if self._producer is None:
                producer = AIOKafkaProducer(
                    **self._cluster.options,
                    **PRODUCER_OPTIONS,
                    compression_type="lz4",
                    max_batch_size=BATCH_BYTES,
                )
                pace_metadata(producer.client)
                try:
                    await keep_trying(producer.start)
                    self._cluster.check_open()
                except BaseException:
                    self._cluster.shut_down(abort_producer(producer))
                    raise
                self._producer = producer
            return self._producer

    def close(self) -> None:
        if self._producer:
            self._cluster.shut_down(abort_producer(self._producer))
            self._producer = None


def _sends(producer: AIOKafkaProducer, topic: str, partition: int, records: list[Outgoing]) -> Iterator[Any]:
    if len(records) < OWN_BATCH_RECORDS:
        for record in records:
            yield producer.send(topic, record.value, record.key.encode(), partition)
        return
    batch = producer.create_batch()
    for record in records:
        while not batch.append(key=record.key.encode(), value=record.value, timestamp=None):
            yield producer.send_batch(batch, topic, partition=partition)
            batch = producer.create_batch()
    yield producer.send_batch(batch, topic, partition=partition)
