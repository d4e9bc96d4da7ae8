"""The records that a gate writes. Each depends on its history alone, so a repeat has the same bytes."""

from ayes.gate.history import Gate
from ayes.gate.inputs import Terms
from ayes.gate.judging import NO_OBJECTION, Judgement
from ayes.state.rows import Record
from ayes_schemas.echoes import ClockStarted, ClockTicked
from ayes_schemas.gates import GateAsked, GateDecided, Route

HINT_PREFIX = "comprehension_persistent_mismatch: "

_FAULT_PHRASES = {"error": "reported an error", "contradiction": "gave two readings", "empty": "read nothing"}


def asked(gate: Gate, terms: Terms) -> str:
    before = gate.rounds[-2].judgement if gate.round.number else NO_OBJECTION
    return GateAsked(
        id=f"{gate.id}/asked/{gate.round.number}",
        gate_id=gate.id,
        thread_id=terms.thread_id,
        round=gate.round.number,
        executors=terms.executors,
        keys=terms.keys,
        timeout_seconds=terms.timeout_ms / 1000,
        plan=terms.plan,
        disagreeing_keys=before.findings.disagreeing_keys,
        missing=before.findings.missing,
    ).model_dump_json()


def decided(gate: Gate, route: Route, why: str | None) -> str:
    last = gate.round
    return GateDecided(
        id=f"{gate.id}/decided",
        gate_id=gate.id,
        thread_id=gate.thread_id,
        route=route,
        comprehension_consensus=route == "pass",
        clarify_iterations=last.number,
        terms_hash=gate.terms_hash,
        contested_hint=None if route == "pass" else _hint(last.judgement, why, last.number),
        **vars(last.judgement.findings),
    ).model_dump_json()


def _hint(judgement: Judgement, why: str | None, clarifies: int) -> str:
    findings, clauses = judgement.findings, []
    if judgement.dissenters:
        clauses.append(
            f"{', '.join(judgement.dissenters)} disagreed on {', '.join(findings.disagreeing_keys)}"
        )
    for kind, phrase in _FAULT_PHRASES.items():
        if executors := [fault.executor_id for fault in findings.faults if fault.kind == kind]:
            clauses.append(f"{', '.join(executors)} {phrase}")
    if findings.missing:
        clauses.append(f"{', '.join(findings.missing)} did not reply")
    if why:
        clauses.append(why)
    return f"{HINT_PREFIX}{'; '.join(clauses)} after {clarifies} clarify round{'' if clarifies == 1 else 's'}"


def start(gate_id: str, round_number: int) -> Record:
    return gate_id.encode(), ClockStarted(gate_id=gate_id, round=round_number).model_dump_json().encode()


def tick(gate_id: str) -> Record:
    return gate_id.encode(), ClockTicked(gate_id=gate_id).model_dump_json().encode()
