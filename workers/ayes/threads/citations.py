"""A thread's citation table: one row per source."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import orjson

from ayes.state import ordered
from ayes.state.encoding import length_prefixed
from ayes.state.ordered import Ordered
from ayes.state.workspace import Workspace
from ayes.threads.facts import Claim
from ayes.threads.sort_keys import claim_at, comment_at

SOURCE = b"s"
CITER = b"u"


@dataclass
class Citation:
    comments: int = 0
    authors: int = 0
    supporting: int = 0
    opposing: int = 0
    mentions: Ordered = field(default_factory=list)  # the sort keys of the comments that cite it
    first: str | None = None  # the earliest of them
    url: str | None = None  # as that comment has it

    def as_event(self, thread_id: str, source: str, revision: int) -> dict[str, Any]:
        return {
            "type": "source.cited",
            "thread_id": thread_id,
            "source": source,
            "revision": revision,
            "comments": self.comments,
            "authors": self.authors,
            "supporting": self.supporting,
            "opposing": self.opposing,
            "first_comment_id": self.first and comment_at(self.first),
            "url": self.url,
        }


def add_mentions(space: Workspace, sort_key: str, claim: Claim) -> int:
    """Gives the change in live rows."""
    change = 0
    for source, url in claim.sources.items():
        row = space.edit(SOURCE + (name := source.encode()), Citation)
        ordered.add(space, row.mentions, sort_key)
        if row.first is None or sort_key < row.first:
            row.first, row.url = sort_key, url
        change += _count(space, row, name, claim, 1)
    return change


def remove_mentions(space: Workspace, sort_key: str, claim: Claim) -> int:
    """Gives the change in live rows."""
    change = 0
    heirs: dict[str, dict[str, Citation]] = {}  # so that a comment is read once for all that it inherits
    for source in claim.sources:
        row = space.edit(SOURCE + (name := source.encode()), Citation)
        ordered.remove(space, row.mentions, sort_key)
        if sort_key == row.first and row.mentions:
            heirs.setdefault(next(ordered.ascending(space, row.mentions)), {})[source] = row
        change += _count(space, row, name, claim, -1)
    for heir, rows in heirs.items():
        urls = claim_at(space, heir).sources
        for source, row in rows.items():
            row.first, row.url = heir, urls[source]
    return change


def _count(space: Workspace, row: Citation, name: bytes, claim: Claim, step: int) -> int:
    if claim.stance == "support":
        row.supporting += step
    elif claim.stance in ("oppose", "block"):
        row.opposing += step

    citer = citer_key(claim.author_id, name)
    before = int(space.get(citer) or 0) if row.comments else 0
    after = before + step
    space.put(citer, b"%d" % after if after else None)
    row.authors += bool(after) - bool(before)

    was_live = bool(row.comments)
    row.comments += step
    if not row.comments:
        space.drop(SOURCE + name)
    return bool(row.comments) - was_live


def citer_key(author_id: str, source: bytes) -> bytes:
    """Of the row that counts one author's mentions of one source."""
    return CITER + length_prefixed(author_id) + source


def current_row(space: Workspace, source: str) -> Citation:
    """A source's row. One that nobody cites is all zeros."""
    return space.view(SOURCE + source.encode(), Citation)


def stored_rows(space: Workspace) -> Iterator[tuple[str, Citation]]:
    for source, row in space.scan(SOURCE):
        yield source.decode(), Citation(*orjson.loads(row))
