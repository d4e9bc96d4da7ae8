"""Keeps a thread's score over time, as what each span of `created_at` adds to the totals.

Spans are a power of two wide and start at its multiples, so the order of events cannot move them. Only those
with a comment count, so one comment with a stray date does not flatten the rest.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import orjson

from ayes.core.rules import Rules
from ayes.core.state import ordered
from ayes.core.state.job import Steps
from ayes.core.state.ordered import Ordered
from ayes.core.state.workspace import Workspace
from ayes.core.threads import score, voices
from ayes.core.threads.layout import END, SPAN, Author, Ballot, Span, iso_time, sort_key_of, time_in
from ayes.core.threads.voices import Muting, VoiceChange

POINTS = 200
# Finer than is shown, so that a thread can halve or double before its index must be built again.
SPANS_BUILT = 4 * POINTS


class History:
    """One thread's spans. `shape` is kept in its Head: their width as a power of 2, and their number."""

    def __init__(self, space: Workspace, shape: list[int], muting: Muting) -> None:
        self._space, self._shape, self._muting = space, shape, muting

    def is_fine_enough(self) -> bool:
        shift, spans = self._shape
        return spans > POINTS or not shift

    def build(self, timeline: Ordered) -> Steps:
        space = self._space
        for name, _ in space.each(SPAN):
            space.drop(SPAN + name)
        sizes = Counter[int]()
        for sort_key in ordered.ascending(space, timeline):
            sizes[self._span_of(sort_key)] += 1
            while len(sizes) > SPANS_BUILT:
                self._shape[0] += 1
                sizes = Counter({n >> 1: sizes[n & ~1] + sizes[n | 1] for n in sizes})
            yield
        spans = {number: Span(comments=size) for number, size in sizes.items()}
        for _, author in voices.all_authors(space):
            before = None
            for number in self._spans_with_ballots(author, "", END):
                after = voices.voice_of(space, author, self._muting, self._end(number))
                _count(spans[number], before, after, 1)
                before = after
                yield
            yield
        for number, span in spans.items():
            space.keep(self._key(number), span)
        self._shape[1] = len(spans)

    def count_comment(self, sort_key: str, step: int) -> bool:
        """Adds a comment to its span, or takes it back. Says whether the spans are still few enough."""
        span = self._space.edit(key := self._key(self._span_of(sort_key)), Span)
        self._shape[1] += bool(span.comments + step) - bool(span.comments)
        span.comments += step
        if not span.comments:
            self._space.drop(key)
        return self._shape[1] <= 2 * SPANS_BUILT

    def take_back(self, author: Author, ballot: Ballot) -> list[int]:
        """Takes the author's voice out of the spans that a ballot's coming or going may change.

        Gives those spans, for `apply`. There are none if the ballot is the author's last.
        """
        if ballot.sort_key >= voices.last_ballot(author):
            return []
        own = self._span_of(ballot.sort_key)
        last = voices.overruled_at(self._space, author, ballot, self._muting)
        spans = [own, *self._spans_with_ballots(author, self._end(own), last)]
        self._count_in_spans(author, spans, -1)
        return spans

    def apply(self, change: VoiceChange, author: Author, sort_key: str, spans: list[int]) -> None:
        """Counts the author's voice again, now that the ballot with this sort key has come or gone."""
        if spans:
            self._count_in_spans(author, spans, 1)
        elif change.is_change():
            span = self._space.edit(self._key(self._span_of(sort_key)), Span)
            _count(span, change.before, change.after, 1)

    def _count_in_spans(self, author: Author, spans: list[int], step: int) -> None:
        before = None  # The voice ahead of the first span is left out both times, and so cancels.
        for number in spans:
            after = voices.voice_of(self._space, author, self._muting, self._end(number))
            _count(self._space.edit(self._key(number), Span), before, after, step)
            before = after

    def points(self, timeline: Ordered, rules: Rules) -> Iterator[dict[str, Any]]:
        """Gives the score at the end of each span, after merging spans until there are few enough."""
        rows = [(time_in(name.decode()), orjson.loads(row)) for name, row in self._space.scan(SPAN)]
        shift = self._shape[0]
        while len({start >> shift for start, _ in rows}) > POINTS:
            shift += 1
        sums = Span().values()
        for number, group in groupby(rows, lambda row: row[0] >> shift):
            sums = [*map(sum, zip(sums, *[values for _, values in group], strict=True))]
            total = Span(*sums)
            latest = next(ordered.descending(self._space, timeline, _start(number + 1, shift)))
            yield {
                "at": iso_time(time_in(latest)),
                "comments": total.comments,
                "score": abs(score.net(total.tally)),
                "support_share": score.support_share(total.tally),
                **score.summary(total.tally, rules),
            }

    def _spans_with_ballots(self, author: Author, start: str, last: str) -> Iterator[int]:
        while (sort_key := voices.next_ballot(self._space, author, start)) and sort_key <= last:
            yield (number := self._span_of(sort_key))
            start = self._end(number)

    def _span_of(self, sort_key: str) -> int:
        return time_in(sort_key) >> self._shape[0]

    def _end(self, number: int) -> str:
        return _start(number + 1, self._shape[0])

    def _key(self, number: int) -> bytes:
        return SPAN + _start(number, self._shape[0]).encode()


def _count(span: Span, before: Ballot | None, after: Ballot | None, step: int) -> None:
    if before:
        span.tally.count(before.stance, before.weight, -step)
    if after:
        span.tally.count(after.stance, after.weight, step)


def _start(number: int, shift: int) -> str:
    return sort_key_of(number << shift, "")
