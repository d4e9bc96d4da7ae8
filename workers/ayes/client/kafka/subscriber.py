"""Follows the output topics for a subscriber, and leaves out stale rows and repeated events."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import TypeAdapter

from ayes.client.kafka.interface import Assigned, Log, Selection, read_to_end
from ayes.client.outputs import DECISION_EVENT, RecentIds, parse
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
    is_history = selection.topic is Topic.DECISIONS and selection.start == "earliest"
    erased = await _erased_decisions(log, selection) if is_history else {}
    async with aclosing(await log.read(selection, await_topic=True)) as reader:
        while True:
            polled = await reader.poll()
            if isinstance(polled, Assigned):
                continue
            for record in polled.records:
                event = parse(kind, record)
                is_new = event and not isinstance(event, GateRefused) and event.id not in seen
                if event and is_new and (selection.keys is None or key_of(event) in selection.keys):
                    seen.add(event.id)
                    yield kind.validate_json(erased[event.id]) if event.id in erased else event
                reader.mark(polled.partition, record.offset + 1)


async def _erased_decisions(log: Log, selection: Selection) -> dict[str, bytes]:
    """Returns, by id, the last copy of each decision that an erasure has taken a name off.

    The first copy on the topic still has the name, and so must not be shown.
    """
    copies: dict[str, bytes] = {}
    everything = Selection(selection.topic, "earliest", keys=selection.keys)
    async with aclosing(read_to_end(log, everything, await_topic=True)) as records:
        async for record in records:
            event = parse(DECISION_EVENT, record) if b'"erased"' in (record.value or b"") else None
            if isinstance(event, ThreadDecided) and event.erased:
                copies[event.id] = record.value or b""
    return copies
