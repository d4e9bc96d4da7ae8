"""Long work on the event loop must let heartbeats through, or Kafka takes the worker for dead."""

import asyncio
from time import monotonic

LONGEST_TURN_SECONDS = 0.01


class Pace:
    """Cheap enough to ask after every record, as one awkward body can take many turns."""

    def __init__(self, seconds: float = LONGEST_TURN_SECONDS) -> None:
        self._seconds = seconds
        self._until = monotonic() + seconds

    def is_spent(self) -> bool:
        return monotonic() > self._until

    async def rest(self, seconds: float = 0) -> None:
        await asyncio.sleep(seconds)
        self._until = monotonic() + self._seconds
