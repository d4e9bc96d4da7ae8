"""Follows the output topics for a subscriber, and leaves out stale rows and repeated events."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import TypeAdapter

from ayes.client.kafka.interface import Assigned, Log, Selection
from ayes.client.outputs import DECISION_EVENT, RecentIds, parse
from ayes.kafka.records import Record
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
    log: Log, selection: Selection, kind: TypeAdapter[Row], identify: Callable[[Row], object]
) -> AsyncGenerator[Row]:
    """Yields the newest record of each row that Kafka has, and then every record that is newer still."""
    if selection.wants_nothing:
        return
    partitions: dict[int, _Partition] = {}
    # Outlives rebalances, after which a partition is read again.
    yielded: dict[object, int] = {}
    async with aclosing(await log.read(selection, await_topic=True)) as reader:
        while True:
            polled = await reader.poll()
            if isinstance(polled, Assigned):
                partitions = {number: _Partition(begin) for number, begin in polled.offsets.items()}
                continue
            partition = partitions[polled.partition]
            for record in polled.records:
                row = parse(kind, record)
                if row is None or (selection.keys is not None and row.thread_id not in selection.keys):
                    continue
                key = identify(row)
                if row.revision > partition.revisions.get(key, -1):
                    partition.revisions[key] = row.revision
                    if record.offset >= partition.begin and record.value:
                        partition.due.pop(key, None)
                        partition.due[key] = record.offset, record.value
            if not polled.caught_up:
                continue
            due, partition.due = partition.due, {}
            for key, (offset, value) in due.items():
                if partition.revisions[key] > yielded.get(key, -1):
                    yielded[key] = partition.revisions[key]
                    yield kind.validate_json(value)
                reader.mark(polled.partition, offset + 1)


async def follow_events(
    log: Log, selection: Selection, kind: TypeAdapter[Any], key_of: Callable[[Event], str]
) -> AsyncGenerator[Event]:
    """Yields events in log order, without repeats.

    A gate.refused is left out, since it is only for its planner.
    """
    if selection.wants_nothing:
        return
    seen = RecentIds()
    history: defaultdict[int, list[Record]] = defaultdict(list)
    async with aclosing(await log.read(selection, await_topic=True)) as reader:
        while True:
            polled = await reader.poll()
            if isinstance(polled, Assigned):
                history.clear()
                continue
            records, erased = polled.records, {}
            if selection.topic is Topic.DECISIONS:
                # A later copy of a decision may have had a name taken off, so the past is read first.
                history[polled.partition] += records
                if not polled.caught_up:
                    continue
                erased = _erased_copies(records := history.pop(polled.partition))
            for record in records:
                event = parse(kind, record)
                is_new = event and not isinstance(event, GateRefused) and event.id not in seen
                if event and is_new and (selection.keys is None or key_of(event) in selection.keys):
                    seen.add(event.id)
                    yield erased.get(event.id, event)
                reader.mark(polled.partition, record.offset + 1)


def _erased_copies(records: Iterable[Record]) -> dict[str, Any]:
    """Returns, by id, the last copy of each decision that an erasure has taken a name off."""
    events = (parse(DECISION_EVENT, record) for record in records if b'"erased"' in (record.value or b""))
    return {event.id: event for event in events if isinstance(event, ThreadDecided) and event.erased}
