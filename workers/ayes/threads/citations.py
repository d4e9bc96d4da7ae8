"""A thread's citation table: one row per source."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from struct import Struct
from typing import Any

from ayes.state import ordered
from ayes.state.encoding import length_prefixed
from ayes.state.ordered import Ordered
from ayes.state.workspace import Workspace
from ayes.threads.facts import Claim
from ayes.threads.sort_keys import claim_at, comment_at

SOURCE = b"s"
CITER = b"u"
RANKED = b"r"  # an index of the rows, so that a page of a large table reads no others

Rank = tuple[int, int, str]  # minus the authors, minus the comments, and the source
_COUNTS = Struct(">II")
_MOST = 2**32 - 1


@dataclass
class Citation:
    comments: int = 0
    authors: int = 0
    supporting: int = 0
    opposing: int = 0
    mentions: Ordered = field(default_factory=list)  # the sort keys of the comments that cite it
    first: str | None = None  # the earliest of them
    url: str | None = None  # as that comment has it
    ranked: list[int] | None = None  # its authors and comments, as the index has them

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
    elif claim.objects:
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
        if row.ranked:
            space.put(RANKED + _rank_key(name, *row.ranked), None)
    return bool(row.comments) - was_live


def citer_key(author_id: str, source: bytes) -> bytes:
    """Of the row that counts one author's mentions of one source."""
    return CITER + length_prefixed(author_id) + source


def current_row(space: Workspace, source: str) -> Citation:
    """A source's row. One that nobody cites is all zeros."""
    return space.view(SOURCE + source.encode(), Citation)


def rerank(space: Workspace, source: str) -> None:
    """Moves a row in the index, once for all that a slice has done to it."""
    row = space.view(SOURCE + (name := source.encode()), Citation)
    if row.comments and row.ranked != (counts := [row.authors, row.comments]):
        if row.ranked:
            space.put(RANKED + _rank_key(name, *row.ranked), None)
        space.put(RANKED + _rank_key(name, *counts), b"1")
        row.ranked = counts


def ranked_rows(space: Workspace, after: Rank | None) -> Iterator[tuple[str, Citation]]:
    """Most authors first, then most comments."""
    start = b""
    if after:
        authors, comments = (min(max(-count, 0), _MOST) for count in after[:2])
        start = _rank_key(after[2].encode(), authors, comments) + b"\0"
    for key, _ in space.scan(RANKED, start):
        yield key[_COUNTS.size :].decode(), space.peek(SOURCE + key[_COUNTS.size :], Citation)


def _rank_key(source: bytes, authors: int, comments: int) -> bytes:
    return _COUNTS.pack(_MOST - authors, _MOST - comments) + source
