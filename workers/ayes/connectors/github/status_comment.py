"""Keeps one comment on a GitHub issue or pull request up to date with its vote."""

import asyncio
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from contextlib import aclosing, suppress
from typing import Any

import aiohttp
from pydantic import BaseModel, TypeAdapter

from ayes.client.http import HttpTransport
from ayes.client.outputs import SCORE, parse
from ayes.connectors.github.api import GitHubApi, GitHubTarget, Missing
from ayes.connectors.github.events import STATUS_HEADING
from ayes.connectors.notify.receiver import DeliveryFailed, DeliveryRefused, Notification
from ayes.errors import AyesError
from ayes.kafka.records import Record
from ayes_schemas import Topic

# From a VoteView to labelled values, each one line of printable characters.
VoteRows = Callable[[Mapping[str, Any]], Iterable[tuple[str, str]]]

WIDTH, LABEL_WIDTH = 100, 10
LINES_OF_A_ROW = 20  # so that any vote fits in GitHub's 65,536 characters
THREADS_REMEMBERED = 10_000
NO_VOTE = f"{STATUS_HEADING}\n\nThis thread no longer has a vote."

_THREAD = re.compile(r"(.+)#([1-9][0-9]*)")


class _User(BaseModel):
    id: int


class _Comment(BaseModel):
    id: int
    user: _User | None = None
    body: str | None = None


_USER, _COMMENT, _COMMENTS = TypeAdapter(_User), TypeAdapter(_Comment), TypeAdapter(list[_Comment])


def comment_text(rows: Iterable[tuple[str, str]]) -> str:
    """Returns the comment's text.

    The rows go in a code block, where nothing is a mention, a link or markup. They are indented, so none can
    end the block.
    """
    wrapper = textwrap.TextWrapper(
        WIDTH, subsequent_indent=" " * LABEL_WIDTH, max_lines=LINES_OF_A_ROW, placeholder=" [cut]"
    )
    lines = [STATUS_HEADING, "", "```text"]
    for label, value in rows:
        wrapper.initial_indent = label.ljust(LABEL_WIDTH)
        lines += wrapper.wrap(value)
    return "\n".join([*lines, "```"])


class StatusComments:
    """The Receiver that writes or edits a thread's status comment whenever its score changes."""

    def __init__(
        self, target: GitHubTarget, session: aiohttp.ClientSession, worker: HttpTransport, vote_rows: VoteRows
    ) -> None:
        self.topics = {Topic.SCORES}
        self.merge_seconds: float | None = target.merge_seconds
        self._github, self._worker, self._vote_rows = GitHubApi(target, session), worker, vote_rows
        self._repositories = {name.lower(): name for name in target.repositories}
        self._one_at_a_time = asyncio.Lock()
        self._me: _User | None = None
        self._comment_ids: dict[str, int | None] = {}  # None: it had none when it was last searched

    def notification(self, topic: Topic, record: Record) -> Notification | None:
        score = parse(SCORE, record)
        if not (score and record.value and self._place(score.thread_id)):
            return None
        return Notification(score.thread_id, score.type, score.thread_id, record.value)

    async def deliver(self, notification: Notification) -> None:
        if not (place := self._place(notification.subject)):
            raise DeliveryRefused("its repository is not one of this target's")
        async with self._one_at_a_time:
            await self._github.throttle.wait()  # first, so that a long wait is followed by the latest
            text = await self._text(notification)
            if text != NO_VOTE:
                await self._show(text, notification.subject, *place)
            elif self._comment_ids.get(notification.subject, "unknown") is not None:
                with suppress(Missing):
                    await self._show(text, notification.subject, *place)

    def _place(self, thread_id: str) -> tuple[str, str] | None:
        """Returns the API path of the thread's repository's issues, and its number.

        None means another repository.
        """
        named = _THREAD.fullmatch(thread_id)
        if named and (repository := self._repositories.get(named[1].lower())):
            return f"repos/{repository}/issues", named[2]
        return None

    async def _text(self, notification: Notification) -> str:
        """Reads the thread's vote from a worker, and returns the comment's text."""
        try:
            score = await self._worker.get("v1/threads/-", id=notification.subject)
            # A worker publishes a score just before it stores it.
            if score["revision"] < SCORE.validate_json(notification.value).revision:
                raise DeliveryFailed("the worker has yet to store this score")
            if not score["vote"]:
                return NO_VOTE
            return comment_text(
                self._vote_rows(await self._worker.get("v1/threads/-/vote", id=notification.subject))
            )
        except AyesError as error:
            raise DeliveryFailed(f"the vote could not be read: {error}") from None

    async def _show(self, text: str, thread_id: str, issues: str, number: str) -> None:
        comment = await self._find(thread_id, issues, number)
        if comment is None and text != NO_VOTE:
            self._comment_ids.pop(thread_id, None)  # It may be made even if no answer comes.
            comment = await self._github.write("POST", f"{issues}/{number}/comments", _COMMENT, body=text)
        elif comment and comment.body != text:
            await self._github.write("PATCH", f"{issues}/comments/{comment.id}", _COMMENT, body=text)
        self._comment_ids[thread_id] = comment.id if comment else None
        if len(self._comment_ids) > THREADS_REMEMBERED:
            del self._comment_ids[next(iter(self._comment_ids))]

    async def _find(self, thread_id: str, issues: str, number: str) -> _Comment | None:
        """Finds the thread's status comment.

        It always asks GitHub, where a person or another notifier may have changed it.
        """
        if known := self._comment_ids.get(thread_id):
            with suppress(Missing):
                return await self._github.get(f"{issues}/comments/{known}", _COMMENT)
        self._me = self._me or await self._github.get("user", _USER)
        async with aclosing(self._github.items(f"{issues}/{number}/comments", _COMMENTS)) as comments:
            async for comment in comments:
                if comment.user == self._me and (comment.body or "").startswith(STATUS_HEADING):
                    return comment
        return None
