"""Knows which authors are erased: by a hash of each one's id, and the offset from which it holds.

Each has two facts. Recovery puts one in force at once, for the comments that follow. The other is restored as
a thread is, so that a store which was away looks for what it still holds of the author.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ayes.core.state.changes import Changes
from ayes.core.state.rows import KeyValue, Rows
from ayes.core.threads import layout
from ayes.core.threads.layout import ERASED


class Since(NamedTuple):
    offset: int
    time_ms: int


class Erased:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._has_any: bool | None = None

    @property
    def has_any(self) -> bool:
        if self._has_any is None:
            self._has_any = next(self._rows.scan(ERASED), None) is not None
        return self._has_any

    def add(self, author_hash: bytes, offset: int, time_ms: int, changes: Changes) -> bool:
        """Notes an erasure, and says whether it is new. If it is not, its first offset stays."""
        if is_new := self._since(ERASED + author_hash, changes) is None:
            restored, in_force = facts_of(author_hash, offset, time_ms)
            changes.facts.append(restored)
            changes.write_through(*in_force)
            self._has_any = True
        return is_new

    def since(self, author_id: str, changes: Changes) -> Since | None:
        """Gives when an author was erased, if they were."""
        return self._since(ERASED + layout.hash_of(author_id), changes) if self.has_any else None

    def _since(self, key: bytes, changes: Changes) -> Since | None:
        value = changes.rows.get(key) or self._rows.get(key)
        return _since_in(value) if value else None


def _since_in(value: bytes) -> Since:
    offset, time_ms = layout.split_fact_value(value)
    return Since(offset, int(time_ms or 0))


def hash_in(key: bytes) -> bytes | None:
    """Gives the hash of the author whose erasure a fact puts in force, if it is such a fact."""
    return key.removeprefix(ERASED) if key.startswith(ERASED) else None


def facts_of(author_hash: bytes, offset: int, time_ms: int = 0) -> list[KeyValue]:
    keys = layout.erasure_fact_key(author_hash), ERASED + author_hash
    return [(key, layout.fact_value(offset, b"%d" % time_ms)) for key in keys]


def facts_in(rows: Rows) -> Iterator[KeyValue]:
    for key, value in rows.scan(ERASED):
        yield from facts_of(key.removeprefix(ERASED), *_since_in(value))
