"""Reads files that hold the answers of GitHub's REST API."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import ValidationError

from ayes.connectors.files.json_text import read_json
from ayes.connectors.files.records import (
    File,
    Found,
    Note,
    Place,
    Problem,
    RawEvent,
    ThreadStart,
    encode_to_fit,
    problem_with,
)
from ayes.connectors.github.events import Authors, EventMapper, Fields, Item, Push, item_of
from ayes.connectors.terms import closing, default_update
from ayes_schemas.decoding import explain

_NO_TIMELINE = "without its timeline, a vote from before the last push may be taken for a vote on that push"


class _Refused(NamedTuple):
    value: Any
    reason: str


_Entry = tuple[Place, Item | Push | _Refused | RawEvent | Problem]


def read_github(files: Iterable[File], authors: Authors, thread: str | None) -> Iterator[Found]:
    """Yields the files' events.

    It reads all files first, since how a review or a reaction counts depends on the rest.
    """
    entries = [entry for file in files for entry in _entries(file)]
    items = [item for _, item in entries if isinstance(item, Item)]
    proposals = {item.thread or thread or "": item for item in items if item.number is not None}
    heads = {name: item.head.sha for name, item in proposals.items() if item.head}
    pushed_at: dict[str, datetime] = {}
    for place, push, threads in _pushes(entries, heads, thread):
        if len(threads) > 1:
            yield Problem(place, "a push does not name its pull request: give each timeline its own file")
        elif threads and push.time:
            pushed_at[threads[0]] = max(push.time, pushed_at.get(threads[0], push.time))
    without_timeline = heads.keys() - pushed_at.keys()
    for item in items:  # A review of another commit shows that the head came later.
        name = item.thread or ""
        if name in without_timeline and item.submitted_at and item.commit_id not in (None, heads[name]):
            pushed_at[name] = max(item.submitted_at, pushed_at.get(name, item.submitted_at))
    with_rights = {(item.thread or thread, item.login) for item in items if item.shows_rights}
    dismissed = {(item.thread, item.login) for item in items if item.is_dismissed}
    mapper = EventMapper(authors, thread, with_rights, dismissed, heads, pushed_at)

    yield from (ThreadStart(name, item.created_at, title=item.title) for name, item in proposals.items())
    for place, entry in entries:
        if isinstance(entry, Item):
            if entry.number is None and (name := entry.thread or thread or "") in without_timeline:
                without_timeline.remove(name)
                yield Note(place, f"{name}: {_NO_TIMELINE}")
            yield from _records(place, entry, mapper)
        elif isinstance(entry, _Refused):
            yield problem_with(place, entry.reason, mapper.readable_part(entry.value))
        elif not isinstance(entry, Push):
            yield entry
    for name in sorted(pushed_at.keys() - proposals.keys()):
        yield from encode_to_fit(Place(1), default_update(name, pushed_at[name], draft_since=pushed_at[name]))


def _records(place: Place, item: Item, mapper: EventMapper) -> Iterator[Found]:
    try:
        event = mapper.event_of(item)
        events = [event, *_ending(item, event)] if event else []
    except (ValueError, OverflowError) as error:
        yield problem_with(place, str(error), mapper.readable_part(item.model_dump(exclude_none=True)))
        return
    for each in events:
        yield from encode_to_fit(place, each)


def _ending(item: Item, update: Fields) -> Iterator[Fields]:
    """Yields the update that cancels the vote on an abandoned proposal, or undoes that if it has been
    reopened.
    """
    if item.closed_at and item.is_abandoned:
        yield closing(update["thread_id"], item.closed_at, withdrawn=True)
    elif item.number is not None and (item.state == "open" or item.is_merged):
        yield default_update(update["thread_id"], update["updated_at"], withdrawn=False)


def _pushes(
    entries: list[_Entry], heads: Mapping[str, str], thread: str | None
) -> Iterator[tuple[Place, Push, list[str]]]:
    """Yields each push with the threads that it may belong to, since a push names none."""
    by_head: dict[str | None, set[str]] = {}
    for name, sha in heads.items():
        by_head.setdefault(sha, set()).add(name)
    by_file: dict[str | None, set[str]] = {}
    for place, item in entries:
        if isinstance(item, Item) and item.thread:
            by_file.setdefault(place.file, set()).add(item.thread)
    everywhere = {thread} if thread else set().union(*by_file.values())
    for place, push in entries:
        if isinstance(push, Push):
            choices = (by_file.get(place.file, ()), by_head.get(push.sha, ()), everywhere)
            yield place, push, [*next((threads for threads in choices if len(threads) == 1), everywhere)]


def _entries(file: File) -> Iterator[_Entry]:
    for record in read_json(file.lines, file.name):
        value: Any = None
        try:
            if isinstance(record, Problem) or _is_own(value := json.loads(record.raw)):
                yield record.place, record
            elif item := item_of(value):
                yield record.place, item
            elif value["event"] in Push.KINDS:
                yield record.place, Push.model_validate(value)
        except json.JSONDecodeError as error:
            yield record.place, Problem(record.place, f"not JSON: {error.msg}")
        except (ValueError, RecursionError) as error:
            reason = explain(error) if isinstance(error, ValidationError) else str(error)
            yield record.place, _Refused(value, reason)


def _is_own(value: object) -> bool:
    """Tells whether a value is one of Ayes's own events, such as a thread's terms, which may be among
    GitHub's.
    """
    return isinstance(value, dict) and "thread_id" in value and "id" not in value
