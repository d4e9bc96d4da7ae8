"""What the core reads and what it hands back. Neither says where rows are kept."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import orjson
from sortedcontainers import SortedDict

from ayes_schemas import Topic

# The first byte of every fact's value. A change to a fact's key or value needs a new one, and a migration.
FORMAT = b"\x01"

Record = tuple[bytes, bytes]
Write = tuple[bytes, bytes | None]


class UnknownFormat(Exception):
    """A stored row was written by a later release."""


def unwrap(value: bytes) -> bytes:
    """A fact's value without its format version."""
    if value[:1] != FORMAT:
        raise UnknownFormat(
            f"a stored row has format {value[0]}, which this release cannot read: upgrade Ayes"
        )
    return value[1:]


def to_json(value: object, option: int = 0) -> bytes:
    """For bytes that are kept a while. Copied, since each of orjson's results holds on to a 4 KiB buffer."""
    return b"%b" % orjson.dumps(value, None, option)


def length_prefixed(name: str) -> bytes:
    """An id as part of a key. No id's form begins with another's, and shorter ids sort first."""
    raw = name.encode()
    return len(raw).to_bytes(2) + raw


def split_prefixed(key: bytes) -> tuple[str, bytes]:
    """The id at the start of a key, and the rest of the key."""
    end = 2 + int.from_bytes(key[:2])
    return key[2:end].decode(), key[end:]


class Rows(Protocol):
    """One partition's local rows. Keys that start with a byte below 0x20 belong to the runtime."""

    def get(self, key: bytes, /) -> bytes | None: ...

    def scan(self, prefix: bytes, start: bytes = b"", /) -> Iterator[Record]:
        """The rows whose keys begin with `prefix`, in key order, from the key `prefix + start` on."""


@dataclass(slots=True)
class Changes:
    """Everything that a slice of the log brings about, in the order in which it is carried out."""

    outputs: dict[Topic, list[Record]] = field(default_factory=dict)
    # Records for this partition of the input topic, appended once the outputs are delivered.
    appends: list[Record] = field(default_factory=list)
    # For the changelog, in log order. None deletes.
    facts: list[Write] = field(default_factory=list)
    # For the local store, in one write. None deletes.
    rows: dict[bytes, bytes | None] = field(default_factory=dict)

    def publish(self, topic: Topic, key: bytes, value: bytes) -> None:
        self.outputs.setdefault(topic, []).append((key, value))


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
