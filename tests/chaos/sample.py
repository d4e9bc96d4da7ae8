"""A small, right log of two partitions, with its outputs written out in full, for tests to doctor."""

import json

from tests.chaos.checker.inputs import home_of
from tests.chaos.checker.log import CHANGELOG, INPUTS, OUTPUTS, Log, Record
from tests.chaos.checker.rounds import ROSTER
from tests.chaos.checker.votes import DEFAULTS, hash_of
from tests.chaos.events import READING

SOURCE = "arxiv:2309.11495"
ROW_KEY = json.dumps(["t", SOURCE]).encode()
THREAD_HOME, GATE_HOME = home_of("t", 2), home_of("g", 2)
CLOSES_AT, CLOSES_AT_MS = "2026-03-02T00:00:00Z", 1_772_409_600_000
DUE_MS = CLOSES_AT_MS + 2000
NOBODY = {"support": 0, "oppose": 0, "block": 0, "neutral": 0}
ANN = NOBODY | {"support": 1}
NO_TITLE = {"title": None, "url": None}
OPEN_VOTE = {
    "number": 1,
    "opens_at": None,
    "passing": True,
    "unmet": [],
    "result": None,
    "closes_at": CLOSES_AT,
    "binding": ANN,
    "advisory": NOBODY,
    "stale": 0,
    "unclear": 0,
    "awaited": 1,
    "everyone_binds": False,
}


def append(log, topic, partition, key, value, time_ms=0, headers=None):
    offset = sum(record.partition == partition for record in log.topics[topic])
    value = value if isinstance(value, bytes | None) else json.dumps(value).encode()
    log.topics[topic].append(Record(topic, partition, offset, time_ms, key, value, headers or {}))


def first_logged(time_ms):
    return {"ayes-logged-at": b"%d" % time_ms}


def comment(author, stance="support"):
    ids = {"thread_id": "t", "comment_id": f"by-{author}", "author_id": author}
    return ids | {"created_at": "2026-03-01T10:00:00Z", "stance": stance, "body": "arXiv:2309.11495"}


def score(revision, net, share, opposing):
    return {
        "type": "thread.scored",
        "thread_id": "t",
        "revision": revision,
        "score": net,
        "net": net,
        "status": "insufficient",
        "support_share": share,
        "voices": {"support": 1, "oppose": opposing, "block": 0, "neutral": 0},
        "groups": {},
        "blockers": [],
        "comments": 1 + opposing,
        "participants": 1 + opposing,
        "inferred": 0,
        "sources": 1,
        "last_comment_at": "2026-03-01T10:00:00Z",
        "groups_total": 0,
        "bridging": None,
        "vote": None,
        **NO_TITLE,
    }


def row(revision, opposing):
    return {
        "type": "source.cited",
        "thread_id": "t",
        "source": SOURCE,
        "revision": revision,
        "comments": 1 + opposing,
        "authors": 1 + opposing,
        "supporting": 1,
        "opposing": opposing,
        "supporting_authors": 1,
        "opposing_authors": opposing,
        "first_comment_id": "by-ann",
        "url": "https://arxiv.org/abs/2309.11495",
    }


def empty_log():
    return Log("ayes.", 2, {name: [] for name in (*INPUTS, *OUTPUTS, CHANGELOG)}, [])


def sample_log():
    log = empty_log()
    _add_thread(log)
    _add_gate(log)
    return log


def _add_thread(log):
    """Ann supports, Bob opposes by way of the wrong partition, one record is bad, and Cy's is aborted."""
    append(log, "comments", THREAD_HOME, b"t", comment("ann", "support"))
    append(log, "comments", 1 - THREAD_HOME, None, comment("bob", "oppose"))
    append(log, "comments", THREAD_HOME, b"t", comment("bob", "oppose"), 5, first_logged(0))
    append(log, "comments", THREAD_HOME, b"t", b"{not JSON")
    cy = json.dumps(comment("cy", "block")).encode()
    log.aborted.append(Record("comments", 1 - THREAD_HOME, 1, 0, None, cy, {}))

    append(log, "scores", THREAD_HOME, b"t", score(0, 0.333333, 1.0, opposing=0))
    append(log, "scores", THREAD_HOME, b"t", score(1, 0.0, 0.5, opposing=1))
    for revision in (0, 1):
        append(log, "citations", THREAD_HOME, ROW_KEY, row(revision, revision))
    place = {"topic": b"ayes.comments", "partition": b"%d" % THREAD_HOME, "offset": b"2"}
    append(log, "dead-letters", THREAD_HOME, b"t", b"{not JSON", headers=place | {"reason": b"not JSON"})


def vote_log():
    """Ann supports, the terms follow, one tick is too soon and the next decides. The decision is repeated."""
    log = empty_log()
    terms = {"version": 1, "rule": "majority", "voters": ["ann", "bob"], "closes_at": CLOSES_AT}
    tick = {"type": "thread.ticked", "thread_id": "t", "timer": f"{1:032x}"}
    append(log, "comments", THREAD_HOME, b"t", comment("ann"))
    append(log, "comments", THREAD_HOME, b"t", {"type": "thread.updated", "thread_id": "t", **terms})
    append(log, "comments", THREAD_HOME, b"t", tick, DUE_MS - 1)
    append(log, "comments", THREAD_HOME, b"t", tick, DUE_MS)

    passed = OPEN_VOTE | {"result": "passed"}
    append(log, "citations", THREAD_HOME, ROW_KEY, row(0, opposing=0))
    for revision, vote in ((1, OPEN_VOTE), (3, passed)):
        append(log, "scores", THREAD_HOME, b"t", score(revision, 0.333333, 1.0, opposing=0) | {"vote": vote})
    append(log, "decisions", THREAD_HOME, b"t", change(1, None, True))
    from_a_field = {"weight": 1, "read_from": "field"} | dict.fromkeys(
        ("by", "reason", "model", "confidence")
    )
    decision = {
        "type": "thread.decided",
        "thread_id": "t",
        "revision": 3,
        "number": 1,
        "result": "passed",
        "cause": "deadline",
        "vote": passed,
        "rule": DEFAULTS | {"veto": "none"},
        "draft": None,
        "voices": [
            {"author_id": "ann", "stance": "support", "standing": "binding", "comment_id": "by-ann"}
            | from_a_field
        ],
        "awaited": ["bob"],
        "unclear": [],
        "uncounted": [],
        "erased": 0,
        **NO_TITLE,
    }
    for _ in range(2):
        append(log, "decisions", THREAD_HOME, b"t", decision)
    return log


def erasure_log():
    """Ann supports and Bob opposes. Bob is erased, and writes again."""
    log = empty_log()
    step = {"type": "author.erased", "author_hash": hash_of("bob")}
    append(log, "comments", 1 - THREAD_HOME, None, {"type": "author.deleted", "author_id": "bob"})
    for event in (
        comment("ann"),
        comment("bob", "oppose") | {"comment_id": "c2"},
        step,
        step | {"thread_id": "t", "comment_id": "c2"},
        comment("bob", "oppose") | {"comment_id": "c3"},
    ):
        append(log, "comments", THREAD_HOME, b"t", event)
    append(log, "scores", THREAD_HOME, b"t", score(1, 0.0, 0.5, opposing=1))
    append(log, "scores", THREAD_HOME, b"t", score(4, 0.333333, 1.0, opposing=0))
    append(log, "citations", THREAD_HOME, ROW_KEY, row(3, opposing=0))
    for value in (bytes(9) + b'["bob"]', None):
        append(log, CHANGELOG, THREAD_HOME, b"\0\1tc2", value)
    return log


def change(revision, was_passing, is_passing):
    return {
        "type": "thread.changed",
        "id": f"t/changed/{revision}",
        "thread_id": "t",
        "revision": revision,
        "from": {"status": "insufficient", "passing": was_passing},
        "to": {"status": "insufficient", "passing": is_passing},
        **NO_TITLE,
    }


def _add_gate(log):
    """It passes in round 0, with the last echo logged on the deadline. The verdict is repeated."""
    append(log, "echoes", GATE_HOME, b"g", {"type": "gate.opened", "gate_id": "g", "timeout_seconds": 1}, 0)
    append(
        log, "gates", GATE_HOME, b"g", {"type": "gate.asked", "gate_id": "g", "round": 0, "problems": {}}, 500
    )
    append(log, "echoes", GATE_HOME, b"g", {"type": "clock.started", "gate_id": "g", "round": 0}, 1000)
    for name in ROSTER:
        append(log, "echoes", GATE_HOME, b"g", {"gate_id": "g", "executor_id": name, **READING}, 2000)
    verdict = {"route": "pass", "comprehension_consensus": True, "clarify_iterations": 0, "missing": []}
    verdict |= {"agreed": READING, "contested_keys": []}
    for _ in range(2):
        append(log, "gates", GATE_HOME, b"g", {"type": "gate.decided", "gate_id": "g", **verdict}, 2100)
