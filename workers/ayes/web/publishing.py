"""POST /v1/events"""

import asyncio
import time
from typing import NamedTuple

from aiohttp import web
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from ayes.extract.comment import read_comment
from ayes.gate.inputs import check_expected, default_terms, terms_of
from ayes.kafka.connection import PRODUCER_OPTIONS
from ayes.kafka.partitioning import partition_of
from ayes.kafka.retry import is_transient, pace_metadata, retrying
from ayes.kafka.topics import ensure_topics
from ayes.runtime import metrics
from ayes.settings import Settings
from ayes.web.body import split_events
from ayes.web.models import MOST_FAULTS, Accepted, Refusal
from ayes.web.replies import Refused, reply
from ayes_schemas import BadEvent, GateOpened, Topic, limits
from ayes_schemas.comments import Comment
from ayes_schemas.decoding import decode_event, destination

TURN_SECONDS = 0.005  # of checking, before the agents get the loop again
RECORDS_AT_ONCE = 500
KAFKA_TIMEOUT_SECONDS = 8


class Outgoing(NamedTuple):
    topic: Topic
    key: str
    value: bytes


class Publishing:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._default_terms = default_terms(settings)
        self._connecting: asyncio.Task[AIOKafkaProducer] | None = None

    async def publish(self, request: web.Request) -> web.Response:
        records = await self._check(await _body_of(request))
        try:
            for start in range(0, len(records), RECORDS_AT_ONCE):
                async with asyncio.timeout(KAFKA_TIMEOUT_SECONDS):
                    await self._send(records[start : start + RECORDS_AT_ONCE])
        except (KafkaError, TimeoutError) as error:
            if isinstance(error, KafkaError) and not is_transient(error):
                raise Refused(502, f"Kafka refused: {error}. It may have some of the events.") from None
            raise Refused(503, "Kafka is away. It may have some of the events: send all again.") from None
        return reply(Accepted(accepted=len(records)), 202)

    async def _check(self, body: bytes) -> list[Outgoing]:
        records, refusals = [], []
        turn_ends = time.monotonic() + TURN_SECONDS
        for index, (line, piece) in enumerate(split_events(body)):
            try:
                records.append(self._address(piece))
            except BadEvent as fault:
                refusals.append(Refusal(index=index, line=line, cause=fault.cause, reason=str(fault)))
                if len(refusals) == MOST_FAULTS:
                    break
            if time.monotonic() > turn_ends:
                await asyncio.sleep(0)
                turn_ends = time.monotonic() + TURN_SECONDS
        if refusals:
            first = refusals[0]
            raise Refused(422, f"No event was sent. Line {first.line}: {first.reason}", refusals)
        if not records and b"[" not in body:
            raise Refused(422, "The body is empty. Send one event, an array of them, or JSON Lines.")
        return records

    def _address(self, piece: bytes | BadEvent) -> Outgoing:
        """Raises BadEvent for all that an agent would refuse on sight."""
        if isinstance(piece, BadEvent):
            raise piece
        event = decode_event(piece)
        if isinstance(event, Comment):
            read_comment(event, stance_from_text=False)
        elif isinstance(event, GateOpened):
            check_expected(terms_of(event, self._default_terms))
        return Outgoing(*destination(event), piece)

    async def _send(self, records: list[Outgoing]) -> None:
        producer, settings, receipts = await self._producer(), self._settings, []
        try:
            for topic, key, value in records:
                home = partition_of(key, settings.partitions)
                receipts.append(await producer.send(settings.topic(topic), value, key.encode(), home))
            for receipt in receipts:
                await receipt
        finally:
            for receipt in receipts:
                receipt.cancel()  # or asyncio would log each failure that nobody waited for
        metrics.HTTP_EVENTS.inc(len(records))

    async def _producer(self) -> AIOKafkaProducer:
        if self._connecting is None or (self._connecting.done() and self._connecting.exception()):
            self._connecting = asyncio.create_task(self._connect())
        return await asyncio.shield(self._connecting)

    async def _connect(self) -> AIOKafkaProducer:
        # A broker may create a topic that it is asked about, and would do so with the wrong settings.
        await retrying(lambda: ensure_topics(self._settings))
        # An idempotent producer would hoard records while Kafka is away. A repeated event is harmless.
        options = self._settings.client_options() | PRODUCER_OPTIONS | {"enable_idempotence": False}
        producer = AIOKafkaProducer(
            **options,
            client_id="ayes-http",
            max_batch_size=256 * limits.KIB,
            request_timeout_ms=KAFKA_TIMEOUT_SECONDS * 1000,
        )
        pace_metadata(producer.client)
        await retrying(producer.start)
        return producer


async def _body_of(request: web.Request) -> bytes:
    too_large = Refused(413, f"A request may be at most {limits.REQUEST_BYTES:,} bytes. Send it in parts.")
    if (request.content_length or 0) > limits.REQUEST_BYTES:
        raise too_large
    try:
        return await request.clone(client_max_size=limits.REQUEST_BYTES).read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except (web.RequestPayloadError, ConnectionError):
        raise Refused(400, "The body is cut short, or does not match its Content-Encoding.") from None
