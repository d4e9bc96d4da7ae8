"""What readers take and yield."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

UNDECODABLE = "holds bytes that are not text in this encoding: name the file's own, as in --encoding cp1252"


class File(NamedTuple):
    name: str
    lines: Iterator[str]


class Place(NamedTuple):
    """Where something starts. `item` counts the values of a JSON array, which may all be on one line."""

    line: int
    item: int | None = None
    file: str | None = None  # if it may not be the one that is being read

    def __str__(self) -> str:
        return f"line {self.line}" if self.item is None else f"line {self.line}, item {self.item}"


class Record(NamedTuple):
    """An event's JSON, not yet validated."""

    place: Place
    raw: bytes


class Problem(NamedTuple):
    """Why a part of the file gave no event."""

    place: Place
    reason: str


def record_of(place: Place, event: str | dict[str, Any]) -> Record | Problem:
    """From JSON text or fields. Bytes that were not text arrive as surrogates, which cannot be encoded."""
    try:
        return Record(place, event.encode() if isinstance(event, str) else orjson.dumps(event))
    except (UnicodeEncodeError, orjson.JSONEncodeError):
        return Problem(place, UNDECODABLE)


def quoted(value: object) -> str:
    """A value as a message shows it."""
    text = str(value)
    return f'"{text}"' if len(text) <= 60 else f'"{text[:60]}..."'
