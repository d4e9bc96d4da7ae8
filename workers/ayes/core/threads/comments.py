"""Turns a comment's event into a fact, whose rank says which of the comment's versions wins."""

from collections.abc import Callable
from typing import Any, Final

import orjson
from xxhash import xxh3_64_digest

from ayes.core.state.encoding import split_prefixed, to_json
from ayes.core.text.comment import read_comment
from ayes.core.threads import layout
from ayes.core.threads.layout import (
    BEFORE_ALL_TIME,
    COMMENT_RANK,
    EDIT,
    FIELD,
    MARKER,
    OPINION,
    POST,
    RANK_BYTES,
    REFUSED,
    Comment,
    microseconds,
    stored_id,
)
from ayes_schemas import CommentDeleted, limits
from ayes_schemas.refusals import CommentRefused
from ayes_schemas.votes import Reason

_pack_rank: Final = COMMENT_RANK.pack
FINAL_VERSION: Final = 2**64 - 1
BASES: Final = ("field", "marker", "opinion")  # as a record names them


class Fact:
    """A comment's fact: one ranked version of it. A delete has no `comment`, and no content."""

    def __init__(self, thread_id: str, comment_id: str, rank: bytes, comment: Comment | None) -> None:
        self.thread_id, self.comment_id, self.rank, self.comment = thread_id, comment_id, rank, comment
        self.content = to_json(comment.values()) if comment else b""
        self.dated_us = 0  # the later of the two times that its sender gave

    def row(self) -> bytes:
        return self.rank + self.content


def fact_of_comment(fields: dict[str, Any], stance_from_text: bool) -> Fact:
    """Reads a post or an edit, from its validated fields. Raises BadEvent."""
    marker, sources = read_comment(fields, stance_from_text)
    author, stance, group = fields["author_id"], fields.get("stance"), fields.get("group")
    parent, draft, binding = fields.get("parent_id"), fields.get("draft"), fields.get("binding")
    ignore_case, unverified = bool(fields.get("ignore_case")), bool(fields.get("unverified"))
    created = microseconds(fields["created_at"])
    updated = created if (time := fields.get("updated_at")) is None else microseconds(time)
    weight = 1000 if (share := fields.get("weight")) is None else round(share * 1000)

    # Only what was sent is hashed, so a repeat has the same rank however its text is read.
    text = fields.get("body") or "", fields.get("format") or "markdown", fields.get("cites") or ()
    sent = orjson.dumps((author, created, stance, weight, group, parent, draft, binding, text))
    kind = EDIT if fields.get("type") == "comment.edited" else POST
    digest = xxh3_64_digest(sent, ignore_case + 2 * unverified)
    rank = _pack_rank(fields.get("version") or 0, False, updated + BEFORE_ALL_TIME, kind, digest)

    basis, seconds = FIELD, None
    reason: Reason | None = None
    if marker and stance in (None, marker.stance):
        draft, binding = draft or marker.draft, marker.binding if binding is None else binding
        if stance is None:
            stance, basis, reason = marker.stance, OPINION if marker.opinion else MARKER, marker.reason
            seconds = stored_id(parent) if parent and marker.bare and stance == "support" else None
    if is_cut := len(sources) > limits.SOURCES_PER_COMMENT:
        sources = dict(list(sources.items())[: limits.SOURCES_PER_COMMENT])
    if recorded := fields.get("ayes_reading"):
        basis, reason = BASES.index(recorded.basis) if stance != "block" else FIELD, recorded.reason
        seconds = stored_id(parent) if parent and recorded.bare and basis and stance == "support" else None
        sources, is_cut = recorded.sources, recorded.sources_truncated
    edited = updated if stance and updated > created else None
    comment = Comment(
        author, created, stance, weight, group, basis, sources,
        draft, binding is False, seconds, edited, ignore_case, unverified, reason, is_cut,
    )  # fmt: skip
    fact = Fact(fields["thread_id"], stored_id(fields["comment_id"]), rank, comment)
    fact.dated_us = max(created, updated)
    return fact


def fact_of_delete(event: CommentDeleted) -> Fact:
    version = FINAL_VERSION if event.version is None else event.version
    return Fact(event.thread_id, stored_id(event.comment_id), _pack_rank(version, True, 0, 0, b""), None)


def fact_of_refusal(event: CommentRefused, author_id: str, created_us: int, stored: bytes) -> Fact:
    """Makes the note of a refused version. `stored` is the comment's row, if it has one.

    The note outranks the versions before it, and loses to the same version once that is mended.
    """
    stamp = event.updated_at or event.created_at
    changed = microseconds(stamp) + BEFORE_ALL_TIME if stamp else 0
    digest = bytes(4) + xxh3_64_digest(event.model_dump_json().encode())[:4]
    rank = _pack_rank(event.version or 0, False, changed, EDIT if event.edited else POST, digest)
    if event.edited and event.version is None and event.updated_at is None and layout.comment_in(stored):
        rank = layout.next_rank(layout.next_rank(stored[:RANK_BYTES]))  # The first is kept for an erasure.
    comment = Comment(
        author_id,
        created_us,
        "block" if event.stance == "block" else "oppose",
        1000 if event.weight is None else round(event.weight * 1000),
        event.group,
        FIELD,
        {},
        advisory=event.binding is False,
        ignore_case=bool(event.ignore_case),
        reason="refused",
    )
    fact = Fact(event.thread_id, stored_id(event.comment_id) + REFUSED, rank, comment)
    fact.dated_us = max(microseconds(time) if time else 0 for time in (event.created_at, event.updated_at))
    return fact


def dated_no_later_than(now_us: int, fact: Fact, stored: bytes) -> Fact:
    """Gives a fact that is dated ahead of the broker's clock the broker's time instead.

    A repeat of the event is logged later, and must neither outrank the first nor move the comment.
    """
    version, _, changed, kind, digest = COMMENT_RANK.unpack(fact.rank)
    if stored and COMMENT_RANK.unpack(stored[:RANK_BYTES])[::4] == (version, digest):
        changed = 0
    elif changed > now_us + BEFORE_ALL_TIME:
        changed = 0 if kind == POST else now_us + BEFORE_ALL_TIME
    if comment := fact.comment:
        earlier = layout.comment_in(stored)
        if comment.created_us > now_us:
            comment.created_us = min(now_us, earlier.created_us) if earlier else now_us
        if comment.edited_us is not None:
            comment.edited_us = min(comment.edited_us, now_us)
    return Fact(fact.thread_id, fact.comment_id, _pack_rank(version, False, changed, kind, digest), comment)


def without_erased(fact: Fact, shown: Callable[[str], str]) -> Fact:
    """Gives the fact that takes the place of one that names an erased author, or the fact if it names none.

    `shown` gives an erased author's stand-in. Their comment is emptied, but a count still needs their
    rulings, and the versions that a vote was decided on.
    """
    comment, name = fact.comment, fact.comment_id
    if comment is None:
        return fact
    stays = not comment.author_id or layout.kind_of(name) == layout.ARCHIVED
    if all(shown(each) == each for each in (comment.names() if stays else [comment.author_id])):
        return fact
    return Fact(fact.thread_id, name, layout.next_rank(fact.rank), renamed(comment, shown) if stays else None)


def renamed(comment: Comment, shown: Callable[[str], str]) -> Comment:
    """Gives a copy with stand-ins for erased authors. Of their comment, it keeps what a vote needs."""
    copy = Comment(*orjson.loads(to_json(comment.values())))
    if copy.ruling and copy.ruling.by:
        copy.ruling = copy.ruling._replace(by=shown(copy.ruling.by))
    if copy.author_id and (stand_in := shown(copy.author_id)) != copy.author_id:
        copy.author_id, copy.sources, copy.sources_cut = stand_in, {}, False
        copy.ruling = copy.ruling._replace(reason=None) if copy.ruling else None
    return copy


def stored_fact(thread_id: str, name: bytes, content: bytes) -> Fact:
    """Reads a fact of the changelog, from its key after COMMENT and its content."""
    comment_id, rank = split_prefixed(name)
    return Fact(thread_id, comment_id, layout.stored_rank(rank), layout.comment_in(rank + content))
