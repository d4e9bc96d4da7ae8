"""Turns one of GitHub's objects into its event, whether it came from an export or a webhook."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, ClassVar, Literal
from zlib import crc32

import orjson
from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from ayes.connectors.files.records import quoted
from ayes_schemas.decoding import explain
from ayes_schemas.fields import Time

Authors = Literal["login", "id"]
Fields = dict[str, Any]

# A pull request is also the issue of the same number, so its comments and reviews share a thread.
_THREAD = re.compile(r"/([^/]+/[^/]+)/(?:issues|pulls?)/(\d+)(?:#.*)?$")
_REVIEWS: dict[str, Fields] = {
    "APPROVED": {"stance": "support"},
    "CHANGES_REQUESTED": {"stance": "oppose"},
    "COMMENTED": {},
    # GitHub gives a dismissal no time. The version lets it replace the review from an earlier export.
    "DISMISSED": {"stance": "withdraw", "type": "comment.edited", "version": 1},
}
_THUMBS: dict[str, Fields] = {
    # These words are the weakest support that there is: they never replace a review or a vote in a comment.
    "+1": {"body": "I agree"},
    "-1": {"stance": "oppose"},
}
_RIGHTS = {"OWNER", "MEMBER", "COLLABORATOR"}
_GHOST = "ghost"  # GitHub's own name for every deleted account
CHECKED = timedelta(microseconds=2)  # how much later a post is dated once GitHub has confirmed its rights
_HALF_SECOND = 500_000  # microseconds

# How the comments of `ayes notify` start. An HTML comment would not survive in body_html or body_text.
STATUS_HEADING = "Vote status, kept up to date by Ayes."
ANSWER_HEADING = "Ayes answers comment"
_OWN = re.compile(rf"(?:<p\b[^>]*>)?(?:{re.escape(STATUS_HEADING)}|{ANSWER_HEADING} \d+ by )")
COMMAND = re.compile(
    r"\s*/ayes(?![^\s:])(.*)", re.IGNORECASE
)  # at the start of a comment, up to the line's end


class _User(BaseModel):
    id: int | None = None
    login: str = _GHOST
    type: str = "User"


class _Head(BaseModel):
    sha: str


class Push(BaseModel):
    """A commit or a force-push in a timeline. It also gives the time of any other entry.

    GitHub does not say when a commit was pushed, so its own time is used.
    """

    KINDS: ClassVar = ("committed", "head_ref_force_pushed")

    sha: str | None = Field(None, validation_alias=AliasChoices("sha", "commit_id"))
    time: Time | None = Field(
        None, validation_alias=AliasChoices(AliasPath("committer", "date"), "created_at")
    )


class _Merge(BaseModel):
    merged_at: Time | None = None


class Item(_Merge):
    """An issue, pull request, comment, review or reaction."""

    id: int
    user: _User | None = None
    author_association: str | None = None
    issue_url: str | None = None
    pull_request_url: str | None = None
    html_url: str | None = None
    created_at: Time | None = None
    updated_at: Time | None = None
    body: str | None = None
    body_html: str | None = None
    body_text: str | None = None
    # Of an issue or pull request
    number: int | None = None
    title: str | None = None
    head: _Head | None = None
    draft: bool | None = None
    closed_at: Time | None = None
    state_reason: str | None = None
    merged: bool | None = None
    pull_request: _Merge | None = None  # of a pull request that was fetched as an issue
    # Of a review
    state: str | None = None
    submitted_at: Time | None = None
    commit_id: str | None = None
    # Of a reaction
    content: str | None = None

    @property
    def login(self) -> str:
        return self.user.login if self.user else _GHOST

    @property
    def thread(self) -> str | None:
        named = _THREAD.search(self.issue_url or self.pull_request_url or self.html_url or "")
        return f"{named[1]}#{named[2]}" if named else None

    @property
    def shows_rights(self) -> bool:
        """Tells whether the item shows that its author belongs to the repository.

        That of a private member does not.
        """
        return (self.author_association or "").upper() in _RIGHTS

    @property
    def is_dismissed(self) -> bool:
        return (self.state or "").upper() == "DISMISSED"

    @property
    def is_merged(self) -> bool:
        return bool(self.merged or (self.pull_request or self).merged_at)

    @property
    def is_abandoned(self) -> bool:
        """Tells whether it is a pull request that was closed unmerged, or an issue that will not be done."""
        if self.closed_at is None or self.is_merged:
            return False
        return bool(self.head or self.pull_request) or self.state_reason in ("not_planned", "duplicate")

    @property
    def comment_id(self) -> str:
        kind = "reaction" if self.content else "issuecomment" if self.state is None else "pullrequestreview"
        return f"{kind}-{self.id}"


def item_of(value: Any) -> Item | None:
    """Parses an object, or raises ValueError. Returns None for an entry of a timeline that is not a post."""
    if not isinstance(value, dict):
        raise ValueError("not an issue, a pull request, a comment, a review or a reaction")
    if value.get("event") not in (None, "commented", "reviewed"):
        return None
    if "message" in value and "id" not in value:
        raise ValueError(f"GitHub answered with an error: {quoted(value['message'])}")
    if "diff_hunk" in value:
        raise ValueError("a comment on a line of a diff is not about the whole pull request: export /reviews")
    try:
        return Item.model_validate({"user": value.get("actor")} | value)
    except ValidationError as error:
        raise ValueError(explain(error)) from None


@dataclass(frozen=True)
class EventMapper:
    """Turns items into events, given what the rest of the input has shown about their threads and authors."""

    authors: Authors = "login"
    thread: str | None = None  # of an item that names none
    with_rights: Collection[tuple[str | None, str]] = ()  # threads and logins, as a reaction shows none
    dismissed: Collection[tuple[str | None, str]] = ()  # the same, for those whose review was dismissed
    heads: Mapping[str, str] = field(default_factory=dict)  # by thread
    pushed_at: Mapping[str, datetime] = field(default_factory=dict)  # when the head was, or may have been
    writers: Collection[str] | None = None  # the logins with write access, in lower case, if GitHub was asked

    def event_of(self, item: Item, *, is_change: bool = False) -> Fields | None:
        """Returns an item's event, or None if the item takes no part in a discussion. Raises ValueError.

        `is_change` says that an issue or pull request has just changed, and is not merely repeated.
        """
        thread = item.thread or self.thread
        if item.number is not None:
            fields = self._proposal(item, is_change)
        elif item.content is not None:
            fields = self._reaction(item) if item.content in _THUMBS else {}
        elif item.state is None:
            is_status = _OWN.match(_body(item).get("body", ""))
            fields = {} if is_status else self._voice(item) | _body(item) | _comment(item)
        elif item.state.upper() == "PENDING":  # Only its author can see it.
            fields = {}
        else:
            fields = self._voice(item) | _body(item) | self._review(item, thread or "")
        if not fields:
            return None
        if not thread:
            raise ValueError("it does not name its issue or pull request: add --thread OWNER/REPO#NUMBER")
        return {"thread_id": thread} | {name: value for name, value in fields.items() if value is not None}

    def readable_part(self, value: Any) -> Fields | None:
        """Returns what can be read of an object that was refused, if that shows its thread and author."""
        if not isinstance(value, dict) or "diff_hunk" in value:
            return None
        try:
            item = Item.model_validate(value)
        except ValidationError as error:
            at_fault = {fault["loc"][0] for fault in error.errors()}
            if not at_fault.isdisjoint(("id", "user")):
                return None
            item = Item.model_validate({name: value[name] for name in value.keys() - at_fault})
        ids = {"thread_id": item.thread or self.thread}
        if "number" in value:
            # It names a term that the next delivery sets, so that the vote waits no longer than that.
            return ids | {"type": "thread.updated", "draft" if "head" in value else "proposer": ""}
        if self.authors == "id" and item.user and item.user.id is None:
            return None
        times = {"created_at": item.submitted_at or item.created_at, "updated_at": item.updated_at}
        return ids | self._voice(item) | times | {"type": "comment.posted"}

    def _proposal(self, item: Item, is_change: bool) -> Fields:
        if item.title is None:
            raise ValueError("title: is required")
        if (time := item.updated_at or item.created_at) is None:
            raise ValueError("updated_at: is required")
        terms = {
            "title": item.title,
            "url": item.html_url,
            "proposer": self._author(item),
            "draft": item.head and item.head.sha,
            "draft_since": self.pushed_at.get(item.thread or self.thread or ""),
            "work_in_progress": item.draft,
        }
        # GitHub's times are whole seconds, and different updates must not share a stamp. So the terms
        # pick a moment within the second: in its later half if they are news.
        moment = 1 + crc32(orjson.dumps(terms)) % (_HALF_SECOND - 1) + is_change * _HALF_SECOND
        return {"type": "thread.updated", "updated_at": time + timedelta(microseconds=moment), **terms}

    def _reaction(self, item: Item) -> Fields:
        if item.content == "+1" and (self.thread, item.login) in self.dismissed:
            return {}  # It would bring their approval back.
        voice = self._voice(item)
        # It replaces the same reaction from an export that showed no rights, and Ayes 0.1's versions 0 and 1.
        version = 2 if "unverified" in voice else 3
        return voice | _THUMBS[item.content or ""] | {"created_at": item.created_at, "version": version}

    def _review(self, item: Item, thread: str) -> Fields:
        if (state := str(item.state).upper()) not in _REVIEWS:
            raise ValueError(f"state: {quoted(state)} is not one of {', '.join(_REVIEWS)} or PENDING")
        if item.submitted_at is None:
            raise ValueError("submitted_at: is required")
        fields = {"created_at": item.submitted_at, **_REVIEWS[state]}
        if state != "APPROVED":  # Any review has the commit that its author was shown.
            return fields
        # A force-push moves an earlier approval's commit_id to the new head. Then only its time can judge it.
        is_earlier = item.submitted_at < self.pushed_at.get(thread, item.submitted_at)
        if is_earlier and item.commit_id == self.heads.get(thread, item.commit_id):
            # As an edit, it replaces the same review from an export that did not show the push.
            return fields | {"type": "comment.edited", "updated_at": item.submitted_at}
        return fields | {"draft": item.commit_id}

    def _voice(self, item: Item) -> Fields:
        """Returns the fields that say who wrote an item, and whether their voice binds."""
        is_bot = item.user and item.user.type == "Bot"
        voice: Fields = {"comment_id": item.comment_id, "author_id": self._author(item), "ignore_case": True}
        voice["group"] = "bot" if is_bot else "human"
        if is_bot or item.login == _GHOST:
            return voice | {"binding": False}
        if self.writers is not None:
            return voice if item.login.lower() in self.writers else voice | {"binding": False}
        if item.shows_rights or (item.content and (self.thread, item.login) in self.with_rights):
            return voice
        return voice | {"unverified": True}

    def _author(self, item: Item) -> str:
        if self.authors == "login" or item.user is None:
            return item.login
        if item.user.id is None:
            raise ValueError("user.id: is required with --authors id")
        return str(item.user.id)


def _body(item: Item) -> Fields:
    """Returns an item's body and its format, which depends on the media type that GitHub was asked for."""
    command = COMMAND.match(item.body or "")  # The +1 in "/ayes rule @ann +1" is not the chair's own vote.
    bodies = {
        "markdown": (item.body or "")[command.end() if command else 0 :],
        "html": item.body_html,
        "text": item.body_text,
    }
    return next(({"body": body, "format": kind} for kind, body in bodies.items() if body), {})


def _comment(item: Item) -> Fields:
    if item.updated_at in (None, item.created_at):
        return {"created_at": item.created_at}
    return {"type": "comment.edited", "created_at": item.created_at, "updated_at": item.updated_at}
