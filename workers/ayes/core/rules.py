"""The settings that affect results. They are not in the log, so all workers must have the same."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationInfo, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode

from ayes_schemas import limits
from ayes_schemas.echoes import ENVELOPE
from ayes_schemas.fields import Id

# Raise this if the same log would give other results, as after a change of a default below. Workers of two
# versions refuse each other. A new rule whose default changes nothing needs no new version.
RESULTS_VERSION = 1


class Rules(BaseModel, extra="forbid", allow_inf_nan=False):
    """How threads are scored, and the terms of a gate that names none."""

    min_voices: int = Field(
        3, ge=1, description="Voices on the two sides needed for any verdict on a thread."
    )
    consensus_share: float = Field(0.75, gt=0.5, le=1, description="A side's share that makes a consensus.")
    leaning_share: float = Field(0.65, gt=0.5, le=1, description="A side's share that makes a leaning.")
    stance_from_text: bool = Field(True, description="Read markers such as +1 where a comment has no stance.")

    gate_executors: Annotated[tuple[Id, ...], NoDecode] = Field(
        ("vol_exec", "hay_exec", "pls_exec", "mft_exec"),
        min_length=1,
        max_length=limits.EXECUTORS,
        description="The default roster, separated by commas.",
    )
    gate_keys: Annotated[tuple[Id, ...], NoDecode] = Field(
        ("parsed_positive_hypothesis_ids", "parsed_negative_hypothesis_ids", "parsed_success_criteria_hash"),
        min_length=1,
        max_length=limits.KEYS,
        description="The default fields on which echoes must agree, separated by commas.",
    )
    gate_timeout_seconds: float = Field(
        30,
        ge=limits.MIN_TIMEOUT_SECONDS,
        le=limits.MAX_TIMEOUT_SECONDS,
        description="The default time of a round.",
    )
    max_clarify_iterations: int = Field(
        2, ge=0, le=limits.CLARIFY_ITERATIONS, description="How often a gate asks again by default."
    )
    require_opening: bool = Field(
        False, description="Let early echoes wait for an opening, not open the gate."
    )
    gate_retention_seconds: float = Field(
        7 * 24 * 60 * 60, gt=0, le=10**9, description="How long a plan and its echoes outlive the verdict."
    )

    @field_validator("*", mode="before")
    @classmethod
    def _a_flag_is_no_number(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation in (int, float):
            raise ValueError(f"must be a number, not {value}")
        return value

    @field_validator("gate_executors", "gate_keys", mode="before")
    @classmethod
    def _as_names(cls, given: Any) -> tuple[str, ...]:
        is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes)
        items = list(given) if is_list else [given]
        if not all(isinstance(item, str) for item in items):
            raise ValueError("must be a list of names, or one text with commas between them")
        # In settings, each item is a flag's value, which is itself a list.
        if is_list and not issubclass(cls, BaseSettings) and any("," in item for item in items):
            raise ValueError("a name may not contain a comma")
        return tuple(dict.fromkeys(filter(None, map(str.strip, ",".join(items).split(",")))))

    @field_validator("gate_keys")
    @classmethod
    def _name_a_reading(cls, keys: tuple[str, ...]) -> tuple[str, ...]:
        if taken := ENVELOPE.intersection(keys):
            raise ValueError(f"{min(taken)} has its own meaning in an echo, and cannot be compared")
        return keys

    @model_validator(mode="after")
    def _shares_are_in_order(self) -> Self:
        if self.leaning_share > self.consensus_share:
            raise ValueError("leaning_share must not exceed consensus_share")
        return self
