"""Every transition of a gate. The rule numbers are those of docs/gates.md.

    UNOPENED --echo--> IMPLIED --opening, or round 0 fails--> ASKED --a round fails--> ASKED
        `-----------------------opening-------------------------^

    IMPLIED, ASKED --a round fails, and an error asks for time--> WAITING --that time--> ASKED
    IMPLIED, ASKED --a round passes, or the last one fails--> DECIDED --retention--> PURGED
    UNOPENED, IMPLIED, ASKED, WAITING --cancel--> DECIDED
    UNOPENED --retention--> DECIDED
    IMPLIED --an invalid opening--> UNOPENED

A record first moves the clock, which may end a round or a wait, and then takes its transition.
So it does not matter whether a tick or some other record is the first to be stamped after a deadline.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ayes.core.gate import messages
from ayes.core.gate.history import Gate, KeptEcho, Phase, Round, Verdict
from ayes.core.gate.inputs import AwaitOpening, Cancel, Echo, Expire, GateTerms, Input, Review, Stamp, Start
from ayes.core.gate.judging import judge
from ayes.core.gate.readings import answer
from ayes.core.gate.stats import GateStats
from ayes_schemas import BadEvent
from ayes_schemas.gate_views import NotCounted
from ayes_schemas.gates import Route

IGNORED_ECHOES = 100
EARLY_ECHOES = 256

_BEFORE_OPENING = (Phase.UNOPENED, Phase.IMPLIED)


@dataclass(slots=True)
class Step:
    """One record's effect on one gate."""

    gate: Gate
    at: Stamp
    changed: bool = False
    published: list[str] = field(default_factory=list)
    asked_rounds: list[int] = field(default_factory=list)
    ended_rounds: list[Round] = field(default_factory=list)


def may_be_opened(gate: Gate, at: Stamp) -> bool:
    """Tells whether an opening that is logged at this moment would set the gate's terms."""
    return gate.phase in _BEFORE_OPENING and not _is_overdue(gate, at)


def check(gate: Gate, record: Input, at: Stamp) -> None:
    """Raises BadEvent for a record that the gate refuses. Such a record does not even move the clock."""
    if isinstance(record, GateTerms):
        if gate.terms_hash not in (None, record.hash):  # Rule 7
            raise BadEvent("conflict", "gate_id: the gate was opened with other terms")
        if gate.terms_hash is None and not may_be_opened(gate, at) and gate.status != "cancelled":  # Rule 6
            raise BadEvent("conflict", "gate_id: an echo opened the gate, and its round 0 is over")
    elif isinstance(record, Echo) and may_be_opened(gate, at) and _has_no_room_to_wait(gate, record):
        # Dropping it in silence could hide a contradiction from the terms to come.
        raise BadEvent("conflict", f"gate_id: at most {EARLY_ECHOES} echoes may precede the opening")


def advance(gate: Gate, record: Input, at: Stamp) -> Step:
    """Applies a record that has passed `check`."""
    step = Step(gate, at)
    if gate.revision < 0:
        gate.opened_at = at.time_ms
    if _is_overdue(gate, at):  # Rule 3
        _end_round(step)
    elif gate.next_round_at is not None and at.time_ms > gate.next_round_at:  # Rule 4
        _ask_again(step)
    if transition := TRANSITIONS[gate.phase].get(type(record)):
        transition(step, record)
    if step.changed:
        gate.revision = at.offset
    return step


def purged(gate_id: str, verdict: Verdict, stats: GateStats | None, *, legacy: bool) -> Gate:
    """Gives what is left of a gate once its retention is over (rule 8)."""
    return Gate(
        gate_id, verdict.offset, verdict.opened_at, verdict=verdict, purged=True, stats=stats, legacy=legacy
    )


def _open(step: Step, terms: GateTerms) -> None:
    """Sets the terms. Early echoes are all taken again under them before the round may end (rule 6)."""
    gate, early = step.gate, step.gate.echoes
    gate.terms, gate.rounds, gate.echoes = terms, [Round(0)], []
    for kept in early:
        _keep(gate, kept.echo, kept.at, _why_not_counted(gate, kept.echo))
    _ask(step, terms)
    _end_round_if_complete(step)


def _open_by_echo(step: Step, echo: Echo) -> None:
    """Opens the gate on the default terms. Where an opening is required, the echo waits for it (rule 6)."""
    if echo.defaults:
        step.gate.terms = echo.defaults
        _start_clock(step, Start(0))
    _take_echo(step, echo)


def _await_opening(step: Step, _: AwaitOpening) -> None:
    """Drops the default terms, which must not pass a plan whose planner asked for more (rule 6)."""
    gate = step.gate
    step.changed |= gate.revision < 0 or gate.terms is not None
    gate.terms, gate.rounds = None, [Round(0)]
    gate.echoes = [KeptEcho(kept.echo, kept.at, "not_opened") for kept in gate.echoes]


def _start_clock(step: Step, start: Start) -> None:
    """Sets the round's deadline, unless an earlier start has done so (rule 3)."""
    terms, current = step.gate.terms, step.gate.round
    if terms and start.round == current.number and current.started_at is None:
        current.started_at, current.deadline = step.at.time_ms, step.at.time_ms + terms.timeout_ms
        step.changed = True


def _take_echo(step: Step, echo: Echo) -> None:
    """Counts an echo, or keeps it with the reason why it does not count, up to a limit."""
    gate = step.gate
    reason = _why_not_counted(gate, echo)
    if reason is None:
        _keep(gate, echo, step.at, None)
        _end_round_if_complete(step)
    elif _may_count_later(gate, echo) or sum(1 for kept in gate.echoes if kept.reason) < IGNORED_ECHOES:
        _keep(gate, echo, step.at, reason)
    elif gate.echoes_truncated:
        return
    else:
        gate.echoes_truncated = True
    step.changed = True


def _cancel(step: Step, _: Cancel) -> None:
    if not step.gate.round.is_complete:
        _judge_round(step)
    _decide(step, "cancelled", "the gate was cancelled")


def _review(step: Step, review: Review) -> None:
    step.gate.right, step.changed = review.right, True


def _expire(step: Step, _: Expire) -> None:
    """Cancels a gate whose opening never came (rule 6).

    If its echoes were silently dropped, a later opening could miss a contradiction among them.
    """
    _decide(step, "cancelled", "no opening came")


def _repeat_verdict(step: Step, _: GateTerms) -> None:
    """Publishes the verdict again, for a planner that repeats its opening (rule 7)."""
    if step.gate.verdict and not step.published:
        step.published.append(step.gate.verdict.message)


# What is not listed changes nothing.
TRANSITIONS: dict[Phase, dict[type[Input], Callable[[Step, Any], None]]] = {
    Phase.UNOPENED: {
        GateTerms: _open,
        Echo: _open_by_echo,
        Cancel: _cancel,
        Expire: _expire,
        AwaitOpening: _await_opening,
    },
    Phase.IMPLIED: {
        GateTerms: _open,
        Echo: _take_echo,
        Cancel: _cancel,
        Review: _review,
        AwaitOpening: _await_opening,
    },
    Phase.ASKED: {Start: _start_clock, Echo: _take_echo, Cancel: _cancel, Review: _review},
    Phase.WAITING: {Echo: _take_echo, Cancel: _cancel, Review: _review},
    Phase.DECIDED: {GateTerms: _repeat_verdict, Echo: _take_echo, Review: _review},
    Phase.PURGED: {GateTerms: _repeat_verdict},
}


def _is_overdue(gate: Gate, at: Stamp) -> bool:
    return gate.deadline is not None and at.time_ms > gate.deadline


def _why_not_counted(gate: Gate, echo: Echo) -> NotCounted | None:
    """Gives the reason why an echo does not count, or None if it does (rules 2 and 5).

    An executor's second echo counts if it differs from the first, since it shows a contradiction.
    """
    if gate.verdict:
        return "after_verdict"
    if gate.terms is None:
        return "not_opened"
    if echo.executor_id not in gate.terms.executors:
        return "not_on_roster"
    if echo.round > gate.round.number:
        return "wrong_round"
    if echo.round < gate.round.number or gate.round.is_complete:
        return "late"
    earlier = gate.round.replies.get(echo.executor_id, [])
    if len(earlier) > 1 or (earlier and answer(earlier[0], gate.terms) == answer(echo, gate.terms)):
        return "repeat"
    return None


def _may_count_later(gate: Gate, echo: Echo) -> bool:
    """Tells whether this echo could count under an opening with another roster or other keys."""
    if gate.phase not in _BEFORE_OPENING or echo.round != 0:
        return False
    return not any(kept.echo == echo for kept in gate.echoes)


def _has_no_room_to_wait(gate: Gate, echo: Echo) -> bool:
    is_full = len(gate.echoes) >= EARLY_ECHOES
    return is_full and _may_count_later(gate, echo) and _why_not_counted(gate, echo) is not None


def _keep(gate: Gate, echo: Echo, at: Stamp, reason: NotCounted | None) -> None:
    gate.echoes.append(KeptEcho(echo, at, reason))
    if reason is None:
        gate.round.replies.setdefault(echo.executor_id, []).append(echo)


def _end_round_if_complete(step: Step) -> None:
    """Ends the round if every executor has replied (rule 3)."""
    if step.gate.terms and len(step.gate.round.replies) == len(step.gate.terms.executors):
        _end_round(step)


def _end_round(step: Step) -> None:
    """Judges the round, and then decides the gate, waits, or asks again (rules 1 and 4)."""
    gate, terms = step.gate, step.gate.terms
    assert terms, "a round with no terms has no roster and no deadline to end it"
    _judge_round(step)
    gate.round.is_complete = True
    step.ended_rounds.append(gate.round)
    if gate.round.judgement.agreed is not None:
        _decide(step, "pass")
    elif gate.round.number >= terms.max_clarify_iterations:
        _decide(step, "replan")
    elif (until := _asked_to_wait_until(gate, terms)) > step.at.time_ms:
        gate.next_round_at, step.changed = until, True
    else:
        _ask_again(step)


def _asked_to_wait_until(gate: Gate, terms: GateTerms) -> int:
    """Gives the time before which executors have asked not to be asked again, or 0 (rule 4).

    Each wait counts from its own echo, as the rate limit that the executor has met does.
    """
    if "retry_after_seconds" in terms.keys:  # Only stored terms of the first edition have such a key.
        return 0
    ends = (
        kept.at.time_ms + min(kept.echo.retry_after_ms, terms.timeout_ms)
        for kept in gate.echoes
        if kept.echo.retry_after_ms and kept.reason is None and kept.echo.round == gate.round.number
    )
    return max(ends, default=0)


def _ask_again(step: Step) -> None:
    gate = step.gate
    assert gate.terms
    gate.next_round_at = None
    gate.rounds.append(Round(gate.round.number + 1))
    _ask(step, gate.terms)


def _judge_round(step: Step) -> None:
    step.gate.round.ended_at = step.at.time_ms
    if step.gate.terms:
        step.gate.round.judgement = judge(step.gate.terms, step.gate.round.replies, legacy=step.gate.legacy)


def _ask(step: Step, terms: GateTerms) -> None:
    step.published.append(messages.asked(step.gate, terms))
    step.asked_rounds.append(step.gate.round.number)
    step.changed = True


def _decide(step: Step, route: Route, why: str | None = None) -> None:
    gate, message = step.gate, messages.decided(step.gate, route, why)
    gate.next_round_at = None
    gate.verdict = Verdict(
        route=route,
        round=gate.round.number,
        thread_id=gate.thread_id,
        terms_hash=gate.terms_hash,
        opened_at=gate.opened_at,
        decided_at=step.at.time_ms,
        offset=step.at.offset,
        message=message,
    )
    step.published.append(message)
    step.changed = True
