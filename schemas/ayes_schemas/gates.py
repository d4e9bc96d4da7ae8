"""Events on the gates topic."""

import hashlib
import json
from operator import not_
from typing import Any, Literal

from pydantic import Field

from ayes_schemas.comparing import Compare, Scalar, Value, held
from ayes_schemas.echoes import GateOpened
from ayes_schemas.fields import Model

Route = Literal["pass", "replan", "cancelled"]


class _Message(Model):
    type: str
    id: str = Field(description="A repeat has the same id and the same bytes.")
    gate_id: str = Field(description="The gate's id.")
    thread_id: str | None = Field(description="The thread that the opening named.")


class KeyProblem(Model):
    """Why one key kept a round from passing. It has no value, so that none can be copied."""

    key: str = Field(description="The key to look at again.")
    kind: Literal["differs", "contested", "absent", "wrong_type", "not_a_choice"] = Field(
        description="With differs, it is not the expected value. With contested, nothing is expected and "
        "the executors differ. All of them are then told alike, so that nobody is pressed to "
        "join a majority."
    )


class GateAsked(_Message):
    """Asks every executor on the roster to echo its reading. From round 1 on, it is a clarify."""

    type: Literal["gate.asked"] = "gate.asked"
    round: int = Field(description="The round's number, from 0.")
    executors: list[str] = Field(description="The roster.")
    keys: list[str] = Field(description="The fields that an echo must have.")
    timeout_seconds: float = Field(description="The time of this round.")
    plan: str | None = Field(description="The opening's plan.")
    disagreeing_keys: list[str] = Field(description="The keys that were not agreed on in the round before.")
    missing: list[str] = Field(description="Who was silent in the round before.")
    compare: dict[str, Compare] = Field({}, description="How keys are compared, where it is not exact.")
    questions: dict[str, str] = Field({}, exclude_if=not_, description="The opening's, if it has any.")
    choices: dict[str, list[Scalar]] = Field({}, exclude_if=not_, description="The opening's, if it has any.")
    schemas: dict[str, dict[str, Any]] = Field(
        {}, exclude_if=not_, description="The opening's, if it has any."
    )
    problems: dict[str, list[KeyProblem]] = Field({}, description="What each executor should look at again.")
    problems_truncated: bool = Field(False, description="Whether problems past 256 KiB were left out.")
    traceparent: str | None = Field(None, description="The opening's W3C traceparent.")
    tracestate: str | None = Field(None, description="The opening's W3C tracestate.")


class Diff(Model):
    """One executor's value of a key that was not agreed on. A json key's values are given as JSON text."""

    executor_id: str = Field(description="Whose value it is.")
    key: str = Field(description="The key that was not agreed on.")
    expected: Value | None = Field(description="The opening's value. Null if it has none.")
    actual: Value | None = Field(description="Null if the executor gave no usable value.")


class Fault(Model):
    """A reply that fails its round whatever the others say."""

    executor_id: str = Field(description="Who sent it.")
    kind: Literal["error", "contradiction", "empty"] = Field(
        description="An error, two echoes that differ, or a reading with nothing in it."
    )
    error: str | None = Field(description="The start of the executor's own message.")


class Findings(Model):
    """What kept a round from passing."""

    disagreeing_keys: list[str] = Field(
        description="The keys that missed their expected value or were contested. Silence, an error, a "
        "wrong type and a value outside the choices are no disagreement."
    )
    missing: list[str] = Field(description="Who was silent.")
    diffs: list[Diff] = Field(
        description="Each departure from an expected value, and every executor's value of a contested key."
    )
    diffs_truncated: bool = Field(description="Whether diffs past 256 KiB were left out.")
    faults: list[Fault] = Field(description="The replies that failed the round by themselves.")
    problems: dict[str, list[KeyProblem]] = Field({}, description="What each executor should look at again.")
    problems_truncated: bool = Field(False, description="Whether problems past 256 KiB were left out.")


class _Decision(_Message):
    """Holds a verdict's first fields. It is a base of its own, so that they come before the findings."""

    type: Literal["gate.decided"] = "gate.decided"
    route: Route = Field(description="The verdict.")
    comprehension_consensus: bool = Field(description="Whether the route is pass.")
    clarify_iterations: int = Field(description="The number of the last round.")
    terms_hash: str | None = Field(
        description="The hash of the opening as it was sent. Null if there was none."
    )
    contested_hint: str | None = Field(
        description="The findings and every contested key, in one sentence that starts with "
        "`comprehension_persistent_mismatch:`. Null on a pass."
    )


class GateDecided(Findings, _Decision):
    """Gives a gate's one verdict, with the findings of its last round."""

    agreed: dict[str, Any] | None = Field(
        None,
        description="The reading that passed. It is spelt as in expected, or else as by the first on the "
        "roster. Sets are sorted.",
    )
    contested_keys: list[str] = Field([], description="Every key that was disagreed on in any round.")
    traceparent: str | None = Field(None, description="The opening's W3C traceparent.")
    tracestate: str | None = Field(None, description="The opening's W3C tracestate.")


class GateRefused(_Message):
    """Answers an opening that Ayes will not take. A gate that has this id already goes on as before."""

    type: Literal["gate.refused"] = "gate.refused"
    cause: str = Field(description="As in its dead letter: conflict or invalid_field.")
    reason: str = Field(description="Names the field or the limit.")
    terms_hash: str | None = Field(
        description="The hash of the refused opening. Null if its terms cannot be read. Also null on the "
        "HTTP stream, where guesses at expected could be tried against it."
    )
    traceparent: str | None = Field(None, description="The opening's W3C traceparent.")
    tracestate: str | None = Field(None, description="The opening's W3C tracestate.")

    def answers(self, opening: GateOpened) -> bool:
        """Tells whether this opening is the one that was refused, and not another with the same id."""
        return (self.gate_id, self.terms_hash) == (opening.gate_id, terms_hash(opening))


GateEvent = GateAsked | GateDecided | GateRefused


def terms_hash(opening: GateOpened) -> str:
    """Hashes an opening's terms, to tell a repeat from another plan. Settings and list order do not count."""
    terms = {
        "thread_id": opening.thread_id,
        "plan": opening.plan,
        "executors": opening.executors and sorted(opening.executors),
        "keys": opening.keys and sorted(opening.keys),
        "compare": opening.compare or None,
        "expected": opening.expected or None,
        "questions": opening.questions or None,
        "choices": {key: held(each, "exact") for key, each in (opening.choices or {}).items()} or None,
        "schemas": opening.schemas or None,
        "timeout_ms": opening.timeout_seconds and round(opening.timeout_seconds * 1000),
        "max_clarify_iterations": opening.max_clarify_iterations,
    }
    sent = {name: term for name, term in terms.items() if term is not None}
    text = json.dumps(sent, sort_keys=True, ensure_ascii=False, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
