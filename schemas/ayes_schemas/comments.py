"""Events on the comments topic."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, StrictStr, field_validator, model_validator

from ayes_schemas import limits
from ayes_schemas.fields import (
    Binding,
    Draft,
    Id,
    Model,
    OptionalId,
    OptionalStance,
    Time,
    Version,
    number_within,
    text_within,
)
from ayes_schemas.refusals import CommentRefused, TermsRefused
from ayes_schemas.rulings import CommentRuled
from ayes_schemas.terms import Link, ThreadClosed, ThreadHeld, ThreadTicked, ThreadUpdated
from ayes_schemas.votes import Reason

BodyFormat = Literal["markdown", "text", "html"]
Cite = Annotated[str, text_within(limits.SOURCE_BYTES)]


class TextReading(Model):
    """What Ayes read in a comment's text."""

    basis: Literal["field", "marker", "opinion"] = Field("field", description="How the stance was given.")
    reason: Reason | None = Field(None, description="Why a marker was set aside.")
    bare: bool = Field(False, description="Whether it is only a +1 to its parent.")
    sources: dict[Cite, Link | None] = Field(
        {}, max_length=limits.SOURCES_PER_COMMENT, description="Each source, with its link."
    )
    sources_truncated: bool = Field(False, description="Whether it cited more sources than count.")


class Comment(Model):
    """The fields that a post and an edit share."""

    thread_id: Id = Field(description="The thread's id.")
    comment_id: Id = Field(description="The comment's id, which is unique in its thread.")
    author_id: Id = Field(description="The author's id.")
    created_at: Time = Field(description="When it was written. An author's latest stance is their voice.")
    stance: OptionalStance = Field(
        None,
        description="Towards the thread's proposal, in any letter case: support (or agree, +1, 1), oppose "
        "(disagree, -1), neutral (abstain, pass, 0), block or withdraw. If it is absent or "
        "empty, it is read from the body.",
    )
    weight: Annotated[float, number_within(0, limits.MAX_WEIGHT)] | None = Field(
        None, description="From 0 to 1,000, counted in thousandths. Default 1."
    )
    group: OptionalId = Field(None, description="A label such as human, agent or a team.")
    body: StrictStr | None = Field(
        None,
        description="The text, which is read for a stance and for sources. Only the event's 1 MiB limits it.",
    )
    format: BodyFormat | None = Field(None, description="How the body is written. Default markdown.")
    cites: list[Cite] | None = Field(
        None,
        description="More sources: URLs, identifiers, `comment:<id>` or `thread:<id>`. Each is at most 2 "
        "KiB.",
    )
    parent_id: OptionalId = Field(None, description="The comment replied to.")
    draft: Draft = Field(None, description="The version of the proposal that it speaks of.")
    binding: Binding = Field(None, description="False for an advisory voice.")
    unverified: StrictBool | None = Field(
        None,
        description="The platform cannot tell whether the author may bind. In a vote with no list of "
        "voters, their support is advisory and their opposition is unclear.",
    )
    ignore_case: StrictBool | None = Field(
        None,
        description="The author's id is an address or a login, which matches voters and proposer in any "
        "letter case.",
    )
    version: Version | None = Field(
        None, description="Of the events for one comment, the highest version wins. Default 0."
    )
    updated_at: Time | None = Field(
        None, description="Among equal versions, the latest wins. Default created_at."
    )
    ayes_reading: TextReading | None = Field(
        None, description="Only in a record, where it stands in for the body and cites."
    )


class CommentPosted(Comment):
    """Adds a comment. This is the default type on the comments topic."""

    type: Literal["comment.posted"] = "comment.posted"


class CommentEdited(Comment):
    """Replaces a whole comment, so send every field. It needs version, updated_at or both."""

    type: Literal["comment.edited"] = "comment.edited"

    @model_validator(mode="after")
    def _can_be_ordered(self) -> Self:
        if self.version is None and self.updated_at is None:
            raise ValueError("an edit needs version or updated_at")
        return self


class CommentDeleted(Model):
    """Takes a comment back. Without a version it is final."""

    type: Literal["comment.deleted"] = "comment.deleted"
    thread_id: Id = Field(description="The thread's id.")
    comment_id: Id = Field(description="The comment's id, which is unique in its thread.")
    version: Version | None = Field(
        None, description="If given, a post or edit with a higher version brings the comment back."
    )


class ThreadDeleted(Model):
    """Purges a thread for good. Its score gets the status deleted, and its later events are ignored."""

    type: Literal["thread.deleted"] = "thread.deleted"
    thread_id: Id = Field(description="The thread's id.")


class AuthorDeleted(Model):
    """Takes back all of an author's comments, in every thread and for good, and forgets their id."""

    type: Literal["author.deleted"] = "author.deleted"
    author_id: Id = Field(description="The author's id.")
    thread_id: None = Field(None, description="Refused, since nothing limits it to one thread.", exclude=True)

    @field_validator("thread_id", mode="before")
    @classmethod
    def _names_no_thread(cls, given: object) -> None:
        if given is not None:
            raise ValueError("author.deleted acts in every thread, and so must name none")


class AuthorErased(Model):
    """Internal: takes one step of an erasure, in a partition, a thread or a comment."""

    type: Literal["author.erased"] = "author.erased"
    author_hash: str = Field(pattern="^[0-9a-f]{32}$")
    after: Id | None = Field(None, description="The partition's threads up to this one have been dealt with.")
    thread_id: Id | None = None
    comment_id: str | None = Field(None, max_length=limits.KIB)


class CommentResumed(Model):
    """Internal: counts a version of a comment that was put off because its vote had ended."""

    type: Literal["comment.resumed"] = "comment.resumed"
    thread_id: Id
    comment_id: str = Field(max_length=limits.KIB)
    logged_at_ms: Version = Field(description="The version counts as logged at this time.")


class ThreadRefresh(Model):
    """Internal: asks the thread's owner to publish its score and these citation rows again."""

    type: Literal["thread.refresh"] = "thread.refresh"
    thread_id: Id
    sources: list[Cite] = Field(default_factory=list)
    decision: bool = Field(False, description="Publish its decision again too, if it has one.")


CommentEvent = (
    CommentPosted
    | CommentEdited
    | CommentDeleted
    | CommentRefused
    | CommentRuled
    | ThreadUpdated
    | TermsRefused
    | ThreadClosed
    | ThreadDeleted
    | AuthorDeleted
    | AuthorErased
    | CommentResumed
    | ThreadRefresh
    | ThreadHeld
    | ThreadTicked
)
