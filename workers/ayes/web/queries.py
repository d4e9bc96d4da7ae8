"""What can be asked of one partition. A query holds up the partition's agent, so each reads little."""

import heapq
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Literal

import orjson
from pydantic import BaseModel, Field

from ayes.gate.processor import GateProcessor
from ayes.threads.processor import ThreadProcessor
from ayes.web.models import MOST_ITEMS
from ayes_schemas import GateAsked, Topic, limits

Json = dict[str, Any]
Kind = Literal["score", "citations", "voices", "threads", "gate", "gates", "gate_event", "gate_events"]
Rank = tuple[int, int, str]

MOST_SCANNED = 256
MOST_ROWS = 10 * MOST_ITEMS
MOST_PAGE_BYTES = 256 * limits.KIB


class Query(BaseModel):
    """It is data, so that it can be put to another worker."""

    kind: Kind
    subject: str | None = None
    limit: int = Field(MOST_ITEMS, ge=1, le=MOST_ROWS)
    after: str | None = None
    after_rank: Rank | None = None
    status: str | None = None
    of_threads: frozenset[str] | None = None

    @property
    def topic(self) -> Topic:
        return Topic.ECHOES if self.kind.startswith("gate") else Topic.COMMENTS

    def answer(self, processor: Any) -> Json | None:
        """None if the subject is unknown. A page has `items`, and `next`: the position to go on after."""
        return _ANSWERS[self.kind](processor, self)


def _citations(processor: ThreadProcessor, query: Query) -> Json | None:
    thread_id, after = str(query.subject), query.after_rank
    if processor.score(thread_id) is None:
        return None
    rows = (row for row in processor.citations(thread_id) if after is None or _rank(row) > after)
    return _cut(heapq.nsmallest(query.limit + 1, rows, key=_rank), query.limit, _rank)


def _rank(row: Json) -> Rank:
    return -row["authors"], -row["comments"], row["source"]


def _voices(processor: ThreadProcessor, query: Query) -> Json | None:
    thread_id = str(query.subject)
    if (score := processor.score(thread_id)) is None:
        return None
    # The count spares a search for more among authors who have no stance.
    most = min(query.limit + 1, sum(score["voices"].values()))
    voices = list(islice(processor.voices(thread_id, query.after), most))
    return _cut(voices, query.limit, lambda voice: voice["author_id"])


def _cut(items: list[Json], limit: int, position: Callable[[Json], object]) -> Json:
    return {"items": items[:limit], "next": position(items[limit - 1]) if len(items) > limit else None}


def _threads(processor: ThreadProcessor, query: Query) -> Json:
    def pick(score: Json) -> Json | None:
        return score if query.status in (None, score["status"]) else None

    # The processor's own filter would scan for as long as nothing matched.
    return _scan(processor.page(query.after, None), "thread_id", pick, query.limit)


def _gates(processor: GateProcessor, query: Query) -> Json:
    return _scan(processor.page(query.after, query.status), "gate_id", lambda gate: gate, query.limit)


def _gate_events(processor: GateProcessor, query: Query) -> Json:
    def pick(gate: Json) -> Json | None:
        wanted = query.of_threads is None or gate["thread_id"] in query.of_threads
        return _last_event(processor.view(gate["gate_id"])) if wanted else None

    return _scan(processor.page(query.after, None), "gate_id", pick, query.limit)


def _scan(rows: Iterator[Json], id_field: str, pick: Callable[[Json], Json | None], limit: int) -> Json:
    items: list[Json] = []
    size, last = 0, None
    for scanned, row in enumerate(rows):
        if len(items) == limit or scanned == MOST_SCANNED or size > MOST_PAGE_BYTES:
            return {"items": items, "next": last}
        last = row[id_field]
        if item := pick(row):
            items.append(item)
            size += len(orjson.dumps(item))
    return {"items": items, "next": None}


def _last_event(view: Json | None) -> Json | None:
    """What the gate published last: its verdict, or the request of the round that is running."""
    if view is None or view["verdict"]:
        return view and dict(view["verdict"])
    terms, number = view["terms"], view["round"]
    if not terms or not (number or terms["from_opening"]):
        return None
    before = view["rounds"][-2] if number else {"disagreeing_keys": [], "missing": []}
    identity = {"id": f"{view['gate_id']}/asked/{number}", "round": number}
    return GateAsked.model_validate(view | terms | before | identity).model_dump()


_ANSWERS: dict[Kind, Callable[[Any, Query], Json | None]] = {
    "score": lambda processor, query: processor.score(query.subject),
    "citations": _citations,
    "voices": _voices,
    "threads": _threads,
    "gate": lambda processor, query: processor.view(query.subject),
    "gates": _gates,
    "gate_event": lambda processor, query: _last_event(processor.view(query.subject)),
    "gate_events": _gate_events,
}
