"""What is stored of a comment event, and which of two events for one comment wins.

    key    thread id, "c", comment id, rank       (a thread's deletion: thread id, "!")
    value  format version, log offset, content

Two different facts never share a key, so a late writer can only repeat a fact, never undo one.
"""

from datetime import UTC, datetime, timedelta
from struct import Struct
from typing import NamedTuple

import orjson
from xxhash import xxh3_64_digest

from ayes.extract.comment import read_comment
from ayes.state.encoding import FORMAT, to_json, unwrap
from ayes_schemas import CommentDeleted, CommentEdited, CommentPosted

COMMENT = b"c"
DELETION = b"!"  # sorts before the thread's comments

# As bytes, ranks sort by precedence: version, a delete, the time of the change, an edit, the content's hash.
_RANK = Struct(">Q?Q?8s")
RANK_BYTES = _RANK.size
_FINAL_VERSION = 2**64 - 1
_BEFORE_ALL_TIME = 2**63  # makes times before 1970 sort as unsigned numbers

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Claim(NamedTuple):
    """What a live comment adds to its thread. The body is never kept."""

    author_id: str
    created_us: int
    stance: str | None
    weight: int  # in thousandths, so that the order of sums cannot matter
    group: str | None
    inferred: bool
    sources: dict[str, str | None]


class Fact(NamedTuple):
    """One version of one comment. A delete has no content and no claim."""

    thread_id: str
    comment_id: str
    rank: bytes
    content: bytes
    claim: Claim | None


def fact_of_comment(event: CommentPosted | CommentEdited, stance_from_text: bool) -> Fact:
    marker, sources = read_comment(event, stance_from_text)
    inferred = marker and marker.stance
    created = (event.created_at - _EPOCH) // _MICROSECOND
    updated = created if event.updated_at is None else (event.updated_at - _EPOCH) // _MICROSECOND
    weight = 1000 if event.weight is None else round(event.weight * 1000)
    claim = (event.author_id, created, event.stance or inferred, weight, event.group, bool(inferred), sources)
    content = to_json(claim, orjson.OPT_SORT_KEYS)
    is_edit = event.type == "comment.edited"
    rank = _RANK.pack(event.version or 0, False, updated + _BEFORE_ALL_TIME, is_edit, xxh3_64_digest(content))
    return Fact(event.thread_id, event.comment_id, rank, content, Claim._make(claim))


def fact_of_delete(event: CommentDeleted) -> Fact:
    version = _FINAL_VERSION if event.version is None else event.version
    return Fact(event.thread_id, event.comment_id, _RANK.pack(version, True, 0, False, b""), b"", None)


def claim_in(content: bytes) -> Claim | None:
    return Claim._make(orjson.loads(content)) if content else None


def to_value(offset: int, content: bytes = b"") -> bytes:
    return FORMAT + offset.to_bytes(8) + content


def from_value(value: bytes) -> tuple[int, bytes]:
    """A stored fact's log offset and content."""
    body = unwrap(value)
    return int.from_bytes(body[:8]), body[8:]
