"""Disconnecting within a bounded time, which aiokafka's `stop` does only while Kafka answers."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

Step = Callable[[], Coroutine[Any, Any, None]]
logger = logging.getLogger("ayes.kafka")

SHUTDOWN_SECONDS = 5
LAST_WORD_SECONDS = 0.1


async def take_steps(steps: Iterator[Step]) -> None:
    """Runs every step, even if those before it fail or hang."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + SHUTDOWN_SECONDS
    for step in steps:
        task = asyncio.create_task(step())
        await asyncio.wait([task], timeout=max(deadline - loop.time(), LAST_WORD_SECONDS))
        if not task.cancel() and not task.cancelled() and task.exception():
            logger.debug("Disconnected abruptly: %r", task.exception())
