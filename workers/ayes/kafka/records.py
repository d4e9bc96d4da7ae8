"""The types of records on their way to Kafka and from it."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from ayes_schemas.topics import Outgoing as Outgoing

Headers = list[tuple[str, bytes]]


class Position(NamedTuple):
    partition: int
    offset: int


class Record(Protocol):
    """A record that was read from Kafka."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]]
