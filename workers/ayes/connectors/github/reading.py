"""Reads an issue or a pull request from GitHub's API, and gives the events that its webhooks would have."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from ayes.connectors.bodies import shortened
from ayes.connectors.github.api import GitHubApi
from ayes.connectors.github.events import CHECKED, EventMapper, Fields, Item, Push, item_of
from ayes.connectors.github.webhooks import ending_of
from ayes.connectors.notify.receiver import DeliveryFailed
from ayes.connectors.terms import default_update, reopening
from ayes_schemas.decoding import explain

_ITEM, _ITEMS, _ENTRIES = TypeAdapter(Item), TypeAdapter(list[Item]), TypeAdapter(list[dict[str, Any]])
_THREAD = re.compile(r"([\w-]+/[\w.-]+)#([1-9][0-9]*)", re.ASCII)


class Place(NamedTuple):
    """Where a thread is on GitHub."""

    repository: str
    number: str

    @classmethod
    def of(cls, thread_id: str) -> "Place | None":
        named = _THREAD.fullmatch(thread_id)
        return cls(named[1], named[2]) if named else None

    @property
    def issue(self) -> str:
        return f"repos/{self.repository}/issues/{self.number}"

    def comment(self, number: int | str) -> str:
        return f"repos/{self.repository}/issues/comments/{number}"


@dataclass
class Thread:
    """An issue or a pull request as GitHub had it at `read_at`, by GitHub's own clock."""

    id: str
    place: Place
    read_at: datetime
    proposal: Item
    posts: list[Item]  # comments and reviews, oldest first
    changes: dict[str, datetime]  # when each other kind of entry in the timeline last happened
    reactions: list[Item] | None = None  # None until a vote needs them

    def events(self, writers: Collection[str] | None) -> Iterator[Fields]:
        """Yields all its events. `writers` are the logins that may push, in lower case, if they matter."""
        try:
            yield from self._terms()
            yield from self._voices(writers)
        except (ValueError, TypeError, OverflowError) as error:
            raise DeliveryFailed(f"a post is not as GitHub's are: {error}") from None

    def _terms(self) -> Iterator[Fields]:
        yield (EventMapper().event_of(self.proposal) or {}) | {"thread_id": self.id}
        pushes = [self.changes[kind] for kind in Push.KINDS if kind in self.changes]
        if pushes:  # A commit is dated by its author, so a delivery's time for the push beats this one.
            yield default_update(self.id, max(pushes), draft_since=max(pushes))
        if self.proposal.closed_at:
            yield ending_of(self.id, self.proposal)
        elif "reopened" in self.changes:
            yield reopening(self.id, self.changes["reopened"])

    def _voices(self, writers: Collection[str] | None) -> Iterator[Fields]:
        thread, head = self.proposal.thread or self.id, self.proposal.head
        forced = self.changes.get("head_ref_force_pushed")
        mapper = EventMapper(
            thread=thread,
            with_rights={(thread, post.login) for post in self.posts if post.shows_rights},
            dismissed={(thread, post.login) for post in self.posts if post.is_dismissed},
            heads={thread: head.sha} if head else {},
            pushed_at={thread: forced} if forced else {},
            writers=writers,
        )
        for item in (*self.posts, *(self.reactions or ())):
            if not (event := mapper.event_of(item)):
                continue
            written_at = item.updated_at or event["created_at"]
            if writers is not None:  # This outranks a delivery's guess, and a grant of access outranks both.
                written_at += CHECKED / 2 if event.get("binding") is False else CHECKED
            yield (shortened(event) or event) | {"thread_id": self.id, "updated_at": written_at}


async def read_thread(github: GitHubApi, thread_id: str, place: Place) -> Thread:
    """Reads all but the reactions. Raises DeliveryFailed, since half a thread may lack a veto."""
    proposal = await github.get(place.issue, _ITEM)
    thread = Thread(thread_id, place, github.clock, proposal, [], {})
    if proposal.pull_request:
        thread.proposal = await github.get(f"repos/{place.repository}/pulls/{place.number}", _ITEM)
    posts, latest = {}, None
    try:
        for entry in await github.items(f"{place.issue}/timeline", _ENTRIES):
            if post := item_of(entry):
                posts[post.comment_id] = post
                latest = post.submitted_at or post.created_at or latest
            elif time := Push.model_validate(entry).time:
                if latest and entry["event"] in Push.KINDS:  # An old commit may have been pushed just now.
                    time = max(time, latest + timedelta(microseconds=1))
                thread.changes[entry["event"]] = max(time, thread.changes.get(entry["event"], time))
    except ValueError as error:
        reason = explain(error) if isinstance(error, ValidationError) else error
        raise DeliveryFailed(f"its timeline is not as GitHub's are: {reason}") from None
    thread.posts = [*posts.values()]
    return thread


async def read_reactions(github: GitHubApi, thread: Thread) -> None:
    if thread.reactions is None:
        thread.reactions = await github.items(f"{thread.place.issue}/reactions", _ITEMS)


async def changed_since(github: GitHubApi, repository: str, since: datetime) -> list[Item]:
    """Gives a repository's issues and pull requests in which anything has happened since then."""
    return await github.items(
        f"repos/{repository}/issues", _ITEMS, state="all", since=f"{since:%Y-%m-%dT%H:%M:%SZ}"
    )
