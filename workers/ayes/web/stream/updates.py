"""Holds the updates on their way from the output topics to each reader of a stream.

The topics can go backwards: a replay repeats older rows, and so does a worker that wakes from a freeze. A
reader's current state can also be ahead of the topics' consumer. So every update passes through one RowCache,
which gives back the newest that it has seen of that row. It then waits in the Backlog of each reader.
"""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ayes.web.models import StreamParameters
from ayes.web.stream.writing import frame_of
from ayes_schemas import limits

CACHE_BYTES = 32 * limits.MIB
_ENTRY_BYTES = 500  # roughly what an update takes in memory besides its frame

Key = tuple[str, ...]  # the topic, then what names the row

BACKLOG_BYTES = 4 * limits.MIB

Label = tuple[str, str, str | None]  # a topic, and the kind and id of what is followed


class Update(NamedTuple):
    """One event, ready to send, with what is needed to order it and to find its readers."""

    key: Key
    revision: int
    thread_id: str | None
    gate_id: str | None
    frame: bytes
    executors: Sequence[str] = ()  # whom it asks


def update_of(event: Any) -> Update | None:
    """Returns the update for an event of an output topic, or None if Ayes did not write it."""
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
            # Each decision has a key of its own, so that nothing takes its place.
            row = kind if kind == "thread.changed" else str(event.get("id"))
            return Update(("decisions", name, row), revision, name, None, frame_of(event))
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
    """Remembers the newest update of the rows that were seen last, as many as fit."""

    def __init__(self, capacity: int = CACHE_BYTES) -> None:
        self._updates: OrderedDict[Key, Update] = OrderedDict()
        self._room = capacity

    def newest(self, update: Update) -> Update:
        """Stores an update unless its row has a newer one, and returns whichever is newer."""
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


class Bundle:
    """Holds the updates that have one label. A label names a topic, and a thread, gate or executor in it."""

    def __init__(self) -> None:
        self.frames: dict[Key, bytes] = {}
        self.size = 0


def bundles_of(updates: Iterable[Update]) -> dict[Label, Bundle]:
    """Groups updates by label once for all readers, so that no reader has to look at each update."""
    bundles: defaultdict[Label, Bundle] = defaultdict(Bundle)
    for key, _, thread_id, gate_id, frame, executors in updates:
        asked = [("executor", name) for name in executors]
        for kind, name in (("all", ""), ("thread", thread_id), ("gate", gate_id), *asked):
            if name is not None:
                bundle = bundles[key[0], kind, name]
                bundle.frames[key] = frame
                bundle.size += len(frame)
    return dict(bundles)


def labels_of(query: StreamParameters) -> set[Label]:
    """Returns the labels of the updates that a reader has asked for."""
    followed = [("thread", name) for name in query.thread_id] + [("gate", name) for name in query.gate_id]
    return {(topic, *name) for topic in query.topic for name in followed or [("all", "")]}


class Backlog:
    """Holds what one reader has yet to be sent. A newer update replaces an older one of the same row."""

    def __init__(self, labels: set[Label], capacity: int = BACKLOG_BYTES) -> None:
        self.labels = labels
        self.filled = asyncio.Event()
        self._capacity = capacity
        self._frames: dict[Key, bytes] = {}
        self._size = 0  # an upper bound, since replaced frames are not subtracted

    def put(self, bundles: dict[Label, Bundle]) -> bool:
        """Adds the updates that the reader follows.

        Returns False if the reader is too far behind to be kept.
        """
        for label in self.labels:
            if bundle := bundles.get(label):
                self._frames.update(bundle.frames)
                self._size += bundle.size
                self.filled.set()
        if self._size > 2 * self._capacity:  # Counting only now and then keeps it cheap.
            self._size = sum(map(len, self._frames.values()))
            return self._size <= self._capacity
        return True

    def take(self) -> list[bytes]:
        frames, self._frames, self._size = self._frames, {}, 0
        self.filled.clear()
        return list(frames.values())

    def take_keys(self) -> list[Key]:
        keys = list(self._frames)
        self.take()
        return keys

    def withdraw(self, key: Key) -> None:
        self._frames.pop(key, None)
