"""The queries that a partition answers, one class for each.

A query is data, so that it can be sent to the worker that owns the partition. There its `answer` runs
between two slices of input and holds the partition up, so each query reads only a little. A new query needs
a class here and an entry in AnyQuery, at the end of this file.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from typing import Annotated, Any, ClassVar, Generic, Literal, NotRequired, TypedDict, TypeVar

import orjson
from pydantic import BaseModel, Field

from ayes.core.gate.lists import GateSort
from ayes.core.gate.processor import GateProcessor
from ayes.core.state.catalog import MOST_SORTED, Sifted, id_at
from ayes.core.threads.citations import Rank, Side
from ayes.core.threads.processor import ThreadProcessor
from ayes.core.threads.reads.listing import Sort, VoteState
from ayes.core.threads.reads.queries import VoiceRow
from ayes.core.threads.record.events import Position as RecordPosition
from ayes.web.meter import Meter
from ayes.web.models import MOST_ITEMS
from ayes_schemas import Topic, limits
from ayes_schemas.gate_views import GateStatus
from ayes_schemas.scores import Status
from ayes_schemas.votes import Stance, Standing

# The core builds the JSON of the published models directly, since making models would slow a page down.
# Each query's docstring names the model.
Json = dict[str, Any]
Answer = TypeVar("Answer", covariant=True)
Item = TypeVar("Item")
Position = TypeVar("Position")

MOST_GATES_SCANNED = 256
MOST_AUTHORS = 5000
MOST_ROWS = 10 * MOST_ITEMS
MOST_PAGE_BYTES = limits.MIB
READ_SECONDS = 3
INDEXING_SECONDS = 15  # for a query that may have to build an index of its thread first


class Page(TypedDict, Generic[Position, Item]):
    """One partition's part of a list."""

    items: list[Item]
    positions: list[Position]  # one for each item, by which the partitions' pages are merged
    next: Position | None  # the position after which to go on, or None at the end
    totals: NotRequired[dict[str, int]]


class HistoryAnswer(TypedDict):
    points: list[Json]


class OpenRequestAnswer(TypedDict):
    request: Json  # a GateAsked
    awaiting: list[str]
    deadline: str | None


class Query(BaseModel, Generic[Answer]):
    """The base of all queries. One about a single thread or gate answers None if that is unknown."""

    topic: ClassVar[Topic] = Topic.COMMENTS  # whose processor answers: that of threads, or that of gates
    subject: str | None = None  # the id of the one thread or gate, which picks the partition

    @property
    def seconds(self) -> float:
        """Returns how long the query may wait for its partition."""
        return READ_SECONDS

    def answer(self, processor: Any) -> Answer | None:
        raise NotImplementedError


class PageQuery(Query[Page[Position, Item]], Generic[Position, Item]):
    """The base of the queries that answer with a page."""

    limit: int = Field(MOST_ITEMS, ge=1, le=MOST_ROWS)
    after: Position | None = None

    def _page(
        self, entries: Iterable[tuple[Position, Item | None]], most_scanned: int = MOST_ROWS
    ) -> Page[Position, Item]:
        """Fills a page from positions and their items. An item is None if a filter leaves it out."""
        items: list[Item] = []
        positions: list[Position] = []
        size, last, limit = 0, None, self.limit
        for scanned, (position, item) in enumerate(entries):
            if scanned == most_scanned or (item and (len(items) == limit or size > MOST_PAGE_BYTES)):
                return {"items": items, "positions": positions, "next": last}
            if item:
                items.append(item)
                positions.append(position)
                size += len(orjson.dumps(item))
            last = position
        return {"items": items, "positions": positions, "next": None}


class RowsQuery(PageQuery[Position, Item], Generic[Position, Item]):
    """The base of the queries that list rows of one thread."""

    subject: str

    def answer(self, processor: ThreadProcessor) -> Page[Position, Item] | None:
        return self._rows(processor) if processor.queries.is_known(self.subject) else None

    def _rows(self, processor: ThreadProcessor) -> Page[Position, Item]:
        raise NotImplementedError


class ListQuery(PageQuery[str, Json]):
    """The base of the queries that every partition answers, and whose pages are merged."""

    @property
    def order(self) -> str:
        """Names the order of the list, so that the cursor of another order can be refused."""
        return "id"

    def _listed(
        self, places: Iterable[Sifted], totals: dict[str, int] | None, read: Callable[[str], Json | None]
    ) -> Page[str, Json]:
        page = self._page(
            ((position, read(name) if name else None) for position, name in places), MOST_SORTED
        )
        if totals is not None:
            page["totals"] = totals
        return page


class ScoreQuery(Query[Json]):
    """Asks for a thread's ThreadScored."""

    kind: Literal["score"] = "score"
    subject: str

    def answer(self, processor: ThreadProcessor) -> Json | None:
        return processor.queries.score(self.subject)


class VoteQuery(Query[Json]):
    """Asks for a thread's VoteView. The answer is None if the thread has no vote."""

    kind: Literal["vote"] = "vote"
    subject: str

    def answer(self, processor: ThreadProcessor) -> Json | None:
        return processor.queries.vote(self.subject, MOST_AUTHORS)


class DecisionsQuery(RowsQuery[int, Json]):
    """Asks for the ThreadDecided of each of a thread's votes that has ended, earliest first."""

    kind: Literal["decisions"] = "decisions"

    def _rows(self, processor: ThreadProcessor) -> Page[int, Json]:
        return self._page(processor.queries.decisions(self.subject, self.after))


class RecordQuery(RowsQuery[RecordPosition, list[Json]]):
    """Asks for a thread's record, in groups of events. All its pages must have the same totals."""

    kind: Literal["record"] = "record"

    def _rows(self, processor: ThreadProcessor) -> Page[RecordPosition, list[Json]]:
        page = self._page(processor.queries.record(self.subject, self.after))
        page["totals"] = processor.queries.record_edition(self.subject)
        return page


class MeterQuery(Query[Json]):
    """Asks for a thread's Meter, which is empty until the thread has an event."""

    kind: Literal["meter"] = "meter"
    subject: str

    @property
    def seconds(self) -> float:
        return INDEXING_SECONDS

    def answer(self, processor: ThreadProcessor) -> Json:
        score, rows = processor.queries.score(self.subject), processor.queries.ranked_citations(self.subject)
        return (Meter.of(score, (row for _, row in rows)) if score else Meter()).model_dump(mode="json")


class HistoryQuery(Query[HistoryAnswer]):
    """Asks for a thread's score over time, as a Point for each moment."""

    kind: Literal["history"] = "history"
    subject: str

    @property
    def seconds(self) -> float:
        return INDEXING_SECONDS

    def answer(self, processor: ThreadProcessor) -> HistoryAnswer | None:
        queries = processor.queries
        return {"points": queries.history(self.subject)} if queries.is_known(self.subject) else None


class CitationsQuery(RowsQuery[Rank, Json]):
    """Asks for a thread's SourceCited rows, most cited first."""

    kind: Literal["citations"] = "citations"
    side: Side | None = None

    @property
    def seconds(self) -> float:
        return INDEXING_SECONDS

    def _rows(self, processor: ThreadProcessor) -> Page[Rank, Json]:
        return self._page(processor.queries.ranked_citations(self.subject, self.after, self.side))


class GroupsQuery(RowsQuery[Rank, Json]):
    """Asks for each Group of a thread, largest first."""

    kind: Literal["groups"] = "groups"

    def _rows(self, processor: ThreadProcessor) -> Page[Rank, Json]:
        return self._page(processor.queries.groups(self.subject, self.after))


class BlockersQuery(RowsQuery[str, Json]):
    """Asks for each Blocker of a thread, earliest first."""

    kind: Literal["blockers"] = "blockers"

    def _rows(self, processor: ThreadProcessor) -> Page[str, Json]:
        return self._page(processor.queries.blockers(self.subject, self.after))


class AuthorsQuery(RowsQuery[str, Item], Generic[Item]):
    """The base of the queries that list a row for some of a thread's authors."""

    search: str | None = None

    def _of_authors(self, rows: Iterable[tuple[str, Item | None]]) -> Page[str, Item]:
        wanted = (self.search or "").strip().casefold()
        return self._page(
            ((name, row if wanted in name.casefold() else None) for name, row in rows), MOST_AUTHORS
        )


class UncountedQuery(AuthorsQuery[Json]):
    """Asks for an Uncounted for each author whose latest comment does not count."""

    kind: Literal["uncounted"] = "uncounted"

    def _rows(self, processor: ThreadProcessor) -> Page[str, Json]:
        return self._of_authors(processor.queries.uncounted(self.subject, self.after))


class VoicesQuery(AuthorsQuery[VoiceRow]):
    """Asks for a thread's voices, in the order of the authors' ids."""

    kind: Literal["voices"] = "voices"
    stance: Stance | None = None
    standing: Standing | None = None
    group: str | None = None
    author_id: list[str] = []

    @property
    def seconds(self) -> float:
        return INDEXING_SECONDS if self._needs_index else READ_SECONDS

    @property
    def _needs_index(self) -> bool:
        return bool(self.stance or self.standing or self.group)

    def _rows(self, processor: ThreadProcessor) -> Page[str, VoiceRow]:
        queries = processor.queries
        voices: Iterator[VoiceRow]
        if self.author_id:
            named = sorted({name for name in self.author_id if name > (self.after or "")})
            voices = filter(self._matches, queries.voices_of(self.subject, named))
        elif self._needs_index:
            voices = queries.voices_with(self.subject, self.stance, self.standing, self.group, self.after)
        else:
            return self._of_authors(queries.authors(self.subject, self.after))
        return self._of_authors((voice["author_id"], voice) for voice in voices)

    def _matches(self, voice: VoiceRow) -> bool:
        return (
            self.stance in (None, voice["stance"])
            and self.standing in (None, voice["standing"])
            and self.group in (None, voice["group"])
        )


class ThreadsQuery(ListQuery):
    """Asks for the ThreadScored of each thread that passes the filters."""

    kind: Literal["threads"] = "threads"
    sort: Sort | None = None
    search: str | None = None
    status: Status | None = None
    vote: VoteState | None = None

    @property
    def order(self) -> str:
        return self.sort or "id"

    def answer(self, processor: ThreadProcessor) -> Page[str, Json]:
        found = processor.lists.places(self.sort, self.status, self.vote, self.search, self.after or "")
        return self._listed(*found, processor.queries.score)


class CitingQuery(ListQuery):
    """Asks for a Citer for each thread that cites a source."""

    kind: Literal["citing"] = "citing"
    source: str

    def answer(self, processor: ThreadProcessor) -> Page[str, Json]:
        return self._page(processor.lists.citing(self.source, self.after and id_at(self.after)))


class GateQuery(Query[Json]):
    """Asks for a gate's GateView."""

    topic = Topic.ECHOES
    kind: Literal["gate"] = "gate"
    subject: str

    def answer(self, processor: GateProcessor) -> Json | None:
        return processor.view(self.subject)


class GateEventQuery(Query[Json]):
    """Asks for what a gate published last: its GateDecided, or its latest GateAsked."""

    topic = Topic.ECHOES
    kind: Literal["gate_event"] = "gate_event"
    subject: str

    def answer(self, processor: GateProcessor) -> Json | None:
        return processor.last_event(self.subject)


class OpenRequestQuery(Query[OpenRequestAnswer]):
    """Asks for a gate's running request, and who has yet to answer it. None means that it has none."""

    topic = Topic.ECHOES
    kind: Literal["gate_request"] = "gate_request"
    subject: str

    def answer(self, processor: GateProcessor) -> OpenRequestAnswer | None:
        event = processor.last_event(self.subject)
        if event and event["type"] == "gate.asked" and (view := processor.view(self.subject)):
            return {"request": event, "awaiting": view["awaiting"], "deadline": view["deadline"]}
        return None


class GatesQuery(ListQuery):
    """Asks for the GateSummary of each gate that passes the filters."""

    topic = Topic.ECHOES
    kind: Literal["gates"] = "gates"
    sort: GateSort | None = None
    search: str | None = None
    status: GateStatus | None = None
    thread_id: str | None = None
    executor_id: str | None = None
    key: str | None = None

    @property
    def order(self) -> str:
        return self.sort or "id"

    def answer(self, processor: GateProcessor) -> Page[str, Json]:
        filters = self.model_dump(include={"sort", "status", "thread_id", "search", "executor_id", "key"})
        return self._listed(*processor.lists.places(self.after or "", **filters), processor.lists.summary)


class GateEventsQuery(ListQuery):
    """Asks for the last event of every gate, or of each gate of some threads."""

    topic = Topic.ECHOES
    kind: Literal["gate_events"] = "gate_events"
    of_threads: frozenset[str] | None = None

    def answer(self, processor: GateProcessor) -> Page[str, Json]:
        threads = [None] if self.of_threads is None else self.of_threads
        places = heapq.merge(
            *(processor.lists.places(self.after or "", thread_id=name)[0] for name in threads)
        )
        events = ((position, processor.last_event(gate_id)) for position, gate_id in places if gate_id)
        return self._page(events, MOST_GATES_SCANNED)


class GateStatsQuery(Query[Json]):
    """Asks for a partition's GateStats of how its gates have gone."""

    topic = Topic.ECHOES
    kind: Literal["gate_tally"] = "gate_tally"
    since: date | None = None

    def answer(self, processor: GateProcessor) -> Json:
        return processor.tally(self.since).model_dump(mode="json")


# Every query. A worker that is sent one finds its class by `kind`.
AnyQuery = Annotated[
    ScoreQuery
    | VoteQuery
    | DecisionsQuery
    | MeterQuery
    | RecordQuery
    | HistoryQuery
    | CitationsQuery
    | GroupsQuery
    | BlockersQuery
    | UncountedQuery
    | VoicesQuery
    | ThreadsQuery
    | CitingQuery
    | GateQuery
    | GateEventQuery
    | OpenRequestQuery
    | GatesQuery
    | GateEventsQuery
    | GateStatsQuery,
    Field(discriminator="kind"),
]
