"""Which of an author's comments is their voice.

A ballot is a live comment with a stance. The latest prevails, unless it is too weak to replace an earlier
one, or is a bare +1 that is muted because it may only second its parent.
"""

from collections.abc import Callable, Iterator

import orjson

from ayes.core.state import ordered
from ayes.core.state.ordered import Ordered
from ayes.core.state.workspace import Workspace
from ayes.core.threads import layout
from ayes.core.threads.layout import (
    AUTHOR,
    END,
    FIELD,
    MARKER,
    MODEL,
    OPINION,
    RANK_BYTES,
    RULING,
    Author,
    Ballot,
    Comment,
)
from ayes_schemas.votes import Reason

# Says why a bare +1 to the comment with this id does not count, or gives None if it does.
Muting = Callable[[str], Reason | None]


class VoiceChange:
    """One author's voice before and after one comment came or went. None is no voice."""

    def __init__(self, author_id: str, before: Ballot | None, after: Ballot | None) -> None:
        self.author_id, self.before, self.after = author_id, before, after

    def is_change(self) -> bool:
        # An edit takes a comment back before it adds the next version, so the same key is the same ballot.
        before, after = self.before, self.after
        if before is None or after is None:
            return before is not after
        return before.sort_key != after.sort_key or before.doubt is not None or after.doubt is not None


def ballot_of(sort_key: str, comment: Comment) -> Ballot:
    """Gives a comment's ballot. A doubtful comment with no stance may have meant opposition."""
    return Ballot(
        sort_key, comment.stance or "oppose", comment.weight, comment.group, comment.basis, comment.draft,
        comment.advisory, comment.seconds, comment.edited_us, comment.ignore_case, comment.unverified,
    )  # fmt: skip


def ballot_at(space: Workspace, sort_key: str) -> Ballot:
    return ballot_of(sort_key, layout.comment_at(space, sort_key))


def replaces(earlier: Ballot, later: Ballot) -> bool:
    """Says whether an author's later ballot takes the place of their earlier one.

    Text never lifts opposition that was given as a field, and an opinion never replaces a firmer voice. A
    model's reading replaces only another.
    """
    if later.basis in (FIELD, RULING) or earlier.basis == MODEL:
        return True
    if later.basis == MODEL:
        return False
    if earlier.basis == FIELD and earlier.stance in ("oppose", "block"):
        return False
    return later.basis == MARKER or earlier.basis == OPINION or earlier.stance == "withdraw"


def voice_of(
    space: Workspace, author: Author, muting: Muting, before: str = END, since: str = ""
) -> Ballot | None:
    """Gives the author's voice, among their ballots whose sort keys are from `since` and below `before`."""
    voice = prevailing(space, author, muting, before, since)
    return None if voice is None or voice.stance == "withdraw" else voice


def prevailing(
    space: Workspace, author: Author, muting: Muting, before: str, since: str = ""
) -> Ballot | None:
    """Gives the same as `voice_of`, or the ballot that withdraws it."""
    winner = author.winner
    if winner is not None and (not since <= winner.sort_key < before or _is_muted(winner, muting)):
        return _find_winner(space, author, muting, before, since) if author.ballots else None
    return winner


def count_comment(space: Workspace, author: Author, sort_key: str, comment: Comment, step: int) -> None:
    """Adds a comment to its author's row if `step` is 1, and takes it back if -1. It must be stored."""
    if comment.is_doubtful:
        ordered.change(space, author.doubts, sort_key, step)
    elif comment.stance is None:
        ordered.change(space, author.remarks, sort_key, step)
    elif step > 0:
        _add_ballot(space, author, ballot_of(sort_key, comment))
    elif author.ballots is None:
        author.winner = None
    else:
        ordered.remove(space, author.ballots[comment.basis], sort_key)
        _reconsider(space, author, sort_key)


def _add_ballot(space: Workspace, author: Author, ballot: Ballot) -> None:
    if author.winner is None:
        author.ballots, author.winner = None, ballot
        return
    is_latest = ballot.sort_key > last_ballot(author)
    ordered.add(space, _ballots(author, ballot.basis)[ballot.basis], ballot.sort_key)
    if not is_latest:
        _reconsider(space, author, ballot.sort_key)
    elif replaces(author.winner, ballot):
        author.winner = ballot


def last_ballot(author: Author) -> str:
    """Gives the sort key of the author's latest ballot, or "" if they have none."""
    if author.winner is None or author.ballots is None:
        return author.winner.sort_key if author.winner else ""
    last = ""
    for keys in author.ballots:
        if keys and keys[-1] > last:
            last = keys[-1]
    return last


def last_comment(author: Author) -> str:
    """Gives the sort key of the author's latest comment of any kind, or "" if they have none."""
    latest: str = max([last_ballot(author), *author.remarks[-1:], *author.doubts[-1:]])
    return latest


def next_ballot(space: Workspace, author: Author, start: str) -> str | None:
    """Gives the sort key of the author's first ballot that is not below `start`."""
    if author.winner is None or author.ballots is None:
        return author.winner.sort_key if author.winner and author.winner.sort_key >= start else None
    firsts = [next(ordered.ascending(space, keys, start), None) for keys in author.ballots]
    return min(filter(None, firsts), default=None)


def overruled_at(space: Workspace, author: Author, ballot: Ballot, muting: Muting) -> str:
    """Gives the sort key from which on a ballot cannot matter: a later one has its basis, or is a field."""
    sets, end = _ballots(author, ballot.basis) if author.winner else None, END
    for basis in {FIELD, ballot.basis}:
        for key in ordered.ascending(space, sets[basis], ballot.sort_key + "\0") if sets else ():
            if basis == FIELD or not _is_muted(ballot_at(space, key), muting):
                end = min(end, key)
                break
    return end


def all_authors(space: Workspace) -> Iterator[tuple[str, Author]]:
    """Gives every author of the thread after their id, in no order."""
    for name, row in space.each(AUTHOR):
        yield name.decode(), Author(*orjson.loads(row))


def muting_by(parent_row: bytes, refusal_row: bytes) -> tuple[Reason | None, str | None]:
    """Says why a bare +1 to a comment does not count. A parent that was never seen mutes nothing.

    If the parent is only a bare +1 itself, it gives the comment above, which then has the answer.
    """
    parent = layout.comment_in(parent_row)
    if is_refused := refusal_row[:RANK_BYTES] > parent_row[:RANK_BYTES]:
        refusal = layout.comment_in(refusal_row)
        if refusal and refusal.ruling:
            parent, is_refused = refusal, False
    if parent and parent.ruling and not parent.ruling.model:
        if parent.ruling.stance == "none" and (parent.objects or parent.is_doubtful):
            return "under_an_unclear_comment", None  # It is no vote, but its +1s may still agree with it.
        parent = parent.as_ruled()
    if parent and parent.objects:
        return "under_an_objection", None
    if is_refused or (parent.is_doubtful if parent else bool(parent_row)):
        return "under_an_unclear_comment", None
    return None, parent.seconds if parent else None


def _is_muted(ballot: Ballot, muting: Muting) -> bool:
    return ballot.seconds is not None and muting(ballot.seconds) is not None


def _ballots(author: Author, basis: int = FIELD) -> list[Ordered]:
    """Gives the sort keys of the author's ballots, in one set for each basis up to this one at least."""
    if author.ballots is None:
        only = author.winner
        author.ballots = [[] for _ in range(only.basis)] + [[only.sort_key]] if only else []
    while len(author.ballots) <= basis:
        author.ballots.append([])
    return author.ballots


def _reconsider(space: Workspace, author: Author, changed: str) -> None:
    winner = author.winner
    # Nothing before a field's stance can matter.
    if not winner or winner.basis != FIELD or changed >= winner.sort_key:
        author.winner = _find_winner(space, author, lambda parent: None, END)


def _find_winner(
    space: Workspace, author: Author, muting: Muting, before: str, since: str = ""
) -> Ballot | None:
    latest = []  # Only the latest ballot of each basis can prevail.
    for keys in filter(None, _ballots(author)):
        for key in ordered.descending(space, keys, before):
            if key < since:
                break
            ballot = ballot_at(space, key)
            if not _is_muted(ballot, muting):
                latest.append(ballot)
                break
    winner = None
    for ballot in sorted(latest, key=lambda ballot: ballot.sort_key):
        if winner is None or replaces(winner, ballot):
            winner = ballot
    return winner
