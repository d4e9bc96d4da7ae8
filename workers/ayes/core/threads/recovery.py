"""Rebuilds a thread from its facts, and publishes its rows again over any that a late writer has left."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import orjson

from ayes.core.state.changes import Changes
from ayes.core.state.job import Steps
from ayes.core.state.rows import KeyValue
from ayes.core.threads import comments, erasure, layout, purge
from ayes.core.threads.comments import Fact
from ayes.core.threads.effects import Effects
from ayes.core.threads.layout import COMMENT, DELETION, ENTRY, ERASURE, RANK_BYTES, TERMS
from ayes.core.threads.preparation import preparation
from ayes.core.threads.record import archive
from ayes.core.threads.thread import Thread
from ayes.core.threads.vote import storing, terms
from ayes.core.threads.vote.terms import Update
from ayes_schemas import Topic
from ayes_schemas.comments import ThreadRefresh

SOURCES_PER_REFRESH = 100  # of the longest sources, still well within an event's size
_ROWS_PER_FACT = 5


def restore(effects: Effects, thread: Thread, facts: Iterable[KeyValue]) -> Steps:
    """Takes in a thread's facts from the changelog, and deletes those that have lost.

    A stored fact proves that its outputs were delivered, so this publishes only what a purge still owes.
    """
    start = len(thread.key)
    for key, value in facts:
        kind, name = key[start : start + 1], key[start + 1 :]
        offset, content = layout.split_fact_value(value)
        if kind == ERASURE:
            erasure.find_threads(effects, bytes.fromhex(thread.id))
            continue
        fact = comments.stored_fact(thread.id, name, content) if kind == COMMENT else None
        if kind == DELETION:
            purge.mark_deleted(effects, thread, offset)
            yield from purge.purge(effects, thread)
        elif thread.head.deleted:
            _purge_leftover(effects, thread, key, fact)
        elif fact:
            yield from _restore_comment(effects, thread, key, fact, offset)
        elif kind == TERMS:
            timed_at_ms, fields = orjson.loads(content)
            yield from _restore_update(
                effects, thread, Update(thread.id, name.hex(), fields), offset, timed_at_ms
            )
        elif kind == ENTRY:
            archive.adopt(effects, thread, layout.entry_key_in(key, thread.key), orjson.loads(content))
        else:
            storing.adopt_decision(effects, thread, content, offset)
        effects.save(thread)
        effects.extra_rows += _ROWS_PER_FACT
        yield
    effects.announce(thread, quietly=True)


def _restore_comment(effects: Effects, thread: Thread, key: bytes, fact: Fact, offset: int) -> Steps:
    stored = thread.stored(fact.comment_id)
    if thread.loses(fact, stored):
        if fact.rank != stored[:RANK_BYTES]:
            effects.delete_fact(key)
        return
    yield from preparation(thread, fact) or ()
    thread.links_authors = effects.erased.has_any
    for beaten in thread.put(fact, stored, offset):
        effects.delete_fact(beaten)
    if fact.comment:
        effects.extra_rows += len(fact.comment.sources)
        for name in fact.comment.names():
            effects.erase_if_erased(thread, name)


def _restore_update(effects: Effects, thread: Thread, update: Update, offset: int, timed_at_ms: int) -> Steps:
    before = thread.terms
    if terms.fields_won(before, update):
        yield from storing.adopt(effects, thread, update, offset, timed_at_ms)
        storing.tidy_updates(effects, thread, before)
    elif update.rank not in before.owners:
        effects.delete_fact(layout.terms_fact_key(thread.key, update.rank))


def _purge_leftover(effects: Effects, thread: Thread, key: bytes, fact: Fact | None) -> None:
    if fact and fact.comment and (sources := fact.comment.sources):
        thread.touched.update(sources)
        effects.publish(thread)
        effects.extra_rows += len(sources)
        purge.note_purge(effects, thread)
    effects.delete_fact(key)


def refreshes(published: Changes) -> list[KeyValue]:
    """Gives the input records that make the partition's owner publish these scores and citation rows anew."""
    sources = defaultdict[str, list[str]](list)
    sources.update((key.decode(), []) for key, _ in published.outputs.get(Topic.SCORES, ()))
    for key, _ in published.outputs.get(Topic.CITATIONS, ()):
        thread_id, source = orjson.loads(key)
        sources[thread_id].append(source)
    return refreshes_of(sources)


def refreshes_of(sources: Mapping[str, list[str]]) -> list[KeyValue]:
    """Gives the same for these threads' scores, and the rows of these sources."""
    events = (
        ThreadRefresh(thread_id=thread_id, sources=names[at : at + SOURCES_PER_REFRESH])
        for thread_id, names in sources.items()
        for at in range(0, len(names) or 1, SOURCES_PER_REFRESH)
    )
    return [(event.thread_id.encode(), event.model_dump_json().encode()) for event in events]


def publish_again(effects: Effects, thread: Thread, event: ThreadRefresh) -> None:
    if not thread.is_known:
        return
    thread.touched.update(dict.fromkeys(event.sources))
    effects.publish(thread)
    if thread.head.deleted:
        purge.note_purge(effects, thread)
    elif event.decision:
        for number in range(1, thread.head.decisions + 1):
            if decision := thread.space.get(layout.decision_key(number)):
                effects.send(thread, decision)
