"""Shows a gate to people. Until its verdict it is sealed: it shows who has replied, but not with what."""

from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic_core import to_json

from ayes.core.gate.history import Gate, KeptEcho, Round
from ayes.core.gate.inputs import GateTerms
from ayes.core.gate.outcomes import stats_of
from ayes.core.gate.readings import compared_value
from ayes_schemas import GateDecided
from ayes_schemas.echoes import Reading
from ayes_schemas.gate_views import EchoView, GateSummary, GateView, RoundView, TermsView

_SEALED = "(sealed)"
_EPOCH = datetime.fromtimestamp(0, UTC)
_LAST_MS = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // timedelta(milliseconds=1)


def summary(gate: Gate) -> GateSummary:
    roster = gate.terms.executors if gate.terms and not gate.verdict and not gate.round.is_complete else []
    by_executor = stats_of(gate).executors if gate.verdict else {}
    return GateSummary(
        gate_id=gate.id,
        thread_id=gate.thread_id,
        status=gate.status,
        round=gate.verdict.round if gate.verdict else gate.round.number,
        deadline=_time_if_any(gate.deadline),
        awaiting=[executor for executor in roster if executor not in gate.round.replies],
        opened_at=_time(gate.opened_at),
        decided_at=_time(gate.verdict.decided_at) if gate.verdict else None,
        next_round_at=_time_if_any(gate.next_round_at),
        executors=gate.terms.executors if gate.terms else list(by_executor),
        misread_keys=sorted({key for each in by_executor.values() for key in +each.keys if key}),
    )


def view(gate: Gate) -> GateView:
    return GateView(
        **vars(summary(gate)),
        terms=_terms(gate.terms, decided=gate.verdict is not None) if gate.terms else None,
        rounds=[] if gate.purged else [_round(gate, each) for each in gate.rounds],
        echoes_truncated=gate.echoes_truncated,
        verdict=GateDecided.model_validate_json(gate.verdict.message) if gate.verdict else None,
        right=_shown(gate.right, gate.terms) if gate.right and gate.verdict else None,
        purged=gate.purged,
        sealed=gate.verdict is None,
    )


def _terms(terms: GateTerms, decided: bool) -> TermsView:
    return TermsView(
        executors=terms.executors,
        keys=terms.keys,
        timeout_seconds=terms.timeout_ms / 1000,
        max_clarify_iterations=terms.max_clarify_iterations,
        plan=terms.plan,
        expected_keys=[key for key in terms.keys if key in terms.expected],
        expected=_shown(terms.expected, terms) if decided else None,
        from_opening=terms.hash is not None,
        compare=terms.compare,
        questions=terms.questions,
        choices=terms.choices,
    )


def _round(gate: Gate, shown: Round) -> RoundView:
    echoes = [kept for kept in gate.echoes if min(kept.echo.round, gate.round.number) == shown.number]
    whole = RoundView(
        **vars(shown.judgement.findings),
        round=shown.number,
        outcome=gate.status if shown is gate.round and gate.next_round_at is None else "clarify",
        started_at=_time_if_any(shown.started_at),
        deadline=_time_if_any(shown.deadline),
        ended_at=_time_if_any(shown.ended_at),
        echoes=[_echo(kept, gate.terms) for kept in echoes],
    )
    return whole if gate.verdict else _sealed(whole)


def _sealed(shown: RoundView) -> RoundView:
    """Hides each value in a round, and all that hints at one.

    An error may quote a reading, and a truncated list tells of its size.
    """
    faults = [fault for fault in shown.faults if fault.kind != "empty"]
    hidden = {
        "diffs": [],
        "diffs_truncated": False,
        "faults": [each.model_copy(update={"error": each.error and _SEALED}) for each in faults],
        "echoes": [
            each.model_copy(update={"error": each.error and _SEALED, "reading": {}}) for each in shown.echoes
        ],
    }
    return shown.model_copy(update=hidden)


def _echo(kept: KeptEcho, terms: GateTerms | None) -> EchoView:
    return EchoView(
        executor_id=kept.echo.executor_id,
        round=kept.echo.round,
        offset=kept.at.offset,
        logged_at=_time(kept.at.time_ms),
        reading=_shown(kept.echo.values(), terms),
        error=kept.echo.error,
        counted=kept.reason is None,
        reason=kept.reason,
    )


def _shown(values: dict[str, Any], terms: GateTerms | None) -> Reading:
    usable = {key: compared_value(value, key, terms) for key, value in values.items()}
    return {key: each.shown if each else to_json(values[key]).decode() for key, each in usable.items()}


def _time(time_ms: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=min(time_ms, _LAST_MS))


def _time_if_any(time_ms: int | None) -> datetime | None:
    return None if time_ms is None else _time(time_ms)
