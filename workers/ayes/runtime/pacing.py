"""Makes long work share the event loop with gates, heartbeats and HTTP.

Long work goes in turns of 10 ms, and all of it queues for them. Between two turns, the loop runs until what
Kafka has sent is acted on. So a gate waits about one turn for each of its trips to Kafka, however many
partitions are busy. One event, one write to the store and Python's garbage collector cannot be interrupted,
and they set the tail of a gate's latency.
"""

import asyncio
from time import monotonic
from weakref import WeakKeyDictionary

TURN_SECONDS = 0.01
# What Kafka sends takes about this many passes of the loop to be acted on. Each would wait for a turn.
PASSES_BETWEEN_TURNS = 12

_queues: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


class Pace:
    """Times one piece of long work's turns. Ask `is_spent` often, and `rest` when it says yes."""

    def __init__(self, seconds: float | None = None) -> None:
        self._seconds = seconds or TURN_SECONDS
        self._until = monotonic() + self._seconds

    def is_spent(self) -> bool:
        return monotonic() > self._until

    async def rest(self) -> None:
        """Lets other work run, and then starts a new turn."""
        async with _queues.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            for _ in range(PASSES_BETWEEN_TURNS):
                await asyncio.sleep(0)
        self._until = monotonic() + self._seconds
