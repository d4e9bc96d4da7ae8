"""Keeps each change of a thread's terms, and what each of its votes was decided on.

A decision copies only the terms. A comment is copied when it first changes after a decision. A comment
that has no copy has not changed since, so its present version is the one that was counted.

Each fact here is logged ahead of the one that causes it, so a crash between the two loses nothing. Its offset
is 0, so that it raises no revision.
"""

from collections.abc import Callable, Iterator
from typing import Any

import orjson

from ayes.core.state.encoding import to_json
from ayes.core.threads import comments, layout
from ayes.core.threads.comments import Fact
from ayes.core.threads.effects import Effects
from ayes.core.threads.layout import ABSENT, CHANGE, ENTRY, RANK_BYTES, REFUSED, Entry
from ayes.core.threads.thread import Thread
from ayes.core.threads.vote import terms
from ayes_schemas import limits


def keep_comment(effects: Effects, thread: Thread, fact: Fact, offset: int) -> None:
    """Copies what a fact is about to change, if the latest decision rests on it."""
    if layout.kind_of(fact.comment_id) == layout.DEFERRED:
        return
    subject, shown = layout.subject_of(fact.comment_id), effects.shown_at(offset)
    for name in (subject, subject + REFUSED):
        row, note = thread.stored(name), layout.archived_id(name, thread.head.decisions)
        if (row or name == fact.comment_id) and not thread.stored(note):
            comment = layout.comment_in(row)
            copy = comments.renamed(comment, shown) if comment else None
            _put_copy(effects, thread, Fact(thread.id, note, row[:RANK_BYTES] or ABSENT, copy), b"")


def rename_in_copy(effects: Effects, thread: Thread, note: str, shown: Callable[[str], str]) -> None:
    """Gives erased authors their stand-ins in a comment's copy."""
    row = thread.stored(note)
    fact = Fact(thread.id, note, row[:RANK_BYTES], layout.comment_in(row))
    _put_copy(effects, thread, comments.without_erased(fact, shown), row)


def _put_copy(effects: Effects, thread: Thread, copy: Fact, stored: bytes) -> None:
    effects.log_fact(layout.comment_fact_key(thread.key, copy.comment_id, copy.rank), 0, copy.content)
    for key in thread.put(copy, stored, -1):
        effects.delete_fact(key)
    effects.save(thread)


def keep_change(effects: Effects, thread: Thread, entry: Entry) -> int:
    """Keeps a change of the terms or a closing, unless it has just been kept. Gives its number."""
    latest = entry_at(thread, layout.change_key(thread.head.changes))
    if not latest or latest["offset"] != entry["offset"]:
        entry = renamed(entry, effects.shown_at(entry["offset"]))
        store(effects, thread, layout.change_key(thread.head.changes + 1), entry)
    return thread.head.changes


def keep_terms(effects: Effects, thread: Thread, offset: int) -> None:
    """Keeps the terms under which the open vote is about to be decided."""
    store(effects, thread, layout.decided_terms_key(thread.head.decisions + 1), present_terms(thread, offset))


def present_terms(thread: Thread, offset: int) -> Entry:
    updates = []
    for rank, names in sorted(thread.terms.owners.items()):
        if fields := terms.values_of(thread.space, thread.terms, [n for n in names if n in terms.FIELDS]):
            updates.append([*terms.stamp_in(rank), fields])
    return new_entry(thread, offset, updates) | {"refused": thread.terms.refused}


def new_entry(thread: Thread, offset: int, updates: list[list[Any]], *who_and_why: str | None) -> Entry:
    by, reason = who_and_why or (None, None)
    vote = thread.head.decisions + 1
    return Entry(vote=vote, offset=offset, updates=updates, by=by, reason=reason, refused=None, erased=0)


def entry_at(thread: Thread, key: bytes) -> Entry | None:
    entry: Entry | None = orjson.loads(thread.space.get(key) or b"null")
    return entry


def entries(thread: Thread) -> Iterator[tuple[bytes, Entry]]:
    return ((ENTRY + name, orjson.loads(row)) for name, row in thread.space.each(ENTRY))


def store(effects: Effects, thread: Thread, key: bytes, entry: Entry) -> None:
    effects.log_fact(layout.entry_fact_key(thread.key, key, entry), 0, to_json(entry))
    adopt(effects, thread, key, entry)


def adopt(effects: Effects, thread: Thread, key: bytes, entry: Entry) -> None:
    """Makes an entry the thread's, unless it has a copy that names fewer authors."""
    held = entry_at(thread, key)
    if held and held["erased"] > entry["erased"]:
        return effects.delete_fact(layout.entry_fact_key(thread.key, key, entry))
    if held and held["erased"] < entry["erased"]:
        effects.delete_fact(layout.entry_fact_key(thread.key, key, held))
    effects.put_named(thread, key, to_json(entry), names_in(held) if held else set(), names_in(entry))
    if key.startswith(CHANGE):
        number = int.from_bytes(key[len(CHANGE) :])
        thread.head.changes = max(thread.head.changes, number)
        oldest = layout.change_key(max(number - limits.CHANGES_OF_TERMS, 0))
        if number > limits.CHANGES_OF_TERMS and (dropped := entry_at(thread, oldest)):
            effects.delete_fact(layout.entry_fact_key(thread.key, oldest, dropped))
            effects.put_named(thread, oldest, None, names_in(dropped), set())
    return None


def names_in(entry: Entry) -> set[str]:
    names = {entry["by"]}
    for *_, fields in entry["updates"]:
        names.update(fields.get("voters") or (), [fields.get("proposer")])
    return set(filter(None, names))


def renamed(entry: Entry, shown: Callable[[str], str]) -> Entry:
    """Gives a copy of an entry with stand-ins for erased authors, or the entry if it names none."""
    if all(shown(name) == name for name in names_in(entry)):
        return entry
    copy = entry.copy()
    copy["updates"] = [[*stamp, terms.renamed(fields, shown)] for *stamp, fields in entry["updates"]]
    copy["by"], copy["erased"] = entry["by"] and shown(entry["by"]), entry["erased"] + 1
    return copy
