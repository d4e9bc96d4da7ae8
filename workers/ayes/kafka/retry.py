"""The one policy for retrying a request while Kafka is away."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from aiokafka.errors import KafkaError, KafkaTimeoutError

T = TypeVar("T")
logger = logging.getLogger("ayes.kafka")

FIRST_RETRY_SECONDS = 0.125
RETRY_SECONDS = 0.5
TRIES_PER_REPORT = 20


def is_transient(error: Exception) -> bool:
    """Tells whether the request that raised this error may succeed if it is repeated."""
    return isinstance(error, KafkaTimeoutError) or (isinstance(error, KafkaError) and bool(error.retriable))


def _warn(error: Exception) -> None:
    logger.warning("Waiting for Kafka. Check its address, TLS and login.", extra={"error": str(error)})


async def retrying(
    request: Callable[[], Awaitable[T]],
    *,
    when: Callable[[Exception], bool] = is_transient,
    report: Callable[[Exception], None] | None = _warn,
) -> T:
    """Repeats a request for as long as its errors are transient. A caller in a hurry sets a timeout.

    The first failure is not reported, since a new topic or group takes a moment to be known.
    """
    failures, pause = 0, FIRST_RETRY_SECONDS
    while True:
        try:
            return await request()
        except Exception as error:
            if not when(error):
                raise
            if report and failures % TRIES_PER_REPORT == 1:
                report(error)
        await asyncio.sleep(pause)
        failures, pause = failures + 1, min(2 * pause, RETRY_SECONDS)
