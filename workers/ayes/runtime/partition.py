"""One input partition, from the end of a recovery to the next rebalance."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from ayes.runtime import metrics
from ayes.runtime.halting import halt_on_error
from ayes.runtime.inbox import Inbox
from ayes.runtime.intake import Intake
from ayes.runtime.job import Job
from ayes.runtime.shard import Shard
from ayes.runtime.slices import Slice
from ayes.runtime.writer import LateWriter, Writer
from ayes.settings import Settings

T = TypeVar("T")

FACTS_PER_COMMIT = 2000  # of those recovered
LONGEST_SLEEP_SECONDS = 1.0  # the wall clock may be set while a timer sleeps


class Unavailable(Exception):
    """The partition is moving or recovering."""


class Partition:
    """Slices, timers and readers take turns, so each sees the job's state as it is stored."""

    def __init__(
        self,
        kind: type[Job],
        settings: Settings,
        shard: Shard,
        writer: Writer,
        position: int,
        max_message_bytes: int,
        on_late_writer: Callable[[], None],
    ) -> None:
        self.position = position  # the offset after the last finished slice
        self.census = (0, 0)
        self.restored = 0  # recovered facts taken in
        self._new_job: Callable[[], Job] = lambda: kind(shard, settings)
        self._job = self._new_job()
        self._settings = settings
        self._shard = shard
        self._writer = writer
        self._inbox = Inbox(shard)
        self._max_message_bytes = max_message_bytes
        self._on_late_writer = on_late_writer
        self._latency = metrics.LATENCY.labels(kind.topic.value)
        self._closed = False
        self._turns = asyncio.Lock()
        self._caught_up = asyncio.Event()
        self._stirred = asyncio.Event()
        self._chores = asyncio.create_task(self._do_chores())

    @property
    def ready(self) -> bool:
        return not self._closed and (self._caught_up.is_set() or not self._job.has_deadlines)

    async def process(self, piece: Slice) -> None:
        with suppress(Unavailable):
            if self._job.has_deadlines:
                await self._caught_up.wait()
            async with self._turn():
                if piece.start != self.position:
                    raise RuntimeError(f"{piece.tp}: a slice starts at {piece.start}, not at {self.position}")
                intake = Intake(piece, self._job, self._settings, self._max_message_bytes)
                while not intake.done:
                    await intake.decode()
                    await self._catch_up(intake.subjects())
                    await self._shard.prefetch(intake.prefetch_keys())
                    await intake.apply(self._writer)
                self.position = piece.end
            self._stirred.set()
            if piece.records:
                self._latency.observe(max(0, time.time() - piece.records[0].timestamp / 1000))

    async def read(self, subject: str | None, query: Callable[[Any], T]) -> T:
        """Shows `query` the job's processor, up to date for one subject or, given None, for all."""
        if subject is None or self._job.has_deadlines:
            await self._caught_up.wait()
        async with self._turn():
            with halt_on_error("taking in recovered facts", LateWriter, Unavailable):
                await self._catch_up([subject] if subject else [])
            return query(self._job.processor)

    async def close(self) -> None:
        """Returns once the slice in hand, if any, is finished."""
        self._closed = True
        self._caught_up.set()
        async with self._turns:
            self._chores.cancel()

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        async with self._turns:
            self._check_open()
            try:
                yield
            except LateWriter:
                self._closed = True
                self._on_late_writer()
                raise Unavailable from None

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable

    async def _catch_up(self, subjects: Iterable[str], *, in_part: bool = False) -> None:
        """Takes in these subjects' recovered facts: all of them, or as many as fill one commit."""
        if self._inbox.empty:
            return
        unsaved, has_committed = 0, False
        for subject in subjects:
            for facts in self._inbox.take(subject):
                self._job.restore(subject, facts)
                unsaved += len(facts)
                self.restored += len(facts)
                if unsaved >= FACTS_PER_COMMIT or self._job.is_full():
                    await self._writer.commit(self._job)
                    await asyncio.sleep(0)  # heartbeats and HTTP share the loop
                    self._check_open()
                    unsaved, has_committed = 0, True
            if in_part and has_committed:
                break
        await self._writer.commit(self._job)

    async def _do_chores(self) -> None:
        with halt_on_error("taking in recovered facts or keeping time"), suppress(Unavailable):
            while not self._inbox.empty:
                async with self._turn():
                    await self._catch_up(self._inbox.subjects(), in_part=True)
                    if self._inbox.empty:
                        self._inbox.discard_taken()
                        self._job = self._new_job()  # which arms the deadlines that the rows now hold
            self._caught_up.set()
            while self._job.has_deadlines:
                await self._keep_time()

    async def _keep_time(self) -> None:
        """A timer decides nothing. It appends a record, which the broker stamps and a later slice reads."""
        async with self._turn():
            now_ms = int(time.time() * 1000)
            records, due_ms = self._job.ring(now_ms)
            self.census = self._job.census(now_ms)
            self._stirred.clear()
        await self._writer.append(records)
        wait = LONGEST_SLEEP_SECONDS if due_ms is None else due_ms / 1000 - time.time()
        with suppress(TimeoutError):
            async with asyncio.timeout(min(wait, LONGEST_SLEEP_SECONDS)):
                await self._stirred.wait()
