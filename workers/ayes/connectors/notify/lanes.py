"""Works through a topic with one lane for each thread or gate, so that none waits for another."""

import asyncio
from collections import OrderedDict, defaultdict, deque
from collections.abc import Awaitable, Callable
from typing import NamedTuple, NoReturn

from ayes.client.log import Assigned, Batch, Reader
from ayes.connectors.notify.receiver import Notice
from ayes.kafka.records import Record
from ayes_schemas import limits

# Past either, the rest waits in Kafka.
MOST_NOTICES = 10_000
MOST_BYTES = 32 * limits.MIB


class Entry(NamedTuple):
    notice: Notice
    partition: int
    offset: int
    logged_at: float


class Lanes:
    """Settles each subject's notices in order. The group's position never passes one that is unsettled."""

    def __init__(
        self,
        reader: Reader,
        notice: Callable[[Record], Notice | None],
        settle: Callable[[Entry], Awaitable[None]],
        merge_seconds: float | None,
    ) -> None:
        self._reader, self._notice, self._settle, self._merge_seconds = reader, notice, settle, merge_seconds
        self._lanes: dict[str, tuple[deque[Entry], asyncio.Task[None]]] = {}
        self._unsettled: defaultdict[int, OrderedDict[int, None]] = defaultdict(OrderedDict)
        self._read_to: dict[int, int] = {}
        self._bytes = 0
        self._progress = asyncio.Event()

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            while True:
                news = await self._reader.poll()
                if isinstance(news, Assigned):
                    await self._drop_all()  # Whoever has them now starts from the group's position.
                else:
                    self._take(news, tasks)
                while self._bytes >= MOST_BYTES or sum(map(len, self._unsettled.values())) >= MOST_NOTICES:
                    self._progress.clear()
                    await self._progress.wait()

    async def _drop_all(self) -> None:
        if running := [task for _, task in self._lanes.values() if task.cancel()]:
            await asyncio.wait(running)
        self._lanes.clear()
        self._unsettled.clear()
        self._bytes = 0

    def _take(self, batch: Batch, tasks: asyncio.TaskGroup) -> None:
        for record in batch.records:
            self._read_to[batch.partition] = record.offset + 1
            if notice := self._notice(record):
                self._add(Entry(notice, batch.partition, record.offset, record.timestamp / 1000), tasks)
        if batch.records:
            self._mark(batch.partition)

    def _add(self, entry: Entry, tasks: asyncio.TaskGroup) -> None:
        self._unsettled[entry.partition][entry.offset] = None
        self._bytes += len(entry.notice.value)
        subject = entry.notice.subject
        if subject not in self._lanes:
            self._lanes[subject] = deque(), tasks.create_task(self._work(subject))
        waiting, _ = self._lanes[subject]
        if waiting and self._merge_seconds is not None:
            self._finish(waiting.pop())
        waiting.append(entry)

    async def _work(self, subject: str) -> None:
        waiting, _ = self._lanes[subject]
        while waiting:
            await asyncio.sleep(self._merge_seconds or 0)
            entry = waiting.popleft()
            await self._settle(entry)
            self._finish(entry)
        del self._lanes[subject]

    def _finish(self, entry: Entry) -> None:
        del self._unsettled[entry.partition][entry.offset]
        self._bytes -= len(entry.notice.value)
        self._mark(entry.partition)
        self._progress.set()

    def _mark(self, partition: int) -> None:
        self._reader.mark(partition, next(iter(self._unsettled[partition]), self._read_to[partition]))
