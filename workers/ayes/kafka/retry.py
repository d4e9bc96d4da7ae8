"""Waiting out a Kafka that is away: the one retry policy."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from aiokafka import AIOKafkaClient
from aiokafka.errors import KafkaError, KafkaTimeoutError

T = TypeVar("T")
logger = logging.getLogger("ayes.kafka")

FIRST_RETRY_SECONDS = 0.125
RETRY_SECONDS = 0.5
TRIES_PER_REPORT = 20
METADATA_GAP_SECONDS = 0.1


def is_transient(error: Exception) -> bool:
    """Whether the same request may yet succeed."""
    return isinstance(error, KafkaTimeoutError) or (isinstance(error, KafkaError) and bool(error.retriable))


def _warn(error: Exception) -> None:
    logger.warning("Waiting for Kafka. Check its address, TLS and login.", extra={"error": str(error)})


async def retrying(
    request: Callable[[], Awaitable[T]],
    *,
    when: Callable[[Exception], bool] = is_transient,
    report: Callable[[Exception], None] | None = _warn,
) -> T:
    """Repeats a request for as long as its errors are passing ones. A caller in a hurry sets a timeout.

    One failure is not reported: a new topic or group takes a moment to be known.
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


def pace_metadata(client: AIOKafkaClient) -> None:
    """While a partition has no leader, aiokafka asks for metadata without a pause, and so takes a core."""
    update, last_ended = client._metadata_update, float("-inf")

    async def paced(*arguments: Any) -> Any:
        nonlocal last_ended
        await asyncio.sleep(max(0, last_ended + METADATA_GAP_SECONDS - time.monotonic()))
        updated = await update(*arguments)
        last_ended = time.monotonic()
        return updated

    client._metadata_update = paced
