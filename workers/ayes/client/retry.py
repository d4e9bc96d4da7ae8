"""The client's one retry policy, which both transports use.

An attempt that raises Unavailable is repeated, after a pause that grows. Any other error ends the call. A
call gives up at its deadline. Only executors and subscribers try for ever.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ayes.client.errors import Unavailable

T = TypeVar("T")
logger = logging.getLogger("ayes.client")

PAUSES = (0.125, 0.25, 0.5)  # in seconds. The last is repeated.
TRIES_PER_REPORT = 20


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
                return await _repeat(attempt, self._note_outage)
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

    def _note_outage(self, outage: Unavailable, _: int) -> None:
        self.last_error = outage


async def retry_forever(attempt: Callable[[], Awaitable[T]]) -> T:
    """Repeats the attempt through an outage of any length, and logs now and then that it is waiting."""

    def report(outage: Unavailable, failures: int) -> None:
        if failures % TRIES_PER_REPORT == 1:
            logger.warning("Trying again: %s", outage)

    return await _repeat(attempt, report)


async def _repeat(attempt: Callable[[], Awaitable[T]], note: Callable[[Unavailable, int], None]) -> T:
    failures = 0
    while True:
        try:
            return await attempt()
        except Unavailable as outage:
            note(outage, failures)
        await asyncio.sleep(PAUSES[min(failures, len(PAUSES) - 1)])
        failures += 1
