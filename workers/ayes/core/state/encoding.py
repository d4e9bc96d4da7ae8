"""Encodes the parts of keys and values that threads and gates share."""

from typing import Final

import orjson

# The first byte of every fact's value. A change to a fact's key or value needs a new one, and a migration.
FORMAT: Final = b"\x03"
FIRST_FORMAT: Final = b"\x01"

# A fact's key starts with its thread's or gate's id, or else with this, which no id does. Recovery stores
# such a fact as a row at once, so it is in force before anything is folded.
UNFOLDED: Final = b"\0\0"

_dumps: Final = orjson.dumps


class UnknownFormat(Exception):
    """A stored row was written by a later release."""


def unwrap(value: bytes) -> bytes:
    """Gives a fact's value without its format version. Raises UnknownFormat."""
    if value[:1] > FORMAT or value[:1] < FIRST_FORMAT:
        raise UnknownFormat(
            f"a stored row has format {value[0]}, which this release cannot read: upgrade Ayes"
        )
    return value[1:]


def to_json(value: object, option: int = 0) -> bytes:
    """Encodes a value as JSON that may be kept in memory, with a named tuple as an array.

    The result is a copy, since each of orjson's own results holds on to a buffer of 4 KiB.
    """
    return b"%b" % _dumps(value, tuple, option)


def length_prefixed(name: str) -> bytes:
    """Encodes an id as part of a key. No encoded id begins with another, and shorter ids sort first."""
    raw = name.encode()
    return len(raw).to_bytes(2, "big") + raw


def split_prefixed(key: bytes) -> tuple[str, bytes]:
    """Gives the id at the start of a key, and the rest of the key."""
    end = 2 + int.from_bytes(key[:2])
    return key[2:end].decode(), key[end:]
