"""Sending to Kafka: in order, once, and awaited."""

import asyncio
import math
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import NamedTuple

from aiokafka import AIOKafkaProducer
from aiokafka.producer.message_accumulator import BatchBuilder

from ayes.kafka.connection import PRODUCER_OPTIONS, Connection
from ayes.kafka.retry import pace_metadata, retrying
from ayes.kafka.topics import BATCH_BYTES

Headers = list[tuple[str, bytes]]


class ProducerBatch(NamedTuple):
    """Records for one partition."""

    topic: str
    partition: int
    records: Sequence[tuple[bytes | None, bytes | None]]
    headers: Sequence[Headers] = ()


class Producer:
    """Idempotent, with a way to send batches and wait for them."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.waiting = 0  # deliveries that Kafka has yet to acknowledge

    async def start(self) -> None:
        options = self._connection.client_options() | PRODUCER_OPTIONS
        self._producer = AIOKafkaProducer(**options, client_id="ayes-worker", max_batch_size=BATCH_BYTES)
        # aiokafka drops an old batch while its partition has no leader, as happens when a broker returns.
        self._producer._message_accumulator._batch_ttl = math.inf
        pace_metadata(self._producer.client)
        await retrying(self._producer.start)

    async def deliver(self, *batches: ProducerBatch) -> int:
        """Returns, however long it takes, once Kafka has every record. Gives the last one's offset."""
        kafka = self._producer
        receipts, last_count = [], 0
        self.waiting += 1
        try:
            for batch in batches:
                for packed in self._pack(batch):
                    last_count = packed.record_count()
                    send = partial(kafka.send_batch, packed, batch.topic, partition=batch.partition)
                    receipts.append(await retrying(send))
            last = await receipts[0] if len(receipts) == 1 else (await asyncio.gather(*receipts))[-1]
        finally:
            self.waiting -= 1
        return int(last.offset) + last_count - 1

    def _pack(self, source: ProducerBatch) -> Iterator[BatchBuilder]:
        new_batch = self._producer.create_batch
        batch, now = new_batch(), int(time.time() * 1000)
        for (key, value), headers in zip(source.records, source.headers or repeat([]), strict=False):
            while batch.append(timestamp=now, key=key, value=value, headers=headers) is None:
                yield batch
                batch = new_batch()  # an empty batch takes a record of any size
        yield batch
