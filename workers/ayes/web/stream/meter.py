"""Makes a thread's meter, the one stream that anyone may see."""

import asyncio

from ayes.kafka.retry import RETRY_SECONDS
from ayes.runtime.errors import Unavailable
from ayes.web.owners import Owners
from ayes.web.queries import MeterQuery
from ayes.web.stream.requests import Frames
from ayes.web.stream.updates import Backlog
from ayes.web.stream.writing import frame_of, wait_until_ping

GATHER_SECONDS = 0.25


class Meters:
    """Reads meters for all of a worker's readers, so that a thread's crowd costs its partition one query."""

    def __init__(self, owners: Owners) -> None:
        self._owners = owners
        self._gathering: dict[str, asyncio.Task[bytes | None]] = {}

    async def frames(self, thread_id: str, scores: Backlog) -> Frames:
        """Yields the meter, and then each change. The scores only tell when to look, and are never sent."""
        sent = None
        while True:
            scores.take()
            if thread_id not in self._gathering:
                self._gathering[thread_id] = asyncio.create_task(self._read(thread_id))
            frame = await asyncio.shield(self._gathering[thread_id])
            yield [frame] if frame and frame != sent else []
            sent = frame or sent
            while frame and not await wait_until_ping(scores.filled):
                yield []

    async def _read(self, thread_id: str) -> bytes | None:
        """Returns the meter as it is after all who wait for it have asked, or None if its owner is away."""
        await asyncio.sleep(GATHER_SECONDS)
        del self._gathering[thread_id]
        try:
            meter = await self._owners.ask(MeterQuery(subject=thread_id))
        except Unavailable:
            await asyncio.sleep(RETRY_SECONDS)
            return None
        return frame_of(meter) if meter else None
