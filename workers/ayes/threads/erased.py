"""Knows which authors are erased: by a hash of each one's id, and the offset from which it holds.

Each has two facts. Recovery puts one in force at once, for the comments that follow. The other is restored as
a thread is, so that a store which was away looks for what it still holds of the author.
"""

from collections.abc import Iterator

from ayes.state.changes import Changes
from ayes.state.rows import Record, Rows
from ayes.threads import layout
from ayes.threads.layout import ERASED


class Erased:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._has_any: bool | None = None

    @property
    def has_any(self) -> bool:
        if self._has_any is None:
            self._has_any = next(self._rows.scan(ERASED), None) is not None
        return self._has_any

    def add(self, author_hash: bytes, offset: int, changes: Changes) -> None:
        """Notes an erasure. If it is known already, its first offset stays."""
        if self._offset(ERASED + author_hash, changes) is None:
            restored, in_force = facts_of(author_hash, offset)
            changes.facts.append(restored)
            changes.write_through(*in_force)
            self._has_any = True

    def since(self, author_id: str, changes: Changes) -> int | None:
        """Gives the offset of an author's erasure, if they are erased."""
        return self._offset(ERASED + layout.hash_of(author_id), changes) if self.has_any else None

    def _offset(self, key: bytes, changes: Changes) -> int | None:
        value = changes.rows.get(key) or self._rows.get(key)
        return layout.split_fact_value(value)[0] if value else None


def hash_in(key: bytes) -> bytes | None:
    """Gives the hash of the author whose erasure a fact puts in force, if it is such a fact."""
    return key.removeprefix(ERASED) if key.startswith(ERASED) else None


def facts_of(author_hash: bytes, offset: int) -> list[Record]:
    keys = layout.erasure_fact_key(author_hash), ERASED + author_hash
    return [(key, layout.fact_value(offset)) for key in keys]


def facts_in(rows: Rows) -> Iterator[Record]:
    for key, value in rows.scan(ERASED):
        yield from facts_of(key.removeprefix(ERASED), layout.split_fact_value(value)[0])
