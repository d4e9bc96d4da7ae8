"""One input partition, from the end of a recovery to the next rebalance."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Generic, TypeVar

from ayes.core.state.job import E, Job, NotReady, P, Ticks
from ayes.runtime import metrics
from ayes.runtime.barrier import Barrier
from ayes.runtime.clock import Clock
from ayes.runtime.errors import Damaged, Unavailable
from ayes.runtime.halting import halt_on_error
from ayes.runtime.identity import Identity, marks
from ayes.runtime.inbox import Inbox
from ayes.runtime.intake import Arrival, Intake
from ayes.runtime.pacing import Pace
from ayes.runtime.scheduler import Scheduler
from ayes.runtime.slices import Slice
from ayes.runtime.writer import LateWriter, Writer
from ayes.settings import Settings

T = TypeVar("T")

BACKGROUND_TURN_SECONDS = 0.05
MARK_SECONDS = 5
EVENTS_AT_ONCE = 512


class Partition(Generic[E, P]):
    """Slices, background work, timers and readers take turns, so each sees the state as it is stored."""

    def __init__(
        self,
        job: Job[E, P],
        settings: Settings,
        writer: Writer,
        position: int,
        max_message_bytes: int,
        on_late_writer: Callable[[], None],
        barrier: Barrier,
        identity: Identity,
    ) -> None:
        self.position = position  # All before this offset is finished, and may be committed.
        self.clock = Clock(self._tick, writer, barrier)
        self.commits = 0
        self.closed = self.is_marked = False
        self.writer, self.identity = writer, identity
        self.read_to = position  # where the next slice starts
        self._processor = job.processor(writer.shard, settings)
        self._intake = Intake(job, self._processor, settings, writer.partition, max_message_bytes)
        self._scheduler = Scheduler(self._processor, self._commit, self._intake.refuse, identity.base)
        self._inbox = Inbox(writer.shard)
        self._on_late_writer = on_late_writer
        self._latency = metrics.LATENCY.labels(job.topic.value)
        self._accepted = metrics.EVENTS.labels(job.topic.value, "accepted")
        self._turns = asyncio.Lock()
        self._has_work, self._has_worked = asyncio.Event(), asyncio.Event()
        self._wanted: set[str] = set()  # keys that readers are waiting for
        loops: dict[str, Callable[[], Awaitable[None]]] = {
            # It has the first turn, so the changelog has an identity before anything is published.
            "marking its position": partial(self._mark, identity),
            "restoring facts or finishing an event": self._work_in_background,
            "keeping time": self.clock.ring,
            "appending ticks": self.clock.append,
        }
        self._loops = [asyncio.create_task(_until_closed(*loop)) for loop in loops.items()]

    async def process(self, piece: Slice) -> None:
        with suppress(Unavailable):
            async with self._turn():
                if piece.start != self.read_to:
                    raise RuntimeError(f"{piece.tp}: a slice starts at {piece.start}, not at {self.read_to}")
                records = deque(piece.records)
                while records:
                    events = await self._intake.decode(records)
                    if not self._inbox.empty:
                        await self._restore(key for key, _, _ in events)
                    await self._apply(events)
                    await self._commit()
                self.read_to = piece.end
                self._move_position()
            if piece.records:
                self._latency.observe(max(0, time.time() - piece.records[0].timestamp / 1000))

    async def read(self, key: str | None, query: Callable[[Any], T]) -> T:
        """Shows `query` the processor, up to date for one key or, given None, for all.

        It writes nothing, so it may be cancelled at any time. An index that it needs is built as a task.
        """
        try:
            while True:
                async with self._turn():
                    if self._inbox.empty if key is None else self._is_settled(key):
                        try:
                            return query(self._processor)
                        except NotReady as missing:
                            self._scheduler.add(key, missing.steps)
                            self._has_work.set()
                    if key is not None:
                        self._wanted.add(key)
                await self._has_worked.wait()
        finally:
            self._wanted.discard(key or "")

    async def compact(self) -> None:
        """Compacts the store, and appends to the changelog so that Kafka can do the same."""
        async with self._turn():
            await self.writer.probe()
            compaction = self.writer.shard.start_compaction()
        await compaction

    async def close(self) -> None:
        """Returns once the turn in hand is finished. The next owner takes up what tasks have left."""
        self.closed = True
        self._has_worked.set()
        async with self._turns:
            for loop in self._loops:
                loop.cancel()

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        async with self._turns:
            if self.closed:
                raise Unavailable
            try:
                yield
            except LateWriter:
                self.closed = True
                self._on_late_writer()
                raise Unavailable from None
            except Damaged:
                self.closed = True
                raise

    async def _apply(self, events: list[Arrival[P]]) -> None:
        """Takes a few at a time off the list, so that neither they nor their rows are held for long."""
        pace = Pace()
        while events:
            some, events[:EVENTS_AT_ONCE] = events[:EVENTS_AT_ONCE], ()
            await self.writer.shard.prefetch(self._processor.prefetch_keys([e for _, e, _ in some]), pace)
            await self._scheduler.apply(some, pace)

    async def _commit(self) -> None:
        """Dead letters go out with the outputs, since a replay skips what lies before a stored fact."""
        pace = Pace()
        for _ in self._processor.build_outputs():
            if pace.is_spent():
                await pace.rest()
        changes = self._processor.drain()
        await self.writer.commit(changes, self._intake.drain())
        self.commits += 1
        self._accepted.inc(self._scheduler.accepted)
        self._scheduler.accepted = 0
        metrics.count(changes.counts, changes.timings)
        if changes.timers_moved:
            self.clock.timers_moved.set()

    def _move_position(self) -> None:
        """Only right after a commit."""
        unfinished = self._scheduler.first_unfinished()
        self.position = self.read_to if unfinished is None else unfinished
        if self._scheduler.tasks:
            self._has_work.set()

    def _is_settled(self, key: str) -> bool:
        return key not in self._scheduler.tasks and not self._inbox.holds(key)

    async def _restore(self, keys: Iterable[str]) -> None:
        pace = Pace()
        for key in keys:
            await self._start_restoring(key)
            if pace.is_spent():
                await pace.rest()  # heartbeats and HTTP share the loop
        await self._commit()

    async def _start_restoring(self, key: str) -> None:
        if facts := self._inbox.take(key):
            await self._scheduler.start(key, self._processor.restore(key, facts))

    async def _work_in_background(self) -> None:
        while True:
            if self._inbox.empty and not self._scheduler.tasks:
                self._has_work.clear()
                await self._has_work.wait()
            async with self._turn():
                await self._take_background_turn()
            self._has_worked.set()
            self._has_worked.clear()
            await asyncio.sleep(0)

    async def _take_background_turn(self) -> None:
        """First what readers wait for, then the tasks, then the rest of the inbox."""
        turn, pace, is_restored = Pace(BACKGROUND_TURN_SECONDS), Pace(), False
        while not turn.is_spent() and not is_restored:
            if self._wanted:
                await self._start_restoring(self._wanted.pop())
            elif self._scheduler.tasks:
                await self._scheduler.resume()
            elif not self._inbox.empty and (key := self._inbox.next_key()):
                await self._start_restoring(key)
            else:
                is_restored = True
            if pace.is_spent():
                await pace.rest()
        await self._commit()
        self._move_position()
        if is_restored and not self._inbox.empty:
            self._inbox.discard()

    async def _mark(self, identity: Identity) -> None:
        while True:
            async with self._turn():
                await self.writer.commit(marks(self.writer.shard, identity, self.position))
            self.is_marked = True
            await asyncio.sleep(MARK_SECONDS)

    async def _tick(self) -> Ticks:
        async with self._turn():
            return self._processor.tick(int(time.time() * 1000))


async def _until_closed(doing: str, loop: Callable[[], Awaitable[None]]) -> None:
    with halt_on_error(doing), suppress(Unavailable):
        await loop()
