"""Finds a partition's threads in the local rows, and keeps the most recent ones in memory."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import astuple

import orjson

from ayes.core.rules import Rules
from ayes.core.state.catalog import Catalog, Listing
from ayes.core.state.encoding import length_prefixed, split_prefixed, to_json
from ayes.core.state.job import Steps
from ayes.core.state.rows import Rows
from ayes.core.threads.layout import CATALOG, DETAIL, TOTALS, Totals
from ayes.core.threads.reads.listing import listing_of
from ayes.core.threads.thread import Thread

CACHED_THREADS = 4096
TERMS_WEIGHT = 3  # how many more places a thread with terms takes


def linked_threads(rows: Rows, link: bytes, after: str | None = None) -> Iterator[str]:
    """Gives the threads that have a link from an author or a source: shorter ids first, then in order.

    A thread comes once for each of its rows that has the link.
    """
    prefix, start = link + DETAIL, b"" if after is None else length_prefixed(after) + b"\xff"
    for key, _ in rows.scan(prefix, start):
        yield split_prefixed(key[len(prefix) :])[0]


def stored_totals(rows: Rows) -> Totals:
    return Totals(*orjson.loads(rows.get(TOTALS) or b"[]"))


class ThreadStore:
    def __init__(self, rows: Rows, rules: Rules) -> None:
        self.cache: OrderedDict[str, Thread] = OrderedDict()
        self.edited: dict[str, Thread] = {}  # The rows do not have their changes yet.
        self.totals = stored_totals(rows)
        self.misses = 0
        self._with_terms: set[str] = set()  # of those in the cache
        self.stored_totals = stored_totals(rows)  # as of the last commit
        self.rows, self._rules = rows, rules
        self.catalog = Catalog(rows, CATALOG, self._listing)
        self.to_list: list[str] = []  # threads whose listings may have changed while they have not
        self.thresholds = f"{rules.min_voices} {rules.consensus_share} {rules.leaning_share}"
        if self.totals.listed_under != self.thresholds:
            self.totals.listed_under = self.thresholds if self.totals.listed_under is None else ""

    def find(self, thread_id: str) -> Thread:
        """Gives the thread, which is empty if it has had no event."""
        if thread := self.edited.get(thread_id):
            return thread
        if thread := self.cache.get(thread_id):
            self.cache.move_to_end(thread_id)
            return thread
        self.misses += 1
        thread = self.cache[thread_id] = Thread(self.rows, thread_id)
        if thread.head.revision >= 0:
            thread.announced = thread.summary(self._rules)
        if thread.head.has_terms:
            self._with_terms.add(thread_id)
        return thread

    def flush(self, rows: dict[bytes, bytes | None]) -> Steps:
        for thread in self.edited.values():
            thread.flush(rows)
            if thread.head.has_terms:
                self._with_terms.add(thread.id)
            yield
        self.cache.update(self.edited)  # A task's thread may have been dropped, or loaded a second time.
        known = [name for name, thread in self.edited.items() if thread.is_known]
        yield from self.catalog.update([*self.to_list, *known], rows)
        self.edited, self.to_list = {}, []
        if self.totals != self.stored_totals:
            rows[TOTALS] = to_json(values := astuple(self.totals))
            self.stored_totals = Totals(*values)
        while len(self.cache) + TERMS_WEIGHT * len(self._with_terms) > CACHED_THREADS:
            self._with_terms.discard(self.cache.popitem(last=False)[0])

    def _listing(self, thread_id: str) -> Listing:
        return listing_of(self.cache.get(thread_id) or Thread(self.rows, thread_id), self._rules)
