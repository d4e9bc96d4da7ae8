"""Puts an update of the terms, or a decision, into its thread, and logs its fact.

A recovery takes the same way, but logs nothing.
"""

from collections import deque
from typing import Any

import orjson

from ayes.core.state import ordered
from ayes.core.state.encoding import to_json
from ayes.core.state.job import Steps
from ayes.core.threads import layout, voices
from ayes.core.threads.effects import Effects
from ayes.core.threads.layout import (
    TERMS_ROW,
    Count,
    Terms,
)
from ayes.core.threads.thread import Thread
from ayes.core.threads.vote import decision, terms
from ayes.core.threads.vote.count import Recount, Vote
from ayes.core.threads.vote.terms import LABELS, Update

_ROWS_PER_UPDATE = 40  # Terms and their outputs take about as much memory until they are committed.
_NAMING = {"voters", "proposer"}


def adopt(effects: Effects, thread: Thread, update: Update, offset: int, timed_at_ms: int) -> Steps:
    """Merges an update into the terms, and counts the vote again if that could differ.

    It only reads until its last step, so the thread may be stored, or the worker may die, between any two.
    """
    space, head, before, old = thread.space, thread.head, thread.terms, thread.vote
    won = terms.fields_won(before, update)
    after = terms.merged(before, update.rank, won, offset, timed_at_ms)
    decided = head.decided
    if "opens_at" in won and (latest := thread.decision(head.decisions)):
        decided = None if decision.opens_after(after.opens_at, latest) else decision.summary(latest)
    vote = Vote(space, after, Count()) if after.rule and not decided else None
    needs_recount = vote and not (old and vote.counts_alike(old) and "voters" not in won)
    listed = (
        terms.stored_voters(space) if before.voters and (needs_recount or won.keys() & _NAMING) else set()
    )
    voters = set(won["voters"] or ()) if "voters" in won else listed
    if vote and needs_recount:
        vote.count.voters = None if after.voters is None else len(voters - {vote.excluded})
        recount = Recount(vote)
        recount.vote.voters = terms.by_lower_case(voters)
        for author_id, author in voices.all_authors(space) if head.revision >= 0 else ():
            recount.add(author_id, recount.vote.cast_by(author, thread.muting), 1)
            yield
        vote = recount.finish()
    elif vote and old:
        vote.count = old.count
    if old and (needs_recount or not vote):
        _forget_unclear(thread, old)
    if won.keys() & _NAMING:
        terms.replace_voters(space, listed, voters)
        old_names, new_names = {*listed, before.proposer or ""}, {*voters, after.proposer or ""}
        effects.relink(thread, old_names - {""}, new_names - {""})
    if won.keys() & set(terms.FIELDS) - LABELS:
        head.has_voice_index = False
    space.keep(TERMS_ROW, after)
    thread.terms, head.has_terms, head.revision = after, True, max(head.revision, offset)
    thread.set_vote(vote)
    head.decided = decided
    effects.store.totals.open_votes += bool(vote) - bool(old)
    effects.extra_rows += _ROWS_PER_UPDATE


def set_own_terms(effects: Effects, thread: Thread, offset: int, **fields: Any) -> None:
    """Sets fields of the terms that are Ayes's own. None of them needs a recount."""
    take_own(effects, thread, terms.own_update(thread.id, offset, **fields), offset)


def take_own(effects: Effects, thread: Thread, update: Update, offset: int) -> None:
    if terms.fields_won(before := thread.terms, update):
        deque(adopt(effects, thread, update, offset, before.timed_at_ms), 0)
        log_update(effects, thread, update.rank, before)


def log_update(effects: Effects, thread: Thread, rank: str, before: Terms) -> None:
    """Logs the fact of an update that has been adopted."""
    _log_fact(effects, thread, rank)
    tidy_updates(effects, thread, before)
    effects.publish(thread)


def _log_fact(effects: Effects, thread: Thread, rank: str) -> None:
    content = terms.fact_content(thread.space, thread.terms, rank)
    effects.log_fact(layout.terms_fact_key(thread.key, rank), thread.terms.offset, content)


def tidy_updates(effects: Effects, thread: Thread, before: Terms) -> None:
    """Deletes the updates that are left with no field, and rewrites those that have lost people's names."""
    for rank, names in sorted(before.owners.items()):
        if (left := thread.terms.owners.get(rank)) is None:
            effects.delete_fact(layout.terms_fact_key(thread.key, rank))
        elif _NAMING.intersection(names).difference(left):
            _log_fact(effects, thread, rank)


def store_decision(effects: Effects, thread: Thread, decided: dict[str, Any], offset: int) -> None:
    """Publishes a decision, or a copy of it that names fewer authors, and logs its fact."""
    effects.send(thread, message := to_json(decided))
    effects.log_fact(layout.decision_fact_key(thread.key, decided), offset, message)
    adopt_decision(effects, thread, message, offset)
    effects.publish(thread)


def adopt_decision(effects: Effects, thread: Thread, message: bytes, offset: int) -> None:
    """Makes a decision the thread's, unless it has a copy that names fewer authors."""
    head, decided = thread.head, orjson.loads(message)
    number = decided.get("number", 1)
    if held := thread.decision(number):
        if decision.precedence(held) == decision.precedence(decided):
            return
        loser = min(held, decided, key=decision.precedence)
        effects.delete_fact(layout.decision_fact_key(thread.key, loser))
        if loser is decided:
            return
    names = decision.names_in(held) if held else set()
    effects.put_named(thread, layout.decision_key(number), message, names, decision.names_in(decided))
    head.revision = max(head.revision, offset)
    if number > head.decisions or (number == head.decisions and head.decided):
        if thread.vote:
            _forget_unclear(thread, thread.vote)
            effects.store.totals.open_votes -= 1
        thread.set_vote(None)
        head.decisions, head.decided = number, decision.summary(decided)


def _forget_unclear(thread: Thread, vote: Vote) -> None:
    """Empties a count's set of unclear authors, which may have rows of its own."""
    while names := vote.count.unclear_ids:
        ordered.remove(thread.space, names, names[-1])
