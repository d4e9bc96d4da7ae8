"""What an anonymous reader may see of a thread. A field that is not listed here is never sent."""

from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from ayes_schemas.scores import Requirement, Result, Status, Voices

MOST_SOURCES = 10
_MOST_SOURCES_SCANNED = 200

# The words for these are made of numbers and the rule. Others may name someone.
_NAMELESS = ("voters", "veto", "quorum", "min_support", "share", "withdrawn")
_WITHOUT_NAMES = "an unclear voice or term made clear"


class MeterVote(BaseModel):
    """A thread's vote, in counts."""

    number: int = 1
    passing: bool
    unmet: list[Requirement]
    needs: list[str]
    result: Result | None
    closes_at: datetime | None
    binding: Voices


class MeterSource(BaseModel):
    """A source outside the discussion, and how many people cite it."""

    source: str
    url: str
    authors: int
    supporting_authors: int
    opposing_authors: int


class Meter(BaseModel):
    """A thread's score, vote and sources, with no name, id, title or group."""

    type: Literal["thread.metered"] = "thread.metered"
    status: Status = "insufficient"
    net: float = 0
    support_share: float | None = None
    voices: Voices = Voices(support=0, oppose=0, block=0, neutral=0)
    comments: int = 0
    vote: MeterVote | None = None
    sources: list[MeterSource] = Field([], description=f"The {MOST_SOURCES} that most people cite.")
    sources_truncated: bool = Field(False, description="Whether there may be more.")

    @classmethod
    def of(cls, score: dict[str, Any], citations: Iterable[dict[str, Any]]) -> Self:
        """Makes the meter of a ThreadScored and its SourceCited rows, most cited first."""
        rows = list(islice(citations, _MOST_SOURCES_SCANNED))
        # A cited comment or thread has no link. A page's link is as its first citer spelt it, which may
        # say who that was, so its plain spelling takes its place.
        sources = [
            row | {"url": row["source"].removeprefix("url:")} if row["source"].startswith("url:") else row
            for row in rows
            if row["url"]
        ]
        if vote := score.get("vote"):
            needs = zip(vote["unmet"], score["needs"], strict=False)
            vote = vote | {"needs": [words if part in _NAMELESS else _WITHOUT_NAMES for part, words in needs]}
        is_cut = len(sources) > MOST_SOURCES or score["sources"] > len(rows)
        shown = {"vote": vote, "sources": sources[:MOST_SOURCES], "sources_truncated": is_cut}
        return cls.model_validate(score | shown | {"type": "thread.metered"})
