"""The interface through which a processor reads its local store, and a store in memory."""

from collections.abc import Iterator
from itertools import islice
from typing import Protocol

from sortedcontainers import SortedList

KeyValue = tuple[bytes, bytes]
Write = tuple[bytes, bytes | None]

_PAGE_BYTES = 256 * 1024
_ROW_BYTES = 256  # about what a row takes in memory besides its value


class Rows(Protocol):
    """One partition's local rows. A processor's keys start with a letter, or with UNFOLDED."""

    def get(self, key: bytes, /) -> bytes | None: ...

    def scan(self, prefix: bytes, start: bytes = b"", /) -> Iterator[KeyValue]:
        """Gives the rows whose keys begin with `prefix`, in key order, from the key `prefix + start` on."""


def scan_in_pages(rows: Rows, prefix: bytes) -> Iterator[KeyValue]:
    """Scans a page at a time, so that the store may be written to between any two rows."""
    start = b""
    while True:
        page, size = [], 0
        for row in rows.scan(prefix, start):
            page.append(row)
            if (size := size + len(row[1]) + _ROW_BYTES) > _PAGE_BYTES:
                break
        yield from page
        if size <= _PAGE_BYTES:
            return
        start = page[-1][0][len(prefix) :] + b"\0"


class MemoryRows:
    """Rows for runs with no broker. Scans are rare, so new keys are sorted only when one begins."""

    def __init__(self) -> None:
        self._rows: dict[bytes, bytes | None] = {}  # A deleted row keeps its key.
        self._sorted: SortedList[bytes] = SortedList()

    def get(self, key: bytes, /) -> bytes | None:
        return self._rows.get(key)

    def scan(self, prefix: bytes, start: bytes = b"", /) -> Iterator[KeyValue]:
        self._sorted.update(islice(reversed(self._rows), len(self._rows) - len(self._sorted)))
        for key in self._sorted.irange(prefix + start):
            if not key.startswith(prefix):
                return
            if (value := self._rows[key]) is not None:
                yield key, value

    def write(self, rows: dict[bytes, bytes | None]) -> None:
        self._rows.update(rows)
