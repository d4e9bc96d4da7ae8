"""Erases an author. The work is handed down through the log, in ever narrower author.erased records:

1. author.deleted, wherever it lands, has one sent to every partition.
2. A partition empties the author's comments from there on, and appends one for each thread that names them.
3. A thread takes their name off its terms and its decision, and appends one for each of their comments.
4. A comment is emptied.

So each change has an offset of its own, as a delete has, and a crash can only repeat a step.
"""

import heapq
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import groupby, islice
from typing import Any

import orjson

from ayes.core.state.encoding import length_prefixed
from ayes.core.state.job import Steps
from ayes.core.threads import comments, layout, voices
from ayes.core.threads.comments import Fact
from ayes.core.threads.effects import Effects, record_of
from ayes.core.threads.layout import (
    COMMENT,
    COMMENTED,
    DECISION_ROW,
    NAMED_IN_DECISION,
    NAMED_IN_TERMS,
    RANK_BYTES,
    Author,
    hash_of,
)
from ayes.core.threads.store import linked_threads
from ayes.core.threads.thread import Thread
from ayes.core.threads.vote import decision, terms, timers, transitions
from ayes.core.threads.vote.terms import Update
from ayes_schemas import BadEvent
from ayes_schemas.comments import AuthorDeleted, AuthorErased
from ayes_schemas.decoding import decode_comment

THREADS_AT_ONCE = 1000

_LINKS = COMMENTED, NAMED_IN_TERMS, NAMED_IN_DECISION


def in_partitions(
    effects: Effects, event: AuthorDeleted | AuthorErased, offset: int, now_ms: int
) -> Steps | None:
    """Takes step 1 or step 2."""
    if isinstance(event, AuthorDeleted):
        effects.changes.broadcasts.append(record_of(AuthorErased(author_hash=hash_of(event.author_id).hex())))
        return None
    author_hash = bytes.fromhex(event.author_hash)
    effects.erased.add(author_hash, offset, now_ms, effects.changes)
    find_threads(effects, author_hash, event.after)
    for thread in effects.store.edited.values():
        if any(thread.space.has_new_link(tag + author_hash) for tag in _LINKS):
            effects.append_erasure(author_hash, thread_id=thread.id)
    return None


def find_threads(effects: Effects, author_hash: bytes, after: str | None = None) -> None:
    """Appends step 3 for the next stored threads that name the author."""
    scans = (linked_threads(effects.store.rows, tag + author_hash, after) for tag in _LINKS)
    found = [name for name, _ in islice(groupby(heapq.merge(*scans, key=length_prefixed)), THREADS_AT_ONCE)]
    for thread_id in found:
        effects.append_erasure(author_hash, thread_id=thread_id)
    if len(found) == THREADS_AT_ONCE:
        effects.append_erasure(author_hash, after=found[-1])


def postpone(effects: Effects, thread: Thread, event: AuthorErased, offset: int, now_ms: int) -> bool:
    """Puts step 3 or 4 off, and says so, if the thread's vote has ended and is about to be decided."""
    before, vote = thread.terms, thread.vote
    if not vote or not timers.is_late(before, now_ms) or vote.state() == "waiting":
        return False
    erasing = sorted({*(before.erasing or ()), event.author_hash})
    transitions.set_own_terms(effects, thread, offset, erasing=erasing)
    transitions.settle(effects, thread, before, offset, now_ms)
    return True


def in_thread(effects: Effects, thread: Thread, event: AuthorErased, offset: int, now_ms: int) -> Steps:
    """Takes step 3."""
    before, is_repeat, vote = thread.terms, offset == thread.head.revision, thread.vote
    author_hash, author_id, any_case, sort_keys = bytes.fromhex(event.author_hash), "", False, []
    for name, row in thread.space.each(COMMENT):
        if (comment := layout.comment_in(row)) and hash_of(comment.author_id) == author_hash:
            author_id, any_case = comment.author_id, any_case or comment.ignore_case
            sort_keys.append(layout.sort_key_of(comment.created_us, name.decode()))
        yield

    def is_theirs(name: str) -> bool:
        return hash_of(name) == author_hash or (any_case and name.lower() == author_id.lower())

    author = thread.space.peek(layout.author_key(author_id), Author)
    word = vote.cast_by(author, thread.muting) if vote else None
    is_counted = vote and vote.standing_of(author_id, word) in ("binding", "unclear")
    updates = _updates_naming(thread, is_theirs)
    for number, update in enumerate(updates):
        steps = transitions.adopt(effects, thread, update, offset, before.timed_at_ms)
        yield from deque(steps, 0) if number else steps  # No commit may come between two changes.
    if is_counted and timers.is_late(before, now_ms):
        # The loss of their voice must not decide a vote that has ended. Its chair has to.
        transitions.set_own_terms(effects, thread, offset, refused=before.refused or [])
    for update in updates:
        transitions.log_update(effects, thread, update.rank, thread.terms)
    transitions.tidy_updates(effects, thread, before)
    if thread.head.decided:
        decided = orjson.loads(thread.space.get(DECISION_ROW) or b"")
        hashes = {hash_of(name) for name in decision.names_in(decided) if is_theirs(name)}
        if hashes:
            transitions.store_decision(effects, thread, decision.without(decided, hashes), offset)
    effects.announce(thread, quietly=is_repeat)
    transitions.settle(effects, thread, before, offset, now_ms)
    # Their voice goes last, or an earlier stance of theirs would come back for a moment.
    ballots = author.winner, voices.voice_of(thread.space, author, thread.muting), word
    last = {ballot.sort_key for ballot in ballots if ballot}
    for sort_key in sorted(sort_keys, key=lambda key: (key in last, key)):
        effects.append_erasure(author_hash, thread_id=thread.id, comment_id=layout.id_in(sort_key))
        yield


def _updates_naming(thread: Thread, is_erased: Callable[[str], bool]) -> list[Update]:
    """Gives, for each update in force that names an erased author, one that beats it and does not."""
    ranks = {terms.owner_of(thread.terms, name) for name in ("voters", "proposer")}
    updates = []
    for rank in sorted(filter(None, ranks)):
        fields = terms.values_of(thread.space, thread.terms, thread.terms.owners[rank])
        if (nameless := with_stand_ins(fields, is_erased)) != fields:
            updates.append(Update(thread.id, layout.next_rank(bytes.fromhex(rank)).hex(), nameless))
    return updates


def with_stand_ins(fields: dict[str, Any], is_erased: Callable[[str], bool]) -> dict[str, Any]:
    """Replaces erased authors' names in an update's fields, and keeps the number of voters as it is."""

    def shown(name: str) -> str:
        return terms.stand_in_for(name) if is_erased(name) else name

    named: dict[str, Any] = {}
    if fields.get("voters"):
        named["voters"] = sorted(set(map(shown, fields["voters"])))
    if fields.get("proposer"):
        named["proposer"] = shown(fields["proposer"])
    return fields | named


def drop_spent_note(effects: Effects, thread: Thread, event: AuthorErased) -> bool:
    """Removes a deferred version that is outranked, in place of step 4, and says so.

    That must not raise the revision: a store that was away still has the notes that its successor resumed.
    """
    note = event.comment_id or ""
    if not (note.startswith(layout.DEFERRED) and (row := thread.stored(note))):
        return False
    name = note.partition(":")[2]
    if is_spent := thread.loses(Fact(thread.id, name, row[:RANK_BYTES], None), thread.stored(name)):
        effects.delete_fact(*thread.remove(note, row))
        effects.save(thread)
    return is_spent


def in_comment(thread: Thread, event: AuthorErased) -> Fact | None:
    """Gives the fact of step 4, if the comment is still that author's."""
    name = event.comment_id or ""
    comment = layout.comment_in(stored := thread.stored(name))
    is_theirs = comment and hash_of(comment.author_id).hex() == event.author_hash
    return comments.erased_version(thread.id, name, stored[:RANK_BYTES]) if is_theirs else None


def unless_erased(effects: Effects, thread: Thread, fact: Fact, offset: int, logged_ms: int) -> Fact:
    """Gives the fact, or an empty one if its author was erased earlier in the log."""
    author_id = fact.comment.author_id if fact.comment else None
    if author_id is None or (since := effects.erased.since(author_id, effects.changes)) is None:
        return fact
    if offset > since.offset and not (thread.vote and 0 < logged_ms < since.time_ms):
        return comments.erased_version(thread.id, fact.comment_id, fact.rank)
    # It was logged ahead of the erasure, here or on another partition, and so it counts first.
    effects.append_erasure(hash_of(author_id), thread_id=thread.id)
    return fact


def without_erased_names(effects: Effects, update: Update, offset: int) -> Update:
    def is_erased(name: str) -> bool:
        since = effects.erased.since(name, effects.changes)
        return since is not None and offset > since.offset

    return (
        update._replace(fields=with_stand_ins(update.fields, is_erased)) if effects.erased.has_any else update
    )


def hash_in(value: bytes | None) -> bytes | None:
    """Gives the author's hash, if this input record is step 2 of an erasure."""
    if value and b"author.erased" in value:
        with suppress(BadEvent):
            if isinstance(event := decode_comment(value), AuthorErased) and event.thread_id is None:
                return bytes.fromhex(event.author_hash)
    return None
