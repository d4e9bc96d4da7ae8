"""Every route. The router, the access check and the OpenAPI document are all made from this table."""

from typing import Literal, NamedTuple

from pydantic import BaseModel

from ayes.web import models
from ayes_schemas import ThreadScored
from ayes_schemas.gate_views import GateView
from ayes_schemas.votes import VoteView

Right = Literal["read", "publish"]


class Operation(NamedTuple):
    path: str
    summary: str
    answer: type[BaseModel] | str  # a model, or the media type of an answer that has none
    query: type[models.Parameters] | None = None
    errors: tuple[int, ...] = (503,)
    needs: Right | None = "read"
    method: str = "GET"
    success: int = 200
    signature: str | None = None  # the header that stands in for a token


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
    ),
    "github": _webhook("GitHub", "X-Hub-Signature-256"),
    "discourse": _webhook("Discourse", "X-Discourse-Event-Signature"),
    "threads": Operation("/v1/threads", "List threads.", models.ThreadPage, models.ThreadsParameters),
    "thread": Operation("/v1/threads/{id}", "A thread's score.", ThreadScored, models.SubjectParameters),
    "citations": Operation(
        "/v1/threads/{id}/citations", "A thread's citation table.", models.CitationPage, models.RowsParameters
    ),
    "voices": Operation(
        "/v1/threads/{id}/voices", "Who stands where in a thread.", models.VoicePage, models.RowsParameters
    ),
    "vote": Operation(
        "/v1/threads/{id}/vote",
        "A thread's vote: its rule, what is missing, who binds and who is awaited.",
        VoteView,
        models.SubjectParameters,
    ),
    "gates": Operation("/v1/gates", "List gates.", models.GatePage, models.GatesParameters),
    "gate": Operation("/v1/gates/{id}", "A gate's rounds and echoes.", GateView, models.SubjectParameters),
    "stream": Operation(
        "/v1/stream",
        "Server-sent events: the current state, then stream.ready, then updates.",
        "text/event-stream",
        models.StreamParameters,
    ),
    "ticket": Operation(
        "/v1/stream/tickets", "A short-lived ticket for the stream.", models.Ticket, errors=(), method="POST"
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
    "answers": Operation("/internal/answers", "Read for another worker.", "application/json", method="POST"),
    "figures": Operation("/internal/figures", "This worker's own counts.", models.Figures),
}

OPERATIONS = PUBLIC | INTERNAL
