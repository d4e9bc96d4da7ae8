"""The consumer that all of Ayes uses, and a scan that reads a topic up to its present end."""

from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import IllegalStateError

from ayes.kafka.connection import Connection
from ayes.kafka.patches.batches import any_batch
from ayes.kafka.patches.clients import patch_consumer
from ayes.kafka.patches.shutdown import Step, consumer_steps, take_steps
from ayes.kafka.retry import retrying
from ayes_schemas import Topic, limits

SCAN_POLL_MS = 50
SCAN_RECORDS = 1000

_DEFAULTS = {
    "isolation_level": "read_committed",
    "enable_auto_commit": False,
    "auto_offset_reset": "earliest",
    # Heartbeats alone keep the place in a group, however long the work on a record takes.
    "max_poll_interval_ms": 2**31 - 1,
}


class Consumer(AIOKafkaConsumer):  # type: ignore[misc]
    """A patched aiokafka consumer that skips aborted records, and commits only when it is told to."""

    def __init__(self, connection: Connection, client_id: str, *, bare: bool = False, **options: Any) -> None:
        super().__init__(**connection.client_options() | _DEFAULTS | options, client_id=client_id)
        self._bare = bare  # See any_batch.
        patch_consumer(self)

    async def start(self) -> None:
        with any_batch(bare=self._bare):
            await super().start()

    def read_from(self, offsets: Mapping[TopicPartition, int]) -> None:
        """Reads these partitions and no others, from these offsets, outside any group."""
        self.assign(list(offsets))
        for partition, offset in offsets.items():
            self.seek(partition, offset)

    async def reached(self, ends: Mapping[TopicPartition, int]) -> list[TopicPartition]:
        """Gives the partitions that have been read up to their offset in `ends`.

        It goes by position, since a partition may end in a transaction's marker, which is no record.
        """
        done = []
        for partition, end in ends.items():
            with suppress(IllegalStateError):  # A rebalance has just taken it.
                if await self.position(partition) >= end:
                    done.append(partition)
        return done

    def stopping(self) -> Iterator[Step]:
        """Gives the steps that stop the consumer, for `take_steps`."""
        return consumer_steps(self)


@asynccontextmanager
async def consuming(connection: Connection, client_id: str, **options: Any) -> AsyncGenerator[Consumer]:
    """Gives a started consumer, and stops it afterwards. It waits for as long as Kafka is away."""
    consumer = Consumer(connection, client_id, **options)
    try:
        await retrying(consumer.start, report=None)
        yield consumer
    finally:
        await take_steps(consumer.stopping())


async def scan(
    connection: Connection, topic: Topic | str, *partitions: int, last: int | None = None
) -> AsyncGenerator[list[ConsumerRecord]]:
    """Reads these partitions from their start to where they end now, in batches of one partition each.

    A topic given as text is a full name, such as a changelog's. Tombstones are among the records. With
    `last`, it reads only so many offsets at the end of each partition. It waits out an outage. To leave it
    early, use `aclosing`.
    """
    name = connection.topic(topic) if isinstance(topic, Topic) else topic
    wanted = [TopicPartition(name, number) for number in partitions]
    options = {"fetch_max_wait_ms": SCAN_POLL_MS, "fetch_max_bytes": 8 * limits.MIB}
    async with consuming(connection, "ayes-scan", **options) as consumer:
        consumer.assign(wanted)
        ends = await retrying(lambda: consumer.end_offsets(wanted), report=None)
        if last:
            firsts = await retrying(lambda: consumer.beginning_offsets(wanted), report=None)
            consumer.read_from({tp: max(firsts[tp], ends[tp] - last) for tp in wanted})
        while ends:
            fetched = await consumer.getmany(*ends, timeout_ms=SCAN_POLL_MS, max_records=SCAN_RECORDS)
            for partition, records in fetched.items():
                if batch := [record for record in records if record.offset < ends[partition]]:
                    yield batch
            for partition in await consumer.reached(ends):
                consumer.pause(partition)
                del ends[partition]
