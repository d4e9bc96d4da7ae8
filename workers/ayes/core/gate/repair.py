"""Reads and makes gates' facts for `ayes repair`. core/threads/repair.py does the same for threads."""

from collections.abc import Iterator, Mapping

from ayes.core.gate import facts, machine, messages
from ayes.core.gate.history import Phase, Verdict
from ayes.core.gate.outcomes import stats_of
from ayes.core.gate.stats import GateStats
from ayes.core.gate.store import FACTS
from ayes.core.state.encoding import split_prefixed
from ayes.core.state.rows import KeyValue, Rows
from ayes_schemas import GateDecided


def facts_in(rows: Rows) -> Iterator[KeyValue]:
    return ((key.removeprefix(FACTS), value) for key, value in rows.scan(FACTS))


def owner_of(key: bytes) -> str:
    return split_prefixed(key)[0]


def revision_of(stored: Mapping[bytes, bytes]) -> int:
    """Gives the revision of the gate that these facts belong to, or -1 if there are none."""
    return facts.fold(owner_of(min(stored)), stored).revision if stored else -1


def result_in(gate_id: str, stored: Mapping[bytes, bytes]) -> bytes | None:
    """Gives the published verdict that a gate's facts hold, if they hold one."""
    verdict = facts.fold(gate_id, stored).verdict
    return verdict.message.encode() if verdict else None


def fact_of_result(message: bytes, time_ms: int, offset: int) -> KeyValue:
    """Gives a fact that makes a published verdict final. The gate's events up to `offset` are skipped."""
    said = GateDecided.model_validate_json(message)
    verdict = Verdict(
        route=said.route,
        round=said.clarify_iterations,
        thread_id=said.thread_id,
        terms_hash=said.terms_hash,
        opened_at=time_ms,
        decided_at=time_ms,
        offset=offset,
        message=message.decode(),
    )
    stats = GateStats()
    stats.statuses[said.route] = 1
    return facts.marker(machine.purged(said.gate_id, verdict, stats, legacy=False))


def merged(gate_id: str, stored: Mapping[bytes, bytes], other: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    """Chooses between two histories of a gate, which cannot be mixed.

    `stored` is kept, unless `other` continues it or is the only one with a verdict.
    """
    if stored.items() <= other.items():
        return dict(other)
    gate = facts.fold(gate_id, other)
    if gate.verdict is None or result_in(gate_id, stored):
        return dict(stored)
    marker = facts.marker(machine.purged(gate_id, gate.verdict, stats_of(gate), legacy=gate.legacy))
    return dict([*stored.items(), marker])


def clock_starts(gate_id: str, stored: Mapping[bytes, bytes]) -> list[KeyValue]:
    """Gives the start record that the gate's round is waiting for, without which it would never end."""
    gate = facts.fold(gate_id, stored)
    is_waiting = gate.phase is Phase.ASKED and gate.round.started_at is None
    return [messages.start(gate_id, gate.round.number)] if is_waiting else []
