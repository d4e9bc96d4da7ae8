"""Events on the scores and citations topics."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from ayes_schemas.fields import Model

Status = Literal[
    "blocked",
    "insufficient",
    "consensus_for",
    "consensus_against",
    "leaning_for",
    "leaning_against",
    "divided",
    "deleted",
]
Requirement = Literal["voters", "veto", "quorum", "min_support", "share", "unclear", "withdrawn"]
Result = Literal["passed", "failed", "cancelled"]


class Voices(Model):
    """How many authors take each stance."""

    support: int
    oppose: int
    block: int
    neutral: int


class GroupScore(Model):
    """The score among one group's voices."""

    net: float
    status: Status
    voices: Voices


class Bridging(Model):
    """The geometric mean, over the groups, of (voices on that side + 1) / (voices + 2)."""

    support: float
    oppose: float


class Blocker(Model):
    """An author who blocks, and the comment that says so."""

    author_id: str
    comment_id: str


class Vote(Model):
    """A thread's vote under its rule. After the decision it stays as it was."""

    passing: bool
    unmet: list[Requirement] = Field(description="What keeps it from passing.")
    result: Result | None = Field(description="Null until it is decided.")
    closes_at: datetime | None
    binding: Voices
    advisory: Voices
    stale: int = Field(description="Supporters of another draft.")
    unclear: int = Field(0, description="Authors who could bind, and whose latest word cannot be counted.")
    awaited: int | None = Field(
        description="Voters with neither a binding nor an unclear voice. Null with no list of voters."
    )
    everyone_binds: bool | None = Field(None, description="Whether there is no list of voters or groups.")


class ThreadScored(Model):
    """A thread's consensus. Keep the one with the highest revision."""

    type: Literal["thread.scored"] = "thread.scored"
    thread_id: str
    revision: int = Field(description="The log offset of the last event that changed the thread.")
    score: float = Field(description="The absolute value of net.")
    net: float = Field(description="(S - O) / (S + O + 2), for the weights of support and opposition.")
    status: Status
    support_share: float | None = Field(description="S / (S + O).")
    voices: Voices
    groups: dict[str, GroupScore] = Field(description="The 16 groups with the most voices.")
    blockers: list[Blocker] = Field(description="The 10 earliest.")
    comments: int
    participants: int = Field(description="Authors with a live comment.")
    inferred: int = Field(description="Voices read from text.")
    sources: int
    sources_truncated: bool = Field(False, description="Whether a comment cites more than Ayes keeps of one.")
    title: str | None = None
    url: str | None = None
    last_comment_at: datetime | None = Field(None, description="The latest created_at of a live comment.")
    groups_total: int = Field(0, description="How many groups have a voice.")
    bridging: Bridging | None = Field(None, description="Null with fewer than two groups.")
    vote: Vote | None = Field(None, description="Null unless the thread has a rule.")
    needs: list[str] = Field([], description="What is missing, in words: one for each of the vote's unmet.")


class SourceCited(Model):
    """One row of a thread's citation table. A row that nobody cites any more has zero counts."""

    type: Literal["source.cited"] = "source.cited"
    thread_id: str
    source: str
    revision: int = Field(description="The thread's revision when the row was published.")
    comments: int
    authors: int
    supporting: int
    opposing: int
    first_comment_id: str | None
    url: str | None
    supporting_authors: int | None = Field(None, description="The authors of the supporting comments.")
    opposing_authors: int | None = Field(None, description="The authors of the opposing comments.")
