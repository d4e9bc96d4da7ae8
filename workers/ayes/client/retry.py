"""The client's one retry policy, which both transports use.

An attempt that raises Unavailable is repeated, with the pauses of ayes.kafka.retry. Any other error ends
the call. A call gives up at its deadline, and only an executor tries for ever.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ayes.client.errors import Unavailable
from ayes.kafka.retry import retrying

T = TypeVar("T")
logger = logging.getLogger("ayes.client")


class Deadline:
    """Bounds the attempts of one call. `peer` names what is called, for the error if it never answers."""

    def __init__(self, seconds: float, peer: str) -> None:
        self._seconds, self._timeout = seconds, asyncio.timeout(seconds)
        self._no_answer = Unavailable(f"{peer} did not answer within {seconds:g} s")
        self.last_error = self._no_answer

    async def retry(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Repeats the attempt until it succeeds. When time runs out, it raises the last attempt's error."""
        try:
            async with self._timeout:
                return await retrying(attempt, when=self._note_outage, report=None)
        except TimeoutError:
            raise self.last_error from None

    def renew(self, extra_seconds: float) -> None:
        """Starts the wait again, because the peer has shown that it is alive."""
        if not self._timeout.expired():
            self._timeout.reschedule(asyncio.get_running_loop().time() + self._seconds + extra_seconds)
            self.last_error = self._no_answer

    def expire(self) -> None:
        """Ends the wait at once."""
        if not self._timeout.expired():
            self._timeout.reschedule(0)

    def _note_outage(self, error: Exception) -> bool:
        if isinstance(error, Unavailable):
            self.last_error = error
        return error is self.last_error


async def retry_forever(attempt: Callable[[], Awaitable[T]]) -> T:
    """Repeats the attempt through an outage of any length, and logs now and then that it is waiting."""
    return await retrying(
        attempt,
        when=lambda error: isinstance(error, Unavailable),
        report=lambda outage: logger.warning("Trying again: %s", outage),
    )
