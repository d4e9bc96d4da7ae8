"""Works out how each executor did in a gate's rounds, for both the report and the metrics."""

from collections.abc import Iterator
from typing import NamedTuple

from ayes.core.gate.history import Gate, Round
from ayes.core.gate.stats import GateStats
from ayes_schemas.gate_reports import Outcome


class Participation(NamedTuple):
    """How one executor did in one round."""

    executor: str
    outcome: Outcome
    misread_keys: list[str]


def participation_in(gate: Gate, ended: Round) -> Iterator[Participation]:
    """Gives each executor's outcome in a round. Only an expected value can show that one misread."""
    expected, judgement = gate.terms.expected if gate.terms else {}, ended.judgement
    disputes = ("contested", "differs")  # The first edition told the minority that it differed.
    is_contested = any(
        problem.kind in disputes and problem.key not in expected
        for problems in judgement.problems.values()
        for problem in problems
    )
    faulty = {fault.executor_id for fault in judgement.findings.faults}
    for executor in judgement.findings.missing:
        yield Participation(executor, "silence", [])
    for executor, echoes in ended.replies.items():
        problems = judgement.problems.get(executor, [])
        if any(echo.error for echo in echoes):
            yield Participation(executor, "error", [])
        elif misread := [problem.key for problem in problems if problem.key in expected]:
            yield Participation(executor, "misread", misread)
        elif executor in faulty or any(problem.kind not in disputes for problem in problems):
            yield Participation(executor, "error", [])
        else:
            yield Participation(executor, "contested" if is_contested else "agreed", [])


def stats_of(gate: Gate) -> GateStats:
    """Gives the statistics of a decided gate. A round that a cancel cut short counts for no executor."""
    assert gate.verdict
    if gate.stats:
        return gate.stats
    whole, verdict = GateStats(), gate.verdict
    whole.statuses[verdict.route] = 1
    whole.clarified_passes = int(verdict.route == "pass" and verdict.round > 0)
    if verdict.route != "cancelled":
        whole.note_time(verdict.took_ms)
    for part in (part for each in gate.rounds if each.is_complete for part in participation_in(gate, each)):
        executor = whole.of_executor(part.executor)
        executor.rounds[part.outcome] += 1
        executor.keys.update(part.misread_keys)
    bounded = GateStats()
    bounded.add(whole)
    return bounded
