"""Recovered facts wait here until their thread or gate is next needed, so that recovery only copies."""

from collections.abc import Iterator
from itertools import chain

from ayes.core.state.encoding import UNFOLDED, length_prefixed, split_prefixed
from ayes.core.state.rows import Record, scan_in_pages
from ayes.runtime.shard import INBOX, Shard

_PAST_ITS_FACTS = b"\xff" * 16


def row_key(fact_key: bytes) -> bytes:
    """Where recovery puts a fact."""
    return fact_key if fact_key.startswith(UNFOLDED) else INBOX + fact_key


class Inbox:
    """Restoring a fact twice is harmless, so a crash may forget what was taken."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._cursor = b""  # every key before this one has been taken
        self._given = ""  # the last answer of `next_key`
        self._taken_early: set[str] = set()
        self.empty = next(shard.scan(INBOX), None) is None

    def next_key(self) -> str | None:
        """The first thread or gate that still waits."""
        while True:
            if self._given in self._taken_early:
                self._cursor = length_prefixed(self._given) + _PAST_ITS_FACTS
                self._taken_early.remove(self._given)
            if not (row := next(self._shard.scan(INBOX, self._cursor), None)):
                return None
            self._given, _ = split_prefixed(row[0][len(INBOX) :])
            if self._given not in self._taken_early:
                return self._given

    def holds(self, key: str) -> bool:
        return self._may_hold(key) and next(self._shard.scan(INBOX + length_prefixed(key)), None) is not None

    def take(self, key: str) -> Iterator[Record] | None:
        """Its facts in their keys' order, if it has any and this is the first time that it is asked for."""
        if not self._may_hold(key):
            return None
        prefix = length_prefixed(key)
        self._taken_early.add(key)
        facts = ((name[len(INBOX) :], value) for name, value in scan_in_pages(self._shard, INBOX + prefix))
        first = next(facts, None)
        return chain([first], facts) if first else None

    def discard(self) -> None:
        """To be called once all has been taken, and is stored."""
        self._shard.delete_range(INBOX, INBOX + self._cursor)
        self._taken_early.clear()
        self.empty = True

    def _may_hold(self, key: str) -> bool:
        return not self.empty and key not in self._taken_early and length_prefixed(key) >= self._cursor
