"""A vote's rule: its parts, the presets, and how a share is written."""

import re
from fractions import Fraction
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import ConfigDict, Field, StrictBool
from pydantic_core import core_schema

from ayes_schemas.fields import Model, Spellings, number_within

Preset = Literal["majority", "two-thirds", "apache-release", "apache-code", "lazy", "review"]
Veto = Literal["block", "oppose", "none"]
Base = Literal["cast", "voters"]

PRESETS: dict[Preset, dict[str, Any]] = {
    "majority": {"veto": "none"},
    "two-thirds": {"veto": "none", "share": "2/3"},
    "apache-release": {"veto": "none", "min_support": 3},
    "apache-code": {"veto": "oppose", "min_support": 3, "share": 0},
    "lazy": {"veto": "oppose", "min_support": 0, "share": 0},
    "review": {"veto": "oppose", "share": 0, "proposer_counts": False},
}
# Under these, nobody binds until the terms have `voters` or `binding_groups`.
PRESETS_THAT_NEED_VOTERS = frozenset({"apache-release", "apache-code"})

_SHARE = re.compile(r"(>=?)? *(\d{1,9}/\d{1,9}|\d{0,9}\.?\d{1,20}(?:e-\d\d)?) *(%?)", re.ASCII)


class Threshold(NamedTuple):
    share: Fraction
    strict: bool  # more than the share, and not just as much


def threshold_of(share: str | float) -> Threshold:
    """Parses a share, or raises ValueError. A number is taken as written, so 0.1 is exactly a tenth."""
    if not (match := _SHARE.fullmatch(str(share).strip())):
        raise ValueError(share)
    try:
        threshold = Threshold(Fraction(match[2]) / (100 if match[3] else 1), match[1] == ">")
    except ZeroDivisionError:
        raise ValueError(share) from None
    if threshold.share > 1 or (threshold.share == 1 and threshold.strict):
        raise ValueError(share)
    return threshold


def _to_share(value: Any) -> Any:
    if not isinstance(value, str | int | float):
        raise ValueError
    threshold_of(value)
    return value.strip() if isinstance(value, str) else value


Share = Annotated[
    str | int | float,
    Spellings(
        core_schema.int_schema(strict=True, ge=0, le=1),
        _to_share,
        'must be from 0 to 1, such as 0.6, "2/3", "75%" or ">1/2"',
        {"type": ["string", "number"], "examples": [0.6, "2/3", "75%", ">1/2"]},
    ),
]
Count = Annotated[int, number_within(0, 10**9, whole=True)]


class Rule(Model):
    """What a vote needs to pass, with nothing left out."""

    veto: Veto = Field("block", description="The mildest binding stance that stops the vote by itself.")
    quorum: int = Field(0, description="Binding voices needed, neutral ones included.")
    min_support: int = Field(1, description="Binding supporters needed, of weight above 0.")
    share: str | int | float = Field(">1/2", description="At least this share, or with > more than it.")
    of: Base = Field("cast", description="Of the weight on both sides, or of the number of voters.")
    proposer_counts: bool = Field(True, description="Whether the proposer's voice can bind.")
    early: bool = Field(False, description="Whether the vote is decided as soon as it passes.")


class RuleParts(Model):
    """A rule as it is sent. What is left out comes from the preset, or else is the default."""

    model_config = ConfigDict(extra="forbid")  # A misspelt part would quietly weaken the rule.

    preset: Preset | None = Field(None, description="The named rule to start from.")
    veto: Veto | None = Field(None, description="The mildest binding stance that stops the vote by itself.")
    quorum: Count | None = Field(None, description="Binding voices needed, neutral ones included.")
    min_support: Count | None = Field(None, description="Binding supporters needed, of weight above 0.")
    share: Share | None = Field(
        None, description='The share of support needed, such as 0.6, "2/3", "75%" or ">1/2".'
    )
    of: Base | None = Field(
        None, description="Whether the share is of the weight on both sides, or of the number of voters."
    )
    proposer_counts: StrictBool | None = Field(None, description="Whether the proposer's voice can bind.")
    early: StrictBool | None = Field(None, description="Whether the vote is decided as soon as it passes.")

    def whole(self) -> Rule:
        given = self.model_dump(exclude={"preset"}, exclude_none=True)
        return Rule(**(PRESETS[self.preset] if self.preset else {}) | given)
