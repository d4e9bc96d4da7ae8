"""Finds the threads of mail that Kafka already has, so that a later archive can add to them."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from datetime import datetime
from functools import cached_property

from ayes.client.kafka.interface import Selection, read_to_end
from ayes.client.kafka.log import KafkaLog
from ayes.client.outputs import SCORE, parse
from ayes.connectors.mail.subjects import read_subject
from ayes.kafka.connection import Connection
from ayes_schemas import ThreadScored, Topic


class PublishedThreads:
    """Finds published threads by their topic.

    It reads the scores once, when first asked, and finds none through a worker's HTTP API.
    """

    def __init__(self, connection: Connection, timeout: float) -> None:
        self._connection, self._timeout = connection, timeout

    def with_topic(self, topic: str) -> Sequence[tuple[str, datetime]]:
        """Returns the id of each thread with this topic, and the time of its last mail."""
        return self._by_topic.get(topic, ())

    @cached_property
    def _by_topic(self) -> dict[str, list[tuple[str, datetime]]]:
        threads: dict[str, list[tuple[str, datetime]]] = {}
        for score in [] if self._connection.is_http else asyncio.run(self._scores()):
            if score.title and score.last_comment_at:
                topic = read_subject(score.title).topic
                threads.setdefault(topic, []).append((score.thread_id, score.last_comment_at))
        return threads

    async def _scores(self) -> list[ThreadScored]:
        log, latest = KafkaLog(self._connection, self._timeout), dict[str, ThreadScored]()
        try:
            async with aclosing(read_to_end(log, Selection(Topic.SCORES, "earliest"))) as records:
                async for record in records:
                    score = parse(SCORE, record) if b'"mail-' in (record.value or b"") else None
                    if score and score.revision >= latest.get(score.thread_id, score).revision:
                        latest[score.thread_id] = score
        finally:
            await log.close()
        return [score for name, score in latest.items() if name.startswith("mail-")]
