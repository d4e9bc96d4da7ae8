"""Builds the events that a gate writes. Each depends on its history alone, so a repeat has the same bytes."""

from ayes.core.gate.history import Gate
from ayes.core.gate.inputs import FIRST_EDITION, GateTerms
from ayes.core.gate.judging import NO_OBJECTION, Judgement, Problems, cut_problems, with_contested
from ayes.core.gate.openings import InvalidOpening
from ayes.core.state.rows import KeyValue
from ayes_schemas import BadEvent, GateOpened, terms_hash
from ayes_schemas.echoes import ClockStarted, ClockTicked
from ayes_schemas.gates import GateAsked, GateDecided, GateRefused, Route

HINT_PREFIX = "comprehension_persistent_mismatch: "

_PROBLEM_PHRASES = {"wrong_type": "gave a wrong type for", "not_a_choice": "went outside the choices for"}
_FAULT_PHRASES = {"error": "reported an error", "contradiction": "gave two readings", "empty": "read nothing"}
_NOT_IN_LEGACY = {
    "compare",
    "problems",
    "problems_truncated",
    "agreed",
    "contested_keys",
    "traceparent",
    "tracestate",
}


def asked(gate: Gate, terms: GateTerms) -> str:
    """Gives the `gate.asked` request for the gate's current round, as JSON."""
    before = gate.rounds[-2].judgement if gate.round.number else NO_OBJECTION
    request = GateAsked(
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
        compare=terms.compare,
        questions=terms.questions,
        choices=terms.choices,
        schemas=terms.schemas,
        **cut_problems(_last_problems(gate, terms)),
        traceparent=terms.traceparent,
        tracestate=terms.tracestate,
    )
    return _json(request, gate)


def decided(gate: Gate, route: Route, why: str | None) -> str:
    """Gives the `gate.decided` verdict, as JSON."""
    last, terms, contested = gate.round, gate.terms, _contested_keys(gate)
    hint = _hint(last.judgement, [] if gate.legacy else contested, why, last.number)
    verdict = GateDecided(
        id=f"{gate.id}/decided",
        gate_id=gate.id,
        thread_id=gate.thread_id,
        route=route,
        comprehension_consensus=route == "pass",
        clarify_iterations=last.number,
        terms_hash=gate.terms_hash,
        contested_hint=None if route == "pass" else hint,
        **vars(last.judgement.findings),
        agreed=last.judgement.agreed,
        contested_keys=contested,
        traceparent=terms.traceparent if terms else None,
        tracestate=terms.tracestate if terms else None,
    )
    return _json(verdict, gate)


def refused(opening: GateOpened | InvalidOpening, fault: BadEvent, offset: int) -> str:
    """Gives the `gate.refused` answer to an opening, as JSON."""
    refusal = GateRefused(
        id=f"{opening.gate_id}/refused/{offset}",
        gate_id=opening.gate_id,
        thread_id=None,
        cause=fault.cause,
        reason=str(fault),
        terms_hash=None,
    )
    if isinstance(opening, GateOpened):
        refusal.thread_id, refusal.terms_hash = opening.thread_id, terms_hash(opening)
        refusal.traceparent, refusal.tracestate = (
            opening.traceparent,
            opening.traceparent and opening.tracestate,
        )
    return refusal.model_dump_json()


def _json(message: GateAsked | GateDecided, gate: Gate) -> str:
    return message.model_dump_json(exclude=_NOT_IN_LEGACY if gate.legacy else None)


def _last_problems(gate: Gate, terms: GateTerms) -> Problems:
    """Gives each executor's problems from its latest echo, even if it has been silent since."""
    last = {name: each.judgement.problems for each in gate.rounds[:-1] for name in each.replies}
    own = {name: last[name][name] for name in terms.executors if name in last.get(name, ())}
    if terms.edition == FIRST_EDITION or not gate.round.number:
        return own
    # All are told of the same contested keys: those of the round before.
    return with_contested(own, gate.rounds[-2].judgement.contested, terms)


def _contested_keys(gate: Gate) -> list[str]:
    contested = {key for each in gate.rounds for key in each.judgement.findings.disagreeing_keys}
    return [key for key in gate.terms.keys if key in contested] if gate.terms else []


def _hint(judgement: Judgement, contested: list[str], why: str | None, clarifies: int) -> str:
    """Says in one line why the gate did not pass."""
    findings, clauses = judgement.findings, []
    if judgement.dissenters:
        clauses.append(
            f"{', '.join(judgement.dissenters)} disagreed on {', '.join(findings.disagreeing_keys)}"
        )
    problems = [(name, problem) for name, own in judgement.problems.items() for problem in own]
    for kind, phrase in _PROBLEM_PHRASES.items():
        if found := [(name, problem.key) for name, problem in problems if problem.kind == kind]:
            names, keys = (", ".join(dict.fromkeys(column)) for column in zip(*found, strict=True))
            clauses.append(f"{names} {phrase} {keys}")
    for kind, phrase in _FAULT_PHRASES.items():
        if executors := [fault.executor_id for fault in findings.faults if fault.kind == kind]:
            clauses.append(f"{', '.join(executors)} {phrase}")
    if findings.missing:
        clauses.append(f"{', '.join(findings.missing)} did not reply")
    if earlier := [key for key in contested if key not in findings.disagreeing_keys]:
        clauses.append(f"an earlier round disagreed on {', '.join(earlier)}")
    if why:
        clauses.append(why)
    return f"{HINT_PREFIX}{'; '.join(clauses)} after {clarifies} clarify round{'' if clarifies == 1 else 's'}"


def start(gate_id: str, round_number: int) -> KeyValue:
    return gate_id.encode(), ClockStarted(gate_id=gate_id, round=round_number).model_dump_json().encode()


def tick(gate_id: str) -> KeyValue:
    return gate_id.encode(), ClockTicked(gate_id=gate_id).model_dump_json().encode()
