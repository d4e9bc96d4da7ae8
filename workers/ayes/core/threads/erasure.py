"""Erases an author. The work is handed down through the log, in ever narrower author.erased records:

1. author.deleted, wherever it lands, has one sent to every partition.
2. A partition empties the author's comments from there on, and appends one for each thread that names them.
3. A thread takes their name off its terms, its record and its decisions, and appends one for each of their
   comments and rulings.
4. A comment is emptied. A ruling stays, with a stand-in for the name.

So each change has an offset of its own, as a delete has, and a crash can only repeat a step.
"""

import heapq
from collections import deque
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from itertools import groupby, islice

from ayes.core.state.encoding import length_prefixed, split_prefixed
from ayes.core.state.job import Steps
from ayes.core.state.rows import Rows
from ayes.core.threads import comments, layout, voices
from ayes.core.threads.comments import Fact
from ayes.core.threads.effects import Effects, record_of
from ayes.core.threads.layout import (
    AUTHOR,
    COMMENT,
    COMMENTED,
    DETAIL,
    HEAD,
    NAMED_IN_ROW,
    NAMED_IN_TERMS,
    RANK_BYTES,
    Author,
    hash_of,
    stand_in_for,
)
from ayes.core.threads.record import archive
from ayes.core.threads.store import linked_threads
from ayes.core.threads.thread import Thread
from ayes.core.threads.vote import decision, storing, terms, timers, transitions
from ayes.core.threads.vote.terms import Update
from ayes_schemas import BadEvent
from ayes_schemas.comments import AuthorDeleted, AuthorErased
from ayes_schemas.decoding import decode_comment

THREADS_AT_ONCE = 1000
LINKS_AT_ONCE = 2000

_LINKS = COMMENTED, NAMED_IN_TERMS, NAMED_IN_ROW


def in_partitions(effects: Effects, event: AuthorDeleted | AuthorErased, offset: int, now_ms: int) -> None:
    """Takes step 1 or step 2."""
    if isinstance(event, AuthorDeleted):
        effects.changes.broadcasts.append(record_of(AuthorErased(author_hash=hash_of(event.author_id).hex())))
        return
    author_hash = bytes.fromhex(event.author_hash)
    effects.store.totals.erasures += effects.erased.add(author_hash, offset, now_ms, effects.changes)
    find_threads(effects, author_hash, event.after)


def _link_more_authors(effects: Effects) -> None:
    """Links some of the authors who came before the partition's first erasure, which most never have.

    It does a bounded part at once, and not steps. A task would hold up the next erasure, and then comments
    that were logged after that one could overtake it.
    """
    totals, linked = effects.store.totals, 0
    for thread in effects.store.edited.values():
        for name in thread.space.unflushed(AUTHOR):
            thread.space.link(COMMENTED + hash_of(name.decode()), True)
    for thread_id, author_id in islice(_authors(effects.store.rows, totals.linked_up_to), LINKS_AT_ONCE):
        if author_id:
            effects.changes.rows[COMMENTED + hash_of(author_id) + DETAIL + length_prefixed(thread_id)] = b"1"
        totals.linked_up_to, linked = [thread_id, author_id], linked + 1
    effects.extra_rows += linked
    if linked < LINKS_AT_ONCE:
        totals.has_author_links, totals.linked_up_to = True, None


def _authors(rows: Rows, after: list[str] | None) -> Iterator[tuple[str, str]]:
    """Gives each stored thread with each of its authors, and first with "", in case it has none."""
    last_thread, last_author = after or ("", "")
    for key, _ in rows.scan(HEAD, length_prefixed(last_thread)):
        thread_id, prefix = split_prefixed(key[len(HEAD) :])[0], DETAIL + key[len(HEAD) :] + AUTHOR
        if thread_id != last_thread:
            yield thread_id, ""
        for row, _ in rows.scan(prefix, last_author.encode() + b"\0" if thread_id == last_thread else b""):
            yield thread_id, row[len(prefix) :].decode()


def find_threads(effects: Effects, author_hash: bytes, after: str | None = None) -> None:
    """Appends step 3 for the next threads that name the author."""
    if not effects.store.totals.has_author_links:
        _link_more_authors(effects)
    if not effects.store.stored_totals.has_author_links:
        effects.append_erasure(author_hash)  # which comes back once those links are stored
        return
    for thread in effects.store.edited.values():
        if any(thread.space.has_new_link(tag + author_hash) for tag in _LINKS):
            effects.append_erasure(author_hash, thread_id=thread.id)
    scans = (linked_threads(effects.store.rows, tag + author_hash, after) for tag in _LINKS)
    found = [name for name, _ in islice(groupby(heapq.merge(*scans, key=length_prefixed)), THREADS_AT_ONCE)]
    for thread_id in found:
        effects.append_erasure(author_hash, thread_id=thread_id)
    if len(found) == THREADS_AT_ONCE:
        effects.append_erasure(author_hash, after=found[-1])


def must_wait(thread: Thread, now_ms: int) -> bool:
    """Says whether the thread's vote has ended and is about to be decided."""
    return bool(thread.vote and timers.is_late(thread.terms, now_ms) and thread.vote.state() != "waiting")


def postpone(effects: Effects, thread: Thread, event: AuthorErased, offset: int, now_ms: int) -> None:
    """Puts step 3 or 4 off until the decision."""
    before = thread.terms
    erasing = sorted({*(before.erasing or ()), event.author_hash})
    storing.set_own_terms(effects, thread, offset, erasing=erasing)
    transitions.settle(effects, thread, before, offset, now_ms)


def in_thread(effects: Effects, thread: Thread, event: AuthorErased, offset: int, now_ms: int) -> Steps:
    """Takes step 3."""
    before, is_repeat, vote = thread.terms, offset == thread.head.revision, thread.vote
    author_hash, author_id, any_case, sort_keys = bytes.fromhex(event.author_hash), "", False, []
    named = {thread.terms.proposer or "", *terms.stored_voters(thread.space)}
    named.update(*(archive.names_in(entry) for _, entry in archive.entries(thread)))
    lower_case = {name.lower() for name in named if hash_of(name) == author_hash}
    for name, row in thread.space.each(COMMENT):
        comment = layout.comment_in(row)
        if comment and comment.ignore_case and comment.author_id.lower() in lower_case:
            other = hash_of(comment.author_id)
            if other != author_hash and effects.erased.since(comment.author_id, effects.changes) is None:
                # They comment under another spelling of their id, whose erasure will do all of this.
                return effects.changes.broadcasts.append(record_of(AuthorErased(author_hash=other.hex())))
        if comment and author_hash in map(hash_of, comment.names()):
            if hash_of(comment.author_id) == author_hash:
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
        steps = storing.adopt(effects, thread, update, offset, before.timed_at_ms)
        yield from deque(steps, 0) if number else steps  # No commit may come between two changes.
    if is_counted and timers.is_late(before, now_ms):
        # The loss of their voice must not decide a vote that has ended. Its chair has to.
        storing.set_own_terms(effects, thread, offset, refused=before.refused or [])
    for update in updates:
        storing.log_update(effects, thread, update.rank, thread.terms)
    storing.tidy_updates(effects, thread, before)
    stand_in = layout.ERASED_NAME + event.author_hash  # the same as in their comments, whatever the spelling
    for key, entry in archive.entries(thread):
        if (copy := archive.renamed(entry, lambda name: stand_in if is_theirs(name) else name)) is not entry:
            archive.store(effects, thread, key, copy)
    for decided in filter(None, map(thread.decision, range(1, thread.head.decisions + 1))):
        hashes = {hash_of(name) for name in decision.names_in(decided) if is_theirs(name)}
        if hashes:
            storing.store_decision(effects, thread, decision.without(decided, hashes), offset)
    effects.announce(thread, quietly=is_repeat)
    transitions.settle(effects, thread, before, offset, now_ms)
    # Their voice goes last, or an earlier stance of theirs would come back for a moment.
    ballots = author.winner, voices.voice_of(thread.space, author, thread.muting), word
    last = {ballot.sort_key for ballot in ballots if ballot}
    for sort_key in sorted(sort_keys, key=lambda key: (key in last, key)):
        if layout.kind_of(comment_id := layout.id_in(sort_key)) == layout.ARCHIVED:
            archive.rename_in_copy(effects, thread, comment_id, shown_without({author_hash}))
        else:
            effects.append_erasure(author_hash, thread_id=thread.id, comment_id=comment_id)
        yield


def _updates_naming(thread: Thread, is_erased: Callable[[str], bool]) -> list[Update]:
    """Gives, for each update in force that names an erased author, one that beats it and does not."""
    ranks = {terms.owner_of(thread.terms, name) for name in ("voters", "proposer")}
    updates = []
    for rank in sorted(filter(None, ranks)):
        fields = terms.values_of(thread.space, thread.terms, thread.terms.owners[rank])
        if (nameless := terms.renamed(fields, lambda n: stand_in_for(n) if is_erased(n) else n)) != fields:
            updates.append(Update(thread.id, layout.next_rank(bytes.fromhex(rank)).hex(), nameless))
    return updates


def in_comment(effects: Effects, thread: Thread, event: AuthorErased) -> Fact | None:
    """Gives the fact of step 4, if the comment still names the author."""
    name = event.comment_id or ""
    row = thread.stored(name)
    fact = Fact(thread.id, name, row[:RANK_BYTES], layout.comment_in(row))
    if row and layout.kind_of(name) == layout.DEFERRED:
        # While another worker had the partition, it may have resumed this note. Then no revision must rise.
        subject, _ = layout.split_deferred(name)
        if thread.loses(Fact(thread.id, subject, fact.rank, None), thread.stored(subject)):
            effects.drop_note(thread, name, row)
            return None
    nameless = comments.without_erased(fact, shown_without({bytes.fromhex(event.author_hash)}))
    return None if nameless is fact else nameless


def shown_without(author_hashes: Set[bytes]) -> Callable[[str], str]:
    """Gives a function that replaces these authors' names with their stand-ins."""
    return lambda name: stand_in_for(name) if hash_of(name) in author_hashes else name


def unless_erased(effects: Effects, thread: Thread, fact: Fact, offset: int, logged_ms: int) -> Fact:
    """Gives the fact, or what takes its place if it names an author who was erased earlier in the log."""
    for name in fact.comment.names() if fact.comment else ():
        if since := effects.erased.since(name, effects.changes):
            if offset > since.offset and not (thread.vote and 0 < logged_ms < since.time_ms):
                fact = comments.without_erased(fact, shown_without({hash_of(name)}))
            else:  # It was logged ahead of the erasure, here or on another partition, and so it counts first.
                effects.append_erasure(hash_of(name), thread_id=thread.id)
    return fact


def without_erased_names(effects: Effects, update: Update, offset: int) -> Update:
    if not effects.erased.has_any:
        return update
    return update._replace(fields=terms.renamed(update.fields, effects.shown_at(offset)))


def hash_in(value: bytes | None) -> bytes | None:
    """Gives the author's hash, if this input record is step 2 of an erasure."""
    if value and b"author.erased" in value:
        with suppress(BadEvent):
            if isinstance(event := decode_comment(value), AuthorErased) and event.thread_id is None:
                return bytes.fromhex(event.author_hash)
    return None
