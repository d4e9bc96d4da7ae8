"""From one of GitHub's objects to its event, wherever the object came from."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from ayes.extract.prose.body import to_prose
from ayes.extract.stance import Marker, marker_in_prose
from ayes.ingest.formats.records import quoted
from ayes_schemas.decoding import explain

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
_THUMBS = {"+1": "support", "-1": "oppose"}
_TIES = {"OWNER", "MEMBER", "COLLABORATOR", "CONTRIBUTOR"}
_GHOST = "ghost"  # GitHub's own name for every deleted account

# How the comment of `ayes notify` starts. An HTML comment would not survive in body_html or body_text.
STATUS_HEADING = "Vote status, kept up to date by Ayes."
_STATUS = re.compile(rf"(?:<p\b[^>]*>)?{re.escape(STATUS_HEADING)}")


class _User(BaseModel):
    id: int | None = None
    login: str = _GHOST
    type: str = "User"


class _Head(BaseModel):
    sha: str


class Item(BaseModel):
    """An issue, pull request, comment, review or reaction."""

    id: int
    user: _User | None = None
    author_association: str | None = None
    issue_url: str | None = None
    pull_request_url: str | None = None
    html_url: str | None = None
    created_at: str | None = None
    updated_at: str | None = None
    body: str | None = None
    body_html: str | None = None
    body_text: str | None = None
    # Of an issue or pull request
    number: int | None = None
    title: str | None = None
    head: _Head | None = None
    # Of a review
    state: str | None = None
    submitted_at: str | None = None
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
    def has_tie(self) -> bool:
        """Whether its author is known to belong to the repository, or to have contributed."""
        return self.author_association in _TIES

    @property
    def marker(self) -> Marker | None:
        """What the text of a comment or review says of its author's stance."""
        if self.number is not None or not (text := _body(self)):
            return None
        return marker_in_prose(to_prose(text["body"], text["format"]), is_reply=False)

    @property
    def takes_a_side(self) -> bool:
        if (self.state or "").upper() in ("APPROVED", "CHANGES_REQUESTED"):
            return True
        return bool((marker := self.marker) and not marker.opinion and marker.stance != "withdraw")


def item_of(value: Any) -> Item | None:
    """None for an entry of a timeline that is neither a comment nor a review. Raises ValueError."""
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
class Mapper:
    authors: Authors = "login"
    thread: str | None = None  # of an item that names none
    tied: Collection[tuple[str | None, str]] = ()  # Threads and logins: a reaction does not show a tie.
    voiced: Collection[tuple[str | None, str]] = ()  # Likewise, of those who took a side in a post.

    def event_of(self, item: Item) -> Fields | None:
        """None for what takes no part in a discussion. Raises ValueError."""
        if item.number is not None:
            fields = self._proposal(item)
        elif item.content is not None:
            fields = self._reaction(item) if item.content in _THUMBS else {}
        elif item.state is None:
            is_status = _STATUS.match(_body(item).get("body", ""))
            fields = {} if is_status else self._post(item) | _comment(item)
        else:  # A pending review is a draft, which only its author can see.
            fields = {} if item.state.upper() == "PENDING" else self._post(item) | _review(item)
        if not fields:
            return None
        if not (thread := item.thread or self.thread):
            raise ValueError("it does not name its issue or pull request: add --thread OWNER/REPO#NUMBER")
        return {"thread_id": thread} | {name: value for name, value in fields.items() if value is not None}

    def _proposal(self, item: Item) -> Fields:
        if item.title is None:
            raise ValueError("title: is required")
        return {
            "type": "thread.updated",
            "updated_at": item.updated_at or item.created_at,
            "title": item.title,
            "url": item.html_url,
            "proposer": self._author(item),
            "draft": item.head and item.head.sha,
        }

    def _reaction(self, item: Item) -> Fields:
        if item.content == "+1" and (self.thread, item.login) in self.voiced:
            return {}  # It would lift their objection, or renew their approval of an old commit.
        has_tie = (self.thread, item.login) in self.tied
        return self._voice(item) | {
            "comment_id": f"reaction-{item.id}",
            "created_at": item.created_at,
            "stance": _THUMBS[item.content or ""],
            # The version lets it replace the same reaction from an export that did not show the tie.
            **({"version": 1} if has_tie else {"binding": False}),
        }

    def _post(self, item: Item) -> Fields:
        is_stranger = item.author_association is not None and not item.has_tie
        return self._voice(item) | _body(item) | ({"binding": False} if is_stranger else {})

    def _voice(self, item: Item) -> Fields:
        is_bot = item.user and item.user.type == "Bot"
        return {"author_id": self._author(item), "group": "bot" if is_bot else "human"}

    def _author(self, item: Item) -> str:
        if self.authors == "login" or item.user is None:
            return item.login
        if item.user.id is None:
            raise ValueError("user.id: is required with --authors id")
        return str(item.user.id)


def _body(item: Item) -> Fields:
    """Which of the three is there depends on the media type that was asked for."""
    bodies = {"markdown": item.body, "html": item.body_html, "text": item.body_text}
    return next(({"body": body, "format": kind} for kind, body in bodies.items() if body), {})


def comment_id_of(item: Item) -> str:
    return f"issuecomment-{item.id}"


def _comment(item: Item) -> Fields:
    fields = {"comment_id": comment_id_of(item), "created_at": item.created_at}
    if item.updated_at in (None, item.created_at):
        return fields
    return fields | {"type": "comment.edited", "updated_at": item.updated_at}


def _review(item: Item) -> Fields:
    if (state := str(item.state).upper()) not in _REVIEWS:
        raise ValueError(f"state: {quoted(state)} is not one of {', '.join(_REVIEWS)} or PENDING")
    if item.submitted_at is None:
        raise ValueError("submitted_at: is required")
    return {
        "comment_id": f"pullrequestreview-{item.id}",
        "created_at": item.submitted_at,
        # Any review has the commit that its author was shown. Only an approval speaks of it.
        "draft": item.commit_id if state == "APPROVED" else None,
        **_REVIEWS[state],
    }
