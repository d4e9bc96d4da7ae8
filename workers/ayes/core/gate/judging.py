"""Compares one round's replies, and says what kept it from passing."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from pydantic_core import to_json

from ayes.core.gate import readings
from ayes.core.gate.inputs import FIRST_EDITION, Echo, GateTerms
from ayes.core.gate.readings import Answer, ComparedValue
from ayes_schemas import limits
from ayes_schemas.gates import Diff, Fault, Findings, KeyProblem

T = TypeVar("T")

# By executor: its echo, and a second one if it contradicted itself.
Replies = dict[str, list[Echo]]
Problems = dict[str, list[KeyProblem]]
# By executor and key: the values that were not agreed on. None stands for a key that is absent.
Deviations = dict[str, dict[str, list[ComparedValue | None]]]


class Judgement(NamedTuple):
    """The result of comparing one round's replies."""

    findings: Findings
    # These three are whole, even if the findings are cut.
    dissenters: list[str]
    problems: Problems
    contested: list[str]  # keys with several readings, and no expected value to tell which is right
    agreed: dict[str, Any] | None = None  # only if the round passed


NO_OBJECTION = Judgement(
    Findings(disagreeing_keys=[], missing=[], diffs=[], diffs_truncated=False, faults=[]), [], {}, []
)


class _Reading(NamedTuple):
    values: Answer
    empty_keys: list[str]


def judge(terms: GateTerms, replies: Replies, *, legacy: bool = False) -> Judgement:
    """Judges a round. In a legacy gate, an error disagrees on every key, and fewer readings are empty."""
    wanted, is_first_edition = readings.expected(terms), terms.edition == FIRST_EDITION

    def empty_keys(values: Answer) -> list[str]:
        if legacy:
            return readings.legacy_empty_keys(values)
        if is_first_edition:
            return readings.first_edition_empty_keys(values, wanted)
        return readings.empty_keys(values, wanted, terms.choices)

    def read(echo: Echo) -> _Reading:
        values = readings.answer(echo, terms) or {}
        return _Reading(values, empty_keys(values))

    by_executor = {
        name: [read(echo) for echo in replies[name]] for name in terms.executors if name in replies
    }
    first_readings = [first for first, *_ in by_executor.values()]
    right = {key: wanted.get(key) for key in terms.keys}
    if is_first_edition:
        right = {key: value or _most_common(first_readings, key) for key, value in right.items()}
    every = [reading for own in by_executor.values() for reading in own]
    contested = [
        key for key in right if not (right[key] or is_first_edition) and len(_count_values(every, key)) > 1
    ]

    wrong: Deviations = {}
    problems: Problems = {}
    faults: list[Fault] = []
    for name, own in by_executor.items():
        echoes = replies[name]
        compared = [reading for reading, echo in zip(own, echoes, strict=True) if legacy or not echo.error]
        if is_first_edition:
            deviations = _deviations_from_the_majority(compared, right)
            differing = {key for key, values in deviations.items() if any(values)}
        else:
            deviations = _deviations(compared, right, contested)
            differing = {key for key, values in deviations.items() if any(values) and right[key]}
        if deviations:
            wrong[name] = deviations
        unread = set() if is_first_edition else {key for reading in own for key in reading.empty_keys}
        own_faults = list(_faults(echoes, own))
        if (own_problems := _problems(echoes, differing, unread, terms)) or own_faults:
            problems[name] = own_problems
        faults += own_faults

    missing = [name for name in terms.executors if name not in replies]
    if not (missing or problems or contested):
        agreed = {key: right[key] or first_readings[0].values[key] for key in terms.keys}
        return NO_OBJECTION._replace(agreed={key: each.value for key, each in agreed.items() if each})
    problems = with_contested(problems, contested, terms) if contested else problems
    return Judgement(_findings(wrong, right, missing, faults, problems), list(wrong), problems, contested)


def with_contested(problems: Problems, keys: list[str], terms: GateTerms) -> Problems:
    """Tells the whole roster alike that these keys are contested, so that nobody is the odd one out."""
    shared = [KeyProblem(key=key, kind="contested") for key in keys]
    own = {
        name: [each for each in problems.get(name, ()) if each.kind != "contested"]
        for name in terms.executors
    }
    return {name: [*shared, *own[name]] for name in own if shared or own[name]}


def cut_problems(problems: Problems) -> dict[str, Any]:
    """Gives an event's `problems` and `problems_truncated` fields, within the limit on their size."""
    kept = dict(_within(limits.PROBLEMS_BYTES, problems.items()))
    return {"problems": kept, "problems_truncated": len(kept) < len(problems)}


def _count_values(own: list[_Reading], key: str) -> Counter[ComparedValue]:
    """Counts the values given for a key. One that says nothing is not counted."""
    return Counter(said for values, empty in own if key not in empty and (said := values.get(key)))


def _deviations(
    own: list[_Reading], right: Answer, contested: list[str]
) -> dict[str, list[ComparedValue | None]]:
    """Gives one executor's values that are absent, empty, contested or not as expected.

    A value of a wrong type is none of these.
    """
    deviations: dict[str, list[ComparedValue | None]] = {}
    for values, empty_keys in own:
        for key, expected in right.items():
            said = values.get(key)
            is_disputed = said and (said != expected if expected else key in contested)
            if (key not in values or key in empty_keys or is_disputed) and said not in deviations.get(
                key, ()
            ):
                deviations.setdefault(key, []).append(said)
    return deviations


def _most_common(first_readings: list[_Reading], key: str) -> ComparedValue | None:
    """Gives the value that the first edition took to be right. In a tie, the earliest on the roster."""
    counts = _count_values(first_readings, key)
    return max(counts, key=counts.__getitem__, default=None)


def _deviations_from_the_majority(
    own: list[_Reading], right: Answer
) -> dict[str, list[ComparedValue | None]]:
    """Gives the deviations as the first edition found them."""
    deviations: dict[str, list[ComparedValue | None]] = {}
    for values, empty_keys in own:
        keys = [key for key in right if key not in values or values[key] not in (None, right[key])]
        if not set(keys).intersection(empty_keys):
            keys += empty_keys
        for key in keys:
            deviations.setdefault(key, [values.get(key)])
    return deviations


def _problems(
    echoes: list[Echo], differing: set[str], unread: set[str], terms: GateTerms
) -> list[KeyProblem]:
    """Gives one executor's problem with each key, if it has one.

    The values that come with an error are not compared, but they may still lack a key or have a wrong type.
    """
    answers, problems = [readings.given(echo, terms) for echo in echoes], []
    for key in terms.keys:
        if key in differing:
            problems.append(KeyProblem(key=key, kind="differs"))
        elif key in unread or any(key not in values for values in answers):
            problems.append(KeyProblem(key=key, kind="absent"))
        elif any(values[key] is None for values in answers):
            problems.append(
                KeyProblem(key=key, kind="not_a_choice" if key in terms.choices else "wrong_type")
            )
    return problems


def _faults(echoes: list[Echo], own: list[_Reading]) -> Iterator[Fault]:
    executor = echoes[0].executor_id
    if error := next((echo.error for echo in echoes if echo.error), None):
        yield Fault(executor_id=executor, kind="error", error=error)
    if len(echoes) > 1:
        yield Fault(executor_id=executor, kind="contradiction", error=None)
    if any(reading.empty_keys for reading in own):
        yield Fault(executor_id=executor, kind="empty", error=None)


def _findings(
    wrong: Deviations, right: Answer, missing: list[str], faults: list[Fault], problems: Problems
) -> Findings:
    every_diff = (
        Diff(executor_id=name, key=key, expected=_shown(right[key]), actual=_shown(said))
        for name, values in wrong.items()
        for key in right
        for said in values.get(key, ())
    )
    diffs = _within(limits.DIFFS_BYTES, every_diff)
    return Findings(
        disagreeing_keys=[key for key in right if any(key in values for values in wrong.values())],
        missing=missing,
        diffs=diffs,
        diffs_truncated=len(diffs) < sum(len(said) for values in wrong.values() for said in values.values()),
        faults=faults,
        **cut_problems(problems),
    )


def _shown(said: ComparedValue | None) -> Any:
    return said and said.shown


def _within(limit: int, items: Iterable[T]) -> list[T]:
    """Gives the first items, as many as fit in `limit` bytes of JSON."""
    kept, size = [], len("[")
    for item in items:
        size += len(to_json(item)) + len(",")
        if size > limit:
            break
        kept.append(item)
    return kept
