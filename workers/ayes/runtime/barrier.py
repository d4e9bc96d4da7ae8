"""Waits until every partition of an input topic has been read up to a time, by whichever worker owns it.

An event that was sent to another partition is then on its own, ahead of whatever is appended next.
"""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial

from aiokafka import TopicPartition

from ayes.kafka.consumer import Consumer
from ayes.kafka.retry import retrying
from ayes.settings import Settings
from ayes_schemas import Topic

POLL_SECONDS = 0.1


class Barrier:
    """`read_here` gives this worker's own positions, which are ahead of what it has committed."""

    def __init__(
        self, settings: Settings, topic: Topic, read_here: Callable[[], Mapping[TopicPartition, int]]
    ) -> None:
        self._settings, self._read_here = settings, read_here
        self._partitions = [TopicPartition(settings.topic(topic), n) for n in range(settings.partitions)]
        self._connecting: asyncio.Task[Consumer] | None = None

    async def wait(self, time_ms: int) -> None:
        self._connecting = self._connecting or asyncio.create_task(self._connect())
        consumer = await asyncio.shield(self._connecting)
        # The ends first, so that none can be past a record that is later than the time.
        ends = await retrying(partial(consumer.end_offsets, self._partitions))
        later = await retrying(partial(consumer.offsets_for_times, dict.fromkeys(self._partitions, time_ms)))
        for partition, end in ends.items():
            target = later[partition].offset if later.get(partition) else end
            while await self._position(consumer, partition) < target:  # noqa: ASYNC110 - only Kafka knows
                await asyncio.sleep(POLL_SECONDS)

    async def _position(self, consumer: Consumer, partition: TopicPartition) -> int:
        if (position := self._read_here().get(partition)) is not None:
            return position
        return await retrying(partial(consumer.committed, partition)) or 0

    async def _connect(self) -> Consumer:
        """With no subscription, it never joins the workers' group."""
        consumer = Consumer(self._settings, "ayes-barrier", group_id=self._settings.worker_group)
        await retrying(consumer.start)
        return consumer
