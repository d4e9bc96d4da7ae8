"""Sorts a slice's records into events for this partition, events for another, and dead letters."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from aiokafka import ConsumerRecord

from ayes.kafka.partitioning import partition_of
from ayes.kafka.producer import ProducerBatch
from ayes.runtime import metrics
from ayes.runtime.dead_letters import dead_letters
from ayes.runtime.job import Job
from ayes.runtime.pacing import Pace
from ayes.runtime.slices import Slice
from ayes.runtime.writer import Writer
from ayes.settings import Settings
from ayes.state.rows import Record
from ayes_schemas import BadEvent, Topic, limits

_ENVELOPE_BYTES = limits.KIB  # more than a key and a batch's header add to a value
PREPARED_BYTES = 2 * limits.MIB  # a short body can name hundreds of sources


class Intake:
    """One slice, to be decoded and then applied, in as many parts as memory needs."""

    def __init__(self, piece: Slice, job: Job, settings: Settings, max_message_bytes: int) -> None:
        self.done = False
        self._piece = piece
        self._records = iter(piece.records)
        self._job = job
        self._settings = settings
        self._max_message_bytes = max_message_bytes
        self._pace = Pace()
        self._misplaced: defaultdict[int, list[Record]] = defaultdict(list)
        self._refused: list[tuple[ConsumerRecord, BadEvent]] = []
        self._events: list[tuple[Any, ConsumerRecord]] = []

    async def decode(self) -> None:
        """Takes the next part."""
        decode, subject_of, prepare = self._job.decode, self._job.subject_of, self._job.prepare
        here, partitions = self._piece.tp.partition, self._settings.partitions
        pace, size, self._events = self._pace, 0, []
        for record in self._records:
            if pace.is_spent():
                await pace.rest()
            try:
                event = decode(record.value)
                # The event's own id decides, whatever key and partitioner its publisher used.
                home = partition_of(subject := subject_of(event), partitions)
                if home != here:
                    self._forward(record, subject, home)
                    continue
                event, made = prepare(event)
            except BadEvent as fault:
                self._refuse(record, fault)
                continue
            self._events.append((event, record))
            if (size := size + made) > PREPARED_BYTES:
                return
        self.done = True

    def _forward(self, record: ConsumerRecord, subject: str, home: int) -> None:
        if len(record.value) + _ENVELOPE_BYTES > self._max_message_bytes:
            raise BadEvent(
                "too_large", f"too large to forward to partition {home}: raise the topic's max.message.bytes"
            )
        self._misplaced[home].append((subject.encode(), record.value))

    def subjects(self) -> Iterator[str]:
        return (self._job.subject_of(event) for event, _ in self._events)

    def prefetch_keys(self) -> Iterable[list[bytes]]:
        return self._job.prefetch_keys(event for event, _ in self._events)

    async def apply(self, writer: Writer) -> None:
        """Commits at the end, and on the way if the job fills up: a small event can have a large effect."""
        job, pace, accepted = self._job, self._pace, 0
        for event, record in self._events:
            if pace.is_spent():
                await pace.rest()
            try:
                job.apply(event, record.offset, record.timestamp)
                accepted += 1
            except BadEvent as fault:
                self._refuse(record, fault)
            if job.is_full():
                await self._commit(writer)
        await self._commit(writer)
        metrics.EVENTS.labels(job.topic.value, "accepted").inc(accepted)

    def _refuse(self, record: ConsumerRecord, fault: BadEvent) -> None:
        fault.__context__ = None  # which, like the traceback, holds the whole parsed event
        self._refused.append((record, fault.with_traceback(None)))

    async def _commit(self, writer: Writer) -> None:
        """Dead letters go out with the outputs, since a gate skips what lies before its last stored fact."""
        topic, partition = self._piece.tp
        batches = [ProducerBatch(topic, home, records) for home, records in self._misplaced.items()]
        if self._refused:
            batches.append(
                ProducerBatch(
                    self._settings.topic(Topic.DEAD_LETTERS), partition, *dead_letters(self._refused)
                )
            )
        await writer.commit(self._job, batches)

        name = self._job.topic.value
        while self._misplaced:
            forwarded = len(self._misplaced.popitem()[1])
            metrics.EVENTS.labels(name, "forwarded").inc(forwarded)
            metrics.FORWARDED.labels(name).inc(forwarded)
        while self._refused:
            metrics.EVENTS.labels(name, "dead_letter").inc()
            metrics.DEAD_LETTERS.labels(self._refused.pop()[1].cause).inc()
