"""Waiting out a Kafka that is away."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import structlog
from aiokafka import AIOKafkaClient
from aiokafka.errors import KafkaError, KafkaTimeoutError

T = TypeVar("T")
log = structlog.get_logger()

RETRY_SECONDS = 0.5
TRIES_PER_WARNING = 20
METADATA_GAP_SECONDS = 0.1


def is_transient(error: KafkaError) -> bool:
    """Whether the same request may yet succeed."""
    return bool(error.retriable) or isinstance(error, KafkaTimeoutError)


async def retrying(request: Callable[[], Awaitable[T]]) -> T:
    """Repeats a request for as long as its errors are passing ones."""
    tries = 0
    while True:
        try:
            return await request()
        except KafkaError as error:
            if not is_transient(error):
                raise
            if tries % TRIES_PER_WARNING == 0:
                log.warning("Waiting for Kafka. Check its address, TLS and login.", error=str(error))
        tries += 1
        await asyncio.sleep(RETRY_SECONDS)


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
