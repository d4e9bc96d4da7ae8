"""Long work on the event loop must let heartbeats through, or Kafka takes the worker for dead."""

import asyncio
from time import monotonic

LONGEST_TURN_SECONDS = 0.01


class Pace:
    """Cheap enough to ask after every record, as one awkward body can take a second."""

    def __init__(self) -> None:
        self._until = monotonic() + LONGEST_TURN_SECONDS

    def is_spent(self) -> bool:
        return monotonic() > self._until

    async def rest(self) -> None:
        await asyncio.sleep(0)
        self._until = monotonic() + LONGEST_TURN_SECONDS
