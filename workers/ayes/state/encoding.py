"""Keys and values as they are stored."""

import orjson

# The first byte of every fact's value. A change to a fact's key or value needs a new one, and a migration.
FORMAT = b"\x01"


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
