"""Handles POST /v1/events: checks the events of a request, and sends them to Kafka."""

import asyncio
import time
from contextlib import suppress
from urllib.parse import unquote

import orjson
from aiohttp import web
from aiokafka.errors import KafkaError

from ayes.client.check import checked_record, notices_of
from ayes.connectors.files.json_text import split_json
from ayes.kafka.producer import EVENT_BATCH_BYTES, Producer
from ayes.kafka.records import Outgoing
from ayes.kafka.retry import is_transient, retrying
from ayes.kafka.topics import ensure_topics
from ayes.runtime import metrics
from ayes.settings import Settings
from ayes.web.access import Access
from ayes.web.models import MOST_FAULTS, Accepted, Refusal
from ayes.web.replies import Refused, reply
from ayes_schemas import BadEvent, GateOpened, Topic, limits, tracing
from ayes_schemas.cloudevents import structured
from ayes_schemas.decoding import decode_echo

YIELD_SECONDS = 0.005  # how long checking may keep the event loop to itself
RECORDS_AT_ONCE = 500
KAFKA_TIMEOUT_SECONDS = 8
NOTICE_SECONDS = 2  # that a refusal waits for Kafka to take its notices


class InvalidEvents(Refused):
    """Refuses a request with 422, and carries the notices for the events that were not sent."""

    def __init__(self, refusals: list[Refusal], notices: list[Outgoing]) -> None:
        first = refusals[0]
        super().__init__(422, f"No event was sent. Line {first.line}: {first.reason}", refusals)
        self.notices = notices


class Publishing:
    """Checks and sends events, for POST /v1/events and for the other routes that publish."""

    def __init__(self, settings: Settings, access: Access) -> None:
        self._settings, self._access = settings, access
        self._connecting: asyncio.Task[Producer] | None = None
        self._notifying: set[asyncio.Task[None]] = set()

    async def publish(self, request: web.Request) -> web.Response:
        try:
            records = await self.records_of(request)
        except InvalidEvents as refusal:
            if refusal.notices and await self._access.may_publish_comments(request):
                await self.notify(refusal.notices)
            raise
        return await self.accept(records)

    async def records_of(self, request: web.Request) -> list[Outgoing]:
        """Checks the request's events and its right to send them, and returns their records.

        Raises Refused.
        """
        body = await body_of(request)
        try:
            records = await self._check(body, request)
        except Refused as refusal:
            # Only now, so that a body that is valid by itself means the same with any headers.
            headers = (
                (name, unquote(text.encode(errors="replace")).strip('"'))
                for name, text in request.headers.items()
            )
            if not (envelope := structured(headers, "ce-", body)):
                raise
            try:
                records = await self._check(envelope, request)
            except InvalidEvents as enveloped:
                if isinstance(refusal, InvalidEvents):  # An envelope hides a body that is not JSON.
                    enveloped.notices = enveloped.notices or refusal.notices
                raise
        await self._access.check_records(request, records)
        return records

    async def notify(self, notices: list[Outgoing]) -> None:
        """Publishes the notices of refused events. If Kafka is slow it returns, and sending goes on."""

        async def send() -> None:
            with suppress(Refused):  # The caller is told that its events were not sent in any case.
                await self.accept(notices)

        self._notifying.add(task := asyncio.create_task(send()))
        task.add_done_callback(self._notifying.discard)
        await asyncio.wait([task], timeout=NOTICE_SECONDS)

    async def accept(self, records: list[Outgoing]) -> web.Response:
        """Sends records to Kafka, and answers 202 once it has them all. Raises Refused."""
        try:
            for start in range(0, len(records), RECORDS_AT_ONCE):
                async with asyncio.timeout(KAFKA_TIMEOUT_SECONDS):
                    await self._send(records[start : start + RECORDS_AT_ONCE])
        except (KafkaError, TimeoutError) as error:
            if isinstance(error, KafkaError) and not is_transient(error):
                raise Refused(502, f"Kafka refused: {error}. It may have some of the events.") from None
            raise Refused(503, "Kafka is away. It may have some of the events: send all again.") from None
        return reply(Accepted(accepted=len(records)), 202)

    async def _check(self, body: bytes, request: web.Request) -> list[Outgoing]:
        """Splits a body into events and checks each. Raises InvalidEvents if any is bad."""
        records: list[Outgoing] = []
        notices: list[Outgoing] = []
        refusals: list[Refusal] = []
        yield_at = time.monotonic() + YIELD_SECONDS
        # Bad UTF-8 is the fault of its own event alone.
        for index, (line, _, text, broken) in enumerate(split_json([body.decode(errors="surrogateescape")])):
            raw = text.encode(errors="surrogateescape")
            try:
                if broken:
                    raise broken
                if len(refusals) < MOST_FAULTS or b"thread_id" in raw:  # Past that, only notices matter.
                    records.append(_with_trace(checked_record(raw, self._settings), request))
            except BadEvent as fault:
                notices += notices_of(raw)
                if len(refusals) < MOST_FAULTS:
                    refusals.append(Refusal(index=index, line=line, cause=fault.cause, reason=str(fault)))
            if time.monotonic() > yield_at:
                await asyncio.sleep(0)
                yield_at = time.monotonic() + YIELD_SECONDS
        if refusals:
            for start in range(0, len(records), RECORDS_AT_ONCE):  # The valid ones are not sent either.
                some = records[start : start + RECORDS_AT_ONCE]
                notices += (notice for record in some for notice in notices_of(record.value))
                await asyncio.sleep(0)
            raise InvalidEvents(refusals, notices)
        if not records and b"[" not in body:
            raise Refused(422, "The body is empty. Send one event, an array of them, or JSON Lines.")
        return records

    async def _send(self, records: list[Outgoing]) -> None:
        producer = await self._producer()
        await producer.publish(records, dict.fromkeys(Topic, self._settings.partitions))
        metrics.HTTP_EVENTS.inc(len(records))

    async def _producer(self) -> Producer:
        if self._connecting is None or (self._connecting.done() and self._connecting.exception()):
            self._connecting = asyncio.create_task(self._connect())
        return await asyncio.shield(self._connecting)

    async def _connect(self) -> Producer:
        # A broker may create a topic that it is asked about, and would do so with the wrong settings.
        await retrying(lambda: ensure_topics(self._settings))
        # An idempotent producer would hoard records while Kafka is away. A repeated event is harmless.
        producer = Producer(
            self._settings,
            "ayes-http",
            enable_idempotence=False,
            max_batch_size=EVENT_BATCH_BYTES,
            request_timeout_ms=KAFKA_TIMEOUT_SECONDS * 1000,
        )
        await producer.start()
        return producer


async def body_of(request: web.Request) -> bytes:
    """Reads a request's body. Raises Refused if it is too large or cut short."""
    too_large = Refused(413, f"A request may be at most {limits.REQUEST_BYTES:,} bytes. Send it in parts.")
    if (request.content_length or 0) > limits.REQUEST_BYTES:
        raise too_large
    try:
        return await request.clone(client_max_size=limits.REQUEST_BYTES).read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except (web.RequestPayloadError, ConnectionError):
        raise Refused(400, "The body is cut short, or does not match its Content-Encoding.") from None


def _with_trace(record: Outgoing, request: web.Request) -> Outgoing:
    """Adds the request's trace to the record, if that is a gate's opening with no trace of its own."""
    if record.topic is not Topic.ECHOES or not (trace := tracing.from_headers(request.headers.items())):
        return record
    if not isinstance(opening := decode_echo(record.value), GateOpened) or opening.traceparent:
        return record
    # At the end, where a field beats an earlier one of its name. The sender's own bytes stay.
    value = record.value.rstrip().removesuffix(b"}") + b"," + orjson.dumps(trace).removeprefix(b"{")
    return record._replace(value=value) if len(value) <= limits.EVENT_BYTES else record
