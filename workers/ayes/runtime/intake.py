"""Decodes a partition's records, and sorts them into its own events, events to forward, and dead letters.

An event belongs on the partition that murmur2 of its thread's or gate's id gives. One that arrives anywhere
else is forwarded there, so a publisher may use any partitioner, or no key.
"""

from collections import defaultdict, deque
from types import SimpleNamespace
from typing import Generic

from ayes.core.state.job import NO_KEY, E, Job, P, Processor
from ayes.core.state.rows import Write
from ayes.kafka.partitioning import partition_of
from ayes.kafka.producer import ProducerBatch
from ayes.kafka.records import Headers, Record
from ayes.runtime import metrics
from ayes.runtime.pacing import Pace
from ayes.settings import Settings
from ayes_schemas import BadEvent, Topic, limits, tracing
from ayes_schemas.cloudevents import structured

_ENVELOPE_BYTES = limits.KIB  # more than a key, a trace and a batch's header add to a value
LOGGED_AT = "ayes-logged-at"  # the header in which a forwarded comment keeps its time
PREPARED_BYTES = 2 * limits.MIB  # a short body can name hundreds of sources

Arrival = tuple[str, P, Record]  # an event's key, the prepared event, and its record

KEY_BYTES = 64 * limits.KIB

Letter = tuple[bytes | None, bytes | None]


class Intake(Generic[E, P]):
    def __init__(
        self, job: Job[E, P], processor: Processor[E, P], settings: Settings, partition: int, max_bytes: int
    ) -> None:
        self._job, self._processor, self._settings = job, processor, settings
        self._decode, self._key_of, self._with_headers = job.decode, job.key_of, job.with_headers
        if settings.compression not in (None, "none"):
            max_bytes -= max_bytes // 7  # At worst a codec adds a sixth.
        self._partition, self._max_message_bytes = partition, max_bytes
        self._misplaced: defaultdict[int, list[Write]] = defaultdict(list)
        self._misplaced_headers: defaultdict[int, list[Headers]] = defaultdict(list)
        self._refused: list[tuple[Record, BadEvent]] = []

    async def decode(self, records: deque[Record]) -> list[Arrival[P]]:
        """Takes records off the queue until a memory bound is reached, and gives this partition's events.

        The events are grouped by key, so that a key's rows are still in the CPU's cache for its next event.
        Each key's events stay in order. Events for the whole partition come first.
        """
        part: dict[str, list[Arrival[P]]] = {}
        size, pace = 0, Pace()
        while records and size <= PREPARED_BYTES:
            if pace.is_spent():
                await pace.rest()
            size += self._take(records.popleft(), part)
        return [arrival for key in sorted(part) for arrival in part[key]]

    def refuse(self, record: Record, fault: BadEvent) -> None:
        """Notes a record as a dead letter, which the next `drain` gives."""
        fault.__context__ = None  # which, like the traceback, holds the whole parsed event
        self._refused.append((record, fault.with_traceback(None)))

    def drain(self) -> list[ProducerBatch]:
        """Gives the records to forward and the dead letters that have gathered since the last call."""
        name, topic = self._job.topic.value, self._settings.topic(self._job.topic)
        batches = [
            ProducerBatch(topic, home, records, self._misplaced_headers.pop(home, ()))
            for home, records in self._misplaced.items()
        ]
        if self._refused:
            letters = _dead_letters(topic, self._partition, self._refused)
            batches.append(ProducerBatch(self._settings.topic(Topic.DEAD_LETTERS), self._partition, *letters))
        while self._misplaced:
            forwarded = len(self._misplaced.popitem()[1])
            metrics.EVENTS.labels(name, "forwarded").inc(forwarded)
            metrics.FORWARDED.labels(name).inc(forwarded)
        while self._refused:
            metrics.EVENTS.labels(name, "dead_letter").inc()
            metrics.DEAD_LETTERS.labels(self._refused.pop()[1].cause).inc()
        return batches

    def _take(self, record: Record, part: dict[str, list[Arrival[P]]]) -> int:
        """Adds a record's event to `part`, forwards it or refuses it. Gives the event's size in bytes."""
        try:
            try:
                event = self._decode(record.value)
            except BadEvent:
                record = _as_structured(record)
                event = self._decode(record.value)
            return self._route(event, record, part)
        except BadEvent as fault:
            self.refuse(record, fault)
        if notice := self._job.notice_of(record.value):
            return self._route(notice, _with_value(record, notice.model_dump_json().encode()), part)
        return 0

    def _route(self, event: E, record: Record, part: dict[str, list[Arrival[P]]]) -> int:
        # The event's own id decides, whatever key and partitioner its publisher used.
        if (arrivals := part.get(key := self._key_of(event))) is None:
            home = partition_of(key, self._settings.partitions)
            if home != self._partition and key != NO_KEY:
                self._forward(record, key, home)
                return 0
            arrivals = part[key] = []
        prepared, made = self._processor.prepare(event)
        if self._with_headers is not None:
            prepared = self._with_headers(prepared, record.headers)
        arrivals.append((key, prepared, record))
        return made

    def _forward(self, record: Record, key: str, home: int) -> None:
        if len(record.value or b"") + _ENVELOPE_BYTES > self._max_message_bytes:
            raise BadEvent(
                "too_large", f"too large to forward to partition {home}: raise the topic's max.message.bytes"
            )
        self._misplaced[home].append((key.encode(), record.value))
        logged_at = [(LOGGED_AT, b"%d" % first_logged_ms(record))]
        self._misplaced_headers[home].append(_trace_headers(record) if self._job.with_headers else logged_at)


def counted_at_ms(record: Record) -> int:
    """Gives the time at which a record counts as logged.

    A forwarded one counts a millisecond early. Or a veto that Kafka acknowledged just before a closing,
    within the same millisecond, would be taken to come after it.
    """
    if not record.headers:
        return record.timestamp
    is_forwarded = LOGGED_AT in dict(record.headers)
    return max(first_logged_ms(record) - is_forwarded, 1)


def first_logged_ms(record: Record) -> int:
    """Gives the broker's time of a record or, if a worker has forwarded it, that of the original."""
    for name, text in record.headers:
        if name == LOGGED_AT and text and len(text) < 20 and text.isdigit():
            return min(int(text), record.timestamp) or record.timestamp
    return record.timestamp


def _trace_headers(record: Record) -> Headers:
    """Gives a record's trace headers, if they are valid. A valid one is small enough to forward."""
    trace = tracing.from_headers(record.headers)
    return [(name, text.encode()) for name, text in trace.items() if text]


def _as_structured(record: Record) -> Record:
    """Moves a binary CloudEvent's headers into its value, where a forward or a dead letter keeps them."""
    headers = [(name, (text or b"").decode(errors="replace")) for name, text in record.headers]
    value = structured(headers, "ce_", record.value)
    return _with_value(record, value) if value else record


def _with_value(record: Record, value: bytes) -> Record:
    return SimpleNamespace(
        offset=record.offset, timestamp=record.timestamp, key=record.key, value=value, headers=record.headers
    )


def _dead_letters(
    topic: str, partition: int, refusals: list[tuple[Record, BadEvent]]
) -> tuple[list[Letter], list[Headers]]:
    """Gives the key and value of each refused record's dead letter, in log order, and each one's headers."""
    letters, all_headers = [], []
    for record, fault in sorted(refusals, key=lambda refusal: refusal[0].offset):
        letter = record.key and record.key[:KEY_BYTES], record.value and record.value[: limits.EVENT_BYTES]
        headers = {
            "reason": str(fault),
            "cause": fault.cause,
            "topic": topic,
            "partition": partition,
            "offset": record.offset,
        }
        if letter != (record.key, record.value):
            headers["truncated"] = "true"
        letters.append(letter)
        all_headers.append([(name, str(text).encode(errors="replace")) for name, text in headers.items()])
    return letters, all_headers
