"""Takes one partition's events, and hands back all that they change."""

from collections.abc import Iterable, Iterator
from typing import Any

from ayes.core.rules import Rules
from ayes.core.state.changes import Changes
from ayes.core.state.job import NO_KEY, Job, Steps, Ticks
from ayes.core.state.rows import KeyValue, Rows
from ayes.core.threads import comments, erasure, layout, purge, recovery, rulings, voices
from ayes.core.threads.comments import Fact
from ayes.core.threads.effects import Effects
from ayes.core.threads.layout import RANK_BYTES, Author
from ayes.core.threads.prefetch import prefetch_keys
from ayes.core.threads.preparation import preparation
from ayes.core.threads.reads.lists import ThreadLists
from ayes.core.threads.reads.queries import ThreadQueries
from ayes.core.threads.record import archive
from ayes.core.threads.thread import Thread
from ayes.core.threads.vote import deferral, terms, transitions
from ayes.core.threads.vote.terms import Update
from ayes_schemas import CommentRuled, ThreadClosed, ThreadDeleted, Topic
from ayes_schemas.comments import AuthorDeleted, AuthorErased, CommentEvent, CommentResumed, ThreadRefresh
from ayes_schemas.decoding import decode_comment_fields
from ayes_schemas.refusals import CommentRefused, TermsRefused, notice_of
from ayes_schemas.terms import ThreadHeld, ThreadTicked

EXTRA_ROWS_PER_COMMIT = 10_000
_UPDATE_BYTES = 8192
_VOTER_BYTES = 64

Decoded = dict[str, Any] | CommentEvent  # A post is left as a dict, which is quicker to make than its model.
Prepared = Fact | Update | CommentEvent


class ThreadProcessor:
    """The Processor of ayes.core.state.job for the comments topic."""

    def __init__(self, rows: Rows, rules: Rules) -> None:
        self._stance_from_text = rules.stance_from_text
        self._effects = Effects(rows, rules)
        self._store = self._effects.store
        self.queries, self.lists = ThreadQueries(self._effects), ThreadLists(self._effects)
        self._events = 0  # since the last drain

    def prepare(self, event: Decoded) -> tuple[Prepared, int]:
        if isinstance(event, dict):
            fact = comments.fact_of_comment(event, self._stance_from_text)
            return fact, len(fact.content)
        if event.type == "comment.posted" or event.type == "comment.edited":
            return self.prepare(vars(event))
        if event.type == "comment.deleted":
            return comments.fact_of_delete(event), 0
        if event.type == "thread.updated":
            return terms.update_of(event), _UPDATE_BYTES + _VOTER_BYTES * len(event.voters or ())
        return event, 0

    def prefetch_keys(self, events: Iterable[Prepared]) -> Iterator[list[bytes]]:
        facts = [event for event in events if isinstance(event, Fact)]
        yield from prefetch_keys(self._store, facts, self._effects.erased.has_any)

    def apply(self, event: Prepared, offset: int, log_time_ms: int) -> Steps | None:
        self._events += 1
        effects = self._effects
        if isinstance(event, Fact):
            return self._on_fact(self._store.find(event.thread_id), event, offset, log_time_ms)
        if isinstance(event, AuthorDeleted) or event.thread_id is None:
            assert isinstance(event, AuthorDeleted | AuthorErased)
            erasure.in_partitions(effects, event, offset, log_time_ms)
            return None
        thread = self._store.find(event.thread_id)
        match event:
            case ThreadDeleted():
                return purge.delete(effects, thread, offset)
            case ThreadRefresh():
                recovery.publish_again(effects, thread, event)
            case ThreadTicked():
                return transitions.on_tick(effects, thread, event, offset, log_time_ms)
            case _ if _is_done_with(thread, offset):
                pass
            case Update():
                update = erasure.without_erased_names(effects, event, offset)
                return transitions.on_update(effects, thread, update, offset, log_time_ms)
            case TermsRefused() if event.number in (None, thread.head.decisions + 1):
                transitions.on_refused_update(effects, thread, event.fields, offset, log_time_ms)
            case ThreadHeld():
                transitions.on_held(effects, thread, offset, log_time_ms)
            case ThreadClosed():
                return transitions.on_close(effects, thread, event, offset, log_time_ms)
            case CommentRefused() if offset < thread.head.revision:
                pass  # It is being read again, and would take its rank and time from later comments.
            case CommentRefused() if fact := _note_of_refusal(thread, event):
                return self._on_fact(thread, fact, offset, log_time_ms)
            case CommentRuled() if fact := rulings.fact_of(event, thread.stored, log_time_ms):
                return self._on_fact(thread, fact, offset, log_time_ms)
            case CommentResumed():
                return self._resume(thread, event, offset, log_time_ms)
            case AuthorErased():
                return self._erase(thread, event, offset, log_time_ms)
            case CommentRuled() | CommentRefused():
                self._on_repeat(thread, offset, log_time_ms)
        return None

    def _erase(self, thread: Thread, event: AuthorErased, offset: int, now_ms: int) -> Steps | None:
        if erasure.must_wait(thread, now_ms):
            erasure.postpone(self._effects, thread, event, offset, now_ms)
        elif event.comment_id is None:
            return erasure.in_thread(self._effects, thread, event, offset, now_ms)
        elif fact := erasure.in_comment(self._effects, thread, event):
            return self._on_fact(thread, fact, offset, now_ms, may_be_late=False)
        else:
            self._on_repeat(thread, offset, now_ms)
        return None

    def _on_repeat(self, thread: Thread, offset: int, now_ms: int) -> None:
        """Takes an event that has no fact to add.

        A crash may have stored its fact, and not the state and the timer that the fact led to.
        """
        if thread.vote:
            transitions.settle(self._effects, thread, thread.terms, offset, now_ms)

    def _on_fact(
        self, thread: Thread, fact: Fact, offset: int, now_ms: int, may_be_late: bool = True
    ) -> Steps | None:
        """Takes a version of a comment, if it is the highest so far."""
        if _is_done_with(thread, offset):
            return None
        effects, stored = self._effects, thread.stored(fact.comment_id)
        if now_ms and fact.dated_us >= (now_ms + 1) * 1000:
            fact = comments.dated_no_later_than(now_ms * 1000, fact, stored)
        if effects.erased.has_any:
            fact = erasure.unless_erased(effects, thread, fact, offset, now_ms)
        if thread.vote and may_be_late and deferral.must_wait(thread, fact, stored, now_ms):
            fact = Fact(thread.id, layout.deferred_id(fact.comment_id, now_ms), fact.rank, fact.comment)
            stored = thread.stored(fact.comment_id)
        if thread.loses(fact, stored):
            self._on_repeat(thread, offset, now_ms)
        elif steps := preparation(thread, fact):
            return self._record_after(steps, thread, fact, stored, offset, now_ms)
        else:
            self._record(thread, fact, stored, offset, now_ms)
        return None

    def _record(self, thread: Thread, fact: Fact, stored: bytes, offset: int, now_ms: int) -> None:
        effects, comment, sources = self._effects, fact.comment, len(thread.touched)
        thread.links_authors = effects.erased.has_any
        if thread.head.decisions:
            archive.keep_comment(effects, thread, fact, offset)
        beaten = thread.put(fact, stored, offset)
        effects.log_fact(
            layout.comment_fact_key(thread.key, fact.comment_id, fact.rank), offset, fact.content
        )
        for key in beaten:
            effects.delete_fact(key)
        effects.extra_rows += max(len(thread.touched) - sources, len(comment.sources) if comment else 0)
        effects.publish(thread)
        if (
            beaten
            or thread.head.assents
            or not comment
            or comment.stance
            or comment.reason
            or thread.head.rulings
        ):
            effects.announce(thread)
            if thread.vote:
                transitions.settle(effects, thread, thread.terms, offset, now_ms)

    def _record_after(
        self, steps: Steps, thread: Thread, fact: Fact, stored: bytes, offset: int, now_ms: int
    ) -> Steps:
        yield from steps
        self._record(thread, fact, stored, offset, now_ms)

    def _resume(self, thread: Thread, event: CommentResumed, offset: int, now_ms: int) -> Steps:
        """Takes a deferred version of a comment, unless it must wait on."""
        name, note = event.comment_id, layout.deferred_id(event.comment_id, event.logged_at_ms)
        if row := thread.stored(note):
            fact = Fact(thread.id, name, row[:RANK_BYTES], layout.comment_in(row))
            if deferral.must_wait(thread, fact, thread.stored(name), event.logged_at_ms, is_resumed=True):
                return
            yield from self._on_fact(thread, fact, offset, now_ms, may_be_late=False) or ()
            self._effects.drop_note(thread, note, row)
        else:
            self._on_repeat(thread, offset, now_ms)

    def restore(self, key: str, facts: Iterable[KeyValue]) -> Steps:
        return recovery.restore(self._effects, self._store.find(key), facts)

    def is_full(self) -> bool:
        return self._effects.extra_rows > EXTRA_ROWS_PER_COMMIT

    def build_outputs(self) -> Steps:
        return self._effects.build_outputs()

    def drain(self) -> Changes:
        """Gives one score for each thread that changed, and every citation row that was touched."""
        changes, misses = self._effects.drain(), min(self._store.misses, self._events)
        changes.counts["cache_misses",] = misses
        changes.counts["cache_hits",] = self._events - misses
        self._events = self._store.misses = 0
        return changes

    def tick(self, now_ms: int) -> Ticks:
        timers, open_votes = self._effects.timers, self._store.totals.open_votes
        records = timers.ring(now_ms)
        return Ticks(records, self.next_due(), open_votes, timers.overdue(now_ms), now_ms + 1)

    def next_due(self) -> int | None:
        return self._effects.timers.timers.next_due()


def _is_done_with(thread: Thread, offset: int) -> bool:
    """Says whether to skip an event. One that lies before a stored fact was judged under other terms."""
    head = thread.head
    return head.deleted or (head.has_terms and offset < head.revision)


def _note_of_refusal(thread: Thread, event: CommentRefused) -> Fact | None:
    """Makes the note of a refused event, filling in its gaps from the thread. It needs an author."""
    stored = thread.stored(layout.stored_id(event.comment_id))
    earlier = layout.comment_in(stored)
    if not (author_id := event.author_id or (earlier.author_id if earlier else None)):
        return None
    if event.created_at:
        created_us = layout.microseconds(event.created_at)
    elif earlier:
        created_us = earlier.created_us
    else:  # It must count as their latest word, and as one that was in time.
        latest = voices.last_comment(thread.space.view(layout.author_key(author_id), Author))
        created_us = max(layout.time_in(latest) + 1 if latest else 0, thread.terms.opens_at or 0)
        created_us = min(created_us, thread.terms.deadline or created_us)
    return comments.fact_of_refusal(event, author_id, created_us, stored)


def _key_of(event: Decoded) -> str:
    return (event["thread_id"] if isinstance(event, dict) else event.thread_id) or NO_KEY


THREADS = Job(
    Topic.COMMENTS, decode_comment_fields, _key_of, ThreadProcessor, recovery.refreshes, notice_of=notice_of
)
