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

    support: int = Field(description="Authors in favour.")
    oppose: int = Field(description="Authors against.")
    block: int = Field(description="Authors who block.")
    neutral: int = Field(description="Authors who take no side.")


class GroupScore(Model):
    """The score among one group's voices."""

    net: float = Field(description="The group's net score.")
    status: Status = Field(description="The group's status.")
    voices: Voices = Field(description="How many in the group take each stance.")


class Bridging(Model):
    """The geometric mean, over the groups, of (voices on that side + 1) / (voices + 2)."""

    support: float = Field(description="From 0 to 1. It is high only if every group supports.")
    oppose: float = Field(description="From 0 to 1. It is high only if every group opposes.")


class Blocker(Model):
    """An author who blocks, and the comment that says so."""

    author_id: str = Field(description="The author's id.")
    comment_id: str = Field(description="The comment that blocks.")


class Vote(Model):
    """A thread's vote under its rule. After the decision it stays as it was."""

    number: int = Field(1, description="Which of the thread's votes it is, from 1.")
    passing: bool = Field(description="Whether it would pass if it ended now.")
    unmet: list[Requirement] = Field(description="What keeps it from passing.")
    result: Result | None = Field(description="Null until it is decided.")
    opens_at: datetime | None = Field(None, description="Earlier voices do not count.")
    closes_at: datetime | None = Field(description="The deadline.")
    binding: Voices = Field(description="The voices that decide the vote.")
    advisory: Voices = Field(description="The voices that are shown and decide nothing.")
    stale: int = Field(description="Supporters of another draft.")
    unclear: int = Field(0, description="Authors who could bind, and whose latest word cannot be counted.")
    awaited: int | None = Field(
        description="Voters with neither a binding nor an unclear voice. Null with no list of voters."
    )
    everyone_binds: bool | None = Field(None, description="Whether there is no list of voters or groups.")


class ThreadScored(Model):
    """Gives a thread's consensus score. Keep the one with the highest revision."""

    type: Literal["thread.scored"] = "thread.scored"
    thread_id: str = Field(description="The thread's id.")
    revision: int = Field(
        description="The log offset of the last event that changed the thread. A repair may add a constant."
    )
    score: float = Field(description="The absolute value of net.")
    net: float = Field(
        description="(S - O) / (S + O + 2), where S is the weight of support, and O that of opposition and "
        "blocks."
    )
    status: Status = Field(description="The score in a word.")
    support_share: float | None = Field(description="S / (S + O), or null if both are 0.")
    voices: Voices = Field(description="The voices of everyone who spoke, by stance.")
    groups: dict[str, GroupScore] = Field(description="The 16 groups with the most voices. Ties go by name.")
    blockers: list[Blocker] = Field(description="The 10 earliest blocks.")
    comments: int = Field(description="Live comments, with or without a stance.")
    participants: int = Field(description="Authors with a live comment.")
    inferred: int = Field(description="Voices read from markers in text.")
    modelled: int = Field(0, description="Voices read by a model.")
    sources: int = Field(description="Rows in the thread's citation table.")
    sources_truncated: bool = Field(
        False, description="Whether a comment cites more than the 500 sources that count."
    )
    title: str | None = Field(None, description="The title from the thread's terms.")
    url: str | None = Field(None, description="The link from the thread's terms.")
    proposal: str | None = Field(None, description="The proposal from the thread's terms.")
    last_comment_at: datetime | None = Field(None, description="The latest created_at of a live comment.")
    groups_total: int = Field(0, description="How many groups have a voice.")
    bridging: Bridging | None = Field(
        None, description="Whether the groups agree. Null with fewer than two groups."
    )
    vote: Vote | None = Field(
        None, description="Null unless the thread has a rule. It changes none of the other figures."
    )
    needs: list[str] = Field([], description="What is missing, in words: one for each of the vote's unmet.")


class SourceCited(Model):
    """Gives one row of a thread's citation table. A row that nobody cites any more has zero counts."""

    type: Literal["source.cited"] = "source.cited"
    thread_id: str = Field(description="The thread's id.")
    source: str = Field(description="The source in its one spelling, such as rfc:9110.")
    revision: int = Field(
        description="The thread's revision when the row was published, which may be after its last change."
    )
    comments: int = Field(description="The live comments that cite the source. Each counts once.")
    authors: int = Field(description="The distinct authors of those comments.")
    supporting: int = Field(description="Those comments whose own stance is support.")
    opposing: int = Field(description="Those comments whose own stance is oppose or block.")
    first_comment_id: str | None = Field(
        description="The earliest of them, by created_at and then comment_id. Null if none is left."
    )
    url: str | None = Field(
        description="A link. For a web page, it is the first comment's spelling, less any credentials. Null "
        "for a comment or a thread, or if nobody cites it."
    )
    supporting_authors: int | None = Field(None, description="The authors of the supporting comments.")
    opposing_authors: int | None = Field(
        None, description="The authors of the opposing comments. Someone may be on both sides."
    )
