"""Keeps a stream from going backwards.

The topics can: a replay repeats older rows, and so does a worker that wakes from a freeze. A reader's
current state can also be ahead of the topics' consumer. So every row passes through one cache, and what
comes out is the newest that has been seen under its key.
"""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from ayes_schemas import limits

CACHE_BYTES = 32 * limits.MIB
_ENTRY_BYTES = 500  # roughly what an update takes in memory besides its frame

Key = tuple[str, ...]  # the topic, then what names the row


class Update(NamedTuple):
    key: Key
    revision: int
    thread_id: str | None
    gate_id: str | None
    frame: bytes
    executors: Sequence[str] = ()  # whom it asks


def frame_of(event: dict[str, Any]) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (event["type"].encode(), orjson.dumps(event))


def update_of(event: Any) -> Update | None:
    """None for what Ayes did not write."""
    match event:
        case {"type": "thread.scored", "thread_id": str(name), "revision": int(revision)}:
            return Update(("scores", name), revision, name, None, frame_of(event))
        case {"type": "source.cited", "thread_id": str(name), "source": str(row), "revision": int(revision)}:
            return Update(("citations", name, row), revision, name, None, frame_of(event))
        case {
            "type": "thread.changed" | "thread.decided" as kind,
            "thread_id": str(name),
            "revision": int(revision),
        }:
            # Each kind has a key of its own, so that no change takes a decision's place.
            return Update(("decisions", name, kind), revision, name, None, frame_of(event))
        case {"type": "gate.asked", "gate_id": str(name), "round": int(revision)}:
            pass
        case {"type": "gate.decided", "gate_id": str(name)}:
            revision = limits.CLARIFY_ITERATIONS + 1  # after every round
        case {"type": "gate.refused", "gate_id": str(name), "id": str(event_id)}:
            # It is no state of the gate, and so takes the place of nothing. Its hash is hidden: it may
            # expect what the open gate does, and guesses could be tried against it.
            return Update(("gates", name, event_id), 0, None, name, frame_of(event | {"terms_hash": None}))
        case _:
            return None
    thread_id = event.get("thread_id")
    roster = event.get("executors")
    asked = [*map(str, roster)] if isinstance(roster, list) else []
    return Update(("gates", name), revision, thread_id and str(thread_id), name, frame_of(event), asked)


class RowCache:
    """Remembers the rows that were seen last, as many as fit."""

    def __init__(self, capacity: int = CACHE_BYTES) -> None:
        self._updates: OrderedDict[Key, Update] = OrderedDict()
        self._room = capacity

    def newest(self, update: Update) -> Update:
        if known := self._updates.pop(update.key, None):
            self._room += _weight(known)
            if known.revision > update.revision:
                update = known
        self._updates[update.key] = update
        self._room -= _weight(update)
        while self._room < 0:
            self._room += _weight(self._updates.popitem(last=False)[1])
        return update


def _weight(update: Update) -> int:
    return len(update.frame) + _ENTRY_BYTES
