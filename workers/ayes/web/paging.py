"""Cursors, and one page from the pages of all partitions."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections import Counter
from collections.abc import Awaitable, Callable
from operator import itemgetter
from typing import Any

import orjson

from ayes.core.state.catalog import by_id, id_at
from ayes.web.queries import Json, Query
from ayes.web.replies import Refused

_BY_RANK = ("citations", "groups")


def from_cursor(query: Query, cursor: str | None) -> Query:
    if not cursor:
        return query
    try:
        position = orjson.loads(urlsafe_b64decode(cursor + "=="))
        if query.subject is None:
            position = _position_in(query, position)
        field = "after_rank" if query.kind in _BY_RANK else "after"
        return Query.model_validate(dict(query) | {field: position})
    except ValueError:
        raise Refused(400, "cursor: must be the `next` of a page of this list") from None


def to_cursor(query: Query, position: Any) -> str | None:
    if position is None:
        return None
    if query.subject is None:
        position = id_at(position) if (order := _order_of(query)) == "id" else (order, position)
    return urlsafe_b64encode(orjson.dumps(position)).decode().rstrip("=")


def _order_of(query: Query) -> str:
    return query.sort or ("text" if query.search else "id")


def _position_in(query: Query, cursor: object) -> str:
    """In a list of all partitions. That of another order would give a wrong page."""
    match cursor:
        case str(name) if _order_of(query) == "id":
            return by_id(name)
        case [order, str(position)] if order == _order_of(query):
            return position
    raise ValueError


async def merged_page(
    query: Query, ask_all: Callable[[Query], Awaitable[list[Json]]], partitions: int
) -> Json:
    """Each partition gives a little over its share, and is asked again until the page is full."""
    share = min(query.limit + 1, 3 * query.limit // (2 * partitions) + 6)
    found: list[tuple[str, Json]] = []
    after, totals = query.after, Counter[str]()
    while True:
        pages = await ask_all(query.model_copy(update={"limit": share, "after": after}))
        totals.clear()
        for page in pages:
            if "refusal" in page:
                raise Refused(400, page["refusal"])
            totals.update(page.get("totals"))
        # Past the position at which any partition stopped, that partition may hold more.
        after = min((page["next"] for page in pages if page["next"]), default=None)
        entries = (entry for page in pages for entry in zip(page["positions"], page["items"], strict=True))
        found += sorted((entry for entry in entries if after is None or entry[0] <= after), key=itemgetter(0))
        if after is None or len(found) >= query.limit:
            break
        share = query.limit + 1 - len(found)  # All the rest may lie in one partition.
    if len(found) > query.limit:
        after = found[query.limit - 1][0]
    page = {"items": [item for _, item in found[: query.limit]], "next": after}
    return page | {"totals": totals} if totals else page
