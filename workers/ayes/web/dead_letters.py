"""The latest dead letters, for the dashboard. Their events are left out: one may hold a sealed reading."""

import asyncio
from contextlib import aclosing

from aiohttp import web

from ayes.admin.dead_letters import Letter
from ayes.kafka.consumer import scan
from ayes.settings import Settings
from ayes.web.replies import Refused, reply
from ayes_schemas import Topic

LATEST = 50
READ_SECONDS = 8


class DeadLetters:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def dead_letters(self, _: web.Request) -> web.Response:
        found = {}  # by id, since a crash can repeat a letter
        batches = scan(self._settings, Topic.DEAD_LETTERS, *range(self._settings.partitions), last=LATEST + 1)
        try:
            async with asyncio.timeout(READ_SECONDS), aclosing(batches):
                async for batch in batches:
                    for record in batch:
                        letter = Letter.of(record, f"{record.topic}:{record.partition}:{record.offset}")
                        found[letter.id] = letter.model_dump(include={"id", "time", "cause", "reason"})
        except TimeoutError:
            raise Refused(
                503, f"Kafka did not give the dead letters within {READ_SECONDS} seconds."
            ) from None
        latest = sorted(found.values(), key=lambda letter: letter["time"])[::-1]
        return reply({"items": latest[:LATEST], "has_more": len(latest) > LATEST})
