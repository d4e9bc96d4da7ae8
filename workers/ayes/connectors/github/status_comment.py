"""Keeps one comment on a GitHub issue or pull request up to date with its vote."""

import textwrap
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter

from ayes.connectors.github.api import GitHubApi, Missing
from ayes.connectors.github.events import STATUS_HEADING, Item
from ayes.connectors.github.reading import Thread

# From a VoteView to labelled values, each one line of printable characters.
VoteRows = Callable[[Mapping[str, Any]], Iterable[tuple[str, str]]]

WIDTH, LABEL_WIDTH = 100, 10
LINES_OF_A_ROW = 20  # so that any vote fits in GitHub's 65,536 characters
NO_VOTE = f"{STATUS_HEADING}\n\nThis thread no longer has a vote."

_COMMENT = TypeAdapter(Item)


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


class StatusComment:
    """One thread's status comment."""

    def __init__(self, github: GitHubApi) -> None:
        self._github = github
        self._id: int | None = None  # GitHub may not list a new comment at once.

    async def show(self, thread: Thread, rows: Iterable[tuple[str, str]] | None) -> None:
        """Writes or edits the comment. A thread that never had a vote gets none."""
        comment, text = await self.find(thread), NO_VOTE if rows is None else comment_text(rows)
        if comment is None and rows is not None:
            comment = await self._github.write("POST", f"{thread.place.issue}/comments", _COMMENT, body=text)
        elif comment and comment.body != text:
            await self._github.write("PATCH", thread.place.comment(comment.id), _COMMENT, body=text)
        self._id = comment.id if comment else None

    async def find(self, thread: Thread) -> Item | None:
        if self._id:
            with suppress(Missing):
                return await self._github.get(thread.place.comment(self._id), _COMMENT)
        login = await self._github.login()
        own = (
            post
            for post in thread.posts
            if post.login == login and post.state is None and post.id != self._id
        )
        return next((post for post in own if (post.body or "").startswith(STATUS_HEADING)), None)
