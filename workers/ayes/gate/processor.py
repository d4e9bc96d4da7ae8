"""One partition's gates: events in, changes out."""

from collections.abc import Iterator
from typing import Any

import orjson

from ayes.gate import machine, messages, views
from ayes.gate.facts import fact, fold, marker, marker_key
from ayes.gate.history import Gate
from ayes.gate.inputs import Cancel, Input, Stamp, Start, Tick, default_terms, echo_of, terms_of
from ayes.gate.store import Entry, GateStore
from ayes.rules import Rules
from ayes.state.changes import Changes
from ayes.state.rows import Record, Rows
from ayes_schemas import ExecutorEchoed, GateCancelled, GateOpened, Topic
from ayes_schemas.echoes import ClockStarted, ClockTicked, EchoEvent

TICKS_PER_RING = 1000
OVERDUE_AFTER_MS = 5000


class GateProcessor:
    """The rows of each `drain` must be in `rows` by the next call."""

    def __init__(self, rows: Rows, rules: Rules) -> None:
        self._store = GateStore(rows, retention_ms=round(rules.gate_retention_seconds * 1000))
        self._defaults = default_terms(rules)
        self._require_opening = rules.require_opening
        self._changes = Changes()
        self.published_bytes = 0  # since the last drain

    def apply(self, event: EchoEvent, offset: int, log_time_ms: int) -> None:
        """Takes the next record of the log. Raises BadEvent, having changed nothing, for a dead letter."""
        entry = self._store.find(event.gate_id)
        gate, at = entry.gate, Stamp(offset, max(log_time_ms, 0))
        if offset <= gate.revision:  # A stored fact proves that all outputs up to it were delivered.
            return
        record = self._input(event, gate)
        machine.check(gate, record, at)
        step = machine.advance(gate, record, at)
        for message in step.published:
            self._changes.publish(Topic.GATES, gate.id.encode(), message.encode())
            self.published_bytes += len(message)
        self._changes.appends += (messages.start(gate.id, number) for number in step.asked_rounds)
        if step.changed:
            self._write(entry, *fact(gate, record, at))
        elif isinstance(record, Tick) and not self._purge_if_due(entry, at):
            self._store.snooze(entry, at.time_ms)

    def restore(self, gate_id: str, facts: list[Record]) -> None:
        """Takes facts from the changelog, which may repeat what is known or has been purged."""
        entry = self._store.find(gate_id)
        for key, value in facts:
            self._store.write(entry, key, value)
        entry.gate = fold(gate_id, entry.facts)
        if entry.gate.purged:
            self._delete_records(entry)

    def drain(self) -> Changes:
        """All that has come about since the last drain."""
        changes, self._changes = self._changes, Changes()
        self.published_bytes = 0
        changes.rows = self._store.drain()
        return changes

    def next_due(self, *, purges: bool = True) -> int | None:
        """When `ring` next has something."""
        times = (self._store.deadlines.next_due(), self._store.purges.next_due() if purges else None)
        return min((time for time in times if time is not None), default=None)

    def ring(self, now_ms: int, *, purges: bool = True) -> list[Record]:
        """The ticks to append now, deadlines first. Each is given once, unless it is stamped too early."""
        due = self._store.deadlines.ring(now_ms, TICKS_PER_RING)
        if purges:
            due += self._store.purges.ring(now_ms, TICKS_PER_RING - len(due))
        return [messages.tick(gate_id) for gate_id in due]

    def view(self, gate_id: str) -> dict[str, Any] | None:
        """A GateView as JSON."""
        entry = self._store.find(gate_id)
        return views.view(entry.gate).model_dump(mode="json") if entry.facts else None

    def page(self, after: str | None, status: str | None) -> Iterator[dict[str, Any]]:
        """Each GateSummary as JSON, in the order of the length-prefixed ids."""
        return map(orjson.loads, self._store.summaries(after, status))

    def census(self, now_ms: int) -> tuple[int, int]:
        """How many gates are open, and how many of those are well past their deadline."""
        return self._store.open_count, self._store.deadlines.count_before(now_ms - OVERDUE_AFTER_MS)

    def _input(self, event: EchoEvent, gate: Gate) -> Input:
        match event:
            case ExecutorEchoed():
                opens = gate.revision < 0 and not self._require_opening
                return echo_of(event, gate.terms, self._defaults if opens else None)
            case GateOpened():
                return terms_of(event, self._defaults)
            case ClockStarted():
                return Start(event.round)
            case ClockTicked():
                return Tick()
            case GateCancelled():
                return Cancel()

    def _purge_if_due(self, entry: Entry, at: Stamp) -> bool:
        gate = entry.gate
        if (
            not gate.verdict
            or gate.purged
            or at.time_ms < gate.verdict.decided_at + self._store.purges.delay_ms
        ):
            return False
        # The marker goes first, so that a crash cannot leave records that fold to an open gate.
        self._write(entry, *marker(gate.id, gate.verdict))
        self._delete_records(entry)
        entry.gate = machine.purged(gate.id, gate.verdict)
        return True

    def _delete_records(self, entry: Entry) -> None:
        for key in sorted(entry.facts.keys() - {marker_key(entry.gate.id)}):
            self._write(entry, key, None)

    def _write(self, entry: Entry, key: bytes, value: bytes | None) -> None:
        self._changes.facts.append((key, value))
        self._store.write(entry, key, value)
