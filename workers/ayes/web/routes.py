"""Lists every route. The router, the access check and the OpenAPI document are all made from this table.

To add a route, write its handler as a method of one of the Handlers, and add a row to PUBLIC.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple, get_args

from aiohttp import web
from pydantic import BaseModel

from ayes.connectors import discourse
from ayes.connectors.github import webhooks as github
from ayes.runtime.node import Node
from ayes.runtime.sibling import PATH, Sibling
from ayes.web import models
from ayes.web.access import METER_PATH, Access, Alternative, Right
from ayes.web.meter import Meter
from ayes.web.owners import ANSWERS_PATH, FIGURES_PATH, SAMPLES_PATH, VITALS_PATH, Owners, PeerRoutes
from ayes.web.pages import Pages
from ayes.web.probes import Probes
from ayes.web.publishing import Publishing
from ayes.web.reads import Reads
from ayes.web.record import send_record
from ayes.web.stream.route import Streaming
from ayes.web.stream.verdicts import Verdicts
from ayes.web.webhooks import Webhooks
from ayes_schemas import GateDecided, SourceCited, ThreadChanged, ThreadDecided, ThreadScored
from ayes_schemas.gate_reports import GateReport
from ayes_schemas.gate_views import GateView, OpenRequest, RequestClosed
from ayes_schemas.gates import GateEvent
from ayes_schemas.votes import VoteView

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Handlers:
    """The objects whose methods handle one worker's routes. `document` makes the OpenAPI document."""

    def __init__(self, node: Node, sibling: Sibling | None, document: Callable[[], object]) -> None:
        settings, owners = node.settings, Owners(node, sibling)
        self.access = Access(settings)
        self.owners, self.reads = owners, Reads(owners)
        self.publishing = Publishing(settings, self.access)
        self.webhooks = Webhooks(settings, self.publishing)
        self.streaming = Streaming(node, owners, self.access)
        self.verdicts = Verdicts(settings, self.publishing)
        self.probes = Probes(node, owners, sibling)
        self.peers = PeerRoutes(owners, sibling)
        self.pages = Pages(settings, document)


class Operation(NamedTuple):
    """Describes one route."""

    path: str
    handler: Callable[[Handlers], Handler]
    summary: str
    # A model, the models of a stream's events, or the media type of an answer that has none.
    answer: type[BaseModel] | tuple[type[BaseModel], ...] | str
    query: type[models.Parameters] | None = None
    errors: tuple[int, ...] = (503,)
    needs: Right | None = "read"
    method: str = "GET"
    success: int = 200
    signature: str | None = None  # the header that stands in for a token
    also: Alternative | None = None


def _webhook(platform: str, handler: Callable[[Handlers], Handler], signature: str) -> Operation:
    return Operation(
        f"/v1/webhooks/{platform.lower()}",
        handler,
        f"Take a delivery from {platform}, once AYES_{platform.upper()}_SECRET is set.",
        models.Accepted,
        errors=(400, 403, 404, 413, 422, 502, 503),
        needs=None,
        method="POST",
        success=202,
        signature=signature,
    )


PUBLIC = {
    "publish": Operation(
        "/v1/events",
        lambda on: on.publishing.publish,
        "Publish one event, an array of them, or JSON Lines. If any is bad, none is sent.",
        models.Accepted,
        errors=(400, 413, 422, 502, 503),
        needs="publish",
        method="POST",
        success=202,
        also="executor",
    ),
    "github": _webhook("GitHub", lambda on: on.webhooks.github, github.SIGNATURE_HEADER),
    "discourse": _webhook("Discourse", lambda on: on.webhooks.discourse, discourse.SIGNATURE_HEADER),
    "threads": Operation(
        "/v1/threads",
        lambda on: on.reads.threads,
        "List threads.",
        models.ThreadPage,
        models.ThreadsParameters,
    ),
    "thread": Operation(
        "/v1/threads/{id}",
        lambda on: on.reads.thread,
        "A thread's score.",
        ThreadScored,
        models.SubjectParameters,
    ),
    "citations": Operation(
        "/v1/threads/{id}/citations",
        lambda on: on.reads.citations,
        "A thread's citation table.",
        models.CitationPage,
        models.CitationsParameters,
    ),
    "voices": Operation(
        "/v1/threads/{id}/voices",
        lambda on: on.reads.voices,
        "Who stands where in a thread.",
        models.VoicePage,
        models.VoicesParameters,
    ),
    "uncounted": Operation(
        "/v1/threads/{id}/uncounted",
        lambda on: on.reads.uncounted,
        "Whose latest comment does not count, and why.",
        models.UncountedPage,
        models.AuthorsParameters,
    ),
    "groups": Operation(
        "/v1/threads/{id}/groups",
        lambda on: on.reads.groups,
        "All of a thread's groups.",
        models.GroupPage,
        models.RowsParameters,
    ),
    "blockers": Operation(
        "/v1/threads/{id}/blockers",
        lambda on: on.reads.blockers,
        "All who block a thread.",
        models.BlockerPage,
        models.RowsParameters,
    ),
    "history": Operation(
        "/v1/threads/{id}/history",
        lambda on: on.reads.history,
        "A thread's score over time.",
        models.History,
        models.SubjectParameters,
    ),
    "vote": Operation(
        "/v1/threads/{id}/vote",
        lambda on: on.reads.vote,
        "A thread's vote: its rule, what is missing, who binds and who is awaited.",
        VoteView,
        models.SubjectParameters,
    ),
    "decisions": Operation(
        "/v1/threads/{id}/decisions",
        lambda on: on.reads.decisions,
        "The decision of each of a thread's votes.",
        models.DecisionPage,
        models.RowsParameters,
    ),
    "record": Operation(
        "/v1/threads/{id}/record",
        lambda on: partial(send_record, on.owners),
        "A thread's record: input events, as JSON Lines, from which its results can be worked out again.",
        "application/jsonl",
        models.SubjectParameters,
    ),
    "citing": Operation(
        "/v1/citations",
        lambda on: on.reads.citing,
        "The threads that cite a source.",
        models.CitingPage,
        models.CitingParameters,
    ),
    "gates": Operation(
        "/v1/gates", lambda on: on.reads.gates, "List gates.", models.GatePage, models.GatesParameters
    ),
    "gate": Operation(
        "/v1/gates/{id}",
        lambda on: on.reads.gate,
        "A gate's rounds and echoes.",
        GateView,
        models.SubjectParameters,
    ),
    "gate_report": Operation(
        "/v1/reports/gates",
        lambda on: on.reads.gate_report,
        "How gates have gone: the pass rate, and who misread what.",
        GateReport,
        models.GateReportParameters,
    ),
    "open_gate": Operation(
        "/v1/gates",
        lambda on: on.verdicts.open_gate,
        "Open a gate and wait. Server-sent events: comment lines, then its verdict or stream.failed.",
        (GateDecided, models.StreamFailed),
        errors=(400, 413, 422),
        needs="publish",
        method="POST",
    ),
    "requests": Operation(
        "/v1/executors/{id}/requests",
        lambda on: on.streaming.requests,
        "Server-sent events: the requests that await this executor, then stream.ready, then changes.",
        (OpenRequest, RequestClosed, models.StreamReady),
        models.SubjectParameters,
        needs="executor",
    ),
    "stream": Operation(
        "/v1/stream",
        lambda on: on.streaming.stream,
        "Server-sent events: the current state, then stream.ready, then updates.",
        (ThreadScored, SourceCited, *get_args(GateEvent), ThreadChanged, ThreadDecided, models.StreamReady),
        models.StreamParameters,
        also="ticket",
    ),
    "ticket": Operation(
        "/v1/stream/tickets",
        lambda on: on.access.tickets.ticket,
        "A short-lived ticket for the stream of these threads and gates. Name at least one.",
        models.Ticket,
        models.Followed,
        errors=(),
        method="POST",
    ),
    "meter": Operation(
        METER_PATH,
        lambda on: on.streaming.meter,
        "Server-sent events: a thread's score, vote and sources without names, and again at each change.",
        (Meter,),
        models.MeterParameters,
        also="meter ticket",
    ),
    "meter_ticket": Operation(
        f"{METER_PATH}/tickets",
        lambda on: on.access.tickets.meter_ticket,
        "A long-lived ticket for one thread's meter, which is safe to put in a public page.",
        models.Ticket,
        models.MeterTicketParameters,
        errors=(),
        method="POST",
    ),
    "meter_script": Operation(
        f"{METER_PATH}.js",
        lambda on: on.pages.meter_script,
        "The web component ayes-meter.",
        "text/javascript",
        errors=(),
        needs=None,
    ),
    "status": Operation(
        "/v1/status",
        lambda on: on.probes.status,
        "Each worker's partitions, lag and totals.",
        models.ClusterStatus,
    ),
    "dashboard": Operation(
        "/", lambda on: on.pages.dashboard, "The dashboard.", "text/html", errors=(), needs=None
    ),
    "openapi": Operation(
        "/openapi.json",
        lambda on: on.pages.openapi,
        "This document.",
        "application/json",
        errors=(),
        needs=None,
    ),
    "metrics": Operation(
        "/metrics",
        lambda on: on.probes.metrics,
        "This worker's metrics.",
        "text/plain",
        errors=(),
        needs=None,
    ),
    "healthz": Operation(
        "/healthz", lambda on: on.probes.healthz, "Fails if a restart would help.", models.Probe, needs=None
    ),
    "readyz": Operation(
        "/readyz", lambda on: on.probes.readyz, "Fails until joined and recovered.", models.Probe, needs=None
    ),
}

# These serve only Ayes itself, and may change in any release.
INTERNAL = {
    "asset": Operation(
        "/internal/assets/{name}",
        lambda on: on.pages.asset,
        "The dashboard's files.",
        "text/plain",
        needs=None,
    ),
    "dead_letters": Operation(
        "/internal/dead-letters",
        lambda on: on.pages.dead_letters,
        "The latest, for the dashboard.",
        "application/json",
    ),
    "answers": Operation(
        ANSWERS_PATH,
        lambda on: on.peers.answers,
        "Read for another worker.",
        "application/json",
        needs="worker",
        method="POST",
    ),
    "figures": Operation(
        FIGURES_PATH,
        lambda on: on.probes.figures,
        "This worker's own counts.",
        models.Figures,
        needs="worker",
    ),
    "vitals": Operation(
        VITALS_PATH, lambda on: on.probes.vitals, "This process's own probes.", models.Vitals, needs="worker"
    ),
    "samples": Operation(
        SAMPLES_PATH,
        lambda on: on.probes.samples,
        "This process's metrics.",
        "application/json",
        needs="worker",
    ),
}
INTERNAL |= {
    "relayed_answers": INTERNAL["answers"]._replace(
        path=PATH + ANSWERS_PATH, handler=lambda on: on.peers.relayed_answers
    ),
    "relayed_figures": INTERNAL["figures"]._replace(
        path=PATH + FIGURES_PATH, handler=lambda on: on.peers.relayed_figures
    ),
}

OPERATIONS = PUBLIC | INTERNAL
