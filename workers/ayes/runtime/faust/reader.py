"""Cuts what aiokafka fetches into slices, each starting where the last one ended."""

from collections.abc import Mapping

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from faust.types import TP

from ayes.runtime.slices import Slice
from ayes_schemas.limits import MIB

# All the slices in hand at one time stay near these bounds, however well their records were compressed.
ROUND_RECORDS = 20_000
ROUND_BYTES = 16 * MIB
_STEP_RECORDS = 250
_POLL_MS = 1000


class Reader:
    """Reads only what it is told to, from where it is told to. Every other partition is paused."""

    def __init__(self, kafka: AIOKafkaConsumer) -> None:
        self._kafka = kafka
        self._positions: dict[TopicPartition, int] = {}

    def read_nothing(self) -> None:
        self._positions = {}
        self._kafka.pause(*self._kafka.assignment())

    def read_from(self, offsets: Mapping[TP, int]) -> None:
        for tp, offset in offsets.items():
            partition = TopicPartition(*tp)
            self._kafka.seek(partition, offset)
            self._kafka.resume(partition)
            self._positions[partition] = offset

    async def next_slices(self) -> list[Slice]:
        fetched: dict[TopicPartition, list[ConsumerRecord]] = {}
        count = size = 0
        # Only the first call can wait, so no rebalance comes between the records and their positions.
        while count < ROUND_RECORDS and size < ROUND_BYTES and count % _STEP_RECORDS == 0:
            more = await self._kafka.getmany(timeout_ms=0 if count else _POLL_MS, max_records=_STEP_RECORDS)
            if not more:
                break
            for partition, records in more.items():
                fetched.setdefault(partition, []).extend(records)
                count += len(records)
                size += sum([record.serialized_value_size for record in records])
        slices = []
        for partition, start in self._positions.items():
            end = await self._kafka.position(partition)
            if end != start:
                slices.append(Slice(TP(*partition), start, end, fetched.get(partition, [])))
                self._positions[partition] = end
        return slices
