"""Caches one thread's rows while a slice reads and changes them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Final, Protocol, TypeVar

import orjson

from ayes.core.state.encoding import to_json
from ayes.core.state.rows import KeyValue, Rows, scan_in_pages

SCANNED_PER_READ: Final = 4  # A scan passes about this many rows in the time that it takes to read one.


class Row(Protocol):
    def values(self) -> Sequence[object]:
        """Gives the arguments that would make this row again. They are stored as a JSON array."""


R = TypeVar("R", bound=Row)


class Workspace:
    """One thread's rows. In a slice, each is parsed once, changed in place, and written at the end."""

    __slots__ = ("_edited", "_is_blank", "_loaded", "_rows", "_written", "prefix")

    def __init__(self, rows: Rows, prefix: bytes, *, is_blank: bool = False) -> None:
        self._is_blank = is_blank  # Nothing is stored yet, so nothing need be read.
        self._rows = rows
        self.prefix = prefix
        self._loaded: dict[bytes, Any] = {}
        self._edited: dict[bytes, Row] = {}
        self._written: dict[bytes, bytes | None] = {}

    def get(self, key: bytes) -> bytes | None:
        """Gives a row that is kept as plain bytes."""
        return self._read(self.prefix + key)

    def put(self, key: bytes, value: bytes | None) -> None:
        self._written[self.prefix + key] = value

    def view(self, key: bytes, kind: Callable[..., R]) -> R:
        """Gives a row as an object to read, or a new object if there is no such row."""
        return self._load(self.prefix + key, kind)

    def peek(self, key: bytes, kind: Callable[..., R]) -> R:
        """Does as `view`, but does not cache the row. It is for a walk over very many rows."""
        row: R | None = self._loaded.get(self.prefix + key)
        return row or kind(*orjson.loads(self.get(key) or b"[]"))

    def peek_all(
        self, tag: bytes, names: set[str], kind: Callable[..., R], total: int
    ) -> Iterator[tuple[str, R | None]]:
        """Does as `peek` for the named rows among about `total` of one kind, and may leave out absent ones.

        If they are a large part of those, it scans them all, and gives None for each that it passes over.
        """
        if len(names) * SCANNED_PER_READ <= total:
            for name in sorted(names):
                yield name, self.peek(tag + name.encode(), kind)
        else:
            for key, row in self.each(tag):
                name = key.decode()
                yield name, kind(*orjson.loads(row)) if name in names else None

    def edit(self, key: bytes, kind: Callable[..., R]) -> R:
        """Gives a row as an object to change. It is written at the next flush."""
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

    def link(self, subject: bytes, exists: bool, row: bytes = b"") -> None:
        """Writes or deletes an index row that leads from `subject` to this thread, or to one of its rows."""
        self._written[subject + self.prefix + row] = b"1" if exists else None

    def has_new_link(self, subject: bytes) -> bool:
        """Tells whether such an index row has been written since the last flush."""
        start = subject + self.prefix
        return any(value and key.startswith(start) for key, value in self._written.items())

    def scan(self, tag: bytes, start: bytes = b"") -> Iterator[KeyValue]:
        """Gives the stored rows of one kind, keyed by what follows the tag. It misses unflushed changes."""
        prefix = self.prefix + tag
        for key, value in self._rows.scan(prefix, start):
            yield key[len(prefix) :], value

    def unflushed(self, tag: bytes) -> list[bytes]:
        """Gives what follows the tag in the keys of the rows of one kind that are being edited."""
        prefix = self.prefix + tag
        return [key[len(prefix) :] for key in self._edited if key.startswith(prefix)]

    def each(self, tag: bytes) -> Iterator[KeyValue]:
        """Gives the rows of one kind with their unflushed changes, in no order. A flush may come between."""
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
