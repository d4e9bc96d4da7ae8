"""For users' own tests: the client with no Kafka and no worker."""

from ayes.client.client import Client
from ayes.client.memory_log import MemoryLog
from ayes.rules import Rules

__all__ = ["MemoryClient", "Rules"]


class MemoryClient(Client):
    """A Client with its own Ayes inside, under `rules`. Time stands still until `advance` moves it."""

    def __init__(self, rules: Rules | None = None) -> None:
        self._memory = MemoryLog(rules or Rules())
        self._attach(self._memory)

    async def advance(self, seconds: float = 0) -> None:
        """Lets planners, executors and subscribers catch up, and moves the clock. A round that is due ends.

        It does not wait for real time or I/O: an executor that does is silent meanwhile.
        """
        if not seconds >= 0:
            raise ValueError("the clock only moves forward")
        await self._memory.advance(round(seconds * 1000))
