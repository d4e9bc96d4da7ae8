"""Lists, searches and counts the threads of one partition."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, get_args

from ayes.core.state.catalog import Place, by_id
from ayes.core.state.job import NotReady
from ayes.core.threads.effects import Effects
from ayes.core.threads.layout import cited_link
from ayes.core.threads.reads.indexing import list_anew
from ayes.core.threads.reads.listing import ID_TEXT, ORDERS, TITLE_TEXT, Sort, VoteState, group_of
from ayes.core.threads.store import linked_threads
from ayes.core.threads.thread import Thread
from ayes_schemas.scores import Status


class ThreadLists:
    """Reads the partition's catalog of threads.

    `places` and `totals` raise NotReady while it must be rebuilt.
    """

    def __init__(self, effects: Effects) -> None:
        self._effects, self._store, self._catalog = effects, effects.store, effects.store.catalog

    def places(
        self, sort: Sort | None, status: str | None, vote: VoteState | None, search: str | None, after: str
    ) -> Iterable[Place]:
        """Returns the position and id of each thread that passes the filters.

        A search with no `sort` gives the threads in the order of the text that matched.
        """
        self._check_statuses()
        groups = _groups(status, vote)
        if not search:
            return self._catalog.scan(ORDERS[sort or "id"], groups, after)
        if not sort:
            return self._found(search.casefold(), groups, after)
        return self._catalog.sort(self._found(search.casefold(), groups, ""), ORDERS[sort], after)

    def totals(self, vote: VoteState | None) -> dict[str, int]:
        """Counts the threads that have each status."""
        self._check_statuses()
        sizes = self._catalog.totals()
        return {status: sum(sizes[group] for group in _groups(status, vote)) for status in get_args(Status)}

    def citing(self, source: str, after: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yields the position of each thread that cites the source, and the source's row in that thread."""
        rows = self._store.rows
        for thread_id in linked_threads(rows, cited_link(source.encode()), after):
            if not (thread := Thread(rows, thread_id)).head.deleted:
                about = {"title": thread.terms.title, "status": thread.status(self._effects.rules)}
                yield by_id(thread_id), thread.cited(source) | about

    def _found(self, prefix: str, groups: set[str], after: str) -> Iterator[Place]:
        """Yields the threads whose id or title starts with the prefix, each once."""
        ids, titles = (self._catalog.scan(order, groups, after, prefix) for order in (ID_TEXT, TITLE_TEXT))
        return heapq.merge(ids, (place for place in titles if not place[1].casefold().startswith(prefix)))

    def _check_statuses(self) -> None:
        """Raises NotReady if the catalog was built under other thresholds, and so has wrong statuses."""
        if self._store.totals.listed_under != self._store.thresholds:
            raise NotReady(list_anew(self._effects))


def _groups(status: str | None, vote: VoteState | None) -> set[str]:
    pairs = product([status] if status else get_args(Status), [vote] if vote else get_args(VoteState))
    return {group_of(*pair) for pair in pairs}
