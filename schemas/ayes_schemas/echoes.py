"""Events on the echoes topic."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    ConfigDict,
    Field,
    StrictStr,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import to_json

from ayes_schemas import limits
from ayes_schemas.comparing import HOLDS, Compare, Value, held, is_among, is_text
from ayes_schemas.fields import Configuration, Id, Model, OptionalId, number_within, text_within
from ayes_schemas.tracing import TraceParent, TraceState

Reading = dict[str, Value]
Choices = Annotated[list[Any], Field(min_length=1, max_length=limits.ECHOED_ITEMS)]
RoundNumber = Annotated[int, number_within(0, limits.MAX_VERSION, whole=True)]
Timeout = Annotated[float, number_within(limits.MIN_TIMEOUT_SECONDS, limits.MAX_TIMEOUT_SECONDS)]

# The fields of an echo that have a meaning of their own. The rest are its reading.
ENVELOPE = frozenset(
    {"type", "gate_id", "plan_id", "executor_id", "branch_name", "round", "error", "retry_after_seconds"}
)


def _check_length(name: str, value: object) -> None:
    if isinstance(value, list) and len(value) > limits.ECHOED_ITEMS:
        raise ValueError(f"{name[:64]}: a list may have at most {limits.ECHOED_ITEMS:,} items")


class GateInput(Model):
    """What every record of the echoes topic has."""

    gate_id: Id = Field(
        validation_alias=AliasChoices("gate_id", "plan_id"),
        description="The gate's id. It may be sent as plan_id.",
    )


class GateOpened(GateInput, Configuration):
    """Asks the executors for their reading of a plan. A term left out takes the worker's setting."""

    type: Literal["gate.opened"] = "gate.opened"
    thread_id: OptionalId = Field(None, description="Carried through to the requests and the verdict.")
    plan: Annotated[str, text_within(limits.PLAN_BYTES)] | None = Field(
        None, description="The text that every request carries, of at most 256 KiB."
    )
    executors: list[Id] | None = Field(
        None,
        min_length=1,
        max_length=limits.EXECUTORS,
        description="The roster of 1 to 64 executors, who must all agree. A name listed twice counts once.",
    )
    keys: list[Id] | None = Field(
        None,
        min_length=1,
        max_length=limits.KEYS,
        description="The 1 to 64 fields of an echo that are compared. None may be one of an echo's own "
        "fields.",
    )
    compare: dict[Id, Compare] | None = Field(
        None, max_length=limits.KEYS, description="How some keys are compared. The others are exact."
    )
    expected: dict[str, Any] | None = Field(
        None,
        max_length=limits.KEYS,
        description="The right value of some keys, in at most 64 KiB. Executors are not told.",
    )
    questions: dict[Id, StrictStr] | None = Field(
        None, max_length=limits.KEYS, description="What to ask for some keys. Requests carry it."
    )
    choices: dict[Id, Choices] | None = Field(
        None,
        max_length=limits.KEYS,
        description="The 1 to 1,000 strings, numbers or booleans that some keys allow. Any other value, or "
        "item of a list, fails the round. Requests carry them.",
    )
    schemas: dict[Id, dict[str, Any]] | None = Field(
        None,
        max_length=limits.KEYS,
        description="A JSON Schema for some keys' values, which requests carry and the gate does not check. "
        "With questions and choices, it may take up 64 KiB.",
    )
    timeout_seconds: Timeout | None = Field(None, description="The time of each round, from 0.1 to 86,400.")
    max_clarify_iterations: Annotated[int, number_within(0, limits.CLARIFY_ITERATIONS, whole=True)] | None = (
        Field(None, description="How often to ask again after a failed round, from 0 to 16.")
    )
    traceparent: TraceParent = Field(
        None,
        description="A W3C trace, carried to the requests and the verdict. It is ignored if it is invalid.",
    )
    tracestate: TraceState = Field(
        None, description="Carried with a traceparent. It is ignored if it has over 512 characters."
    )

    @field_validator("executors", "keys")
    @classmethod
    def _once_each(cls, names: list[str] | None) -> list[str] | None:
        return names and list(dict.fromkeys(names))

    @field_validator("keys")
    @classmethod
    def _name_a_reading(cls, keys: list[str] | None) -> list[str] | None:
        if taken := ENVELOPE.intersection(keys or ()):
            raise ValueError(f"{min(taken)} has its own meaning in an echo, and cannot be compared")
        return keys

    @field_validator("expected", mode="before")
    @classmethod
    def _could_be_echoed(cls, expected: Any, info: ValidationInfo) -> Any:
        if not isinstance(expected, dict) or "compare" not in info.data:  # which is itself at fault
            return expected
        ways, values = info.data["compare"] or {}, {}
        for key, value in expected.items():
            how = ways.get(key, "exact")
            if held(value, how) is None:
                raise ValueError(f"{str(key)[:64]}: must be {HOLDS[how]}")
            _check_length(key, value)
            is_set = how == "exact" or (how in ("text", "ids") and is_text(value))
            values[key] = held(value, "exact") if is_set else value
        if len(to_json(expected)) > limits.ECHO_BYTES:
            raise ValueError(f"may be at most {limits.ECHO_BYTES:,} bytes, like an echo")
        return values

    @model_validator(mode="after")
    def _names_only_its_keys(self) -> Self:
        if self.keys:
            self.check_keys(self.keys)
        return self

    @model_validator(mode="after")
    def _could_be_asked(self) -> Self:
        if len(to_json([self.questions, self.choices, self.schemas])) > limits.ECHO_BYTES:
            raise ValueError(f"questions, choices and schemas: at most {limits.ECHO_BYTES:,} bytes in all")
        if self.schemas and held(self.schemas, "json") is None:
            raise ValueError(f"schemas: must be {HOLDS['json']}")
        for key, choices in (self.choices or {}).items():
            how, expected = (self.compare or {}).get(key, "exact"), (self.expected or {}).get(key)
            if held(choices, "exact") is None or held(choices, how) is None:
                raise ValueError(f"choices: {key[:64]}: each must be one value that a key of {how} can hold")
            if expected is not None and not is_among(held(expected, how), choices, how):
                raise ValueError(f"expected: {key[:64]} is not among its choices")
        return self

    def check_keys(self, keys: list[str]) -> None:
        """Raises ValueError if any term names another key than these."""
        for term in ("expected", "compare", "questions", "choices", "schemas"):
            if strays := set(getattr(self, term) or ()).difference(keys):
                whose = "keys" if self.keys else "default keys"
                raise ValueError(f"{term}: {min(strays)[:64]} is not one of the {whose}")


class ExecutorEchoed(GateInput):
    """Gives one executor's reading of the plan. This is the default type on the echoes topic.

    The reading is the event's other fields: up to 64 KiB in all, and 1,000 items in a list.
    """

    model_config = ConfigDict(extra="allow")

    type: Literal["executor.echoed"] = "executor.echoed"
    executor_id: Id = Field(
        validation_alias=AliasChoices("executor_id", "branch_name"),
        description="Who replies. It may be sent as branch_name.",
    )
    round: RoundNumber = Field(0, description="The round of the request. Default 0.")
    error: str | None = Field(
        None,
        description='Why there is no reading. Null, false and "" are no error. The first 1,000 characters '
        "are kept.",
    )
    retry_after_seconds: Annotated[float, number_within(0, limits.MAX_VERSION)] | None = Field(
        None, description="With an error: how long the next request should wait."
    )

    @field_validator("round", mode="before")
    @classmethod
    def _null_is_the_first(cls, number: Any) -> Any:
        return 0 if number is None else number

    @field_validator("error", mode="before")
    @classmethod
    def _as_text(cls, error: Any) -> str | None:
        if not error:
            return None
        return error if isinstance(error, str) else to_json(error).decode()

    @model_validator(mode="after")
    def _lists_are_within_the_limit(self) -> Self:
        for name, value in self.given().items():
            if is_text(value):
                _check_length(name, value)
        return self

    def given(self) -> dict[str, Any]:
        """Gives the reading as it was sent, without its nulls."""
        fields = self.model_extra or {}
        return {name: value for name, value in fields.items() if name not in ENVELOPE and value is not None}

    def reading(self) -> Reading:
        """Gives the fields that are text: strings, and lists of strings as sorted sets."""
        return {name: held(value, "exact") for name, value in self.given().items() if is_text(value)}


class GateCancelled(GateInput):
    """Ends a gate with the route cancelled, unless it has a verdict. It may come before the opening."""

    type: Literal["gate.cancelled"] = "gate.cancelled"


class GateReviewed(GateInput):
    """Records what a plan meant, for the report. It changes no verdict, and replaces an earlier review."""

    type: Literal["gate.reviewed"] = "gate.reviewed"
    right: dict[Id, Any] = Field(
        min_length=1,
        max_length=limits.KEYS,
        description="The right value of some or all keys, in at most 64 KiB.",
    )

    @field_validator("right")
    @classmethod
    def _could_be_echoed(cls, right: dict[str, Any]) -> dict[str, Any]:
        if len(to_json(right)) > limits.ECHO_BYTES:
            raise ValueError(f"may be at most {limits.ECHO_BYTES:,} bytes, like an echo")
        return right


class ClockStarted(GateInput):
    """Internal: the round's request has been delivered. Its time runs from this record's timestamp."""

    type: Literal["clock.started"] = "clock.started"
    round: RoundNumber


class ClockTicked(GateInput):
    """Internal: puts the broker's time in the log, so that a round can time out or a gate be purged."""

    type: Literal["clock.ticked"] = "clock.ticked"


EchoEvent = GateOpened | ExecutorEchoed | GateCancelled | GateReviewed | ClockStarted | ClockTicked
