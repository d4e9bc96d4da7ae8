"""A client for users' own tests, which needs no Kafka and no worker."""

from datetime import UTC, datetime, timedelta

from ayes.client.client import Client
from ayes.client.kafka.memory import MemoryLog, MemoryReads
from ayes.client.kafka.transport import KafkaTransport
from ayes.core.rules import Rules

__all__ = ["MemoryClient", "Rules"]

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


class MemoryClient(Client):
    """A Client with its own Ayes inside, under `rules`.

    Its clock starts at `now`, or else at the real present, and stands still until `advance` moves it.
    """

    def __init__(self, rules: Rules | None = None, *, now: datetime | None = None) -> None:
        now = datetime.now(UTC) if now is None else now
        if not isinstance(now, datetime) or now.utcoffset() is None or now < _EPOCH:
            raise ValueError("now must be a datetime with a time zone, from 1970 on")
        self._memory = MemoryLog(rules or Rules(), (now - _EPOCH) // _MILLISECOND)
        self._transport = KafkaTransport(self._memory, MemoryReads(self._memory))

    @property
    def now(self) -> datetime:
        """The time on its clock."""
        return _EPOCH + self._memory.now_ms * _MILLISECOND

    async def advance(self, seconds: float = 0) -> None:
        """Lets planners, executors and subscribers catch up, and moves the clock. What is due is decided.

        It does not wait for real time or I/O: an executor that does is silent meanwhile.
        """
        if not seconds >= 0:
            raise ValueError("the clock only moves forward")
        await self._memory.advance(round(seconds * 1000))
