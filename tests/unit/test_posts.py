"""A new comment is read without its model, and must come out as if with it."""

import random

import orjson
import pytest

from ayes.core.threads.comments import fact_of_comment
from ayes_schemas import BadEvent
from ayes_schemas.decoding import decode_comment, decode_comment_fields

TIMES = [
    1,
    2 * 10**10,
    2 * 10**10 + 1,
    1_780_000_000_123,
    253_402_300_799_999,
    253_402_300_800_000,
    -(10**11),
]
TIMES += [
    "2026-03-01T10:00:00.5+02:00",
    "2026-03-01 10:00",
    "20260301",
    "1780000000123",
    1.5e12,
    True,
    "soon",
]
IDS = ["a", 7, "", "é" * 128, "é" * 129, None, 1.5]
USUAL = {"thread_id": "t", "comment_id": "c", "author_id": "a", "created_at": 1_780_000_000_000}
VALUES = {
    "type": ["comment.posted", None, "comment.edited", "other"],
    **dict.fromkeys(("thread_id", "comment_id", "author_id", "group", "parent_id", "draft"), IDS),
    **dict.fromkeys(("created_at", "updated_at"), (*TIMES, None)),
    "stance": ["support", "AGREE", -1, "", None, "maybe"],
    "weight": [0, 2, 0.0005, "1.5", -1, True, None],
    "body": ["+1 (non-binding), see RFC 9110", "", None, 5, 'The "comment.posted" "type"'],
    "format": ["html", None, "pdf"],
    "cites": [["rfc:1"], [], ["nothing"], "rfc:1", None],
    "binding": [False, True, "no", {}, None],
    "version": [0, 3, "4", -1, 2**63, None],
    "unknown": [{"a": [1]}],
}


def outcome(decode, raw):
    try:
        event = decode(raw)
        fact = fact_of_comment(event if isinstance(event, dict) else vars(event), True)
    except BadEvent as fault:
        return fault.cause, str(fault)
    return fact.thread_id, fact.comment_id, fact.rank, fact.content


@pytest.mark.parametrize("seed", range(3))
def test_any_spelling_gives_the_same_fact_or_the_same_fault(seed):
    rng, quick = random.Random(seed), 0
    for _ in range(2000):
        changed = {name: rng.choice(VALUES[name]) for name in rng.sample([*VALUES], rng.randrange(5))}
        raw = orjson.dumps(USUAL | changed)
        expected = outcome(decode_comment, raw)
        assert outcome(decode_comment_fields, raw) == expected, raw
        quick += len(expected) > 2 and isinstance(decode_comment_fields(raw), dict)
    assert quick > 500
