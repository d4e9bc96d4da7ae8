"""What readers take and yield."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from ayes.connectors.bodies import CUT, shortened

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


class RawEvent(NamedTuple):
    """An event's JSON, not yet validated."""

    place: Place
    raw: bytes


class Problem(NamedTuple):
    """Why a part of the file gave no event."""

    place: Place
    reason: str
    partial_event: bytes = b""  # as much of the event's JSON as could be read, so that its vote can be told


class Note(NamedTuple):
    """What the user should know of a part of the file that was read all the same."""

    place: Place
    text: str


class ThreadStart(NamedTuple):
    """How a thread began. It comes before the thread's records."""

    thread_id: str
    time: datetime | None  # None if the input lacks the opening
    subject: str | None = None  # for mail
    last_mail_at: datetime | None = None  # in the whole archive
    is_fragment: bool = False  # Its vote cannot be judged without mails that the input lacks.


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
    """Gives the problem with an event of which some JSON text or fields could be read."""
    text = (
        json.dumps(partial_event, ensure_ascii=False, default=str)
        if isinstance(partial_event, dict)
        else partial_event
    )
    return Problem(place, reason, (text or "").encode(errors="replace"))


def quoted(value: object) -> str:
    """A value as a message shows it."""
    text = str(value)
    return f'"{text}"' if len(text) <= 60 else f'"{text[:60]}..."'
