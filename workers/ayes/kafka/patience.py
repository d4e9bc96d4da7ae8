"""Waiting out a Kafka that is away."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from aiokafka.errors import KafkaError, KafkaTimeoutError

T = TypeVar("T")
log = structlog.get_logger()

RETRY_SECONDS = 0.5
TRIES_PER_WARNING = 20


def is_passing(error: KafkaError) -> bool:
    """Whether the same request may yet succeed."""
    return bool(error.retriable) or isinstance(error, KafkaTimeoutError)


async def patiently(request: Callable[[], Awaitable[T]]) -> T:
    """Repeats a request for as long as its errors are passing ones."""
    tries = 0
    while True:
        try:
            return await request()
        except KafkaError as error:
            if not is_passing(error):
                raise
            if tries % TRIES_PER_WARNING == 0:
                log.warning("Waiting for Kafka. Check its address, TLS and login.", error=str(error))
        tries += 1
        await asyncio.sleep(RETRY_SECONDS)
