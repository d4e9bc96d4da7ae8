"""The events on the comments topic that set a thread's terms and end its vote."""

from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StrictBool, model_validator
from pydantic_core import CoreSchema, core_schema

from ayes_schemas import limits
from ayes_schemas.fields import Configuration, Id, Model, Motive, Time, Version, text_within
from ayes_schemas.scores import Result
from ayes_schemas.vote_rules import PRESETS, Preset, RuleParts
from ayes_schemas.votes import Ending


class _Clearable:
    """Takes "" or [] as well, and keeps either as "". Unlike a union, it reports one fault for a field."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        return core_schema.no_info_wrap_validator_function(
            lambda value, check: "" if value in ("", []) else check(value),
            handler(get_args(source)[0]),
            serialization=core_schema.simple_ser_schema("any"),
        )

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: Any) -> dict[str, Any]:
        return {"anyOf": [handler(schema), {"enum": ["", []], "description": "Clears the field."}]}


class _OrEveryone:
    """Takes a list or "everyone". Unlike a union, it reports one fault for a field."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        return core_schema.no_info_wrap_validator_function(
            self._check, handler(get_args(source)[0]), serialization=core_schema.simple_ser_schema("any")
        )

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: Any) -> dict[str, Any]:
        return {"anyOf": [handler(schema), {"const": "everyone"}]}

    @staticmethod
    def _check(voters: Any, as_list: Any) -> Any:
        if isinstance(voters, str) and voters != "everyone":
            raise ValueError('must be a list of authors, or "everyone"')
        return voters if voters == "everyone" else as_list(voters)


class _OrPreset:
    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> CoreSchema:
        return core_schema.no_info_before_validator_function(self._as_parts, handler(source))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: Any) -> dict[str, Any]:
        return {"anyOf": [{"enum": list(get_args(Preset))}, handler(schema)]}

    @staticmethod
    def _as_parts(rule: Any) -> Any:
        if isinstance(rule, dict | RuleParts):
            return rule
        if not isinstance(rule, str) or rule not in PRESETS:
            raise ValueError(f"must be an object, or one of {', '.join(PRESETS)}")
        return {"preset": rule}


def _web_link(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.netloc or url != url.strip():
        raise ValueError("must be an http or https URL")
    return url


Cleared = Literal[""]
_CLEARABLE = _Clearable()
Title = Annotated[str, text_within(limits.TITLE_BYTES)]
Proposal = Annotated[str, text_within(limits.PROPOSAL_BYTES)]
Link = Annotated[str, text_within(limits.SOURCE_BYTES), AfterValidator(_web_link)]
Voters = Annotated[list[Id], Field(max_length=limits.VOTERS)]
Groups = Annotated[list[Id], Field(max_length=limits.BINDING_GROUPS)]
SentRule = Annotated[RuleParts, _OrPreset()]


class ThreadUpdated(Configuration):
    """Sets the terms of a thread. It changes only the fields that it has, and "" clears one."""

    type: Literal["thread.updated"] = "thread.updated"
    thread_id: Id = Field(description="The thread's id.")
    version: Version | None = Field(
        None, description="For each field, the highest version wins. Default 0. Needed without updated_at."
    )
    updated_at: Time | None = Field(
        None, description="Among equal versions, the latest wins. Default the start of 1970."
    )
    title: Annotated[Title | Cleared, _CLEARABLE] | None = Field(
        None, description="A title for people, of at most 1 KiB."
    )
    url: Annotated[Link | Cleared, _CLEARABLE] | None = Field(
        None, description="An http or https link for people, of at most 2 KiB."
    )
    proposal: Annotated[Proposal | Cleared, _CLEARABLE] | None = Field(
        None, description="What is proposed, in at most 2 KiB. A model reads comments against it."
    )
    proposer: Annotated[Id | Cleared, _CLEARABLE] | None = Field(
        None, description="The id of the author who made the proposal."
    )
    draft: Annotated[Id | Cleared, _CLEARABLE] | None = Field(
        None, description="The proposal's present version, such as a commit hash or rc2."
    )
    draft_since: Annotated[Time | Cleared, _CLEARABLE] | None = Field(
        None,
        description="When the draft was made. Earlier support that names no draft is stale. An update "
        "that changes the draft sets it to its own time by default.",
    )
    voters: Annotated[Voters | Literal["everyone"], _OrEveryone()] | None = Field(
        None,
        description='Up to 10,000 authors whose voices bind. [] is nobody, and "everyone" clears the list.',
    )
    binding_groups: Annotated[Groups | Cleared, _CLEARABLE] | None = Field(
        None, description="Up to 64 groups whose voices bind."
    )
    opens_at: Annotated[Time | Cleared, _CLEARABLE] | None = Field(
        None,
        description="Earlier voices do not count in the vote. After a decision, a later time starts the next "
        "vote.",
    )
    closes_at: Annotated[Time | Cleared, _CLEARABLE] | None = Field(None, description="When the vote ends.")
    rule: Annotated[SentRule | Cleared, _CLEARABLE] | None = Field(
        None, description="A preset's name, or an object. A thread with no rule has no vote."
    )
    hold: StrictBool | None = Field(
        None, description="While true, the vote is decided only by closing it. Use it to import comments."
    )
    work_in_progress: StrictBool | None = Field(
        None, description="While true, the vote is not decided early."
    )
    withdrawn: StrictBool | None = Field(
        None, description="While true, the vote does not pass, and its deadline cancels it."
    )
    by: Id | None = Field(None, description="Who made the change. It is kept in the record.")
    reason: Motive | None = Field(None, description="Why, in at most 1 KiB. It is kept in the record.")
    routine: StrictBool | None = Field(
        None,
        description="A connector sends it by itself. It is taken even if the vote is decided, and does not "
        "stand in for a refused update.",
    )
    recorded: StrictBool | None = Field(
        None, description="Only in a record: it is routine, and a new draft sets no draft_since."
    )

    @model_validator(mode="after")
    def _can_be_ordered(self) -> Self:
        if self.version is None and self.updated_at is None:
            raise ValueError("an update needs version or updated_at")
        return self


class ThreadClosed(Model):
    """Decides the vote as it stands, unless it is decided. The thread must have a rule."""

    type: Literal["thread.closed"] = "thread.closed"
    thread_id: Id = Field(description="The thread's id.")
    cancelled: StrictBool | None = Field(None, description="If true, the result is cancelled.")
    number: Version | None = Field(
        None, description="The vote that it closes. With it, a repeat cannot close the thread's next vote."
    )
    by: Id | None = Field(None, description="Who closed it.")
    reason: Motive | None = Field(None, description="Why, in at most 1 KiB.")
    cause: Ending | None = Field(
        None, description="Only in a record: what ended the vote, which is decided at once."
    )
    result: Result | None = Field(
        None, description="Only in a record: the original result. A different count gives a dead letter."
    )


class ThreadHeld(Model):
    """Internal: puts an open vote on hold, since some of the input was lost before it was read."""

    type: Literal["thread.held"] = "thread.held"
    thread_id: Id


class ThreadTicked(Model):
    """Internal: decides a vote, once all that was logged in time has reached its partition."""

    type: Literal["thread.ticked"] = "thread.ticked"
    thread_id: Id
    timer: str = Field(pattern="^[0-9a-f]{32}$", description="Which of the thread's timers appended it.")
