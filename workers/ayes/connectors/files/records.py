"""The types that every reader of a file format takes and yields."""

import json
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import orjson

from ayes.connectors.bodies import CUT, shortened

UNDECODABLE = "holds bytes that are not text in this encoding: name the file's own, as in --encoding cp1252"


class File(NamedTuple):
    name: str
    lines: Iterator[str]


class Place(NamedTuple):
    """Says where in a file something starts.

    `item` counts the values of a JSON array, which may all be on one line.
    """

    line: int
    item: int | None = None
    file: str | None = None  # if it may not be the one that is being read

    def __str__(self) -> str:
        return f"line {self.line}" if self.item is None else f"line {self.line}, item {self.item}"


class RawEvent(NamedTuple):
    """Holds an event's JSON, which is not yet validated."""

    place: Place
    raw: bytes


class Problem(NamedTuple):
    """Says why a part of the file gave no event."""

    place: Place
    reason: str
    partial_event: bytes = b""  # as much of the event's JSON as could be read, so that its vote can be told


class Note(NamedTuple):
    """Tells the user something about a part of the file that was read all the same."""

    place: Place
    text: str


class ThreadStart(NamedTuple):
    """Says how a thread began. A reader yields it before the thread's events."""

    thread_id: str
    time: datetime | None  # None if the input lacks the opening
    subject: str | None = None  # for mail
    last_mail_at: datetime | None = None  # in the whole archive
    is_fragment: bool = False  # Its vote cannot be judged without mails that the input lacks.
    title: str | None = None
    announced: timedelta | None = None  # how long the opening mail says that the vote is open


Found = RawEvent | Problem | Note | ThreadStart


def encode_event(place: Place, event: str | dict[str, Any]) -> RawEvent | Problem:
    """Encodes JSON text or fields. Bytes that were not text arrive as surrogates, and are refused."""
    try:
        return RawEvent(place, event.encode() if isinstance(event, str) else orjson.dumps(event))
    except (UnicodeEncodeError, orjson.JSONEncodeError):
        return problem_with(place, UNDECODABLE, event)


def encode_to_fit(place: Place, event: dict[str, Any]) -> Iterator[Found]:
    """Encodes an event. A body that is too large for it is cut, and a note says so."""
    record = encode_event(place, event)
    if isinstance(record, RawEvent) and (shorter := shortened(event)):
        yield Note(place, CUT)
        record = encode_event(place, shorter)
    yield record


def problem_with(place: Place, reason: str, partial_event: str | dict[str, Any] | None) -> Problem:
    """Returns the Problem for a refused event, with whatever JSON text or fields of it could be read."""
    text = (
        json.dumps(partial_event, ensure_ascii=False, default=str)
        if isinstance(partial_event, dict)
        else partial_event
    )
    return Problem(place, reason, (text or "").encode(errors="replace"))


def quoted(value: object) -> str:
    """Puts a value in quotes for a message, and cuts it if it is long."""
    text = str(value)
    return f'"{text}"' if len(text) <= 60 else f'"{text[:60]}..."'
