"""What a processor reads."""

from collections.abc import Iterator
from typing import Protocol

from sortedcontainers import SortedDict

Record = tuple[bytes, bytes]
Write = tuple[bytes, bytes | None]


class Rows(Protocol):
    """One partition's local rows. Keys that start with a byte below 0x20 belong to the runtime."""

    def get(self, key: bytes, /) -> bytes | None: ...

    def scan(self, prefix: bytes, start: bytes = b"", /) -> Iterator[Record]:
        """The rows whose keys begin with `prefix`, in key order, from the key `prefix + start` on."""


class MemoryRows:
    """Rows for runs with no broker."""

    def __init__(self) -> None:
        self._rows: SortedDict[bytes, bytes] = SortedDict()

    def get(self, key: bytes, /) -> bytes | None:
        return self._rows.get(key)

    def scan(self, prefix: bytes, start: bytes = b"", /) -> Iterator[Record]:
        for key in self._rows.irange(prefix + start):
            if not key.startswith(prefix):
                return
            yield key, self._rows[key]

    def write(self, rows: dict[bytes, bytes | None]) -> None:
        for key, value in rows.items():
            if value is None:
                self._rows.pop(key, None)
            else:
                self._rows[key] = value
