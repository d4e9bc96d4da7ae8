"""Serves the dashboard, with its files and its list of dead letters, and the OpenAPI document."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import cache
from importlib.resources import files
from operator import itemgetter
from pathlib import PurePath
from typing import Any

from aiohttp import web

from ayes.admin.dead_letters import Letter
from ayes.kafka.consumer import scan
from ayes.settings import Settings
from ayes.web.replies import Refused, reply
from ayes_schemas import Topic

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

LETTERS_SHOWN = 50
LETTERS_COUNTED = 1000
READ_SECONDS = 8
COUNT_SECONDS = 3


class Pages:
    """Handles the routes of the dashboard and of the OpenAPI document."""

    def __init__(self, settings: Settings, document: Callable[[], object]) -> None:
        self._settings, self._document = settings, cache(document)
        folder = files("ayes.web") / "dashboard"
        self._files = {
            file.name: file.read_bytes()
            for file in folder.iterdir()
            if PurePath(file.name).suffix in _MEDIA_TYPES
        }

    async def dashboard(self, _: web.Request) -> web.Response:
        return self._file("index.html")

    async def meter_script(self, _: web.Request) -> web.Response:
        return self._file("meter.js")

    async def asset(self, request: web.Request) -> web.Response:
        return self._file(request.match_info["name"])

    async def openapi(self, _: web.Request) -> web.Response:
        return reply(self._document())

    async def dead_letters(self, _: web.Request) -> web.Response:
        """Lists the latest dead letters, and counts more of them by cause."""
        try:
            letters = await self._latest_letters(depth := LETTERS_SHOWN, READ_SECONDS)
        except TimeoutError:
            raise Refused(
                503, f"Kafka did not give the dead letters within {READ_SECONDS} seconds."
            ) from None
        if len(letters) > depth:
            with suppress(TimeoutError):  # They may be large.
                letters, depth = await self._latest_letters(LETTERS_COUNTED, COUNT_SECONDS), LETTERS_COUNTED
        return reply(
            {
                "items": letters[:LETTERS_SHOWN],
                "has_more": len(letters) > LETTERS_SHOWN,
                "causes": Counter(letter["cause"] for letter in letters[:depth]).most_common(),
                "are_all_counted": len(letters) <= depth,
            }
        )

    async def _latest_letters(self, count: int, seconds: float) -> list[dict[str, Any]]:
        """Returns at least one more than `count`, if there are so many, and the latest first.

        It leaves out their events, since one may hold a sealed reading.
        """
        found = {}  # by id, since a crash can repeat a letter
        batches = scan(self._settings, Topic.DEAD_LETTERS, *range(self._settings.partitions), last=count + 1)
        async with asyncio.timeout(seconds), aclosing(batches):
            async for batch in batches:
                for record in batch:
                    letter = Letter.of(record, f"{record.topic}:{record.partition}:{record.offset}")
                    found[letter.id] = (
                        letter.model_dump(include={"id", "time", "cause", "reason"}) | letter.subject
                    )
                await asyncio.sleep(0)  # The scan does not yield while it has records in hand.
        return sorted(found.values(), key=itemgetter("time"))[::-1]

    def _file(self, name: str) -> web.Response:
        if name not in self._files:
            raise web.HTTPNotFound
        media_type = _MEDIA_TYPES[PurePath(name).suffix]
        return web.Response(body=self._files[name], content_type=media_type, charset="utf-8")
