"""Following scores, citations, decisions and gates."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import TypeAdapter

from ayes.client.log import Assigned, Log, Query
from ayes.client.outputs import DECISION_EVENT, Recent, parse
from ayes_schemas import (
    GateAsked,
    GateDecided,
    GateRefused,
    SourceCited,
    ThreadChanged,
    ThreadDecided,
    ThreadScored,
    Topic,
)

Row = TypeVar("Row", ThreadScored, SourceCited)
Event = TypeVar("Event", bound=GateAsked | GateDecided | ThreadChanged | ThreadDecided)


@dataclass
class _Partition:
    begin: int
    # The highest revision read of each row.
    revisions: dict[object, int] = field(default_factory=dict)
    # Each row's newest record that is still to be yielded, in log order. Bytes are smaller than models.
    due: dict[object, tuple[int, bytes]] = field(default_factory=dict)


async def follow_rows(
    log: Log, query: Query, kind: TypeAdapter[Row], identify: Callable[[Row], object]
) -> AsyncGenerator[Row]:
    """Of the records from before the start, each row's newest. Then every record that is newer still."""
    if query.wants_nothing:
        return
    partitions: dict[int, _Partition] = {}
    # Outlives rebalances, after which a partition is read again.
    yielded: dict[object, int] = {}
    async with aclosing(await log.read(query, await_topic=True)) as reader:
        while True:
            news = await reader.poll()
            if isinstance(news, Assigned):
                partitions = {number: _Partition(begin) for number, begin in news.offsets.items()}
                continue
            partition = partitions[news.partition]
            for record in news.records:
                row = parse(kind, record)
                if row is None or (query.keys is not None and row.thread_id not in query.keys):
                    continue
                key = identify(row)
                if row.revision > partition.revisions.get(key, -1):
                    partition.revisions[key] = row.revision
                    if record.offset >= partition.begin and record.value:
                        partition.due.pop(key, None)
                        partition.due[key] = record.offset, record.value
            if not news.caught_up:
                continue
            due, partition.due = partition.due, {}
            for key, (offset, value) in due.items():
                if partition.revisions[key] > yielded.get(key, -1):
                    yielded[key] = partition.revisions[key]
                    yield kind.validate_json(value)
                reader.mark(news.partition, offset + 1)


async def follow_events(
    log: Log, query: Query, kind: TypeAdapter[Any], key_of: Callable[[Event], str]
) -> AsyncGenerator[Event]:
    """Events in log order, less the repeats. A refusal is only for the planner that it answers."""
    if query.wants_nothing:
        return
    seen = Recent()
    is_history = query.topic is Topic.DECISIONS and query.start == "earliest"
    shortened = await _shortened_decisions(log, query) if is_history else {}
    async with aclosing(await log.read(query, await_topic=True)) as reader:
        while True:
            news = await reader.poll()
            if isinstance(news, Assigned):
                continue
            for record in news.records:
                event = parse(kind, record)
                is_news = event and not isinstance(event, GateRefused) and event.id not in seen
                if event and is_news and (query.keys is None or key_of(event) in query.keys):
                    seen.add(event.id)
                    yield kind.validate_json(shortened[event.id]) if event.id in shortened else event
                reader.mark(news.partition, record.offset + 1)


async def _shortened_decisions(log: Log, query: Query) -> dict[str, bytes]:
    """Gives the last copy of each decision that an erasure has taken a name off. The first still has it."""
    copies: dict[str, bytes] = {}
    async with aclosing(
        await log.read(Query(query.topic, "earliest", keys=query.keys), await_topic=True)
    ) as reader:
        unread = {-1}
        while unread:
            if isinstance(news := await reader.poll(), Assigned):
                unread = set(news.offsets)
                continue
            for record in news.records:
                event = parse(DECISION_EVENT, record) if b'"erased"' in (record.value or b"") else None
                if isinstance(event, ThreadDecided) and event.erased:
                    copies[event.id] = record.value or b""
            if news.caught_up:
                unread.discard(news.partition)
    return copies
