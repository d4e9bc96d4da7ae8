"""One thread's local rows while a slice works on them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

import orjson

from ayes.core.state.encoding import to_json
from ayes.core.state.rows import Record, Rows, scan_in_pages


class Row(Protocol):
    def values(self) -> Sequence[object]:
        """The arguments that would make it again. It is stored as their JSON array."""


R = TypeVar("R", bound=Row)


class Workspace:
    """Each row is read and parsed at most once a slice, changed in place, and written once at the end."""

    __slots__ = ("_edited", "_is_blank", "_loaded", "_rows", "_written", "prefix")

    def __init__(self, rows: Rows, prefix: bytes, *, is_blank: bool = False) -> None:
        self._is_blank = is_blank  # Nothing is stored yet, so nothing need be read.
        self._rows = rows
        self.prefix = prefix
        self._loaded: dict[bytes, Any] = {}
        self._edited: dict[bytes, Row] = {}
        self._written: dict[bytes, bytes | None] = {}

    def get(self, key: bytes) -> bytes | None:
        """A row that is kept as bytes."""
        return self._read(self.prefix + key)

    def put(self, key: bytes, value: bytes | None) -> None:
        self._written[self.prefix + key] = value

    def view(self, key: bytes, kind: Callable[..., R]) -> R:
        """A row that is kept as an object, or else a new one."""
        return self._load(self.prefix + key, kind)

    def peek(self, key: bytes, kind: Callable[..., R]) -> R:
        """The same, for a walk over more rows than should stay in memory."""
        row: R | None = self._loaded.get(self.prefix + key)
        return row or kind(*orjson.loads(self.get(key) or b"[]"))

    def edit(self, key: bytes, kind: Callable[..., R]) -> R:
        """As `view`, and whatever is done to it is kept."""
        key = self.prefix + key
        row = self._edited[key] = self._load(key, kind)
        return row

    def keep(self, key: bytes, row: Row) -> None:
        key = self.prefix + key
        self._loaded[key] = self._edited[key] = row

    def drop(self, key: bytes) -> None:
        key = self.prefix + key
        self._loaded.pop(key, None)
        self._edited.pop(key, None)
        self._written[key] = None

    def has_loaded(self, whole_key: bytes) -> bool:
        return whole_key in self._loaded

    def link(self, subject: bytes, exists: bool) -> None:
        """A row outside the thread's own, by which it is found from something that it holds."""
        self._written[subject + self.prefix] = b"1" if exists else None

    def has_new_link(self, subject: bytes) -> bool:
        """One that is not stored yet."""
        return bool(self._written.get(subject + self.prefix))

    def scan(self, tag: bytes, start: bytes = b"") -> Iterator[Record]:
        """The stored rows of one kind, with their keys after the tag. Blind to this slice's changes."""
        prefix = self.prefix + tag
        for key, value in self._rows.scan(prefix, start):
            yield key[len(prefix) :], value

    def each(self, tag: bytes) -> Iterator[Record]:
        """The rows of one kind as they now stand, in no order. It may go on across a flush."""
        prefix, is_blank = self.prefix + tag, self._is_blank
        pending = {key: value for key, value in self._written.items() if key.startswith(prefix)}
        pending |= {key: to_json(row.values()) for key, row in self._edited.items() if key.startswith(prefix)}
        for key, value in pending.items():
            if value is not None:
                yield key[len(prefix) :], value
        for key, value in () if is_blank else scan_in_pages(self._rows, prefix):
            if key not in pending:
                yield key[len(prefix) :], value

    def flush(self, rows: dict[bytes, bytes | None], retain: Iterable[bytes] = ()) -> None:
        """Hands over the changes, which must be stored before the workspace is used again.

        Of the rows that were loaded, those named in `retain` stay in memory.
        """
        rows.update(self._written)
        for key, row in self._edited.items():
            rows[key] = to_json(row.values())
        loaded = self._loaded
        self._loaded, self._edited, self._written, self._is_blank = {}, {}, {}, False
        for name in retain:
            if (key := self.prefix + name) in loaded:
                self._loaded[key] = loaded[key]

    def _read(self, key: bytes) -> bytes | None:
        if key in self._written:
            return self._written[key]
        return None if self._is_blank else self._rows.get(key)

    def _load(self, key: bytes, kind: Callable[..., R]) -> R:
        row: R | None = self._loaded.get(key)
        if row is None:
            stored = self._read(key)
            row = self._loaded[key] = kind(*orjson.loads(stored)) if stored else kind()
        return row
