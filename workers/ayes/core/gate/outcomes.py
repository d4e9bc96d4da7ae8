"""Works out how each executor did in a gate's rounds, for both the report and the metrics."""

from collections.abc import Iterator
from typing import NamedTuple

from ayes.core.gate import readings
from ayes.core.gate.history import Gate, Round
from ayes.core.gate.inputs import Echo, GateTerms
from ayes.core.gate.readings import Answer
from ayes.core.gate.stats import GateStats
from ayes_schemas.gate_reports import Outcome


class Participation(NamedTuple):
    """How one executor did in one round."""

    executor: str
    outcome: Outcome
    misread_keys: list[str]


def participation_in(gate: Gate, ended: Round, right: Answer) -> Iterator[Participation]:
    """Gives each executor's outcome in a round. Only an expected or `right` value shows a misreading."""
    terms, judgement = gate.terms, ended.judgement
    assert terms
    expected = terms.expected.keys() - right.keys()  # A review may show that the planner was wrong.
    disputes = ("contested", "differs")  # The first edition told the minority that it differed.
    is_contested = any(
        problem.kind in disputes and problem.key not in expected and problem.key not in right
        for problems in judgement.problems.values()
        for problem in problems
    )
    faulty = {fault.executor_id for fault in judgement.findings.faults}
    for executor in judgement.findings.missing:
        yield Participation(executor, "silence", [])
    for executor, echoes in ended.replies.items():
        problems = judgement.problems.get(executor, [])
        misread = [problem.key for problem in problems if problem.key in expected]
        misread += _misread_keys(echoes, terms, right)
        if any(echo.error for echo in echoes):
            yield Participation(executor, "error", [])
        elif misread:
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
    right = readings.reviewed(gate.right, gate.terms) if gate.terms else {}
    if right and verdict.route != "cancelled":
        whole.reviews[verdict.route] = 1
        whole.wrong_verdicts[verdict.route] = int(_was_wrong(gate, right))
    ended = [each for each in gate.rounds if each.is_complete]
    for part in (part for each in ended for part in participation_in(gate, each, right)):
        executor = whole.of_executor(part.executor)
        executor.rounds[part.outcome] += 1
        executor.keys.update(part.misread_keys)
    bounded = GateStats()
    bounded.add(whole)
    return bounded


def _was_wrong(gate: Gate, right: Answer) -> bool:
    """Tells whether a pass was false, or a replan was needless since nobody had misread the plan."""
    assert gate.terms
    replies = gate.round.replies.values()
    was_misread = any(_misread_keys(echoes, gate.terms, right) for echoes in replies)
    if gate.status == "pass":
        return was_misread
    # Executors that differed on a key with no review cannot all have been right.
    in_doubt = set(gate.round.judgement.findings.disagreeing_keys) - right.keys()
    return not (was_misread or in_doubt) and any(not echo.error for echoes in replies for echo in echoes)


def _misread_keys(echoes: list[Echo], terms: GateTerms, right: Answer) -> list[str]:
    """Gives the keys for which one executor's readings lack the right value. An error is no reading."""
    answers = [readings.given(echo, terms) for echo in echoes if right and not echo.error]
    return [key for key in right if any(each.get(key) != right[key] for each in answers)]
