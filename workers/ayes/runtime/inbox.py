"""Recovered facts wait here until their thread or gate is next needed, so that recovery only copies."""

from collections.abc import Iterator
from itertools import islice

from ayes.runtime.shard import INBOX, Shard
from ayes.state.encoding import length_prefixed, split_prefixed
from ayes.state.rows import Record

CHUNK = 100  # facts that a job is given at once
_PAST_ITS_FACTS = b"\xff" * 16


class Inbox:
    """Taking a fact in twice is harmless, so a crash may forget what was taken."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._cursor = b""  # every subject before this key has been taken
        self._taken_early: set[str] = set()
        self.empty = next(shard.scan(INBOX), None) is None

    def subjects(self) -> Iterator[str]:
        """Those that still wait. Each must be taken before the next is asked for."""
        while row := next(self._shard.scan(INBOX, self._cursor), None):
            subject, _ = split_prefixed(row[0][len(INBOX) :])
            yield subject
            self._cursor = length_prefixed(subject) + _PAST_ITS_FACTS
            self._taken_early.discard(subject)
        self.empty = True

    def take(self, subject: str) -> Iterator[list[Record]]:
        """The subject's facts, in key order, the first time that it is asked for."""
        prefix = length_prefixed(subject)
        if prefix < self._cursor or subject in self._taken_early:
            return
        self._taken_early.add(subject)
        facts = ((key[len(INBOX) :], value) for key, value in self._shard.scan(INBOX + prefix))
        while chunk := list(islice(facts, CHUNK)):
            yield chunk

    def discard_taken(self) -> None:
        """To be called once what was taken is stored."""
        if self._cursor:
            self._shard.delete_range(INBOX, INBOX + self._cursor)
        self._taken_early.clear()
