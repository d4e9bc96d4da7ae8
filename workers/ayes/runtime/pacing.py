"""Long work on the event loop must let heartbeats through, or Kafka takes the worker for dead."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from typing import TypeVar

T = TypeVar("T")

STRIDE = 64
LONGEST_TURN_SECONDS = 0.01


async def in_strides(items: Sequence[T]) -> AsyncIterator[Sequence[T]]:
    """The items, a few at a time. Other tasks run whenever the work on them has taken long enough."""
    began = time.monotonic()
    for start in range(0, len(items), STRIDE):
        yield items[start : start + STRIDE]
        if time.monotonic() - began > LONGEST_TURN_SECONDS:
            await asyncio.sleep(0)
            began = time.monotonic()
