"""Clears deleted data out of the places that would otherwise keep it.

Kafka compacts only the segments that it has closed, and closes one only when a record is appended. RocksDB
keeps a deleted row until a compaction happens to reach it. On a quiet partition neither would happen, so this
brings both about. It also writes tombstones for the citation rows of deleted threads.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import orjson
import structlog
from aiokafka.errors import KafkaError

from ayes.core.state.rows import Write
from ayes.core.threads.processor import ThreadProcessor
from ayes.kafka.consumer import scan
from ayes.kafka.producer import Producer, ProducerBatch
from ayes.runtime.errors import Unavailable
from ayes.runtime.partition import Partition
from ayes.settings import Settings
from ayes_schemas import Topic, limits

log = structlog.get_logger()

POLL_SECONDS = 1.0
REST_PER_SECOND_OF_SWEEP = 100  # so that sweeps take a small share of the worker's time
MOST_KEYS_IN_MEMORY = 200_000

Partitions = Mapping[int, Partition[Any, Any]]


class Cleanup:
    def __init__(
        self,
        settings: Settings,
        producer: Producer,
        owned: Callable[[Topic], Partitions],
        delete_unowned: Callable[[], None],
    ) -> None:
        """Takes two functions, `owned` and `delete_unowned`, that raise Unavailable while partitions move."""
        self._settings, self._producer = settings, producer
        self._owned, self._delete_unowned = owned, delete_unowned
        self._swept: WeakKeyDictionary[Partition[Any, Any], int] = WeakKeyDictionary()  # purges so far
        self._rest_until = 0.0
        # Its age is that of the last cleanup, so that a worker which restarts often still has one.
        self._stamp = settings.data_dir / "cleaned"
        if not self._stamp.exists():
            self._stamp.touch()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                with suppress(Unavailable):
                    if (
                        abs(time.time() - self._stamp.stat().st_mtime)
                        > self._settings.cleanup_interval_seconds
                    ):
                        await self._clean_all()
                    if time.monotonic() > self._rest_until:
                        await self._sweep()
            except KafkaError as error:  # No result depends on it.
                log.error("Deleted threads were not cleaned up", error=str(error))
                await asyncio.sleep(self._settings.cleanup_interval_seconds)

    async def _clean_all(self) -> None:
        self._delete_unowned()
        for topic in (Topic.COMMENTS, Topic.ECHOES):
            for partition in self._owned(topic).values():
                await partition.compact()
        for partition in self._owned(Topic.COMMENTS).values():
            await _close_segments(self._settings, self._producer, partition)
        self._swept.clear()  # A late writer may have died before it could ask for a refresh.
        self._rest_until = 0
        self._stamp.touch()

    async def _sweep(self) -> None:
        """Sweeps the citations of each partition that has purged a thread since its last sweep."""
        began = time.monotonic()
        for partition in self._owned(Topic.COMMENTS).values():
            purges = await partition.read(None, lambda processor: processor.queries.totals().purges)
            if purges != self._swept.get(partition, 0):
                await _sweep_citations(self._settings, self._producer, partition)
                self._swept[partition] = purges
                self._rest_until = began + REST_PER_SECOND_OF_SWEEP * (time.monotonic() - began)


async def _sweep_citations(settings: Settings, producer: Producer, partition: Partition[Any, Any]) -> None:
    """Writes a tombstone for each row of a deleted thread on the citations topic.

    It reads the topic to find them, since the store has forgotten the rows that went to zero earlier. A
    deletion is final, so these writes are safe from any worker at any time.
    """
    number = partition.writer.partition
    live: set[bytes] = set()  # the keys of deleted threads whose last record is no tombstone

    async def send_tombstones() -> None:
        tombstones = [(key, None) for key in live]
        await producer.deliver(ProducerBatch(settings.topic(Topic.CITATIONS), number, tombstones))
        live.clear()

    async with aclosing(scan(settings, Topic.CITATIONS, number)) as batches:
        async for records in batches:
            threads = {record.key: _thread_in(record.key) for record in records}
            deleted = await partition.read(None, partial(_deleted_among, set(threads.values())))
            for record in records:
                if threads[record.key] in deleted:
                    (live.discard if record.value is None else live.add)(record.key)
            if len(live) > MOST_KEYS_IN_MEMORY:
                await send_tombstones()
            await asyncio.sleep(0)  # A consumer does not yield while it has records in hand.
    if live:
        await send_tombstones()


async def _close_segments(settings: Settings, producer: Producer, partition: Partition[Any, Any]) -> None:
    """Appends a record that says nothing new to each compacted output, if a thread has been deleted."""
    score = await partition.read(None, _last_deleted_score)
    if score is None:
        return
    thread_id, number = score["thread_id"], partition.writer.partition
    records: dict[Topic, Write] = {
        Topic.SCORES: (thread_id.encode(), orjson.dumps(score)),
        Topic.CITATIONS: (orjson.dumps((thread_id, "")), None),
    }
    await producer.deliver(
        *(ProducerBatch(settings.topic(t), number, [record]) for t, record in records.items())
    )


def _last_deleted_score(processor: ThreadProcessor) -> dict[str, Any] | None:
    thread_id = processor.queries.totals().last_purged
    return processor.queries.score(thread_id) if thread_id else None


def _deleted_among(thread_ids: set[str | None], processor: ThreadProcessor) -> set[str]:
    return {name for name in thread_ids if name and processor.queries.is_deleted(name)}


def _thread_in(key: bytes) -> str | None:
    """Gives the thread's id in a citation row's key, or None for a key that Ayes did not write."""
    with suppress(orjson.JSONDecodeError):
        match orjson.loads(key):
            case [str(thread_id), str()] if len(thread_id) <= limits.ID_BYTES:
                return thread_id
    return None
