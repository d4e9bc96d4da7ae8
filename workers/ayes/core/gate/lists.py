"""Lists and searches the gates of one partition."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, get_args
from urllib.parse import quote

import orjson

from ayes.core.state.catalog import Catalog, Listing, Sifted, by_id, rising
from ayes.core.state.rows import Rows
from ayes.core.state.words import words_in
from ayes_schemas.gate_views import GateStatus, GateSummary

GateSort = Literal["id", "newest"]

RECENT = 128  # Every page reads all of these, and a gate changes only a few times.

_SUMMARIES = b"s"
_CATALOG = b"L"
# Each order is kept twice: among all gates, and among those of a thread.
_ORDERS = {"id": 1, "newest": 2}
_EPOCH = datetime.fromtimestamp(0, UTC)


class GateLists:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._catalog = Catalog(rows, _CATALOG, self._describe, RECENT, str.split)
        self._unstored: dict[str, GateSummary] = {}

    def update(self, summaries: list[GateSummary], writes: dict[bytes, bytes | None]) -> None:
        writes |= {_SUMMARIES + each.gate_id.encode(): each.model_dump_json().encode() for each in summaries}
        self._unstored = {each.gate_id: each for each in summaries}
        for _ in self._catalog.update(self._unstored, writes):
            pass

    def summary(self, gate_id: str) -> dict[str, Any]:
        """Gives a listed gate's summary, as JSON."""
        return dict(orjson.loads(self._rows.get(_SUMMARIES + gate_id.encode()) or b""))

    def places(
        self,
        after: str = "",
        *,
        sort: GateSort | None = None,
        status: str | None = None,
        thread_id: str | None = None,
        search: str | None = None,
        executor_id: str | None = None,
        key: str | None = None,
    ) -> tuple[Iterable[Sifted], dict[str, int] | None]:
        """Gives the places of the matching gates past the position `after`, and how many have each status.

        The totals are of all gates unless there is a search, an executor or a key. If those find too many,
        there are none.
        """
        order, scope = _ORDERS[sort or "id"], by_id(thread_id) if thread_id else ""
        groups = [status] if status else get_args(GateStatus)
        where = order + len(_ORDERS) * bool(scope), groups, scope + after, scope
        tags = [_tag(kind, name) for kind, name in (("executor", executor_id), ("key", key)) if name]
        if tags or (search and search.strip()):
            places, sizes = self._catalog.search([*words_in(search or ""), *tags], *where)
        else:
            places, sizes = self._catalog.scan(*where), self._catalog.totals()
        totals = None if sizes is None else {each: sizes[each] for each in get_args(GateStatus)}
        return ((position.removeprefix(scope), name) for position, name in places), totals

    def _describe(self, gate_id: str) -> Listing:
        return _listing(self._unstored.get(gate_id) or GateSummary(**self.summary(gate_id)))


def _listing(gate: GateSummary) -> Listing:
    values = "", rising((_EPOCH - gate.opened_at) // timedelta(milliseconds=1))
    of_thread = (gate.thread_id and by_id(gate.thread_id) + value for value in values)
    tags = [_tag("executor", name) for name in gate.executors] + [
        _tag("key", name) for name in gate.misread_keys
    ]
    return gate.status, *values, *of_thread, " ".join(tags)


def _tag(kind: str, name: str) -> str:
    """Makes a word of a whole name. No search can spell it, and it is the start of no other."""
    return f"_{kind[0]}{quote(name)}:"
