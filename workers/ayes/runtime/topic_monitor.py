"""Notices a topic that is deleted, made anew or given partitions while the worker runs.

That takes about 3 seconds. The worker then stops all its partitions, and stays up to say why.
"""

import asyncio
from contextlib import AsyncExitStack

from aiokafka.admin import AIOKafkaAdminClient

from ayes.kafka.admin import administering, describe_topics
from ayes.kafka.retry import is_transient, retrying
from ayes.kafka.topics import REPAIR, Cluster
from ayes.settings import Settings

POLL_SECONDS = 2
ANSWER_SECONDS = 3  # A frozen broker is left for another.
# A broker can be a moment behind the one that was asked at the start.
ATTEMPTS, SECONDS_BETWEEN_ATTEMPTS = 3, 0.5


class TopicMonitor:
    def __init__(self, settings: Settings, cluster: Cluster) -> None:
        self._settings, self._topics = settings, cluster.topics
        self._connecting: asyncio.Task[AIOKafkaAdminClient] | None = None
        self._exits = AsyncExitStack()  # for the life of the process

    async def first_fault(self) -> str:
        """Waits until something is wrong with the topics, and says what."""
        while not (fault := await self.fault()):  # noqa: ASYNC110 - only Kafka knows
            await asyncio.sleep(POLL_SECONDS)
        return fault

    async def fault(self) -> str | None:
        """Says what is wrong with the topics now and what to do, or gives None. It waits out an outage."""
        for attempt in range(ATTEMPTS):
            await asyncio.sleep(SECONDS_BETWEEN_ATTEMPTS if attempt else 0)
            if not (fault := await retrying(self._poll, when=_is_transient, report=None)):
                break
        return fault

    async def _poll(self) -> str | None:
        self._connecting = self._connecting or asyncio.create_task(retrying(self._connect, report=None))
        admin = await asyncio.shield(self._connecting)
        async with asyncio.timeout(ANSWER_SECONDS):
            found = await describe_topics(admin, self._topics)
        for name, was in self._topics.items():
            if name not in found or found[name].id != was.id:
                return f"Topic {name} was deleted. {REPAIR}"
            if (count := found[name].partitions) != was.partitions:
                return (
                    f"Topic {name} now has {count} partitions, not {was.partitions}. Stop all workers, "
                    f"run `ayes repair --partitions {count}`, and start them with that."
                )
        return None

    async def _connect(self) -> AIOKafkaAdminClient:
        return await self._exits.enter_async_context(administering(self._settings))


def _is_transient(error: Exception) -> bool:
    return is_transient(error) or isinstance(error, TimeoutError)
