"""Keeps a thread's citation table, which has one row for each source."""

from collections.abc import Iterator
from struct import Struct
from typing import Any, Final, Literal

import orjson

from ayes.core.state import ordered
from ayes.core.state.workspace import Workspace
from ayes.core.threads.layout import (
    MENTIONS,
    RANKINGS,
    SOURCE,
    Citation,
    Comment,
    cited_link,
    citer_key,
    comment_at,
    id_in,
)

Side = Literal["support", "oppose"]
Rank = tuple[int, int, str]  # minus the authors, minus the comments, and the source

_COUNTS: Final = Struct(">II")
_MOST: Final = 2**32 - 1


def as_event(row: Citation, thread_id: str, source: str, revision: int) -> dict[str, Any]:
    """Gives the fields of a source.cited."""
    return {
        "type": "source.cited",
        "thread_id": thread_id,
        "source": source,
        "revision": revision,
        "comments": row.comments,
        "authors": row.authors,
        "supporting": row.supporting,
        "opposing": row.opposing,
        "first_comment_id": row.first and id_in(row.first),
        "url": row.url,
        "supporting_authors": row.supporting_authors,
        "opposing_authors": row.opposing_authors,
    }


def add_mentions(space: Workspace, sort_key: str, comment: Comment) -> int:
    """Adds a comment to the rows of its sources. Gives how many rows that has added to the table."""
    change = 0
    for source, url in comment.sources.items():
        row = space.edit(SOURCE + (name := source.encode()), Citation)
        ordered.add(space, row.mentions, sort_key)
        if row.first is None or sort_key < row.first:
            row.first, row.url = sort_key, url
        change += _count(space, row, name, comment, 1)
    return change


def remove_mentions(space: Workspace, sort_key: str, comment: Comment) -> int:
    """Takes a comment out of the rows of its sources. Gives the change in the number of rows."""
    change = 0
    heirs: dict[str, dict[str, Citation]] = {}  # so that a comment is read once for all that it inherits
    for source in comment.sources:
        row = space.edit(SOURCE + (name := source.encode()), Citation)
        ordered.remove(space, row.mentions, sort_key)
        if sort_key == row.first and row.mentions:
            heirs.setdefault(next(ordered.ascending(space, row.mentions)), {})[source] = row
        change += _count(space, row, name, comment, -1)
    for heir, rows in heirs.items():
        urls = comment_at(space, heir).sources
        for source, row in rows.items():
            row.first, row.url = heir, urls[source]
    return change


def _count(space: Workspace, row: Citation, name: bytes, comment: Comment, step: int) -> int:
    citer = citer_key(comment.author_id, name)
    stored = space.get(citer) if row.comments else None
    counts: tuple[int, int, int] = MENTIONS.unpack(stored) if stored else (0, 0, 0)
    comments, supporting, opposing = counts
    # An author comes or goes with their first or last comment.
    if comment.stance == "support":
        row.supporting += step
        row.supporting_authors += bool(supporting + step) - bool(supporting)
        supporting += step
    elif comment.objects:
        row.opposing += step
        row.opposing_authors += bool(opposing + step) - bool(opposing)
        opposing += step
    row.authors += bool(comments + step) - bool(comments)
    space.put(citer, MENTIONS.pack(comments + step, supporting, opposing) if comments + step else None)

    was_live = bool(row.comments)
    row.comments += step
    if not row.comments:
        space.drop(SOURCE + name)
        rerank(space, name, row)
    if change := bool(row.comments) - was_live:
        space.link(cited_link(name), change > 0)
    return change


def current_row(space: Workspace, source: str) -> Citation:
    """Gives a source's row. One that nobody cites is all zeros."""
    return space.view(SOURCE + source.encode(), Citation)


def all_rows(space: Workspace) -> Iterator[tuple[bytes, Citation]]:
    """Gives every row after its source, in no order."""
    for name, row in space.each(SOURCE):
        yield name, Citation(*orjson.loads(row))


def rerank(space: Workspace, name: bytes, row: Citation) -> None:
    """Moves a row to where its counts now put it."""
    old, new = row.ranked or Citation().counts(), row.counts()
    for at, tag in zip((0, 2, 4), RANKINGS.values(), strict=True):
        if old[at] != new[at] or old[at + 1] != new[at + 1]:
            if old[at]:
                space.put(tag + _rank_key(name, old[at], old[at + 1]), None)
            if new[at]:
                space.put(tag + _rank_key(name, new[at], new[at + 1]), b"1")
    row.ranked = new


def ranked_rows(space: Workspace, after: Rank | None, side: Side | None) -> Iterator[tuple[Rank, Citation]]:
    """Gives the rows with the most authors first, then the most comments: of all, or of one side."""
    start = b""
    if after:
        authors, comments = [min(max(-count, 0), _MOST) for count in after[:2]]
        start = _rank_key(after[2].encode(), authors, comments) + b"\0"
    for key, _ in space.scan(RANKINGS[side], start):
        (authors, comments), name = _COUNTS.unpack_from(key), key[_COUNTS.size :]
        yield (authors - _MOST, comments - _MOST, name.decode()), space.peek(SOURCE + name, Citation)


def _rank_key(source: bytes, authors: int, comments: int) -> bytes:
    return _COUNTS.pack(_MOST - authors, _MOST - comments) + source
