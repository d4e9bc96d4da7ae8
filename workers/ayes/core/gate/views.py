"""A gate as people see it. Until its verdict it is sealed: it shows who has replied, never with what."""

from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic_core import to_json

from ayes.core.gate.history import Gate, Heard, Round
from ayes.core.gate.inputs import Terms
from ayes.core.gate.readings import said
from ayes_schemas import GateDecided
from ayes_schemas.echoes import Reading
from ayes_schemas.gate_views import EchoView, GateSummary, GateView, RoundView, TermsView

_SEALED = "(sealed)"
_EPOCH = datetime.fromtimestamp(0, UTC)
_LAST_MS = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // timedelta(milliseconds=1)


def summary(gate: Gate) -> GateSummary:
    roster = gate.terms.executors if gate.terms and not gate.verdict and not gate.round.ran_its_course else []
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
    )


def view(gate: Gate) -> GateView:
    return GateView(
        **vars(summary(gate)),
        terms=_terms(gate.terms, decided=gate.verdict is not None) if gate.terms else None,
        rounds=[] if gate.purged else [_round(gate, each) for each in gate.rounds],
        echoes_truncated=gate.echoes_truncated,
        verdict=GateDecided.model_validate_json(gate.verdict.message) if gate.verdict else None,
        purged=gate.purged,
        sealed=gate.verdict is None,
    )


def _terms(terms: Terms, decided: bool) -> TermsView:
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
    )


def _round(gate: Gate, shown: Round) -> RoundView:
    echoes = [heard for heard in gate.echoes if min(heard.echo.round, gate.round.number) == shown.number]
    whole = RoundView(
        **vars(shown.judgement.findings),
        round=shown.number,
        outcome=gate.status if shown is gate.round and gate.next_round_at is None else "clarify",
        started_at=_time_if_any(shown.started_at),
        deadline=_time_if_any(shown.deadline),
        ended_at=_time_if_any(shown.ended_at),
        echoes=[_echo(heard, gate.terms) for heard in echoes],
    )
    return whole if gate.verdict else _sealed(whole)


def _sealed(shown: RoundView) -> RoundView:
    """Hides each value, and what hints at one: an error may quote a reading, and a cut tells of its size."""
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


def _echo(heard: Heard, terms: Terms | None) -> EchoView:
    return EchoView(
        executor_id=heard.echo.executor_id,
        round=heard.echo.round,
        offset=heard.at.offset,
        logged_at=_time(heard.at.time_ms),
        reading=_shown(heard.echo.values(), terms),
        error=heard.echo.error,
        counted=heard.reason is None,
        reason=heard.reason,
    )


def _shown(values: dict[str, Any], terms: Terms | None) -> Reading:
    usable = {key: said(value, key, terms) for key, value in values.items()}
    return {key: each.shown if each else to_json(values[key]).decode() for key, each in usable.items()}


def _time(time_ms: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=min(time_ms, _LAST_MS))


def _time_if_any(time_ms: int | None) -> datetime | None:
    return None if time_ms is None else _time(time_ms)
