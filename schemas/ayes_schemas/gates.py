"""Events on the gates topic."""

import hashlib
import json
from typing import Literal

from pydantic import Field

from ayes_schemas.echoes import GateOpened, Value
from ayes_schemas.fields import Model

Route = Literal["pass", "replan", "cancelled"]


class _Message(Model):
    type: str
    id: str = Field(description="A repeat has the same id and the same bytes.")
    gate_id: str
    thread_id: str | None


class GateAsked(_Message):
    """Asks every executor on the roster to echo its reading. From round 1 on, it is a clarify."""

    type: Literal["gate.asked"] = "gate.asked"
    round: int
    executors: list[str]
    keys: list[str] = Field(description="The fields that an echo must have.")
    timeout_seconds: float
    plan: str | None
    disagreeing_keys: list[str] = Field(description="In the round before.")
    missing: list[str] = Field(description="Who was silent in the round before.")


class Diff(Model):
    """Where one executor's reading departs from the right one."""

    executor_id: str
    key: str
    expected: Value | None = Field(description="The opening's value, or else the most common one.")
    actual: Value | None = Field(description="Null if the executor gave no usable value.")


class Fault(Model):
    """A reply that fails its round whatever the others say."""

    executor_id: str
    kind: Literal["error", "contradiction", "empty"]
    error: str | None = Field(description="The start of the executor's own message.")


class Findings(Model):
    """What kept a round from passing."""

    disagreeing_keys: list[str]
    missing: list[str] = Field(description="Who was silent.")
    diffs: list[Diff]
    diffs_truncated: bool = Field(description="Whether diffs past 256 KiB were left out.")
    faults: list[Fault]


class _Decision(_Message):
    """A base of its own, so that these fields come before the findings."""

    type: Literal["gate.decided"] = "gate.decided"
    route: Route
    comprehension_consensus: bool = Field(description="Whether the route is pass.")
    clarify_iterations: int = Field(description="The number of the last round.")
    terms_hash: str | None = Field(description="Of the opening as sent. Null if there was none.")
    contested_hint: str | None = Field(description="The findings in one sentence. Null on a pass.")


class GateDecided(Findings, _Decision):
    """A gate's one verdict, with the findings of its last round."""


GateEvent = GateAsked | GateDecided


def terms_hash(opening: GateOpened) -> str:
    """Tells a repeated opening from one with other terms. Settings and the order of lists play no part."""
    terms = {
        "thread_id": opening.thread_id,
        "plan": opening.plan,
        "executors": opening.executors and sorted(opening.executors),
        "keys": opening.keys and sorted(opening.keys),
        "expected": opening.expected or None,
        "timeout_ms": opening.timeout_seconds and round(opening.timeout_seconds * 1000),
        "max_clarify_iterations": opening.max_clarify_iterations,
    }
    sent = {name: term for name, term in terms.items() if term is not None}
    text = json.dumps(sent, sort_keys=True, ensure_ascii=False, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
