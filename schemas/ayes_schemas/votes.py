"""A thread's vote: in its score, on the decisions topic, and as the HTTP API shows it."""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from ayes_schemas import limits
from ayes_schemas.fields import Model
from ayes_schemas.scores import Result, Status, Vote
from ayes_schemas.vote_rules import Rule

Stance = Literal["support", "oppose", "block", "neutral"]
Standing = Literal["binding", "advisory", "stale", "late", "unclear"]
Reason = Literal[
    "no_marker",
    "conditional",
    "mixed",
    "on_a_remark",
    "under_an_objection",
    "under_an_unclear_comment",
    "unverified",
    "outranked",
    "withdrawn",
    "late",
    "edited_late",
    "refused",
]
ReadFrom = Literal["field", "text"]
Ending = Literal["deadline", "early", "closed"]


class CastVoice(Model):
    """One author's voice in the vote."""

    author_id: str
    stance: Stance
    standing: Standing
    comment_id: str


class Uncounted(Model):
    """An author's latest comment, which is not counted as their voice, and why."""

    author_id: str
    comment_id: str
    reason: Reason


class RollCall(Model):
    """A vote, its terms, and who stands where."""

    thread_id: str
    revision: int
    title: str | None
    url: str | None
    draft: str | None
    rule: Rule
    vote: Vote
    needs: list[str] = Field(description="What is missing, in words: one for each of the vote's unmet.")
    voices: list[CastVoice] = Field(
        description=f"At most {limits.NAMES_IN_A_DECISION}: binding, stale, then advisory; opponents first."
    )
    voices_truncated: bool
    awaited: list[str] = Field(description=f"The first {limits.NAMES_IN_A_DECISION} voters yet to be heard.")
    awaited_truncated: bool
    unclear: list[str] = Field([], description=f"The first {limits.UNCOUNTED_IN_A_DECISION} unclear authors.")
    uncounted: list[Uncounted] = Field(
        [],
        description=f"At most {limits.UNCOUNTED_IN_A_DECISION} who spoke and have no binding voice: the "
        "unclear, then listed voters, then others whose marker was set aside.",
    )
    uncounted_truncated: bool = False
    erased: int = Field(0, description="How many names were taken off the decision. The highest is current.")


class _Decision(Model):
    """A base of its own, so that these fields come first."""

    type: Literal["thread.decided"] = "thread.decided"
    id: str = Field(description="A repeat has the same id and the same bytes.")
    result: Result
    cause: Ending


class ThreadDecided(RollCall, _Decision):
    """A thread's one decision."""


class Stamp(Model):
    """The version and time of the update that set a field. A later update must exceed them."""

    version: int
    updated_at: datetime | None


class VoteView(RollCall):
    """The vote as it stands or, once it is decided, as it stood then. From proposer on it stays live."""

    cause: Ending | None = Field(description="What decided it. Null while it is open.")
    rule_in_words: str = ""
    proposer: str | None
    binding_groups: list[str]
    hold: bool = Field(description="Whether the deadline waits for an import to end.")
    draft_since: datetime | None = None
    stamps: dict[str, Stamp] = Field({}, description="For each field of the terms that has been set.")


class Outlook(Model):
    """What a platform shows of a thread at a glance."""

    status: Status
    passing: bool | None = Field(description="Null with no rule.")


class ThreadChanged(Model):
    """An event has changed the thread's status, or whether its vote passes."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    type: Literal["thread.changed"] = "thread.changed"
    id: str = Field(description="A repeat has the same id and the same bytes.")
    thread_id: str
    revision: int
    from_: Outlook = Field(alias="from")
    to: Outlook
    title: str | None
    url: str | None
