"""One author's voice in a thread, as the client and the HTTP API give it."""

from pydantic import Field

from ayes_schemas.fields import Model
from ayes_schemas.votes import ReadFrom, Stance, Standing


class Voice(Model):
    """Where one author stands, and the comment that says so."""

    author_id: str
    stance: Stance
    comment_id: str
    weight: float
    group: str | None
    inferred: bool = Field(description="Whether the stance was read from the text.")
    read_from: ReadFrom = Field(description="Where the stance was read.")
    draft: str | None = Field(None, description="The version of the proposal that the comment speaks of.")
    standing: Standing | None = Field(None, description="In the thread's vote. Null with no rule.")
    by: str | None = Field(None, description="Who ruled on the comment, if anyone did.")
    reason: str | None = Field(None, description="The reason that they gave.")
    model: str | None = Field(None, description="The model that read the comment, if one did.")
    confidence: float | None = Field(None, description="How sure that model was, from 0 to 1.")
