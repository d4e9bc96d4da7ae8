"""Events on the echoes topic."""

from typing import Annotated, Any, Literal, Self, TypeGuard

from pydantic import AliasChoices, ConfigDict, Field, field_validator, model_validator
from pydantic_core import to_json

from ayes_schemas import limits
from ayes_schemas.fields import Id, Model, OptionalId, number_within, text_within

Value = str | list[str]
Reading = dict[str, Value]
RoundNumber = Annotated[int, number_within(0, limits.MAX_VERSION, whole=True)]
Timeout = Annotated[float, number_within(limits.MIN_TIMEOUT_SECONDS, limits.MAX_TIMEOUT_SECONDS)]

# The fields of an echo that say whose it is. The rest are its reading.
ENVELOPE = frozenset({"type", "gate_id", "plan_id", "executor_id", "branch_name", "round", "error"})


def _is_value(value: object) -> TypeGuard[Value]:
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(v, str) for v in value))


def _comparable(value: Value) -> Value:
    return value if isinstance(value, str) else sorted(set(value))


def _check_length(name: str, value: Value) -> None:
    if isinstance(value, list) and len(value) > limits.ECHOED_ITEMS:
        raise ValueError(f"{name[:64]}: a list may have at most {limits.ECHOED_ITEMS:,} items")


class GateInput(Model):
    """What every record of the echoes topic has."""

    gate_id: Id = Field(validation_alias=AliasChoices("gate_id", "plan_id"), description="Or plan_id.")


class GateOpened(GateInput):
    """Asks the executors for their reading of a plan. A term left out takes the worker's setting."""

    type: Literal["gate.opened"] = "gate.opened"
    thread_id: OptionalId = Field(None, description="Carried through to the requests and the verdict.")
    plan: Annotated[str, text_within(limits.PLAN_BYTES)] | None = None
    executors: list[Id] | None = Field(
        None, min_length=1, max_length=limits.EXECUTORS, description="The roster: all of them must agree."
    )
    keys: list[Id] | None = Field(
        None, min_length=1, max_length=limits.KEYS, description="The fields of an echo that are compared."
    )
    expected: Reading | None = Field(
        None, max_length=limits.KEYS, description="The right value of some keys. Executors are not told."
    )
    timeout_seconds: Timeout | None = Field(None, description="The time of each round.")
    max_clarify_iterations: Annotated[int, number_within(0, limits.CLARIFY_ITERATIONS, whole=True)] | None = (
        Field(None, description="How often to ask again.")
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
    def _could_be_echoed(cls, expected: Any) -> Any:
        if not isinstance(expected, dict):
            return expected
        for key, value in expected.items():
            if not _is_value(value):
                raise ValueError(f"{str(key)[:64]}: must be a string or a list of strings")
            _check_length(key, value)
        if len(to_json(expected)) > limits.ECHO_BYTES:
            raise ValueError(f"may be at most {limits.ECHO_BYTES:,} bytes, like an echo")
        return {key: _comparable(value) for key, value in expected.items()}

    @model_validator(mode="after")
    def _expects_only_keys(self) -> Self:
        if self.keys and (strays := set(self.expected or ()).difference(self.keys)):
            raise ValueError(f"expected: {min(strays)[:64]} is not one of the keys")
        return self


class ExecutorEchoed(GateInput):
    """One executor's reading of the plan, as further fields. An event with no type is one."""

    model_config = ConfigDict(extra="allow")

    type: Literal["executor.echoed"] = "executor.echoed"
    executor_id: Id = Field(
        validation_alias=AliasChoices("executor_id", "branch_name"), description="Or branch_name."
    )
    round: RoundNumber = Field(0, description="That of the request.")
    error: str | None = Field(None, description="Why there is no reading.")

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
        for name, value in self._values().items():
            _check_length(name, value)
        return self

    def reading(self) -> Reading:
        """The fields that can be compared: strings, and lists of strings as sorted sets."""
        return {name: _comparable(value) for name, value in self._values().items()}

    def _values(self) -> Reading:
        fields = self.model_extra or {}
        return {name: value for name, value in fields.items() if name not in ENVELOPE and _is_value(value)}


class GateCancelled(GateInput):
    """Ends a gate with the route cancelled, unless it has a verdict. It may come before the opening."""

    type: Literal["gate.cancelled"] = "gate.cancelled"


class ClockStarted(GateInput):
    """Internal: the round's request has been delivered. Its time runs from this record's timestamp."""

    type: Literal["clock.started"] = "clock.started"
    round: RoundNumber


class ClockTicked(GateInput):
    """Internal: puts the broker's time in the log, so that a round can time out or a gate be purged."""

    type: Literal["clock.ticked"] = "clock.ticked"


EchoEvent = GateOpened | ExecutorEchoed | GateCancelled | ClockStarted | ClockTicked
