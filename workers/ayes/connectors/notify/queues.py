"""Works through a topic with one queue for each thread or gate, so that a slow one holds up no other."""

import asyncio
from collections import OrderedDict, defaultdict, deque
from collections.abc import Awaitable, Callable
from typing import NamedTuple, NoReturn

from ayes.client.kafka.interface import Assigned, Batch, Reader
from ayes.connectors.notify.receiver import Notification
from ayes.kafka.records import Record
from ayes_schemas import limits

# Past either, the rest waits in Kafka.
MOST_NOTIFICATIONS = 10_000
MOST_BYTES = 32 * limits.MIB


class Entry(NamedTuple):
    """A notification, with the place and time of its record in Kafka."""

    notification: Notification
    partition: int
    offset: int
    logged_at: float


class SubjectQueues:
    """Delivers each subject's notifications in order.

    The group's offset never passes one that is still pending.
    """

    def __init__(
        self,
        reader: Reader,
        notification: Callable[[Record], Notification | None],
        deliver: Callable[[Entry], Awaitable[None]],
        merge_seconds: float | None,
    ) -> None:
        self._reader, self._notification, self._deliver, self._merge_seconds = (
            reader,
            notification,
            deliver,
            merge_seconds,
        )
        self._queues: dict[str, tuple[deque[Entry], asyncio.Task[None]]] = {}
        self._pending: defaultdict[int, OrderedDict[int, None]] = defaultdict(OrderedDict)
        self._read_to: dict[int, int] = {}
        self._bytes = 0
        self._progress = asyncio.Event()

    async def run(self) -> NoReturn:
        """Reads the topic until it is cancelled. It pauses while too many notifications are pending."""
        async with asyncio.TaskGroup() as tasks:
            while True:
                polled = await self._reader.poll()
                if isinstance(polled, Assigned):
                    await self._drop_all()  # Whoever has them now starts from the group's position.
                else:
                    self._take(polled, tasks)
                while (
                    self._bytes >= MOST_BYTES or sum(map(len, self._pending.values())) >= MOST_NOTIFICATIONS
                ):
                    self._progress.clear()
                    await self._progress.wait()

    async def _drop_all(self) -> None:
        if running := [task for _, task in self._queues.values() if task.cancel()]:
            await asyncio.wait(running)
        self._queues.clear()
        self._pending.clear()
        self._bytes = 0

    def _take(self, batch: Batch, tasks: asyncio.TaskGroup) -> None:
        for record in batch.records:
            self._read_to[batch.partition] = record.offset + 1
            if notification := self._notification(record):
                self._add(Entry(notification, batch.partition, record.offset, record.timestamp / 1000), tasks)
        if batch.records:
            self._mark(batch.partition)

    def _add(self, entry: Entry, tasks: asyncio.TaskGroup) -> None:
        self._pending[entry.partition][entry.offset] = None
        self._bytes += len(entry.notification.value)
        subject = entry.notification.subject
        if subject not in self._queues:
            self._queues[subject] = deque(), tasks.create_task(self._work(subject))
        waiting, _ = self._queues[subject]
        if waiting and self._merge_seconds is not None:
            self._finish(waiting.pop())
        waiting.append(entry)

    async def _work(self, subject: str) -> None:
        waiting, _ = self._queues[subject]
        while waiting:
            await asyncio.sleep(self._merge_seconds or 0)
            entry = waiting.popleft()
            await self._deliver(entry)
            self._finish(entry)
        del self._queues[subject]

    def _finish(self, entry: Entry) -> None:
        del self._pending[entry.partition][entry.offset]
        self._bytes -= len(entry.notification.value)
        self._mark(entry.partition)
        self._progress.set()

    def _mark(self, partition: int) -> None:
        """Moves the group's offset up to the partition's first pending notification."""
        self._reader.mark(partition, next(iter(self._pending[partition]), self._read_to[partition]))
