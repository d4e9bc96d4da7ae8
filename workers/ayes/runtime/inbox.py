"""Holds recovered facts in the store until the processor takes them in.

Recovery only copies facts here, so a worker takes over quickly. A thread's or gate's facts are taken when it
is next needed, and all others in the background. Until that ends, lists across threads cannot be read.
"""

from collections.abc import Iterator
from itertools import chain

from ayes.core.state.encoding import UNFOLDED, length_prefixed, split_prefixed
from ayes.core.state.rows import KeyValue, scan_in_pages
from ayes.runtime.shard import INBOX, Shard

_PAST_ITS_FACTS = b"\xff" * 16


def row_key(fact_key: bytes) -> bytes:
    """Gives the key under which recovery stores a fact."""
    return fact_key if fact_key.startswith(UNFOLDED) else INBOX + fact_key


class Inbox:
    """Hands out each key's facts once. A crash may forget that, since restoring twice is harmless."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._cursor = b""  # every key before this one has been taken
        self._given = ""  # the last answer of `next_key`
        self._taken_early: set[str] = set()
        self.empty = next(shard.scan(INBOX), None) is None

    def next_key(self) -> str | None:
        """Gives the first thread or gate whose facts have not been taken."""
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

    def take(self, key: str) -> Iterator[KeyValue] | None:
        """Gives a key's facts in order. Gives None if it has none, or if they have been taken."""
        if not self._may_hold(key):
            return None
        prefix = length_prefixed(key)
        self._taken_early.add(key)
        facts = ((name[len(INBOX) :], value) for name, value in scan_in_pages(self._shard, INBOX + prefix))
        first = next(facts, None)
        return chain([first], facts) if first else None

    def discard(self) -> None:
        """Deletes the inbox's rows. Call it once all facts have been taken and the results are stored."""
        self._shard.delete_range(INBOX, INBOX + self._cursor)
        self._taken_early.clear()
        self.empty = True

    def _may_hold(self, key: str) -> bool:
        return not self.empty and key not in self._taken_early and length_prefixed(key) >= self._cursor
