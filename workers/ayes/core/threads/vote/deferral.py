"""Keeps what was logged after a vote's end out of its count, until the decision."""

from ayes.core.threads import layout
from ayes.core.threads.comments import Fact
from ayes.core.threads.effects import Effects
from ayes.core.threads.layout import (
    COMMENT,
    DEFERRED,
    READ,
    REFUSED,
    RULED,
    Assents,
    Author,
)
from ayes.core.threads.thread import Thread
from ayes.core.threads.vote import timers
from ayes.core.threads.vote.count import Vote
from ayes_schemas.comments import CommentResumed


def must_wait(thread: Thread, fact: Fact, stored: bytes, logged_ms: int, is_resumed: bool = False) -> bool:
    """Says whether a comment's fact came after the vote ended, and is to be kept out of its count."""
    vote, terms, name, comment = thread.vote, thread.terms, fact.comment_id, fact.comment
    if not vote:
        return False
    if not timers.is_late(terms, logged_ms):
        # A hold that began in time keeps the vote open for what was missed, not for second thoughts.
        was_held = is_resumed or (terms.hold and terms.timed_at_ms * 1000 <= (terms.deadline or 0))
        return bool(was_held) and _lifts_late(thread, fact, stored, logged_ms)
    if thread.loses(fact, stored):
        return False
    if layout.kind_of(name) == READ:
        return False  # It cannot change the result.
    if vote.state() != "waiting":
        return True
    if layout.kind_of(name) == RULED:
        subject = layout.subject_of(name)
        ruled = layout.comment_in(max(thread.stored(subject), thread.stored(subject + REFUSED)))
        return not (ruled and _is_unclear(thread, vote, ruled.author_id))
    # This may last for days, so the score takes what the vote waits for, and what cannot change its count.
    authors = {version.author_id for version in (comment, layout.comment_in(stored)) if version}
    may_mend = len(authors) == 1 and (thread.stored(name + REFUSED) or (comment and comment.is_clear))
    if may_mend and _is_unclear(thread, vote, authors.pop()):
        return False
    has_assents = thread.space.view(layout.assents_key(name.removesuffix(REFUSED)), Assents).replies
    return (
        bool(stored or has_assents) or not comment or layout.sort_key_of(comment.created_us, "") < vote.before
    )


def _lifts_late(thread: Thread, fact: Fact, stored: bytes, logged_ms: int) -> bool:
    """Says whether a fact deletes or edits an objection after the deadline."""
    deadline = thread.terms.deadline
    if deadline is None or (logged_ms - timers.GRACE_MS) * 1000 <= deadline or thread.loses(fact, stored):
        return False
    earlier = layout.comment_in(stored)
    is_dated_late = not fact.comment or layout.changed_at(fact.rank) > deadline
    return bool(earlier and earlier.objects and not earlier.is_doubtful and is_dated_late)


def _is_unclear(thread: Thread, vote: Vote, author_id: str) -> bool:
    author = thread.space.view(layout.author_key(author_id), Author)
    return vote.standing_of(author_id, vote.cast_by(author, thread.muting)) == "unclear"


def resume_deferred(effects: Effects, thread: Thread) -> None:
    """Appends a record for each deferred fact and erasure, so that it is judged again at its own offset."""
    for name, _ in thread.space.each(COMMENT + DEFERRED.encode()) if thread.head.deferred else ():
        comment_id, logged_ms = layout.split_deferred(name.decode())
        effects.append(CommentResumed(thread_id=thread.id, comment_id=comment_id, logged_at_ms=logged_ms))
    for author_hash in thread.terms.erasing or ():
        effects.append_erasure(bytes.fromhex(author_hash), thread_id=thread.id)
