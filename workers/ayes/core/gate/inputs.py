"""The inputs of the gate's state machine.

An input is an event with the worker's settings filled in, so it means the same after those settings change.
"""

from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json, to_json

from ayes.core.rules import Rules
from ayes_schemas import BadEvent, ExecutorEchoed, GateOpened, limits, terms_hash
from ayes_schemas.comparing import HOLDS, Compare, Scalar, held, is_text
from ayes_schemas.echoes import GateReviewed, Reading

ERROR_CHARACTERS = 1000

# Stored terms say by which edition of the rules they are judged, so that a gate keeps its meaning.
# In the first, `exact` took only text, "unknown" was a reading, and the most common value was the right one.
FIRST_EDITION = 1
EDITION = 2


@dataclass(frozen=True, slots=True)
class GateTerms:
    """What a gate asks, of whom and for how long. As an input, it opens the gate."""

    executors: list[str]
    keys: list[str]
    timeout_ms: int
    max_clarify_iterations: int
    expected: dict[str, Any]
    plan: str | None
    thread_id: str | None
    hash: str | None  # None if no opening was sent
    compare: dict[str, Compare] = field(default_factory=dict)
    traceparent: str | None = None
    tracestate: str | None = None
    edition: int = EDITION
    questions: dict[str, str] = field(default_factory=dict)
    choices: dict[str, list[Scalar]] = field(default_factory=dict)
    schemas: dict[str, dict[str, Any]] = field(default_factory=dict)

    def how(self, key: str) -> Compare:
        """Gives the way in which a key's values are compared."""
        return self.compare.get(key, "exact")


@dataclass(frozen=True, slots=True)
class Echo:
    """One executor's reading of the plan in one round, or its error."""

    executor_id: str
    round: int
    reading: Reading
    error: str | None
    defaults: GateTerms | None = field(compare=False)  # Only on an echo that opens its gate.
    # The values of other types, as JSON text: there, true is not 1.
    others: dict[str, str] = field(default_factory=dict)
    retry_after_ms: int = field(default=0, compare=False)

    def values(self) -> dict[str, Any]:
        return self.reading | {key: from_json(text) for key, text in self.others.items()}


@dataclass(frozen=True, slots=True)
class Cancel:
    pass


@dataclass(frozen=True, slots=True)
class Review:
    """What the plan meant: the right value of some keys."""

    right: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Start:
    """The request of a round has been delivered, so its time starts to run."""

    round: int


@dataclass(frozen=True, slots=True)
class Tick:
    """Only moves the gate's clock, to the time at which the broker stamped it."""

    pass


@dataclass(frozen=True, slots=True)
class Expire:
    """A tick for a gate that has waited for its opening for as long as echoes are kept."""


@dataclass(frozen=True, slots=True)
class AwaitOpening:
    """An opening was invalid. Its planner did not want the default terms, so echoes wait for a valid one."""


Input = GateTerms | Echo | Cancel | Review | Start | Tick | Expire | AwaitOpening


@dataclass(frozen=True, slots=True)
class Stamp:
    """Where and when the broker logged a record."""

    offset: int
    time_ms: int


def default_terms(rules: Rules) -> GateTerms:
    return GateTerms(
        executors=list(rules.gate_executors),
        keys=list(rules.gate_keys),
        timeout_ms=round(rules.gate_timeout_seconds * 1000),
        max_clarify_iterations=rules.max_clarify_iterations,
        expected={},
        plan=None,
        thread_id=None,
        hash=None,
    )


def terms_of(opening: GateOpened, defaults: GateTerms) -> GateTerms:
    """Gives an opening's terms, with the defaults for whatever it leaves out."""
    timeout, iterations = opening.timeout_seconds, opening.max_clarify_iterations
    keys, ways = opening.keys or defaults.keys, opening.compare or {}
    return GateTerms(
        executors=opening.executors or defaults.executors,
        keys=keys,
        timeout_ms=defaults.timeout_ms if timeout is None else round(timeout * 1000),
        max_clarify_iterations=defaults.max_clarify_iterations if iterations is None else iterations,
        expected={
            key: held(value, ways.get(key, "exact")) for key, value in (opening.expected or {}).items()
        },
        plan=opening.plan,
        thread_id=opening.thread_id,
        hash=terms_hash(opening),
        compare={key: ways[key] for key in keys if ways.get(key, "exact") != "exact"},
        traceparent=opening.traceparent,
        tracestate=opening.traceparent and opening.tracestate,
        questions=opening.questions or {},
        choices=opening.choices or {},
        schemas=opening.schemas or {},
    )


def check_keys(opening: GateOpened, keys: list[str]) -> None:
    """Raises BadEvent if the opening names a key that is not among `keys`.

    The schema cannot check that for an opening that leaves its keys to the defaults.
    """
    try:
        opening.check_keys(keys)
    except ValueError as error:
        raise BadEvent("invalid_field", str(error)) from None


def review_of(event: GateReviewed, terms: GateTerms | None) -> Review:
    """Turns an event into a Review. Raises BadEvent unless the gate's terms can hold its values."""
    if terms is None:
        raise BadEvent("conflict", "gate_id: the gate was never opened, or its echoes are purged")
    for key, value in event.right.items():
        if key not in terms.keys:
            raise BadEvent("invalid_field", f"right: {key[:64]} is not one of the gate's keys")
        if held(value, terms.how(key)) is None:
            raise BadEvent("invalid_field", f"right: {key[:64]} must be {HOLDS[terms.how(key)]}")
    return Review(event.right)


def echo_of(
    event: ExecutorEchoed, terms: GateTerms | None, defaults: GateTerms | None, *, legacy: bool
) -> Echo:
    """Turns an event into an Echo. Once an opening has settled the keys, it keeps only those fields."""
    values: dict[str, Any] = event.reading() if legacy else event.given()
    wait = (event.retry_after_seconds or 0) if event.error and not legacy else 0
    if terms and terms.hash:
        values = {key: values[key] for key in terms.keys if key in values}
    return Echo(
        event.executor_id,
        event.round,
        reading={key: values[key] for key, value in values.items() if is_text(value)},
        error=event.error and event.error[:ERROR_CHARACTERS],
        defaults=defaults,
        others={key: to_json(value).decode() for key, value in values.items() if not is_text(value)},
        retry_after_ms=round(min(wait, limits.MAX_TIMEOUT_SECONDS) * 1000),
    )
