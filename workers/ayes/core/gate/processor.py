"""Applies one partition's events to their gates, and collects the outputs, facts and rows that result."""

from collections.abc import Iterable
from datetime import date
from operator import attrgetter
from typing import Any

import orjson

from ayes.core.gate import machine, messages, openings, views
from ayes.core.gate.facts import fact, fold, marker, marker_key
from ayes.core.gate.history import Gate, Verdict
from ayes.core.gate.inputs import (
    AwaitOpening,
    Cancel,
    Expire,
    Input,
    Stamp,
    Start,
    Tick,
    check_keys,
    default_terms,
    echo_of,
    review_of,
    terms_of,
)
from ayes.core.gate.openings import GateEvent, InvalidOpening
from ayes.core.gate.outcomes import participation_in, stats_of
from ayes.core.gate.stats import GateStats
from ayes.core.gate.store import Entry, GateStore
from ayes.core.rules import Rules
from ayes.core.state.changes import Changes
from ayes.core.state.job import Job, Steps, Ticks
from ayes.core.state.rows import KeyValue, Rows
from ayes.core.state.timers import OVERDUE_AFTER_MS, TICKS_AT_ONCE
from ayes_schemas import BadEvent, ExecutorEchoed, GateCancelled, GateOpened, Topic, limits, tracing
from ayes_schemas.echoes import ClockStarted, ClockTicked, GateReviewed

BYTES_PER_COMMIT = 4 * limits.MIB  # a tick of a few bytes can bring a request with the whole plan
_FACT_BYTES = 2 * limits.KIB  # in memory, besides its value


class GateProcessor:
    """The Processor of ayes.core.state.job for the echoes topic."""

    def __init__(self, rows: Rows, rules: Rules) -> None:
        self._store = GateStore(rows, retention_ms=round(rules.gate_retention_seconds * 1000))
        self.lists = self._store.lists
        self._defaults = default_terms(rules)
        self._rules = rules
        self._changes = Changes()
        self._bytes = 0  # published or restored since the last drain

    def prepare(self, event: GateEvent) -> tuple[GateEvent, int]:
        return event, 0

    def prefetch_keys(self, events: Iterable[GateEvent]) -> Iterable[list[bytes]]:
        return ()  # open gates are cached

    def apply(self, event: GateEvent, offset: int, log_time_ms: int) -> None:
        entry = self._store.find(event.gate_id)
        gate, at = entry.gate, Stamp(offset, max(log_time_ms, 0))
        if offset <= gate.revision:  # A stored fact proves that all outputs up to it were delivered.
            return
        has_expired = isinstance(event, ClockTicked) and self._store.has_outlived_retention(gate, at.time_ms)
        try:
            record = Expire() if has_expired and not gate.verdict else self._input(event, gate)
            machine.check(gate, record, at)
        except BadEvent as fault:
            if isinstance(event, GateOpened | InvalidOpening):
                self._publish(gate.id, messages.refused(event, fault, offset))
                if machine.may_be_opened(gate, at) and machine.advance(gate, AwaitOpening(), at).changed:
                    self._write(entry, *fact(gate, AwaitOpening(), at))
            raise
        step = machine.advance(gate, record, at)
        for message in step.published:
            self._publish(gate.id, message)
        self._count(step)
        self._changes.appends += (messages.start(gate.id, number) for number in step.asked_rounds)
        if step.changed:
            self._write(entry, *fact(gate, record, at))
        if gate.verdict and has_expired:
            self._purge(entry, gate.verdict)
        elif isinstance(record, Tick) and not step.changed:
            self._store.snooze(entry, at.time_ms)

    def restore(self, key: str, facts: Iterable[KeyValue]) -> Steps:
        entry = self._store.find(key)
        for fact_key, value in facts:
            self._store.write(entry, fact_key, value)
            self._bytes += _FACT_BYTES + len(value)
        entry.gate = fold(key, entry.facts)
        if entry.gate.purged:
            self._delete_records(entry)
        yield

    def is_full(self) -> bool:
        return self._bytes > BYTES_PER_COMMIT

    def build_outputs(self) -> Steps:
        return iter(())

    def drain(self) -> Changes:
        changes, self._changes = self._changes, Changes()
        self._bytes = 0
        changes.rows, changes.timers_moved = self._store.drain(), True
        return changes

    def tick(self, now_ms: int) -> Ticks:
        return Ticks(self.ring(now_ms), self.next_due(), *self.count_open(now_ms))

    def next_due(self, *, purges: bool = True) -> int | None:
        """Gives the time at which `ring` will next have a tick, if there is any timer."""
        times = (self._store.deadlines.next_due(), self._store.purges.next_due() if purges else None)
        return min((time for time in times if time is not None), default=None)

    def ring(self, now_ms: int, *, purges: bool = True) -> list[KeyValue]:
        """Gives the ticks to append now, deadlines first. Each comes once, unless it is stamped too early."""
        due = self._store.deadlines.ring(now_ms, TICKS_AT_ONCE)
        if purges:
            due += self._store.purges.ring(now_ms, TICKS_AT_ONCE - len(due))
        return [messages.tick(self._store.deadlines.name_in(key).decode()) for key in due]

    def view(self, gate_id: str) -> dict[str, Any] | None:
        """Gives a gate's GateView as JSON, or None if the gate is unknown."""
        entry = self._store.find(gate_id)
        return views.view(entry.gate).model_dump(mode="json") if entry.facts else None

    def last_event(self, gate_id: str) -> dict[str, Any] | None:
        """Gives what the gate published last: its verdict, or its latest request."""
        gate = self._store.find(gate_id).gate
        was_asked = gate.terms and (gate.terms.hash or gate.round.number)
        if gate.verdict:
            return dict(orjson.loads(gate.verdict.message))
        return dict(orjson.loads(messages.asked(gate, gate.terms))) if gate.terms and was_asked else None

    def tally(self, since: date | None = None) -> GateStats:
        """Gives the statistics of the gates decided on that day or later, with the number now open."""
        return self._store.stats(since)

    def count_open(self, now_ms: int) -> tuple[int, int]:
        """Gives how many gates are open, and how many of those are well past their deadline."""
        return self._store.open_count, self._store.deadlines.count_before(now_ms - OVERDUE_AFTER_MS)

    def _input(self, event: GateEvent, gate: Gate) -> Input:
        match event:
            case ExecutorEchoed():
                opens = gate.revision < 0 and not self._rules.require_opening
                return echo_of(event, gate.terms, self._defaults if opens else None, legacy=gate.legacy)
            case GateOpened():
                if gate.terms_hash is None:  # A repeat is not held to defaults that have changed since.
                    check_keys(event, event.keys or self._defaults.keys)
                return (openings.legacy_terms if gate.legacy else terms_of)(event, self._defaults)
            case InvalidOpening():
                raise BadEvent(event.cause, event.reason)
            case ClockStarted():
                return Start(event.round)
            case ClockTicked():
                return Tick()
            case GateReviewed():
                return review_of(event, gate.terms)
            case GateCancelled():
                return Cancel()

    def _publish(self, gate_id: str, message: str) -> None:
        fields = orjson.loads(message)
        trace = [(name, fields[name].encode()) for name in tracing.HEADERS if fields.get(name)]
        self._changes.publish(Topic.GATES, gate_id.encode(), message.encode())
        self._changes.headers.setdefault(Topic.GATES, []).append(trace)
        self._bytes += len(message)
        if "route" in fields:
            self._changes.counts["verdicts", fields["route"]] += 1

    def _count(self, step: machine.Step) -> None:
        counts, verdict = self._changes.counts, step.gate.verdict
        parts = (part for each in step.ended_rounds for part in participation_in(step.gate, each, right={}))
        for executor, outcome, keys in parts:
            counts["rounds", executor, outcome] += 1
            counts.update(("misreads", executor, key) for key in keys)
            if outcome == "silence":
                counts["silences", executor] += 1
        if verdict and verdict.offset == step.at.offset:
            labels = verdict.route, "true" if verdict.round else "false"
            self._changes.timings.append((("gates", *labels), verdict.took_ms / 1000))

    def _purge(self, entry: Entry, verdict: Verdict) -> None:
        """Replaces all of a gate's facts with one that holds only its verdict and its statistics."""
        gate = entry.gate
        entry.gate = machine.purged(gate.id, verdict, stats_of(gate), legacy=gate.legacy)
        # The marker goes first, so that a crash cannot leave records that fold to an open gate.
        self._write(entry, *marker(entry.gate))
        self._delete_records(entry)

    def _delete_records(self, entry: Entry) -> None:
        for key in sorted(entry.facts.keys() - {marker_key(entry.gate.id)}):
            self._write(entry, key, None)

    def _write(self, entry: Entry, key: bytes, value: bytes | None) -> None:
        self._changes.facts.append((key, value))
        self._store.write(entry, key, value)


GATES = Job(
    Topic.ECHOES, openings.decode, attrgetter("gate_id"), GateProcessor, with_headers=openings.with_headers
)
