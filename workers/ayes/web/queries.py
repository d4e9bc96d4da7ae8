"""What can be asked of one partition. A query holds up the partition's agent, so each reads little."""

import heapq
from collections.abc import Callable, Iterable
from datetime import date
from typing import Any, Literal

import orjson
from pydantic import BaseModel, Field

from ayes.core.gate.processor import GateProcessor
from ayes.core.state.catalog import MOST_SORTED, TooMany, id_at
from ayes.core.threads.citations import Rank, Side
from ayes.core.threads.processor import ThreadProcessor
from ayes.core.threads.reads.listing import VoteState
from ayes.web.models import MOST_ITEMS
from ayes_schemas import Topic, limits
from ayes_schemas.votes import Standing

Json = dict[str, Any]
Entry = tuple[Any, Json | None]  # a position in a list, and its item unless a filter leaves it out
Kind = Literal[
    "score",
    "citations",
    "voices",
    "uncounted",
    "groups",
    "blockers",
    "history",
    "vote",
    "decision",
    "threads",
    "citing",
    "gate",
    "gates",
    "gate_event",
    "gate_events",
    "gate_request",
    "gate_tally",
]

MOST_SCANNED = 256
MOST_AUTHORS = 5000
MOST_ROWS = 10 * MOST_ITEMS
MOST_PAGE_BYTES = limits.MIB

READ_SECONDS = 3
INDEXING_SECONDS = 15


class Query(BaseModel):
    """It is data, so that it can be put to another worker."""

    kind: Kind
    subject: str | None = None
    limit: int = Field(MOST_ITEMS, ge=1, le=MOST_ROWS)
    after: str | None = None
    after_rank: Rank | None = None

    sort: Any = None
    search: str | None = None
    status: str | None = None
    thread_id: str | None = None
    vote: VoteState | None = None
    source: str | None = None
    side: Side | None = None
    stance: str | None = None
    standing: Standing | None = None
    group: str | None = None
    author_id: list[str] = []
    since: date | None = None
    of_threads: frozenset[str] | None = None

    @property
    def topic(self) -> Topic:
        return Topic.ECHOES if self.kind.startswith("gate") else Topic.COMMENTS

    @property
    def filters_voices(self) -> bool:
        return bool(self.stance or self.standing or self.group)

    @property
    def seconds(self) -> float:
        """How long it may wait for its partition, or for an index of its thread to be built."""
        return (
            INDEXING_SECONDS if self.kind in ("history", "citations") or self.filters_voices else READ_SECONDS
        )

    def answer(self, processor: Any) -> Json | None:
        """None if the subject is unknown.

        A page has `items`, their `positions`, and `next`: the position to go on after. A query that asks too
        much has only `refusal`.
        """
        try:
            return _ANSWERS[self.kind](processor, self)
        except TooMany:
            return {
                "refusal": f"search: finds over {MOST_SORTED} in a partition. Narrow it, or leave out sort."
            }


def _page(entries: Iterable[Entry], limit: int, most_scanned: int = MOST_ROWS) -> Json:
    page: Json = {"items": [], "positions": [], "next": None}
    size, last = 0, None
    for scanned, (position, item) in enumerate(entries):
        if scanned == most_scanned or (item and (len(page["items"]) == limit or size > MOST_PAGE_BYTES)):
            return page | {"next": last}
        if item:
            page["items"].append(item)
            page["positions"].append(position)
            size += len(orjson.dumps(item))
        last = position
    return page


def _of_thread(answer: Callable[[ThreadProcessor, str, Query], Json]) -> Callable[[Any, Query], Json | None]:
    def if_known(processor: ThreadProcessor, query: Query) -> Json | None:
        thread_id = str(query.subject)
        return answer(processor, thread_id, query) if processor.queries.score(thread_id) else None

    return if_known


@_of_thread
def _citations(processor: ThreadProcessor, thread_id: str, query: Query) -> Json:
    return _page(processor.queries.ranked_citations(thread_id, query.after_rank, query.side), query.limit)


@_of_thread
def _groups(processor: ThreadProcessor, thread_id: str, query: Query) -> Json:
    return _page(processor.queries.groups(thread_id, query.after_rank), query.limit)


@_of_thread
def _blockers(processor: ThreadProcessor, thread_id: str, query: Query) -> Json:
    return _page(processor.queries.blockers(thread_id, query.after), query.limit)


@_of_thread
def _history(processor: ThreadProcessor, thread_id: str, _: Query) -> Json:
    return {"points": processor.queries.history(thread_id)}


@_of_thread
def _voices(processor: ThreadProcessor, thread_id: str, query: Query) -> Json:
    filters = {"stance": query.stance, "standing": query.standing, "group": query.group}
    if query.author_id:
        named = sorted({name for name in query.author_id if name > (query.after or "")})
        voices = processor.queries.voices_of(thread_id, named)
        voices = (v for v in voices if all(wanted in (None, v[name]) for name, wanted in filters.items()))
    elif query.filters_voices:
        voices = processor.queries.voices_with(
            thread_id, query.stance, query.standing, query.group, query.after
        )
    else:
        return _page(processor.queries.authors(thread_id, query.after), query.limit, MOST_AUTHORS)
    return _page(((voice["author_id"], voice) for voice in voices), query.limit)


@_of_thread
def _uncounted(processor: ThreadProcessor, thread_id: str, query: Query) -> Json:
    return _page(processor.queries.uncounted(thread_id, query.after), query.limit, MOST_AUTHORS)


def _threads(processor: ThreadProcessor, query: Query) -> Json:
    places = processor.lists.places(query.sort, query.status, query.vote, query.search, query.after or "")
    scores = ((position, processor.queries.score(thread_id)) for position, thread_id in places)
    return _page(scores, query.limit) | {"totals": processor.lists.totals(query.vote)}


def _citing(processor: ThreadProcessor, query: Query) -> Json:
    return _page(processor.lists.citing(str(query.source), query.after and id_at(query.after)), query.limit)


def _gates(processor: GateProcessor, query: Query) -> Json:
    lists = processor.lists
    places = lists.places(
        query.after or "",
        sort=query.sort,
        status=query.status,
        thread_id=query.thread_id,
        search=query.search,
    )
    summaries = ((position, lists.summary(gate_id)) for position, gate_id in places)
    return _page(summaries, query.limit) | {"totals": lists.totals()}


def _gate_events(processor: GateProcessor, query: Query) -> Json:
    threads = [None] if query.of_threads is None else query.of_threads
    places = heapq.merge(*(processor.lists.places(query.after or "", thread_id=name) for name in threads))
    events = ((position, processor.last_event(gate_id)) for position, gate_id in places)
    return _page(events, query.limit, MOST_SCANNED)


def _gate_request(processor: GateProcessor, query: Query) -> Json | None:
    event = processor.last_event(query.subject or "")
    if event and event["type"] == "gate.asked" and (view := processor.view(event["gate_id"])):
        return {"request": event, "awaiting": view["awaiting"], "deadline": view["deadline"]}
    return None


_ANSWERS: dict[Kind, Callable[[Any, Query], Json | None]] = {
    "score": lambda processor, query: processor.queries.score(query.subject),
    "citations": _citations,
    "voices": _voices,
    "uncounted": _uncounted,
    "groups": _groups,
    "blockers": _blockers,
    "history": _history,
    "vote": lambda processor, query: processor.queries.vote(query.subject, MOST_AUTHORS),
    "decision": lambda processor, query: processor.queries.decision(query.subject),
    "threads": _threads,
    "citing": _citing,
    "gate": lambda processor, query: processor.view(query.subject),
    "gates": _gates,
    "gate_event": lambda processor, query: processor.last_event(query.subject),
    "gate_events": _gate_events,
    "gate_request": _gate_request,
    "gate_tally": lambda processor, query: processor.tally(query.since).model_dump(mode="json"),
}
