"""Appends a tick to the input when one of a partition's deadlines is due.

A timer decides nothing. The broker stamps the tick, and the processor acts on that stamp when a later slice
brings the tick. So a backlog is read before any timeout, and a restart neither resets nor forgets one.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial

from aiokafka import TopicPartition

from ayes.core.state.job import Ticks
from ayes.kafka.consumer import Consumer
from ayes.kafka.retry import retrying
from ayes.runtime.writer import Writer
from ayes.settings import Settings
from ayes_schemas import Topic

LONGEST_SLEEP_SECONDS = 1.0  # the wall clock may be set while a timer sleeps

POLL_SECONDS = 0.1


class Barrier:
    """Waits until every partition of an input topic has been read up to a time, by whichever worker.

    By then, an event that was sent to the wrong partition has been forwarded, and so lies ahead of the tick.
    `read_here` gives this worker's own positions, which are ahead of what it has committed.
    """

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
        """Starts a consumer that reads the group's offsets. With no subscription, it never joins."""
        consumer = Consumer(self._settings, "ayes-barrier", group_id=self._settings.worker_group)
        await retrying(consumer.start)
        return consumer


class Clock:
    """One partition's timers.

    `ring` and `append` are separate loops, so that overdue deadlines are still counted while a tick waits.
    """

    def __init__(self, tick: Callable[[], Awaitable[Ticks]], writer: Writer, barrier: Barrier) -> None:
        self.last = Ticks([], None, 0, 0)
        self.timers_moved = asyncio.Event()
        self._tick, self._writer, self._barrier = tick, writer, barrier
        self._rung: asyncio.Queue[Ticks] = asyncio.Queue()

    async def ring(self) -> None:
        """Asks the processor for due ticks, and sleeps until the next deadline, over and over."""
        while True:
            self.last = ticks = await self._tick()
            self.timers_moved.clear()
            if ticks.records:
                self._rung.put_nowait(ticks)
            wait = (
                LONGEST_SLEEP_SECONDS if ticks.next_due_ms is None else ticks.next_due_ms / 1000 - time.time()
            )
            with suppress(TimeoutError):
                async with asyncio.timeout(min(wait, LONGEST_SLEEP_SECONDS)):
                    await self.timers_moved.wait()

    async def append(self) -> None:
        """Appends the ticks that `ring` has found, each after any barrier that it needs."""
        while True:
            ticks = await self._rung.get()
            if ticks.after_ms is not None:
                await self._barrier.wait(ticks.after_ms)
            await self._writer.append(ticks.records)
