"""Whose an executor's token is."""

import asyncio

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from ayes.admin.tokens import PREFIX, TokenTable, hash_of
from ayes.errors import AyesError
from ayes.kafka.consumer import Consumer
from ayes.kafka.patches.shutdown import take_steps
from ayes.kafka.retry import retrying
from ayes.settings import Settings
from ayes.web.replies import Refused

KAFKA_TIMEOUT_SECONDS = 8


class Executors:
    """Every check asks Kafka whether the table has changed, so no worker ever takes a revoked token."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._table = TokenTable(settings, KAFKA_TIMEOUT_SECONDS)
        self._consumer: Consumer | None = None
        self._by_hash: dict[str, str] = {}
        self._read_to: int | None = None
        self._asking = asyncio.Lock()
        self._questions = self._answered = 0

    async def holder_of(self, token: bytes) -> str | None:
        """The executor's id. Raises Refused."""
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
