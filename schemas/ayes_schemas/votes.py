"""A thread's vote: in its score, on the decisions topic, and as the HTTP API shows it."""

from datetime import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from ayes_schemas import limits
from ayes_schemas.fields import Model
from ayes_schemas.scores import Result, Status, Vote
from ayes_schemas.vote_rules import Rule

Stance = Literal["support", "oppose", "block", "neutral"]
Standing = Literal["binding", "advisory", "stale", "late", "unclear", "earlier"]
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
    "ruled_out",
    "earlier",
]
ReadFrom = Literal["field", "text", "model", "ruling"]
Ending = Literal["deadline", "early", "closed"]


class Provenance(Model):
    """Where a voice's stance comes from."""

    read_from: ReadFrom | None = Field(None, description="Null in a decision of release 0.1.")
    by: str | None = Field(None, description="Who ruled, unless they are erased.")
    reason: str | None = Field(None, description="The ruling's reason.")
    model: str | None = Field(None, description="The model that read it.")
    confidence: float | None = Field(None, description="How sure the model was.")


class CastVoice(Provenance):
    """One author's voice in the vote."""

    author_id: str = Field(description="The author's id.")
    stance: Stance = Field(description="The side that they take.")
    standing: Standing = Field(description="How the voice counts.")
    comment_id: str = Field(description="The comment that gave it.")
    weight: float | None = Field(None, description="Null in a decision of release 0.1.")


class Uncounted(Model):
    """An author's latest comment, which is not counted as their voice, and why."""

    author_id: str = Field(description="The author's id.")
    comment_id: str = Field(description="Their latest comment.")
    reason: Reason = Field(description="Why it does not count.")
    ruling: Provenance | None = Field(None, description="The ruling on it, if there is one.")


class RollCall(Model):
    """A vote, its terms, and who stands where."""

    thread_id: str = Field(description="The thread's id.")
    revision: int = Field(description="The thread's revision.")
    number: int = Field(1, description="Which of the thread's votes it is, from 1.")
    title: str | None = Field(description="The title from the thread's terms.")
    url: str | None = Field(description="The link from the thread's terms.")
    draft: str | None = Field(description="The version of the proposal that is voted on.")
    rule: Rule = Field(description="The rule, with every part filled in.")
    vote: Vote = Field(description="The counts.")
    needs: list[str] = Field(description="What is missing, in words: one for each of the vote's unmet.")
    voices: list[CastVoice] = Field(
        description=f"At most {limits.NAMES_IN_A_DECISION}: binding, stale, then advisory; opponents first."
    )
    voices_truncated: bool = Field(description="Whether voices were left out.")
    awaited: list[str] = Field(description=f"The first {limits.NAMES_IN_A_DECISION} voters yet to be heard.")
    awaited_truncated: bool = Field(description="Whether awaited voters were left out.")
    unclear: list[str] = Field([], description=f"The first {limits.UNCOUNTED_IN_A_DECISION} unclear authors.")
    uncounted: list[Uncounted] = Field(
        [],
        description=f"At most {limits.UNCOUNTED_IN_A_DECISION} who spoke and have no binding voice: the "
        "unclear, then listed voters, then others whose marker was set aside.",
    )
    uncounted_truncated: bool = Field(False, description="Whether uncounted authors were left out.")
    erased: int = Field(0, description="How many names were taken off the decision. The highest is current.")


class _Decision(Model):
    """Holds a decision's first fields. It is a base of its own, so that they come before the rest."""

    type: Literal["thread.decided"] = "thread.decided"
    id: str = Field(description="A repeat has the same id and the same bytes.")
    result: Result = Field(description="The outcome, which never changes.")
    cause: Ending = Field(description="What ended the vote.")
    by: str | None = Field(None, description="Who closed it, unless they are erased.")
    reason: str | None = Field(None, description="Why they did.")


class ThreadDecided(RollCall, _Decision):
    """Gives the one decision of a vote, with who stood where."""


class Stamp(Model):
    """The version and time of the update that set a field. A later update must exceed them."""

    version: int
    updated_at: datetime | None


class VoteView(RollCall):
    """The vote as it stands or, once it is decided, as it stood then. From proposer on it stays live."""

    cause: Ending | None = Field(description="What decided it. Null while it is open.")
    by: str | None = None
    reason: str | None = None
    rule_in_words: str = ""
    proposer: str | None
    binding_groups: list[str]
    hold: bool = Field(description="Whether the deadline waits for an import to end.")
    draft_since: datetime | None = None
    stamps: dict[str, Stamp] = Field({}, description="For each field of the terms that has been set.")


class Outlook(Model):
    """What a platform shows of a thread at a glance."""

    status: Status = Field(description="The score's status.")
    passing: bool | None = Field(description="Whether the vote passes. Null with no rule.")


class ThreadChanged(Model):
    """Says that a thread's status has changed, or whether its vote passes."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    type: Literal["thread.changed"] = "thread.changed"
    id: str = Field(description="A repeat has the same id and the same bytes.")
    thread_id: str = Field(description="The thread's id.")
    revision: int = Field(description="The thread's revision at the change.")
    from_: Outlook = Field(alias="from", description="Before the change. In Python it is from_.")
    to: Outlook = Field(description="After the change.")
    title: str | None = Field(description="The title from the thread's terms.")
    url: str | None = Field(description="The link from the thread's terms.")
