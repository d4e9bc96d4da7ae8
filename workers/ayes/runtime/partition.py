"""Works on one input partition, from the end of a recovery to the next rebalance.

`Partition.process` is the main path: it decodes a slice, applies its events and commits the changes. Between
slices, a background loop restores recovered facts and goes on with long tasks.
"""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, Generic, TypeVar

from ayes.core.state.job import E, Job, NotReady, P, Ticks
from ayes.runtime import metrics
from ayes.runtime.clock import Barrier, Clock
from ayes.runtime.errors import Damaged, Unavailable
from ayes.runtime.halting import start_guarded
from ayes.runtime.identity import Identity, marks
from ayes.runtime.inbox import Inbox
from ayes.runtime.intake import Arrival, Intake
from ayes.runtime.lane import Slice
from ayes.runtime.pacing import Pace
from ayes.runtime.scheduler import Scheduler
from ayes.runtime.writer import LateWriter, Writer
from ayes.settings import Settings

T = TypeVar("T")

BACKGROUND_SECONDS = 0.05
MARK_SECONDS = 5
EVENTS_AT_ONCE = 512


class Partition(Generic[E, P]):
    """One partition's processor, with its store and its timers.

    Slices, background work, timers and readers all take one lock, so each sees the state as it is stored.
    """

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
        self._lock = asyncio.Lock()
        self._has_work, self._has_worked = asyncio.Event(), asyncio.Event()
        self._wanted: set[str] = set()  # keys that readers are waiting for
        self._loops = [
            # It takes the lock first, so the changelog has an identity before anything is published.
            start_guarded("marking its position", self._mark, Unavailable),
            start_guarded("restoring facts or finishing an event", self._work_in_background, Unavailable),
            start_guarded("keeping time", self.clock.ring, Unavailable),
            start_guarded("appending ticks", self.clock.append, Unavailable),
        ]

    async def process(self, piece: Slice) -> None:
        """Applies and commits a slice. It does nothing if the partition has been closed."""
        with suppress(Unavailable):
            async with self._locked():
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
        """Calls `query` with the processor, once that is up to date for one key or, given None, for all.

        It writes nothing, so it may be cancelled at any time. If the query needs an index that does not exist
        yet, the index is built as a task and the query is called again.
        """
        try:
            while True:
                async with self._locked():
                    if self._inbox.empty if key is None else self._is_up_to_date(key):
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
        async with self._locked():
            await self.writer.probe()
            compaction = self.writer.shard.start_compaction()
        await compaction

    async def close(self) -> None:
        """Stops work, once whatever holds the lock has finished. The next owner redoes unfinished tasks."""
        self.closed = True
        self._has_worked.set()
        async with self._lock:
            for loop in self._loops:
                loop.cancel()

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        """Holds the partition's lock. Raises Unavailable if the partition is closed, or has to be."""
        async with self._lock:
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
        """Applies events a few hundred at a time, after reading together the rows that they will need.

        It empties the list as it goes, so that neither the events nor their rows stay in memory for long.
        """
        pace = Pace()
        while events:
            some, events[:EVENTS_AT_ONCE] = events[:EVENTS_AT_ONCE], ()
            await self.writer.shard.prefetch(self._processor.prefetch_keys([e for _, e, _ in some]), pace)
            await self._scheduler.apply(some, pace)

    async def _commit(self) -> None:
        """Has the writer commit all that the processor and the intake have gathered.

        Dead letters go out with the outputs, since a replay skips the events before a stored fact.
        """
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
        """Moves the position up to the first unfinished event. Call it only right after a commit."""
        unfinished = self._scheduler.first_unfinished()
        self.position = self.read_to if unfinished is None else unfinished
        if self._scheduler.tasks:
            self._has_work.set()

    def _is_up_to_date(self, key: str) -> bool:
        return key not in self._scheduler.tasks and not self._inbox.holds(key)

    async def _restore(self, keys: Iterable[str]) -> None:
        """Gives the processor any facts of these keys that are still in the inbox."""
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
            async with self._locked():
                await self._work_for_a_while()
            self._has_worked.set()
            self._has_worked.clear()
            await asyncio.sleep(0)

    async def _work_for_a_while(self) -> None:
        """Does some background work: first what readers wait for, then tasks, then the rest of the inbox."""
        budget, pace, is_restored = Pace(BACKGROUND_SECONDS), Pace(), False
        while not budget.is_spent() and not is_restored:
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

    async def _mark(self) -> None:
        """Writes the position and the identity to the changelog every few seconds, if they have changed."""
        while True:
            async with self._locked():
                await self.writer.commit(marks(self.writer.shard, self.identity, self.position))
            self.is_marked = True
            await asyncio.sleep(MARK_SECONDS)

    async def _tick(self) -> Ticks:
        async with self._locked():
            return self._processor.tick(int(time.time() * 1000))
