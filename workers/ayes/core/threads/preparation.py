"""The long work that a comment can call for.

Mostly it is a recount of the bare +1s under it, when it starts or stops objecting, or becomes unclear.
"""

from collections import Counter
from functools import cache
from itertools import chain

from ayes.core.state import ordered
from ayes.core.state.job import Steps
from ayes.core.threads import layout, score, timeline
from ayes.core.threads.comments import Fact
from ayes.core.threads.layout import ASSENTS, AUTHOR, Assents, Author, Ballot
from ayes.core.threads.thread import Thread
from ayes.core.threads.voices import Muting, voice_of
from ayes.core.threads.vote.count import Recount
from ayes.core.threads.vote.terms import by_lower_case, stored_voters
from ayes_schemas.votes import Reason


def preparation(thread: Thread, fact: Fact) -> Steps | None:
    """Gives the long work that must come before a winning fact is put in place, if there is any."""
    recounting = _recount(thread, fact) if thread.head.assents else None
    if timeline.is_running_out(thread.head):
        return chain(timeline.build(thread.space, thread.head), recounting or ())
    return recounting


def _recount(thread: Thread, fact: Fact) -> Steps | None:
    parent_id = layout.subject_of(fact.comment_id)
    assents = thread.space.view(layout.assents_key(parent_id), Assents)
    if not assents.replies:
        return None
    muted, above = thread.muting_by(parent_id, fact)
    seen = {parent_id}  # Nothing keeps a sender from making replies go round in a circle.
    while above and above not in seen:
        seen.add(above)
        muted, above = thread.muting_by(above)
    return None if muted == assents.muted else _mute(thread, parent_id, muted)


def _mute(thread: Thread, parent_id: str, muted: Reason | None) -> Steps:
    """Only reads until its last step, so the thread may be stored between any two."""
    space, head = thread.space, thread.head
    parents, author_ids = {parent_id}, set[str]()
    yield from _find_assents(thread, parents, author_ids)
    vote = Recount(thread.vote) if thread.vote else None
    changes: Counter[tuple[str, int, str | None, int]] = Counter()
    old_muting: Muting = cache(thread.muting)

    def new_muting(comment_id: str) -> Reason | None:
        return muted if comment_id in parents else old_muting(comment_id)

    def count(author_id: str, author: Author, muting: Muting, step: int) -> None:
        if voice := voice_of(space, author, muting):
            changes[voice.stance, voice.weight, voice.group, voice.basis] += step
        if vote:
            vote.add(author_id, vote.vote.cast_by(author, muting), step)

    if vote and (thread.terms.voters or 0) < len(author_ids):  # Then the list is the less to read.
        vote.vote.voters = by_lower_case(stored_voters(space))
    for author_id, author in space.peek_all(AUTHOR, author_ids, Author, head.participants):
        if author:
            count(author_id, author, old_muting, -1)
            count(author_id, author, new_muting, 1)
        yield
    # Gains go first, so that no group's size passes below 0. No block changes: text cannot lift one.
    for like, number in changes.most_common():
        if number:
            score.count(space, head.score, "", Ballot("", *like), number)
    for comment_id in parents:
        space.edit(layout.assents_key(comment_id), Assents).muted = muted
    if vote:
        thread.set_vote(vote.finish())
    head.has_voice_index, head.history = False, None


def _find_assents(thread: Thread, parents: set[str], author_ids: set[str]) -> Steps:
    """Adds the authors of the bare +1s under these comments, and those +1s that have their own."""
    space, level = thread.space, set(parents)
    while level:
        replies = set()
        for comment_id, assents in space.peek_all(ASSENTS, level, Assents, thread.head.assents):
            if assents and assents.replies and (comment_id in parents or not thread.muting_by(comment_id)[0]):
                parents.add(comment_id)
                for author_id, sort_key in ordered.ascending(space, assents.replies):
                    author_ids.add(author_id)
                    replies.add(layout.id_in(sort_key))
                    yield
            yield
        level = replies - parents
