"""The long work that a comment can call for.

Mostly it is a recount of the bare +1s under it, when it starts or stops objecting, or becomes unclear.
"""

from collections import Counter
from itertools import chain

from ayes.core.state import ordered
from ayes.core.state.job import Steps
from ayes.core.threads import layout, score, timeline
from ayes.core.threads.comments import Fact
from ayes.core.threads.layout import Assents, Author, Ballot
from ayes.core.threads.thread import Thread
from ayes.core.threads.voices import voice_of
from ayes.core.threads.vote.count import Recount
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

    def new_muting(comment_id: str) -> Reason | None:
        return muted if comment_id in parents else thread.muting(comment_id)

    for author_id in sorted(author_ids):
        author = space.peek(layout.author_key(author_id), Author)
        for muting, step in ((thread.muting, -1), (new_muting, 1)):
            if voice := voice_of(space, author, muting):
                changes[voice.stance, voice.weight, voice.group, voice.basis] += step
            if vote:
                vote.add(author_id, vote.vote.cast_by(author, muting), step)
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
    space, unread = thread.space, list(parents)
    while unread:
        assents = space.peek(layout.assents_key(unread.pop()), Assents)
        for author_id, sort_key in ordered.ascending(space, assents.replies):
            author_ids.add(author_id)
            reply = layout.id_in(sort_key)
            has_replies = reply not in parents and space.peek(layout.assents_key(reply), Assents).replies
            if has_replies and not thread.muting_by(reply)[0]:
                parents.add(reply)
                unread.append(reply)
            yield
