"""Takes a deleted thread's rows off the citations topic, where each key names a source.

The topic itself is read to find them: it also has the rows that went to zero earlier, which the store has
forgotten. A deletion is final, so these writes are safe from any worker at any time.
"""

import asyncio
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

import orjson

from ayes.core.state.rows import Write
from ayes.core.threads.processor import ThreadProcessor
from ayes.kafka.consumer import scan
from ayes.kafka.producer import Producer, ProducerBatch
from ayes.runtime.partition import Partition
from ayes.settings import Settings
from ayes_schemas import Topic, limits

MOST_KEYS_IN_HAND = 200_000


async def sweep_citations(settings: Settings, producer: Producer, partition: Partition[Any, Any]) -> None:
    number = partition.writer.partition
    standing: set[bytes] = set()  # the keys of deleted threads whose last record is no tombstone

    async def bury() -> None:
        tombstones = [(key, None) for key in standing]
        await producer.deliver(ProducerBatch(settings.topic(Topic.CITATIONS), number, tombstones))
        standing.clear()

    async with aclosing(scan(settings, Topic.CITATIONS, number)) as batches:
        async for records in batches:
            threads = {record.key: _thread_in(record.key) for record in records}
            deleted = await partition.read(None, partial(_deleted_among, set(threads.values())))
            for record in records:
                if threads[record.key] in deleted:
                    (standing.discard if record.value is None else standing.add)(record.key)
            if len(standing) > MOST_KEYS_IN_HAND:
                await bury()
            await asyncio.sleep(0)  # A consumer does not yield while it has records in hand.
    if standing:
        await bury()


async def close_segments(settings: Settings, producer: Producer, partition: Partition[Any, Any]) -> None:
    """Appends to the compacted outputs a record that says nothing new, if they have had a deletion."""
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
    """None for what Ayes did not write."""
    with suppress(orjson.JSONDecodeError):
        match orjson.loads(key):
            case [str(thread_id), str()] if len(thread_id) <= limits.ID_BYTES:
                return thread_id
    return None
