"""Fetches records from Kafka, and cuts them into slices.

A slice is the fetched records of one partition. A poll brings at most one slice of each partition. They are
worked on together, and the next poll begins when all are finished. So slices grow under load, shrink to one
record when idle, and never queue up.

Each input topic has a lane, which is a consumer with fetches and polls of its own. That is why a gate never
waits for a backlog of comments. There are two limits. A partition whose writes Kafka cannot take holds up the
other partitions of its lane, and a rebalance or a recovery stops every lane.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

from aiokafka import TopicPartition

from ayes.kafka.consumer import Consumer
from ayes.kafka.records import Record
from ayes.runtime.pacing import Pace
from ayes_schemas.limits import MIB

# A poll stays near these bounds, however well its records were compressed.
POLL_RECORDS = 20_000
POLL_BYTES = 16 * MIB
_STEP_RECORDS = 250
_WAIT_MS = 1000


@dataclass(slots=True)
class Slice:
    """All records of a partition from offset `start` up to `end`.

    Transaction markers take up offsets too, so a slice may have gaps, or no record at all.
    """

    tp: TopicPartition
    start: int
    end: int
    records: list[Record]
    # Set by whoever handles the slice, or cancelled by a rebalance.
    outcome: asyncio.Future[None] = field(default_factory=asyncio.Future)

    @property
    def abandoned(self) -> bool:
        return self.outcome.cancelled()

    def finish(self) -> None:
        if not self.abandoned:
            self.outcome.set_result(None)


class Lane:
    """Reads the partitions that it is told to. Each slice starts where the partition's last one ended."""

    def __init__(self, kafka: Consumer) -> None:
        self.kafka = kafka
        self.slices: list[Slice] = []
        self.polls = 0
        self._positions: dict[TopicPartition, int] = {}

    def read_nothing(self) -> None:
        """Pauses every partition, and abandons the slices that are not finished."""
        self._positions = {}
        self.kafka.pause(*self.kafka.assignment())
        for piece in self.slices:
            piece.outcome.cancel()

    def read_from(self, offsets: Mapping[TopicPartition, int]) -> None:
        self._positions = {TopicPartition(*tp): offset for tp, offset in offsets.items()}
        for partition, offset in self._positions.items():
            self.kafka.seek(partition, offset)
            self.kafka.resume(partition)

    async def next_slices(self) -> list[Slice]:
        """Polls once, and gives a slice for each partition whose position has moved."""
        more = await self.kafka.getmany(timeout_ms=_WAIT_MS, max_records=_STEP_RECORDS)
        positions, pace = self._positions, Pace()
        fetched: dict[TopicPartition, list[Record]] = {}
        count = size = 0
        while more:
            for partition, records in more.items():
                fetched.setdefault(partition, []).extend(records)
                count += len(records)
                size += sum([len(record.value or b"") for record in records])
            if count >= POLL_RECORDS or size >= POLL_BYTES or count % _STEP_RECORDS:
                break
            if pace.is_spent():
                await pace.rest()
                if positions is not self._positions:  # A rebalance has come between.
                    return []
            more = await self.kafka.getmany(max_records=_STEP_RECORDS)
        slices = []
        for partition, start in positions.items():
            end = await self.kafka.position(partition)
            if end != start:
                slices.append(Slice(partition, start, end, fetched.get(partition, [])))
                positions[partition] = end
        return slices
