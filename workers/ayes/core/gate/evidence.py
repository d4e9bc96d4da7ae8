"""What a gate shows about its executors, for the report and the metrics alike."""

from collections.abc import Iterator
from typing import NamedTuple

from ayes.core.gate.history import Gate, Round
from ayes.core.gate.tally import Tally
from ayes_schemas.gate_reports import Outcome


class Part(NamedTuple):
    """One executor's part in one round."""

    executor: str
    outcome: Outcome
    misread_keys: list[str]


def parts_in(gate: Gate, ended: Round) -> Iterator[Part]:
    """Gives each executor's part. Only an expected value can show that one of them misread."""
    expected, judgement = gate.terms.expected if gate.terms else {}, ended.judgement
    disputes = ("contested", "differs")  # The first edition told the minority that it differed.
    is_contested = any(
        problem.kind in disputes and problem.key not in expected
        for problems in judgement.problems.values()
        for problem in problems
    )
    faulty = {fault.executor_id for fault in judgement.findings.faults}
    for executor in judgement.findings.missing:
        yield Part(executor, "silence", [])
    for executor, echoes in ended.replies.items():
        problems = judgement.problems.get(executor, [])
        if any(echo.error for echo in echoes):
            yield Part(executor, "error", [])
        elif misread := [problem.key for problem in problems if problem.key in expected]:
            yield Part(executor, "misread", misread)
        elif executor in faulty or any(problem.kind not in disputes for problem in problems):
            yield Part(executor, "error", [])
        else:
            yield Part(executor, "contested" if is_contested else "agreed", [])


def tally_of(gate: Gate) -> Tally:
    """Of a gate that has its verdict. A round that a cancel cut short says nothing of anyone."""
    assert gate.verdict
    if gate.tally:
        return gate.tally
    whole, verdict = Tally(), gate.verdict
    whole.statuses[verdict.route] = 1
    whole.clarified_passes = int(verdict.route == "pass" and verdict.round > 0)
    if verdict.route != "cancelled":
        whole.note_time(verdict.took_ms)
    for part in (part for each in gate.rounds if each.ran_its_course for part in parts_in(gate, each)):
        conduct = whole.conduct_of(part.executor)
        conduct.rounds[part.outcome] += 1
        conduct.keys.update(part.misread_keys)
    bounded = Tally()
    bounded.add(whole)
    return bounded
