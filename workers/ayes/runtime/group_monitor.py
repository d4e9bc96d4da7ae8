"""Asks Kafka every few seconds for the group's lag, its unowned partitions and the dead letters.

These figures come from the broker, so they still cover the partitions of a worker that has died.
"""

import asyncio
import math
import time
from contextlib import suppress
from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from ayes.errors import SetupError
from ayes.kafka.admin import administering, describe_topics
from ayes.kafka.consumer import Consumer, consuming
from ayes.kafka.group import partitions_of, read_group_state
from ayes.runtime import metrics
from ayes.settings import Settings
from ayes_schemas import Topic

POLL_SECONDS = 3
ANSWER_SECONDS = 3  # A frozen broker is left for another.
STALE_SECONDS = 10


class GroupFigures(NamedTuple):
    lag_records: int
    dead_letters: int
    unowned_partitions: list[int]


class GroupMonitor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._figures: GroupFigures | None = None
        self._answered_at = self._figures_at = -math.inf

    @property
    def is_reachable(self) -> bool:
        return time.monotonic() - self._answered_at < STALE_SECONDS

    @property
    def figures(self) -> GroupFigures | None:
        """The latest figures, or None if they are out of date."""
        return self._figures if time.monotonic() - self._figures_at < STALE_SECONDS else None

    def export(self) -> None:
        """Makes the gauges read the figures at each scrape."""
        metrics.KAFKA_REACHABLE.set_function(lambda: self.is_reachable)
        metrics.GROUP_LAG.set_function(lambda: seen.lag_records if (seen := self.figures) else math.nan)
        metrics.HELD_LETTERS.set_function(lambda: seen.dead_letters if (seen := self.figures) else math.nan)
        metrics.UNOWNED.set_function(
            lambda: len(seen.unowned_partitions) if (seen := self.figures) else math.nan
        )

    async def run(self) -> None:
        while True:
            with suppress(KafkaError, OSError, SetupError):  # It shows as figures that are missing.
                await self._follow()
            await asyncio.sleep(POLL_SECONDS)

    async def _follow(self) -> None:
        async with (
            asyncio.timeout(STALE_SECONDS) as deadline,
            administering(self._settings) as admin,
            consuming(self._settings, "ayes-lookout") as consumer,
        ):
            while True:
                deadline.reschedule(asyncio.get_running_loop().time() + ANSWER_SECONDS + POLL_SECONDS)
                await self._poll(admin, consumer)
                await asyncio.sleep(POLL_SECONDS)

    async def _poll(self, admin: AIOKafkaAdminClient, consumer: Consumer) -> None:
        settings = self._settings
        names = [settings.topic(topic) for topic in (Topic.COMMENTS, Topic.ECHOES, Topic.DEAD_LETTERS)]
        topics = await describe_topics(admin, names)
        self._answered_at = time.monotonic()
        if len(topics) < len(names):
            return
        comments, echoes, letters = (partitions_of([name], topics[name].partitions) for name in names)
        state = await read_group_state(admin, consumer, settings.worker_group, comments + echoes, letters)
        self._figures = GroupFigures(sum(map(state.lag, state.commits)), state.held(letters), state.unowned)
        self._figures_at = time.monotonic()
