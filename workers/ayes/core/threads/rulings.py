"""Says which ruling, a chair's or a model's, holds for a comment.

Each is stored as a note beside its comment, and the latest of each kind wins. The one that holds is also
copied into the comment's row, so that a count needs no second read.
"""

from collections.abc import Callable
from typing import Any

from xxhash import xxh3_64_digest

from ayes.core.threads import layout
from ayes.core.threads.comments import FINAL_VERSION, Fact
from ayes.core.threads.layout import (
    BEFORE_ALL_TIME,
    COMMENT_RANK,
    EDIT,
    FIELD,
    POST,
    RANK_BYTES,
    READ,
    REFUSED,
    RULED,
    Comment,
    Ruling,
    microseconds,
)
from ayes_schemas import CommentRuled

Stored = Callable[[str], bytes]  # gives the row of a comment or a note, or nothing


def fact_of(event: CommentRuled, stored: Stored, now_ms: int) -> Fact | None:
    """Makes the note of a ruling, unless it repeats the stored one."""
    subject = layout.stored_id(event.comment_id)
    name, digest = (
        subject + (READ if event.model else RULED),
        xxh3_64_digest(event.model_dump_json().encode()),
    )
    if stored(name)[RANK_BYTES - len(digest) : RANK_BYTES] == digest:
        return None
    made_us = min(microseconds(event.updated_at), now_ms * 1000 or BEFORE_ALL_TIME)
    ruling = Ruling(
        event.stance,
        event.by,
        event.reason,
        event.model,
        event.confidence,
        made_us,
        microseconds(event.written_at) if event.written_at else made_us,
        event.version,
        max(stored(subject), stored(subject + REFUSED))[:RANK_BYTES].hex(),
    )
    rank = COMMENT_RANK.pack(0, False, made_us + BEFORE_ALL_TIME, POST, digest)
    return Fact(event.thread_id, name, rank, Comment("", made_us, None, 0, None, FIELD, {}, ruling=ruling))


def ruled_row(name: str, stored: Stored) -> bytes:
    """Gives the row of a comment or of a refused version, with the ruling that holds for it."""
    row = stored(name)
    if (comment := layout.comment_in(row)) is None:
        return row
    subject, comment.ruling = layout.subject_of(name), None
    for kind in (READ, RULED):
        note = layout.comment_in(stored(subject + kind))
        # If a chair's ruling holds for a refused edit, it also holds for the comment that was edited.
        versions = (row, stored(subject + REFUSED)) if kind == RULED else (row,)
        if note and note.ruling and any(_holds(note.ruling, version) for version in versions):
            comment.ruling = note.ruling
    return Fact("", name, row[:RANK_BYTES], comment).row()


def _holds(ruling: Ruling, row: bytes) -> bool:
    if not ruling.stance or not (comment := layout.comment_in(row)):
        return False
    if ruling.model and (ruling.stance == "none" or comment.stance or comment.reason):
        return False
    version, _, _, kind, _ = COMMENT_RANK.unpack(row[:RANK_BYTES])
    if ruling.version is not None and ruling.version != version:
        return False
    known, changed_us = bytes.fromhex(ruling.latest_rank), layout.changed_at(row)
    if known and row[:RANK_BYTES] > known and changed_us <= layout.changed_at(known):
        return False  # It has changed since, and its own time does not say when.
    if changed_us > comment.created_us:
        return changed_us <= ruling.written_us
    # An edit that has no time of its own is placed by the order of the log.
    return bool(ruling.version is not None or kind < EDIT or version <= int.from_bytes(known[:8]))


def is_gone(row: bytes) -> bool:
    """Says whether a comment is erased or deleted for good. Its rulings go with it."""
    if len(row) != RANK_BYTES:
        return False
    version, is_delete, *_ = COMMENT_RANK.unpack(row)
    return bool(version == FINAL_VERSION or not is_delete)


def provenance(basis: int, ruling: Ruling | None) -> dict[str, Any]:
    """Gives the fields of a Provenance."""
    if not ruling:
        read_from = "text" if basis else "field"
        return {"read_from": read_from, "by": None, "reason": None, "model": None, "confidence": None}
    return {
        "read_from": "model" if ruling.model else "ruling",
        "by": layout.unless_stand_in(ruling.by),
        "reason": ruling.reason,
        "model": ruling.model,
        "confidence": ruling.confidence,
    }
