"""What can be asked of one partition. A look holds up the partition's agent, so each reads little."""

import heapq
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, Literal

import orjson
from pydantic import BaseModel, Field

from ayes.consensus.book import ThreadBook
from ayes.gate.book import GateBook
from ayes.web.models import MOST_ITEMS
from ayes_schemas import GateAsked, Topic, limits

Json = dict[str, Any]
Look = Literal["score", "citations", "voices", "threads", "gate", "gates", "gate_event", "gate_events"]
Rank = tuple[int, int, str]

MOST_SCANNED = 256
MOST_ROWS = 10 * MOST_ITEMS
MOST_PAGE_BYTES = 256 * limits.KIB


class Question(BaseModel):
    """It is data, so that it can be put to another worker."""

    look: Look
    subject: str | None = None
    limit: int = Field(MOST_ITEMS, ge=1, le=MOST_ROWS)
    after: str | None = None
    after_rank: Rank | None = None
    status: str | None = None
    of_threads: frozenset[str] | None = None

    @property
    def topic(self) -> Topic:
        return Topic.ECHOES if self.look.startswith("gate") else Topic.COMMENTS

    def answer(self, book: Any) -> Json | None:
        """None if the subject is unknown. A page has `items`, and `next`: the position to go on after."""
        return _LOOKS[self.look](book, self)


def _citations(book: ThreadBook, question: Question) -> Json | None:
    thread_id, after = str(question.subject), question.after_rank
    if book.score(thread_id) is None:
        return None
    rows = (row for row in book.citations(thread_id) if after is None or _rank(row) > after)
    return _cut(heapq.nsmallest(question.limit + 1, rows, key=_rank), question.limit, _rank)


def _rank(row: Json) -> Rank:
    return -row["authors"], -row["comments"], row["source"]


def _voices(book: ThreadBook, question: Question) -> Json | None:
    thread_id = str(question.subject)
    if (score := book.score(thread_id)) is None:
        return None
    # The count spares a search for more among authors who have no stance.
    most = min(question.limit + 1, sum(score["voices"].values()))
    voices = list(islice(book.voices(thread_id, question.after), most))
    return _cut(voices, question.limit, lambda voice: voice["author_id"])


def _cut(items: list[Json], limit: int, position: Callable[[Json], object]) -> Json:
    return {"items": items[:limit], "next": position(items[limit - 1]) if len(items) > limit else None}


def _threads(book: ThreadBook, question: Question) -> Json:
    def pick(score: Json) -> Json | None:
        return score if question.status in (None, score["status"]) else None

    # The book's own filter would scan for as long as nothing matched.
    return _scan(book.page(question.after, None), "thread_id", pick, question.limit)


def _gates(book: GateBook, question: Question) -> Json:
    return _scan(book.page(question.after, question.status), "gate_id", lambda gate: gate, question.limit)


def _gate_events(book: GateBook, question: Question) -> Json:
    def pick(gate: Json) -> Json | None:
        wanted = question.of_threads is None or gate["thread_id"] in question.of_threads
        return _last_event(book.view(gate["gate_id"])) if wanted else None

    return _scan(book.page(question.after, None), "gate_id", pick, question.limit)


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


_LOOKS: dict[Look, Callable[[Any, Question], Json | None]] = {
    "score": lambda book, question: book.score(question.subject),
    "citations": _citations,
    "voices": _voices,
    "threads": _threads,
    "gate": lambda book, question: book.view(question.subject),
    "gates": _gates,
    "gate_event": lambda book, question: _last_event(book.view(question.subject)),
    "gate_events": _gate_events,
}
