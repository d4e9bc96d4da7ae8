"""Applies a partition's events in order for each key, and keeps one key's long work from holding up others.

Some work grows with its thread: a recount, a decision's list of voters, a purge, a new index, or restoring
the thread after a recovery. The processor hands such work back as steps. If they outlast a turn (see
pacing.py), they become a task, which goes on between slices. That key's later events and its readers wait for
the task. Other keys do not, unless 16 MiB of events are queued behind tasks.

The committed offset stays at the first unfinished event, so the partition's next owner does that event again.
A task may therefore be dropped at any step, and the processor's long work must allow for that.
"""

from collections import deque
from collections.abc import Awaitable, Callable
from itertools import chain
from typing import Any, Generic

from ayes.core.state.job import P, PartlyRefused, Processor, Steps
from ayes.kafka.records import Record
from ayes.runtime.intake import Arrival, counted_at_ms
from ayes.runtime.pacing import Pace
from ayes_schemas import BadEvent, limits

QUEUED_BYTES = 16 * limits.MIB  # Past this, the partition waits for its tasks.
_EVENT_BYTES = 500  # in memory, besides the record's value


class _Task(Generic[P]):
    def __init__(self, steps: Steps, offset: int | None) -> None:
        self.steps = steps
        self.offset = offset  # of the event that the steps belong to
        self.queue: deque[tuple[P, Record]] = deque()


class Scheduler(Generic[P]):
    """Runs a processor's events and tasks.

    It commits whenever the processor is full, since a small event can have a large effect.
    """

    def __init__(
        self,
        processor: Processor[Any, P],
        commit: Callable[[], Awaitable[None]],
        refuse: Callable[[Record, BadEvent], None],
        base: int = 0,
    ) -> None:
        self._base = base  # added to each offset, so that revisions go on rising after a repair
        self.tasks: dict[str | None, _Task[P]] = {}  # The task under None holds up no key.
        self.accepted = 0  # for the caller to reset
        self._processor, self._commit, self._refuse = processor, commit, refuse
        self._queued_bytes = 0

    def first_unfinished(self) -> int | None:
        """Gives the offset of the earliest event that a task has not finished, if there is one."""
        offsets = [task.offset for task in self.tasks.values() if task.offset is not None]
        offsets += [task.queue[0][1].offset for task in self.tasks.values() if task.queue]
        return min(offsets, default=None)

    async def apply(self, events: list[Arrival[P]], pace: Pace) -> None:
        """Applies each event, or queues it if its key has a task."""
        tasks, is_full = self.tasks, self._processor.is_full
        for key, event, record in events:
            if key in tasks:
                tasks[key].queue.append((event, record))
                self._queued_bytes += _EVENT_BYTES + len(record.value or b"")
            elif steps := self._apply(event, record):
                await self.start(key, steps, record.offset)
            if is_full():
                await self._commit()
            if pace.is_spent():
                await pace.rest()
        while self._queued_bytes > QUEUED_BYTES:
            await self.resume()
            await pace.rest()

    async def start(self, key: str, steps: Steps, offset: int | None = None) -> None:
        """Takes the steps for one turn, and keeps what is left as a task. Most work ends within that turn."""
        await self._take_turn(key, _Task(steps, offset))

    def add(self, key: str | None, steps: Steps) -> None:
        """Adds a task that no event has caused. It does nothing if the key has a task already."""
        self.tasks.setdefault(key, _Task(steps, None))

    async def resume(self) -> None:
        """Gives a turn to the task that has waited longest."""
        key = next(iter(self.tasks))
        await self._take_turn(key, self.tasks[key])

    async def _take_turn(self, key: str | None, task: _Task[P]) -> None:
        self.tasks.pop(key, None)
        self.tasks[key] = task
        is_full, pace = self._processor.is_full, Pace()
        while True:
            for _ in task.steps:
                if is_full():
                    await self._commit()
                if pace.is_spent():
                    return
            if not task.queue:
                del self.tasks[key]
                return
            event, record = task.queue.popleft()
            self._queued_bytes -= _EVENT_BYTES + len(record.value or b"")
            task.steps, task.offset = chain([None], self._apply(event, record) or ()), record.offset

    def _apply(self, event: P, record: Record) -> Steps | None:
        try:
            steps = self._processor.apply(event, self._base + record.offset, counted_at_ms(record))
        except BadEvent as fault:
            self._refuse(record, fault)
            return fault.steps if isinstance(fault, PartlyRefused) else None
        self.accepted += 1
        return steps
