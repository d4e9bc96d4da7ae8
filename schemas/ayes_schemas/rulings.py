"""The event by which a chair, or a model, says how one comment counts."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator
from pydantic_core import core_schema

from ayes_schemas.fields import (
    Id,
    Model,
    Motive,
    Spellings,
    Stance,
    Time,
    Version,
    number_within,
    to_stance,
)


def _to_ruled_stance(value: Any) -> str:
    return "none" if str(value).strip().lower() == "none" and value is not None else to_stance(value) or ""


RuledStance = Annotated[
    Stance | Literal["none", ""],
    Spellings(
        core_schema.literal_schema(["support", "oppose", "none"]),
        _to_ruled_stance,
        'must be support, oppose, neutral, block, withdraw, none or ""',
        {"type": ["string", "integer"], "examples": ["support", "none", ""]},
    ),
]


class CommentRuled(Model):
    """Says how one comment counts. It has `by` if a person rules, and `model` if a model has read it."""

    type: Literal["comment.ruled"] = "comment.ruled"
    thread_id: Id = Field(description="The thread's id.")
    comment_id: Id = Field(description="The comment's id.")
    stance: RuledStance = Field(description='Any stance, none for no vote, or "" to lift the ruling.')
    updated_at: Time = Field(description="When it was made. The latest wins, and a later edit ends it.")
    by: Id | None = Field(None, description="Who ruled.")
    reason: Motive | None = Field(None, description="Why, in at most 1 KiB.")
    model: Id | None = Field(None, description="The model that read it. It cannot block or withdraw.")
    confidence: Annotated[float, number_within(0, 1)] | None = Field(
        None, description="How sure the model was, from 0 to 1."
    )
    version: Version | None = Field(None, description="If given, it holds for this version alone.")
    written_at: Time | None = Field(
        None, description="When the text that was read was written. Default updated_at."
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.by is None) == (self.model is None):
            raise ValueError("a ruling needs either by or model")
        if self.model and self.stance in ("block", "withdraw"):
            raise ValueError(f"stance: a model cannot {self.stance}")
        return self
