"""Files of what GitHub's REST API returns."""

import json
from collections.abc import Iterable, Iterator

from ayes.ingest.formats.json_text import read_json
from ayes.ingest.formats.records import File, Place, Problem, Record, record_of
from ayes.ingest.github import Authors, Item, Mapper, item_of

_Entry = tuple[Place, Item | Record | Problem]


def read_github(files: Iterable[File], authors: Authors, thread: str | None) -> Iterator[Record | Problem]:
    """Reads all the files first, since only an account's posts show whether its reaction counts."""
    entries = [entry for file in files for entry in _entries(file)]
    items = [item for _, item in entries if isinstance(item, Item)]
    reacted = {item.login for item in items if item.content}
    posts = [((item.thread or thread, item.login), item) for item in items if item.login in reacted]
    tied = {account for account, post in posts if post.has_tie}
    voiced = {account for account, post in posts if post.takes_a_side}
    mapper = Mapper(authors, thread, tied, voiced)
    for place, entry in entries:
        try:
            if not isinstance(entry, Item):
                yield entry
            elif event := mapper.event_of(entry):
                yield record_of(place, event)
        except ValueError as error:
            yield Problem(place, str(error))


def _entries(file: File) -> Iterator[_Entry]:
    for record in read_json(file.lines, file.name):
        try:
            if isinstance(record, Problem) or _is_own(value := json.loads(record.raw)):
                yield record.place, record
            elif item := item_of(value):
                yield record.place, item
        except json.JSONDecodeError as error:
            yield record.place, Problem(record.place, f"not JSON: {error.msg}")
        except (ValueError, RecursionError) as error:
            yield record.place, Problem(record.place, str(error))


def _is_own(value: object) -> bool:
    """An event of Ayes's own, such as a thread's terms, which may go along with GitHub's."""
    return isinstance(value, dict) and "thread_id" in value and "id" not in value
