"""The models of the HTTP API's parameters and answers, other than the events themselves."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, Field

from ayes.core.gate.lists import GateSort
from ayes.core.threads.citations import Side
from ayes.core.threads.reads.history import POINTS
from ayes.core.threads.reads.listing import Sort, VoteState
from ayes_schemas import SourceCited, ThreadDecided, ThreadScored, limits
from ayes_schemas.decoding import Cause
from ayes_schemas.fields import Id
from ayes_schemas.gate_views import GateStatus, GateSummary
from ayes_schemas.scores import Blocker, GroupScore, Status
from ayes_schemas.voices import Voice
from ayes_schemas.votes import Stance, Standing, Uncounted

MOST_ITEMS = 200
MOST_FOLLOWED = 100
MOST_FAULTS = 1000

StreamTopic = Literal["scores", "citations", "gates", "decisions"]


class Parameters(BaseModel):
    """A misspelt filter is refused, or it would quietly widen the answer."""

    model_config = {"extra": "forbid"}


class SubjectParameters(Parameters):
    id: Id = Field(description="Replaces the id in the path. Browsers cannot send . or .. there.")


class PageParameters(Parameters):
    limit: int = Field(50, ge=1, le=MOST_ITEMS, description="The most items on the page.")
    cursor: str | None = Field(None, description="The `next` of the page before.")


class RowsParameters(PageParameters, SubjectParameters):
    pass


class ThreadsParameters(PageParameters):
    status: Status | None = Field(None, description="Only threads with this status.")
    vote: VoteState | None = Field(
        None, description="Only threads with an open vote, a decided one, or none."
    )
    sort: Sort | None = Field(
        None,
        description="By id, latest activity, most comments, closest split or nearest deadline.",
    )
    search: str | None = Field(
        None,
        max_length=limits.KIB,
        description="Only threads with a word in their id or title that starts with each word of this.",
    )


class CitingParameters(PageParameters):
    source: str = Field(
        max_length=limits.SOURCE_BYTES, description="A URL or an identifier, in any spelling."
    )


class CitationsParameters(RowsParameters):
    side: Side | None = Field(
        None, description="Only what this side cites, ranked by its authors and comments."
    )


class AuthorsParameters(RowsParameters):
    search: str | None = Field(
        None,
        max_length=limits.ID_BYTES,
        description="Only authors whose id has this in it, in any letter case.",
    )


class VoicesParameters(AuthorsParameters):
    stance: Stance | None = Field(None, description="Only voices with this stance.")
    standing: Standing | None = Field(None, description="Only voices with this standing in the vote.")
    group: Id | None = Field(None, description="Only voices in this group.")
    author_id: list[Id] = Field([], max_length=MOST_FOLLOWED, description="Only these authors' voices.")


class GatesParameters(PageParameters):
    status: GateStatus | None = Field(None, description="Only gates with this status.")
    thread_id: Id | None = Field(None, description="Only this thread's gates.")
    executor_id: Id | None = Field(None, description="Only the gates that asked this executor.")
    key: Id | None = Field(None, description="Only the decided gates in which this key was misread.")
    sort: GateSort | None = Field(None, description="By id, or the one opened last first.")
    search: str | None = Field(
        None,
        max_length=limits.ID_BYTES,
        description="Only gates with a word in their id that starts with each word of this.",
    )


class GateReportParameters(Parameters):
    since: date | None = Field(None, description="Only gates decided on this day, in UTC, or later.")


class Followed(Parameters):
    thread_id: list[Id] = Field([], max_length=MOST_FOLLOWED, description="These threads and their gates.")
    gate_id: list[Id] = Field([], max_length=MOST_FOLLOWED, description="These gates.")


class StreamParameters(Followed):
    topic: list[StreamTopic] = Field(
        ["scores", "citations", "gates"], description="These kinds. `decisions` is sent only if it is named."
    )
    start: Literal["current", "now"] = Field("current", description="`now` leaves out the current state.")
    ticket: str | None = Field(None, description="From /v1/stream/tickets, in place of the read token.")


class MeterTicketParameters(Parameters):
    thread_id: Id = Field(description="The one thread that the ticket opens.")
    days: int = Field(365, ge=1, le=3650, description="How long the ticket lasts.")


class MeterParameters(Parameters):
    thread_id: Id = Field(description="The thread.")
    ticket: str | None = Field(None, description="From /v1/meter/tickets, in place of the read token.")


class Page(BaseModel):
    next: str | None = Field(description="Null on the last page.")


class ThreadPage(Page):
    """Scores: by default with shorter ids first, and then in the ids' order."""

    items: list[ThreadScored]
    totals: dict[Status, int] = Field({}, description="Whatever `status`. None if a search finds too many.")


class Citer(SourceCited):
    """A source's row in one thread."""

    title: str | None
    status: Status


class CitingPage(Page):
    """The threads that cite a source, with shorter ids first and then in the ids' order."""

    source: str = Field(description="As Ayes spells it.")
    items: list[Citer]


class Group(GroupScore):
    """The score among one group's voices, with its name."""

    group: str


class GroupPage(Page):
    """A thread's groups: most voices first, and then by name."""

    items: list[Group]


class BlockerPage(Page):
    """Those who block a thread, earliest first."""

    items: list[Blocker]


class Point(GroupScore):
    """The score of the live comments that were created up to a time."""

    at: datetime = Field(description="The latest created_at among them.")
    comments: int
    score: float
    support_share: float | None


class History(BaseModel):
    """A thread's score over time, oldest first."""

    points: list[Point] = Field(description=f"At most {POINTS}. The last equals the score.")


class GatePage(Page):
    """Gates: by default with shorter ids first, and then in the ids' order."""

    items: list[GateSummary]
    totals: dict[GateStatus, int] = Field(
        {},
        description="Whatever `status`. None if a filter finds too many. `thread_id` alone narrows nothing.",
    )


class CitationPage(Page):
    """A thread's sources: most authors first, then most comments."""

    items: list[SourceCited]


class Decision(ThreadDecided):
    """A decision, with its rule in words."""

    rule_in_words: str


class DecisionPage(Page):
    """A thread's decisions, earliest first."""

    items: list[Decision]


class UncountedPage(Page):
    """The authors whose latest comment is not counted, in the order of their ids. Any page may be short."""

    items: list[Uncounted]


class VoicePage(Page):
    """A thread's voices, in the order of the authors' ids. Any page may be short."""

    items: list[Voice]


class Accepted(BaseModel):
    """Kafka has every event of the request."""

    accepted: int


class Ticket(BaseModel):
    """Opens what it was asked for, until it expires."""

    ticket: str
    expires_in_seconds: int


class StreamReady(BaseModel):
    """Ends a stream's current state. Updates follow."""

    type: Literal["stream.ready"] = "stream.ready"


class Figures(BaseModel):
    """One worker's own counts. The totals start at 0 when it does."""

    events: int = Field(description="Input records handled, not counting those forwarded.")
    dead_letters: int
    lag_records: int
    lag_seconds: float
    open_gates: int
    stopped: list[str] = Field([], description="Why it has stopped partitions, and what to do.")


class WorkerStatus(BaseModel):
    url: str
    partitions: list[int]
    figures: Figures | None = Field(description="Null if the worker did not answer.")


class KafkaStatus(BaseModel):
    """What Kafka says of all the workers. A figure is null if it has not said so in the last 10 seconds."""

    reachable: bool = Field(description="Whether a broker has answered in the last 10 seconds.")
    lag_records: int | None = Field(None, description="Records past the committed offsets.")
    dead_letters: int | None = Field(None, description="Records on the dead-letter topic.")
    unowned_partitions: list[int] | None = Field(None, description="Those that Kafka has given to no worker.")


class ClusterStatus(BaseModel):
    """The workers that own partitions."""

    workers: list[WorkerStatus]
    kafka: KafkaStatus | None = None


class Probe(BaseModel):
    status: Literal["ok"] = "ok"


class Vitals(BaseModel):
    """Why one process fails each probe, if it does."""

    unhealthy: str | None
    unready: str | None


class Refusal(BaseModel):
    """One bad event of a request."""

    index: int = Field(description="Its place among the events, from 0.")
    line: int = Field(description="The line on which it starts, from 1.")
    cause: Cause
    reason: str


class Problem(BaseModel):
    """An error, as RFC 9457 lays it out."""

    title: str
    status: int
    detail: str
    errors: list[Refusal] = Field([], description=f"The first {MOST_FAULTS:,} bad events.")


class StreamFailed(Problem):
    """Ends a stream with an error that came after the answer's own status."""

    type: Literal["stream.failed"] = "stream.failed"
