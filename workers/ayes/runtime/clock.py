"""One partition's timers. They decide nothing: each appends a record, which a later slice reads."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ayes.core.state.job import Ticks
from ayes.runtime.barrier import Barrier
from ayes.runtime.writer import Writer

LONGEST_SLEEP_SECONDS = 1.0  # the wall clock may be set while a timer sleeps


class Clock:
    """`ring` and `append` run side by side, so that what is overdue is counted while a record waits."""

    def __init__(self, tick: Callable[[], Awaitable[Ticks]], writer: Writer, barrier: Barrier) -> None:
        self.last = Ticks([], None, 0, 0)
        self.timers_moved = asyncio.Event()
        self._tick, self._writer, self._barrier = tick, writer, barrier
        self._rung: asyncio.Queue[Ticks] = asyncio.Queue()

    async def ring(self) -> None:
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
        while True:
            ticks = await self._rung.get()
            if ticks.after_ms is not None:
                await self._barrier.wait(ticks.after_ms)
            await self._writer.append(ticks.records)
