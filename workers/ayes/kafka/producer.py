"""The producer that all of Ayes uses. It keeps records in order, and waits until Kafka has them."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer

from ayes.kafka.connection import PRODUCER_OPTIONS, Connection
from ayes.kafka.partitioning import partition_of
from ayes.kafka.patches.clients import patch_producer
from ayes.kafka.patches.packing import pack
from ayes.kafka.patches.shutdown import Step, producer_steps
from ayes.kafka.records import Headers, Outgoing, Position
from ayes.kafka.retry import retrying
from ayes.kafka.topics import BATCH_BYTES
from ayes_schemas import Topic, limits

EVENT_BATCH_BYTES = 256 * limits.KIB
# From this many events for one partition on, a call builds its own batches. Fewer share one with other calls.
OWN_BATCH_RECORDS = 16

Receipt = asyncio.Future[Any]


class ProducerBatch(NamedTuple):
    """Records for one partition."""

    topic: str
    partition: int
    records: Sequence[tuple[bytes | None, bytes | None]]
    headers: Sequence[Headers] = ()


class Producer:
    """A patched aiokafka producer. It is idempotent unless `options`, which go to aiokafka, say otherwise."""

    def __init__(self, connection: Connection, client_id: str = "ayes-worker", **options: Any) -> None:
        self._connection = connection
        self._options = PRODUCER_OPTIONS | {"client_id": client_id, "max_batch_size": BATCH_BYTES} | options
        if codec := connection.compression:
            self._options["compression_type"] = None if codec == "none" else codec
        self._producer: Any = None  # aiokafka's, which must be made in the running loop
        self.waiting = 0  # deliveries that Kafka has yet to acknowledge

    async def start(self, *, quiet: bool = False) -> None:
        """Connects, and waits for as long as Kafka is away. With `quiet`, it logs nothing meanwhile."""
        self._producer = AIOKafkaProducer(**self._connection.client_options(), **self._options)
        patch_producer(self._producer, is_idempotent=bool(self._options["enable_idempotence"]))
        await (retrying(self._producer.start, report=None) if quiet else retrying(self._producer.start))

    async def deliver(self, *batches: ProducerBatch) -> int:
        """Sends the batches, and waits until Kafka has them all. Gives the last record's offset."""
        kafka = self._producer
        receipts, last_count = [], 0
        self.waiting += 1
        try:
            for batch in batches:
                for packed in pack(self._producer.create_batch, batch.records, batch.headers):
                    last_count = packed.record_count()
                    send = partial(kafka.send_batch, packed, batch.topic, partition=batch.partition)
                    receipts.append(await retrying(send))
            last = await receipts[0] if len(receipts) == 1 else (await asyncio.gather(*receipts))[-1]
        finally:
            self.waiting -= 1
        return int(last.offset) + last_count - 1

    async def publish(
        self,
        events: Sequence[Outgoing],
        partitions: Mapping[Topic, int],
        on_progress: Callable[[], None] = lambda: None,
    ) -> Position:
        """Sends each event to its key's partition, and waits until Kafka has them all.

        It gives the last batch's position. `partitions` has each topic's number of partitions. Unlike
        `deliver`, it also raises the errors that a retry might cure.
        """
        routes: defaultdict[tuple[Topic, int], list[tuple[bytes, bytes]]] = defaultdict(list)
        for topic, key, value in events:
            routes[topic, partition_of(key, partitions[topic])].append((key.encode(), value))

        def note(receipt: Receipt) -> None:
            if not receipt.cancelled() and not receipt.exception():
                on_progress()

        receipts: list[Receipt] = []
        try:
            for (topic, partition), records in routes.items():
                for send in self._sends(ProducerBatch(self._connection.topic(topic), partition, records)):
                    receipts.append(await send)
                    receipts[-1].add_done_callback(note)
            for receipt in receipts:
                stored = await receipt
        finally:
            for receipt in receipts:
                receipt.cancel()  # or asyncio would log each failure that nobody waited for
        return Position(stored.partition, stored.offset)

    def aborting(self) -> Iterator[Step]:
        """Gives the steps that stop the producer, for `take_steps`. Unfinished deliveries fail."""
        if self._producer:
            yield from producer_steps(self._producer)

    def _sends(self, batch: ProducerBatch) -> Iterator[Awaitable[Receipt]]:
        if len(batch.records) < OWN_BATCH_RECORDS:
            for key, value in batch.records:
                yield self._producer.send(batch.topic, value, key, batch.partition)
        else:
            for packed in pack(self._producer.create_batch, batch.records, batch.headers):
                yield self._producer.send_batch(packed, batch.topic, partition=batch.partition)
