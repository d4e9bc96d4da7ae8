"""Sorts a slice's records into events for this partition, events for another, and dead letters."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from aiokafka import ConsumerRecord

from ayes.kafka.partitioning import partition_of
from ayes.runtime import metrics
from ayes.runtime.delivery import Headers, Parcel
from ayes.runtime.job import Job
from ayes.runtime.pacing import in_strides
from ayes.runtime.slices import Slice
from ayes.settings import Settings
from ayes.state import Record
from ayes_schemas import BadEvent, Topic, limits

_KEY_BYTES = 64 * limits.KIB
_ENVELOPE_BYTES = limits.KIB  # more than a key and a batch's header add to a value


class Intake:
    """One slice, to be decoded and then applied."""

    def __init__(self, piece: Slice, job: Job, settings: Settings, max_message_bytes: int) -> None:
        self._piece = piece
        self._job = job
        self._settings = settings
        self._max_message_bytes = max_message_bytes
        self._misplaced: defaultdict[int, list[Record]] = defaultdict(list)
        self._refused: list[tuple[ConsumerRecord, BadEvent]] = []
        self._events: list[tuple[Any, ConsumerRecord]] = []

    async def decode(self) -> None:
        async for records in in_strides(self._piece.records):
            self._sort(records)

    def _sort(self, records: Sequence[ConsumerRecord]) -> None:
        decode, subject_of = self._job.decode, self._job.subject_of
        here, partitions = self._piece.tp.partition, self._settings.partitions
        for record in records:
            try:
                event = decode(record.value)
            except BadEvent as fault:
                self._refused.append((record, fault))
                continue
            # The event's own id decides, whatever key and partitioner its publisher used.
            home = partition_of(subject_of(event), partitions)
            if home == here:
                self._events.append((event, record))
            elif len(record.value) + _ENVELOPE_BYTES <= self._max_message_bytes:
                self._misplaced[home].append((subject_of(event).encode(), record.value))
            else:
                reason = f"too large to forward to partition {home}: raise the topic's max.message.bytes"
                self._refused.append((record, BadEvent("too_large", reason)))

    def subjects(self) -> Iterator[str]:
        return (self._job.subject_of(event) for event, _ in self._events)

    async def apply(self, job: Job) -> None:
        apply = job.apply
        async for events in in_strides(self._events):
            for event, record in events:
                try:
                    apply(event, record.offset, record.timestamp)
                except BadEvent as fault:
                    self._refused.append((record, fault))

    def parcels(self) -> list[Parcel]:
        """The misplaced events and the dead letters, addressed."""
        topic, partition = self._piece.tp
        parcels = [Parcel(topic, home, records) for home, records in self._misplaced.items()]
        if self._refused:
            self._refused.sort(key=lambda refusal: refusal[0].offset)
            letters, headers = zip(*(_dead_letter(*refusal) for refusal in self._refused), strict=True)
            parcels.append(Parcel(self._settings.topic(Topic.DEAD_LETTERS), partition, letters, headers))
        return parcels

    def count(self) -> None:
        topic = self._job.topic.value
        forwarded = sum(map(len, self._misplaced.values()))
        metrics.EVENTS.labels(topic, "accepted").inc(
            len(self._piece.records) - forwarded - len(self._refused)
        )
        if forwarded:
            metrics.EVENTS.labels(topic, "forwarded").inc(forwarded)
            metrics.FORWARDED.labels(topic).inc(forwarded)
        for _, fault in self._refused:
            metrics.EVENTS.labels(topic, "dead_letter").inc()
            metrics.DEAD_LETTERS.labels(fault.cause).inc()


def _dead_letter(
    record: ConsumerRecord, fault: BadEvent
) -> tuple[tuple[bytes | None, bytes | None], Headers]:
    key = record.key and record.key[:_KEY_BYTES]
    value = record.value and record.value[: limits.EVENT_BYTES]
    headers = {
        "reason": str(fault),
        "cause": fault.cause,
        "topic": record.topic,
        "partition": record.partition,
        "offset": record.offset,
    }
    if (key, value) != (record.key, record.value):
        headers["truncated"] = "true"
    return (key, value), [(name, str(text).encode(errors="replace")) for name, text in headers.items()]
