"""Handles POST /v1/gates, which opens a gate and streams its verdict."""

import asyncio
from contextlib import suppress

from aiohttp import web

from ayes.client.errors import InvalidEvent, TermsConflict, Unavailable
from ayes.client.kafka.log import KafkaLog
from ayes.client.kafka.planner import Planner
from ayes.errors import AyesError
from ayes.kafka.records import Outgoing
from ayes.runtime import metrics
from ayes.settings import Settings
from ayes.web.models import StreamFailed
from ayes.web.publishing import Publishing
from ayes.web.replies import Refused
from ayes.web.stream.writing import HEADERS, PING_SECONDS, frame_of, write
from ayes_schemas import GateOpened, decode_event

TIMEOUT_SECONDS = 30

_STATUSES: dict[type[AyesError], int] = {TermsConflict: 409, InvalidEvent: 422, Unavailable: 503}


class Verdicts:
    """Runs the client's own planner for a caller who has no Kafka, so both get the same answers."""

    def __init__(self, settings: Settings, publishing: Publishing) -> None:
        self._planner = Planner(KafkaLog(settings, TIMEOUT_SECONDS))
        self._publishing = publishing

    async def open_gate(self, request: web.Request) -> web.StreamResponse:
        records = await self._publishing.records_of(request)
        if len(records) != 1 or not isinstance(decode_event(records[0].value), GateOpened):
            raise Refused(422, 'No event was sent. Send one event, with "type": "gate.opened".')
        metrics.HTTP_EVENTS.inc()
        response, ending = web.StreamResponse(headers=HEADERS), asyncio.create_task(self._ending(records[0]))
        try:
            with suppress(ConnectionError, TimeoutError):
                await response.prepare(request)
                while not ending.done():
                    await write(response, [])
                    await asyncio.wait([ending], timeout=PING_SECONDS)
                await write(response, [ending.result()])
        finally:
            ending.cancel()
        return response

    async def _ending(self, opening: Outgoing) -> bytes:
        """Waits for the verdict, and returns its frame or else that of a stream.failed."""
        try:
            return frame_of((await self._planner.open_gate(opening)).model_dump(mode="json"))
        except AyesError as error:
            problem = Refused(_STATUSES.get(type(error), 502), str(error)).problem
            return frame_of(StreamFailed(**vars(problem)).model_dump())
