"""Says where a thread stands in each of the orders in which threads are listed."""

from typing import Literal, get_args

from ayes.core.rules import Rules
from ayes.core.state.catalog import Listing, rising
from ayes.core.threads.layout import time_in
from ayes.core.threads.thread import Thread

Sort = Literal["id", "activity", "size", "split", "deadline"]
VoteState = Literal["none", "open", "decided"]

ORDERS: dict[Sort, int] = {sort: number for number, sort in enumerate(get_args(Sort), 1)}

_LAST = "z"
_PRECISION = 10**12


def group_of(status: str, vote: VoteState) -> str:
    return f"{status} {vote}"


def listing_of(thread: Thread, rules: Rules) -> Listing:
    head, tally, terms = thread.head, thread.head.score.tally, thread.terms
    weight, margin = tally.weight_for + tally.weight_against, abs(tally.weight_for - tally.weight_against)
    active_at = time_in(head.timeline[-1]) if head.timeline else None
    if thread.vote and terms.timed_at_ms:  # A vote that has just opened may have no comment yet.
        active_at = max(active_at or 0, terms.timed_at_ms * 1000)
    return (
        group_of(thread.status(rules), "open" if thread.vote else "decided" if head.decided else "none"),
        "",
        _LAST if active_at is None else rising(-active_at),
        rising(-head.comments),
        rising(margin * _PRECISION // weight) + rising(-tally.deciding) if weight else _LAST,
        rising(terms.deadline) if thread.vote and terms.deadline is not None else _LAST,
        terms.title,
    )
