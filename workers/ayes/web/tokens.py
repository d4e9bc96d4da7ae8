"""Checks the two credentials that are not in a worker's settings: executors' tokens and stream tickets."""

import asyncio
import hmac
import time
from base64 import urlsafe_b64encode
from collections.abc import Callable, Sequence

from aiohttp import web
from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from ayes.admin.tokens import PREFIX, TokenTable, hash_of
from ayes.errors import AyesError
from ayes.kafka.consumer import Consumer
from ayes.kafka.patches.shutdown import take_steps
from ayes.kafka.retry import retrying
from ayes.settings import Settings
from ayes.web.models import Followed, MeterTicketParameters, Ticket
from ayes.web.replies import Refused, parameters_of, reply

KAFKA_TIMEOUT_SECONDS = 8

LIFE_SECONDS = 60
DAY_SECONDS = 86_400
SIGNATURE_BYTES = 15


class ExecutorTokens:
    """Finds whose an executor's token is.

    Every check asks Kafka whether the table has changed, so no worker accepts a revoked token.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._table = TokenTable(settings, KAFKA_TIMEOUT_SECONDS)
        self._consumer: Consumer | None = None
        self._by_hash: dict[str, str] = {}
        self._read_to: int | None = None
        self._asking = asyncio.Lock()
        self._questions = self._answered = 0

    async def holder_of(self, token: bytes) -> str | None:
        """Returns the id of the executor that holds the token, or None. Raises Refused if Kafka is away."""
        if not token.startswith(PREFIX.encode()):
            return None
        asked_before = self._questions
        try:
            async with asyncio.timeout(KAFKA_TIMEOUT_SECONDS), self._asking:
                if self._answered <= asked_before:  # Checks that waited together share one question.
                    self._questions += 1
                    await retrying(self._catch_up, report=None)
                    self._answered = self._questions
        except (KafkaError, AyesError, TimeoutError) as error:
            reason = str(error) or "Kafka is away"
            raise Refused(503, f"The token cannot be checked against {self._table.topic}: {reason}") from None
        return self._by_hash.get(hash_of(token))

    async def _catch_up(self) -> None:
        partition = TopicPartition(self._table.topic, 0)
        self._consumer = self._consumer or await self._connect()
        end = (await self._consumer.end_offsets([partition]))[partition]
        if end != self._read_to:
            self._by_hash = {token.hash: token.executor_id for token in await self._table.read()}
            self._read_to = end

    async def _connect(self) -> Consumer:
        # A broker may create a topic that it is asked about, and would do so with the wrong settings.
        await self._table.create(self._settings.replication)
        consumer = Consumer(self._settings, "ayes-tokens")
        try:
            await consumer.start()
        except BaseException:
            await take_steps(consumer.stopping())
            raise
        return consumer


class Tickets:
    """Issues and checks tickets, which stand in for the read token because EventSource cannot send a header.

    A ticket is its expiry, a signature of that, and a signature for each thread, gate or meter that it
    opens. So any worker that has the read token can check it.
    """

    def __init__(self, read_token: str, clock: Callable[[], float] = time.time) -> None:
        self._key = hmac.digest(read_token.encode(), b"ayes stream ticket", "sha256")
        self._clock = clock

    async def ticket(self, request: web.Request) -> web.Response:
        return reply(
            Ticket(ticket=self.issue(parameters_of(request, Followed)), expires_in_seconds=LIFE_SECONDS)
        )

    async def meter_ticket(self, request: web.Request) -> web.Response:
        wanted = parameters_of(request, MeterTicketParameters)
        seconds = wanted.days * DAY_SECONDS
        return reply(
            Ticket(ticket=self._issue([f"meter {wanted.thread_id}"], seconds), expires_in_seconds=seconds)
        )

    def issue(self, followed: Followed) -> str:
        """Returns a ticket for these threads and gates. Raises Refused if there are none."""
        if not (names := _names(followed)):
            raise Refused(400, "Name what the ticket opens, with thread_id or gate_id.")
        return self._issue(names, LIFE_SECONDS)

    def check(self, ticket: str, followed: Followed) -> None:
        """Raises Refused unless the ticket opens all that is followed."""
        self._check(ticket, _names(followed), "stream")

    def check_meter(self, ticket: str, thread_id: str) -> None:
        """Raises Refused unless the ticket opens this thread's meter."""
        self._check(ticket, [f"meter {thread_id}"], "meter")

    def _issue(self, names: Sequence[str], seconds: int) -> str:
        expiry = str(int(self._clock()) + seconds).encode()
        return b".".join([expiry, *(self._signature(expiry, name) for name in ("", *names))]).decode()

    def _check(self, ticket: str, names: Sequence[str], route: str) -> None:
        expiry, *signatures = ticket.encode(errors="replace").split(b".")

        def signs(name: str) -> bool:
            right = self._signature(expiry, name)
            return any(hmac.compare_digest(right, signature) for signature in signatures)

        if not (expiry.isdigit() and signs("")) or int(expiry) < self._clock():
            raise Refused(401, f"The ticket is wrong or has expired. POST /v1/{route}/tickets gives another.")
        if not names or not all(map(signs, names)):
            raise Refused(403, "Follow only what the ticket was asked for, on the route that it is for.")

    def _signature(self, expiry: bytes, name: str) -> bytes:
        digest = hmac.digest(self._key, b"%b.%b" % (expiry, name.encode()), "sha256")
        return urlsafe_b64encode(digest[:SIGNATURE_BYTES])


def _names(followed: Followed) -> list[str]:
    return [f"thread {name}" for name in followed.thread_id] + [f"gate {name}" for name in followed.gate_id]
