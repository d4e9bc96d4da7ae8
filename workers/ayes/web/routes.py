"""Every route. The router, the access check and the OpenAPI document are all made from this table."""

from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel

from ayes.runtime.sibling import PATH
from ayes.web import models
from ayes_schemas import GateDecided, SourceCited, ThreadChanged, ThreadDecided, ThreadScored
from ayes_schemas.gate_reports import GateReport
from ayes_schemas.gate_views import GateView, OpenRequest, RequestClosed
from ayes_schemas.gates import GateEvent
from ayes_schemas.votes import VoteView

Right = Literal["read", "publish", "worker", "executor"]


class Operation(NamedTuple):
    path: str
    summary: str
    # A model, the models of a stream's events, or the media type of an answer that has none.
    answer: type[BaseModel] | tuple[type[BaseModel], ...] | str
    query: type[models.Parameters] | None = None
    errors: tuple[int, ...] = (503,)
    needs: Right | None = "read"
    method: str = "GET"
    success: int = 200
    signature: str | None = None  # the header that stands in for a token
    also: Literal["ticket", "executor"] | None = None  # what else is taken for the token that it needs


def _webhook(platform: str, signature: str) -> Operation:
    return Operation(
        f"/v1/webhooks/{platform.lower()}",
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
        "Publish one event, an array of them, or JSON Lines. If any is bad, none is sent.",
        models.Accepted,
        errors=(400, 413, 422, 502, 503),
        needs="publish",
        method="POST",
        success=202,
        also="executor",
    ),
    "github": _webhook("GitHub", "X-Hub-Signature-256"),
    "discourse": _webhook("Discourse", "X-Discourse-Event-Signature"),
    "threads": Operation("/v1/threads", "List threads.", models.ThreadPage, models.ThreadsParameters),
    "thread": Operation("/v1/threads/{id}", "A thread's score.", ThreadScored, models.SubjectParameters),
    "citations": Operation(
        "/v1/threads/{id}/citations",
        "A thread's citation table.",
        models.CitationPage,
        models.CitationsParameters,
    ),
    "voices": Operation(
        "/v1/threads/{id}/voices", "Who stands where in a thread.", models.VoicePage, models.VoicesParameters
    ),
    "uncounted": Operation(
        "/v1/threads/{id}/uncounted",
        "Whose latest comment does not count, and why.",
        models.UncountedPage,
        models.RowsParameters,
    ),
    "groups": Operation(
        "/v1/threads/{id}/groups", "All of a thread's groups.", models.GroupPage, models.RowsParameters
    ),
    "blockers": Operation(
        "/v1/threads/{id}/blockers", "All who block a thread.", models.BlockerPage, models.RowsParameters
    ),
    "history": Operation(
        "/v1/threads/{id}/history", "A thread's score over time.", models.History, models.SubjectParameters
    ),
    "vote": Operation(
        "/v1/threads/{id}/vote",
        "A thread's vote: its rule, what is missing, who binds and who is awaited.",
        VoteView,
        models.SubjectParameters,
    ),
    "citing": Operation(
        "/v1/citations", "The threads that cite a source.", models.CitingPage, models.CitingParameters
    ),
    "gates": Operation("/v1/gates", "List gates.", models.GatePage, models.GatesParameters),
    "gate": Operation("/v1/gates/{id}", "A gate's rounds and echoes.", GateView, models.SubjectParameters),
    "gate_report": Operation(
        "/v1/reports/gates",
        "How gates have gone: the pass rate, and who misread what.",
        GateReport,
        models.GateReportParameters,
    ),
    "open_gate": Operation(
        "/v1/gates",
        "Open a gate and wait. Server-sent events: comment lines, then its verdict or stream.failed.",
        (GateDecided, models.StreamFailed),
        errors=(400, 413, 422),
        needs="publish",
        method="POST",
    ),
    "requests": Operation(
        "/v1/executors/{id}/requests",
        "Server-sent events: the requests that await this executor, then stream.ready, then changes.",
        (OpenRequest, RequestClosed, models.StreamReady),
        models.SubjectParameters,
        needs="executor",
    ),
    "stream": Operation(
        "/v1/stream",
        "Server-sent events: the current state, then stream.ready, then updates.",
        (ThreadScored, SourceCited, *get_args(GateEvent), ThreadChanged, ThreadDecided, models.StreamReady),
        models.StreamParameters,
        also="ticket",
    ),
    "ticket": Operation(
        "/v1/stream/tickets",
        "A short-lived ticket for the stream of these threads and gates. Name at least one.",
        models.Ticket,
        models.Followed,
        errors=(),
        method="POST",
    ),
    "status": Operation("/v1/status", "Each worker's partitions, lag and totals.", models.ClusterStatus),
    "dashboard": Operation("/", "The dashboard.", "text/html", errors=(), needs=None),
    "openapi": Operation("/openapi.json", "This document.", "application/json", errors=(), needs=None),
    "metrics": Operation("/metrics", "This worker's metrics.", "text/plain", errors=(), needs=None),
    "healthz": Operation("/healthz", "Fails if a restart would help.", models.Probe, needs=None),
    "readyz": Operation("/readyz", "Fails until joined and recovered.", models.Probe, needs=None),
}

# These serve only Ayes itself, and may change in any release.
INTERNAL = {
    "asset": Operation("/internal/assets/{name}", "The dashboard's files.", "text/plain", needs=None),
    "dead_letters": Operation("/internal/dead-letters", "The latest, for the dashboard.", "application/json"),
    "answers": Operation(
        "/internal/answers", "Read for another worker.", "application/json", needs="worker", method="POST"
    ),
    "figures": Operation("/internal/figures", "This worker's own counts.", models.Figures, needs="worker"),
    "vitals": Operation("/internal/vitals", "This process's own probes.", models.Vitals, needs="worker"),
    "samples": Operation("/internal/samples", "This process's metrics.", "application/json", needs="worker"),
}
INTERNAL |= {
    f"relayed_{name}": INTERNAL[name]._replace(path=PATH + INTERNAL[name].path)
    for name in ("answers", "figures")
}

OPERATIONS = PUBLIC | INTERNAL
