"""Finds the threads of mail that Kafka already has, so that a later archive can add to them."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from datetime import datetime
from functools import cached_property

from pydantic import TypeAdapter

from ayes.client.kafka import KafkaLog
from ayes.client.log import Assigned, Query
from ayes.client.outputs import parse
from ayes.connectors.mail.subjects import read_subject
from ayes.kafka.connection import Connection
from ayes_schemas import ThreadScored, Topic

_SCORE = TypeAdapter(ThreadScored)


class PublishedThreads:
    """Reads the scores once, and only if it is asked. It finds none through a worker's HTTP API."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        self._connection, self._timeout = connection, timeout

    def with_topic(self, topic: str) -> Sequence[tuple[str, datetime]]:
        """Gives the id of each thread with this topic, and the time of its last mail."""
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
            async with aclosing(await log.read(Query(Topic.SCORES, "earliest"))) as reader:
                unread: set[int] | None = None
                while unread != set():
                    news = await reader.poll()
                    if isinstance(news, Assigned):
                        unread = set(news.offsets)
                        continue
                    for record in news.records:
                        score = parse(_SCORE, record) if b'"mail-' in (record.value or b"") else None
                        if score and score.revision >= latest.get(score.thread_id, score).revision:
                            latest[score.thread_id] = score
                    if news.caught_up and unread:
                        unread.discard(news.partition)
        finally:
            await log.close()
        return [score for name, score in latest.items() if name.startswith("mail-")]
