"""Disconnects a client within a bounded time.

Upstream fault: aiokafka's `stop` first flushes and leaves the group, so it hangs for as long as Kafka is
away. Here a stop is a list of steps, and those that hang are cancelled.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterator
from itertools import chain
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.errors import KafkaTimeoutError

Step = Callable[[], Coroutine[Any, Any, None]]
logger = logging.getLogger("ayes.kafka")

SHUTDOWN_SECONDS = 5
LATE_STEP_SECONDS = 0.1


async def take_steps(steps: Iterator[Step]) -> None:
    """Runs every step, even if those before it fail or hang."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + SHUTDOWN_SECONDS
    for step in steps:
        task = asyncio.create_task(step())
        await asyncio.wait([task], timeout=max(deadline - loop.time(), LATE_STEP_SECONDS))
        if not task.cancel() and not task.cancelled() and task.exception():
            logger.debug("Disconnected abruptly: %r", task.exception())


def consumer_steps(consumer: AIOKafkaConsumer) -> Iterator[Step]:
    """Gives the steps that stop a consumer, and then whatever is left running if `stop` was cut short."""
    yield consumer.stop
    if isinstance(consumer._coordinator, GroupCoordinator):
        yield consumer._coordinator._stop_heartbeat_task
        yield consumer._coordinator._stop_commit_offsets_refresh_task
    if consumer._fetcher:
        yield consumer._fetcher.close
    yield consumer._client.close


def producer_steps(producer: AIOKafkaProducer) -> Iterator[Step]:
    """Gives the steps that stop a producer without a flush. Deliveries that are still awaited fail."""
    yield producer._sender.close
    pending = producer._message_accumulator
    for batch in list(chain(pending._pending_batches, *pending._batches.values())):
        if batch.retry_count and not batch.future.done():
            pending._pending_batches.add(batch)  # Its callback expects it there, even between two tries.
        for future in (batch.future, batch._drain_waiter):
            future.add_done_callback(asyncio.Future.exception)  # Or asyncio logs that nobody looked.
    pending.fail_all(KafkaTimeoutError("the connection was given up"))
    yield producer.stop
    yield producer.client.close
