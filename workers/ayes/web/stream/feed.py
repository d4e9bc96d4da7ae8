"""Reads the output topics for all of a worker's streams."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import get_args

import orjson
import structlog
from aiokafka import ConsumerRecord, TopicPartition

from ayes.kafka.consumer import Consumer, consuming
from ayes.kafka.retry import RETRY_SECONDS, retrying
from ayes.runtime import metrics
from ayes.runtime.node import Node
from ayes.web.models import StreamTopic
from ayes.web.stream.updates import Backlog, RowCache, Update, bundles_of, update_of
from ayes_schemas import Topic, limits

log = structlog.get_logger()

RECORDS_AT_ONCE = 1000
CONSUMER_OPTIONS = {
    "auto_offset_reset": "none",  # A gap must end the streams, so that readers fetch the state again.
    "fetch_max_bytes": 2 * limits.MIB,
}


class Feed:
    """Runs the worker's one consumer of the output topics, and fills each reader's backlog.

    It lives only while it has readers.
    """

    def __init__(self, node: Node) -> None:
        self.cache = RowCache()
        self.readers: dict[Backlog, Callable[[], None]] = {}  # each with the way to cut it off
        self.following = asyncio.Event()  # Whatever is published once this is set reaches the backlogs.
        self._node = node
        self._task = asyncio.create_task(self._run())

    def stop(self) -> None:
        self._task.cancel()

    async def _run(self) -> None:
        try:
            while not self._node.ready:  # noqa: ASYNC110 - until then the topics may not exist
                await asyncio.sleep(RETRY_SECONDS / 5)
            async with consuming(self._node.settings, "ayes-stream", **CONSUMER_OPTIONS) as consumer:
                await self._follow(consumer)
        except Exception as error:
            log.warning("The stream lost its place. Its readers will reconnect.", error=repr(error))
            self._drop(list(self.readers))

    async def _follow(self, consumer: Consumer) -> None:
        settings = self._node.settings
        names = [settings.topic(Topic(topic)) for topic in get_args(StreamTopic)]
        partitions = [TopicPartition(name, number) for name in names for number in range(settings.partitions)]
        consumer.read_from(await retrying(lambda: consumer.end_offsets(partitions)))
        self.following.set()
        while True:
            fetched = await consumer.getmany(timeout_ms=10_000, max_records=RECORDS_AT_ONCE)
            updates = (update for records in fetched.values() for update in _updates(records))
            bundles = bundles_of(map(self.cache.newest, updates))
            slow = [backlog for backlog in self.readers if not backlog.put(bundles)]
            metrics.STREAM_DROPS.inc(len(slow))
            self._drop(slow)
            await asyncio.sleep(0)  # getmany does not yield while it has records in hand

    def _drop(self, backlogs: list[Backlog]) -> None:
        for backlog in backlogs:
            self.readers.pop(backlog)()


def _updates(records: Iterable[ConsumerRecord]) -> Iterator[Update]:
    for record in records:
        with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
            event = record.value and orjson.loads(record.value)
            if update := update_of(event):
                yield update
