"""Reads what subscribers have been told, as far as the output topics still hold it."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import orjson
from aiokafka import ConsumerRecord

from ayes.admin.repair.deployment import Deployment
from ayes.kafka.partitioning import partition_of
from ayes_schemas import Topic

RESULTS = {Topic.COMMENTS: Topic.DECISIONS, Topic.ECHOES: Topic.GATES}
_ROWS = {Topic.COMMENTS: [Topic.SCORES, Topic.CITATIONS], Topic.ECHOES: []}


@dataclass
class Published:
    """What the outputs say. Each field is keyed by thread or gate, unless its comment says otherwise."""

    partitions: set[int] = field(default_factory=set)  # that have any output
    revisions: dict[str, int] = field(default_factory=dict)  # the highest
    # The first copy of each decision, by the vote's number. A verdict has the number 1.
    results: dict[str, dict[int, ConsumerRecord]] = field(default_factory=dict)
    has_every_result: bool = True  # Retention has taken none.
    decided: dict[str, int] = field(default_factory=dict)  # how many votes, according to the scores
    votes: dict[str, int] = field(default_factory=dict)  # how many have been opened, likewise
    deletions: dict[str, int] = field(default_factory=dict)
    sources: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # The keys of rows that are not on their thread's partition, by topic and partition.
    strays: defaultdict[tuple[str, int], list[bytes]] = field(default_factory=lambda: defaultdict(list))


async def read_published(found: Deployment, topic: Topic) -> Published:
    settings, published = found.settings, Published()
    name = settings.topic(RESULTS[topic])
    published.has_every_result = not any(found.extent(name, n).start for n in range(settings.partitions))
    rows: dict[tuple[str, int, bytes], tuple[str, str | None]] = {}  # that no tombstone follows
    for output in (RESULTS[topic], *_ROWS[topic]):
        async for record, event in _events(found, output):
            published.partitions.add(record.partition)
            _note(published, record, event)
            match event:
                case {"thread_id": str(owner), "revision": int(revision)} if _ROWS[topic]:
                    published.revisions[owner] = max(revision, published.revisions.get(owner, -1))
                    if output.compacted:
                        rows[record.topic, record.partition, record.key] = owner, event.get("source")
                case None:
                    rows.pop((record.topic, record.partition, record.key), None)
    for (name, number, key), (owner, source) in rows.items():
        if source:
            published.sources[owner].add(source)
        if number != partition_of(owner, settings.partitions):
            published.strays[name, number].append(key)
    return published


def _note(published: Published, record: ConsumerRecord, event: Any) -> None:
    match event:
        case {"type": "gate.decided", "gate_id": str(gate_id)}:
            published.results.setdefault(gate_id, {1: record})
        case {"type": "thread.decided", "thread_id": str(thread_id)}:
            published.results.setdefault(thread_id, {}).setdefault(event.get("number", 1), record)
        case {"type": "thread.scored", "thread_id": str(thread_id), "status": "deleted"}:
            published.deletions[thread_id] = max(event["revision"], published.deletions.get(thread_id, 0))
        case {"type": "thread.scored", "thread_id": str(thread_id), "vote": {"result": result}}:
            number = event["vote"].get("number", 1)
            published.votes[thread_id] = max(number, published.votes.get(thread_id, 0))
            published.decided[thread_id] = max(number - (not result), published.decided.get(thread_id, 0))


async def _events(found: Deployment, topic: Topic) -> AsyncIterator[tuple[ConsumerRecord, Any]]:
    """Gives each record of an output with its parsed event, which is None for a tombstone."""
    async for record in found.read(found.settings.topic(topic)):
        with suppress(orjson.JSONDecodeError):  # Ayes did not write it.
            yield record, orjson.loads(record.value or b"null")
