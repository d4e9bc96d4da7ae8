"""Lists and searches the gates of one partition."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, get_args

import orjson

from ayes.core.state.catalog import Catalog, Listing, Place, by_id, by_text, rising
from ayes.core.state.rows import Rows
from ayes_schemas.gate_views import GateStatus, GateSummary

GateSort = Literal["id", "newest"]

RECENT = 128  # Every page reads all of these, and a gate changes only a few times.

_SUMMARIES = b"s"
_CATALOG = b"L"
# Each order is kept twice: among all gates, and among those of a thread.
_ORDERS = {"id": 1, "newest": 2, "text": 3}
_EPOCH = datetime.fromtimestamp(0, UTC)


class GateLists:
    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._catalog = Catalog(rows, _CATALOG, self._describe, RECENT)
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
    ) -> Iterable[Place]:
        """Gives the matching gates in order, past the position `after`. Raises TooMany.

        A search with no `sort` is in the order of the text that it matches.
        """
        if not search:
            return self._scan(sort or "id", status, thread_id, "", after)
        if not sort:
            return self._scan("text", status, thread_id, search.casefold(), after)
        found = self._scan("text", status, thread_id, search.casefold(), "")
        return self._catalog.sort(found, _ORDERS[sort], after)

    def totals(self) -> dict[str, int]:
        sizes = self._catalog.totals()
        return {status: sizes[status] for status in get_args(GateStatus)}

    def _describe(self, gate_id: str) -> Listing:
        return _listing(self._unstored.get(gate_id) or GateSummary(**self.summary(gate_id)))

    def _scan(
        self, order: str, status: str | None, thread_id: str | None, prefix: str, after: str
    ) -> Iterable[Place]:
        number, scope = (
            (_ORDERS[order] + len(_ORDERS), by_id(thread_id)) if thread_id else (_ORDERS[order], "")
        )
        places = self._catalog.scan(
            number, [status] if status else get_args(GateStatus), scope + after, scope + prefix
        )
        return ((position.removeprefix(scope), name) for position, name in places)


def _listing(gate: GateSummary) -> Listing:
    values = "", rising((_EPOCH - gate.opened_at) // timedelta(milliseconds=1)), by_text(gate.gate_id)
    return gate.status, *values, *(gate.thread_id and by_id(gate.thread_id) + value for value in values)
