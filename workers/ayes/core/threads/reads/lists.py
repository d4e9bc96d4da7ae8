"""Lists, searches and counts the threads of one partition."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any, get_args

from ayes.core.state.catalog import Sifted, by_id
from ayes.core.state.job import NotReady
from ayes.core.state.words import words_in
from ayes.core.threads.effects import Effects
from ayes.core.threads.layout import cited_link
from ayes.core.threads.reads.indexing import list_anew
from ayes.core.threads.reads.listing import ORDERS, Sort, VoteState, group_of
from ayes.core.threads.store import linked_threads
from ayes.core.threads.thread import Thread
from ayes_schemas.scores import Status


class ThreadLists:
    """Reads the partition's catalog of threads."""

    def __init__(self, effects: Effects) -> None:
        self._effects, self._store, self._catalog = effects, effects.store, effects.store.catalog

    def places(
        self, sort: Sort | None, status: str | None, vote: VoteState | None, search: str | None, after: str
    ) -> tuple[Iterable[Sifted], dict[str, int] | None]:
        """Gives the places of the threads that pass the filters, and how many have each status.

        A search that finds too many has no totals. Raises NotReady while the catalog must be rebuilt.
        """
        self._check_statuses()
        catalog, order, groups = self._catalog, ORDERS[sort or "id"], _groups(status, vote)
        if search and search.strip():
            places, sizes = catalog.search(words_in(search), order, groups, after)
        else:
            places, sizes = catalog.scan(order, groups, after), catalog.totals()
        if sizes is None:
            return places, None
        return places, {each: sum(sizes[group] for group in _groups(each, vote)) for each in get_args(Status)}

    def citing(self, source: str, after: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yields the position of each thread that cites the source, and the source's row in that thread."""
        rows = self._store.rows
        for thread_id in linked_threads(rows, cited_link(source.encode()), after):
            if not (thread := Thread(rows, thread_id)).head.deleted:
                about = {"title": thread.terms.title, "status": thread.status(self._effects.rules)}
                yield by_id(thread_id), thread.cited(source) | about

    def _check_statuses(self) -> None:
        """Raises NotReady if the catalog was built under other thresholds, and so has wrong statuses."""
        if self._store.totals.listed_under != self._store.thresholds:
            raise NotReady(list_anew(self._effects))


def _groups(status: str | None, vote: VoteState | None) -> set[str]:
    pairs = product([status] if status else get_args(Status), [vote] if vote else get_args(VoteState))
    return {group_of(*pair) for pair in pairs}
