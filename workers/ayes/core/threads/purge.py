"""Deletes a thread, a row at a step."""

import orjson

from ayes.core.state.job import Steps
from ayes.core.threads import layout
from ayes.core.threads.effects import Effects
from ayes.core.threads.layout import (
    AUTHOR,
    COMMENT,
    COMMENTED,
    DECISION_ROW,
    DELETION,
    ENTRY,
    NAMED_IN_ROW,
    NAMED_IN_TERMS,
    NO_TERMS,
    RANK_BYTES,
    SOURCE,
    TERMS_ROW,
    VOTER,
    Head,
    Terms,
)
from ayes.core.threads.record import archive
from ayes.core.threads.thread import Thread
from ayes.core.threads.vote.decision import names_in


def delete(effects: Effects, thread: Thread, offset: int) -> Steps:
    """Takes a thread.deleted. A repeat takes up whatever a crash has left."""
    begun_in = None if thread.head.deleted else effects.changes
    if not thread.head.deleted:
        effects.log_fact(thread.key + DELETION, offset)  # Once this is stored, it overrides the rest.
        effects.timers.replace(effects.timers.key_of(thread.id, thread.terms), None, effects.changes)
        mark_deleted(effects, thread, offset)
        effects.publish(thread)
        effects.announce(thread)
    yield from purge(effects, thread)
    # A former owner's store may hold half a purge, and finishes it only when it is given the marker again.
    if effects.changes is not begun_in:
        effects.log_fact(thread.key + DELETION, thread.head.revision)


def mark_deleted(effects: Effects, thread: Thread, offset: int) -> None:
    effects.store.totals.open_votes -= bool(thread.vote)
    thread.head, thread.terms, thread.vote = Head(offset, deleted=True), NO_TERMS, None
    effects.save(thread)


def purge(effects: Effects, thread: Thread) -> Steps:
    """Removes a deleted thread's rows, links and facts.

    Facts go last. Until every source has had its row of zeros, whoever restores them publishes it.
    """
    space = thread.space
    for name, _ in space.each(SOURCE):
        space.drop(SOURCE + name)
        space.link(layout.cited_link(name), False)
        thread.touched[name.decode()] = None
        effects.publish(thread)
        effects.extra_rows += 1
        yield
    for key, value in space.each(b""):
        fact_keys, tag, names = _behind_row(thread, key, value)
        for fact_key in fact_keys:
            effects.delete_fact(fact_key)
        for author_id in names:
            space.link(tag + layout.hash_of(author_id), False, key if tag == NAMED_IN_ROW else b"")
        space.drop(key)
        effects.save(thread)
        effects.extra_rows += 1
        yield
    note_purge(effects, thread)


def note_purge(effects: Effects, thread: Thread) -> None:
    effects.store.totals.purges += 1
    effects.store.totals.last_purged = thread.id


def _behind_row(thread: Thread, key: bytes, value: bytes) -> tuple[list[bytes], bytes, list[str]]:
    """Gives the keys of the facts that a row was made from, and the kind and authors of its links."""
    if key.startswith(COMMENT):
        name = key[1:].decode()
        note = layout.comment_in(value) if layout.kind_of(name) else None
        fact_key = layout.comment_fact_key(thread.key, name, value[:RANK_BYTES])
        return [fact_key], NAMED_IN_ROW, note.names() if note else []
    if key.startswith(ENTRY):
        entry = orjson.loads(value)
        return [layout.entry_fact_key(thread.key, key, entry)], NAMED_IN_ROW, [*archive.names_in(entry)]
    if key.startswith(AUTHOR):
        return [], COMMENTED, [key[1:].decode()]
    if key.startswith(VOTER):
        return [], NAMED_IN_TERMS, orjson.loads(value)
    if key == TERMS_ROW:
        terms = Terms(*orjson.loads(value))
        fact_keys = [layout.terms_fact_key(thread.key, rank) for rank in terms.owners]
        return fact_keys, NAMED_IN_TERMS, [terms.proposer] if terms.proposer else []
    if key.startswith(DECISION_ROW):
        decision = orjson.loads(value)
        return [layout.decision_fact_key(thread.key, decision)], NAMED_IN_ROW, [*names_in(decision)]
    return [], b"", []
