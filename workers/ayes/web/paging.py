"""Encodes and decodes cursors, and merges the pages of all partitions into one."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections import Counter
from collections.abc import Awaitable, Callable
from operator import itemgetter
from typing import Any, NotRequired, TypedDict, TypeVar

import orjson

from ayes.core.state.catalog import by_id, id_at
from ayes.web.queries import Json, ListQuery, Page, PageQuery
from ayes.web.replies import Refused

Q = TypeVar("Q", bound=PageQuery[Any, Any])

MOST_ROUNDS = 2  # The second fills the page, unless a search has passed over many.


class MergedPage(TypedDict):
    """One page of a list that spans all partitions."""

    items: list[Json]
    next: str | None
    totals: NotRequired[dict[str, int]]


def from_cursor(query: Q, cursor: str | None) -> Q:
    """Returns the query, set to go on where the cursor points. Raises Refused."""
    if not cursor:
        return query
    try:
        position = orjson.loads(urlsafe_b64decode(cursor + "=="))
        if isinstance(query, ListQuery):
            position = _position_in(query.order, position)
        return query.model_validate(dict(query) | {"after": position})
    except ValueError:
        raise Refused(400, "cursor: must be the `next` of a page of this list") from None


def to_cursor(query: PageQuery[Any, Any], position: Any) -> str | None:
    """Encodes the position at which a page ended, for the request for the next page."""
    if position is None:
        return None
    if isinstance(query, ListQuery):
        position = id_at(position) if query.order == "id" else (query.order, position)
    return urlsafe_b64encode(orjson.dumps(position)).decode().rstrip("=")


def _position_in(order: str, cursor: object) -> str:
    """Reads a list's cursor. One of another order would give a wrong page, so it raises ValueError."""
    match cursor:
        case str(name) if order == "id":
            return by_id(name)
        case [its_order, str(position)] if its_order == order:
            return position
    raise ValueError


async def merged_page(
    query: ListQuery, ask_all: Callable[[ListQuery], Awaitable[list[Page[str, Json]]]], partitions: int
) -> MergedPage:
    """Returns one page of a list that spans all partitions.

    Each partition is asked for a little more than its share, and asked again until the page is full. Only a
    search for common words that seldom meet leaves it short.
    """
    share = min(query.limit + 1, 3 * query.limit // (2 * partitions) + 6)
    found: list[tuple[str, Json]] = []
    after = query.after
    for _ in range(MOST_ROUNDS):
        pages = await ask_all(query.model_copy(update={"limit": share, "after": after}))
        # Past the position at which any partition stopped, that partition may hold more.
        after = min((page["next"] for page in pages if page["next"]), default=None)
        entries = (entry for page in pages for entry in zip(page["positions"], page["items"], strict=True))
        found += sorted((entry for entry in entries if after is None or entry[0] <= after), key=itemgetter(0))
        if after is None or len(found) >= query.limit:
            break
        share = query.limit + 1 - len(found)  # All the rest may lie in one partition.
    if len(found) > query.limit:
        after = found[query.limit - 1][0]
    merged = MergedPage(items=[item for _, item in found[: query.limit]], next=after)
    if all("totals" in page for page in pages):
        merged["totals"] = totals = Counter[str]()
        for page in pages:
            totals.update(page["totals"])
    return merged
