"""From one of GitHub's webhook deliveries to its events."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qs

from pydantic import BaseModel

from ayes.ingest.github import Fields, Item, Mapper, comment_id_of
from ayes.ingest.terms import closing, reopening
from ayes_schemas.fields import Time

_ACTIONS = {
    "issues": ("opened", "edited", "closed", "reopened", "deleted"),
    "pull_request": ("opened", "edited", "synchronize", "closed", "reopened"),
    "issue_comment": ("created", "edited", "deleted"),
    "pull_request_review": ("submitted", "edited", "dismissed"),
}
_MAPPER = Mapper()


class _Action(BaseModel):
    action: str


class _Proposal(Item):
    number: int
    html_url: str
    updated_at: str
    closed_at: Time | None = None
    merged_at: Time | None = None


class _Delivery(_Action):
    issue: _Proposal | None = None
    pull_request: _Proposal | None = None
    comment: Item | None = None
    review: Item | None = None

    def part(self, name: str) -> Any:
        if (part := getattr(self, name)) is None:
            raise ValueError(f"{name}: is required")
        return part


class _Change(BaseModel):
    updated_at: Time


def events_of(headers: Mapping[str, str], body: bytes) -> list[Fields]:
    """Raises ValueError."""
    if (kind := headers.get("X-GitHub-Event")) is None:
        raise ValueError("the header X-GitHub-Event is required")
    if kind not in _ACTIONS:
        return []
    if body.startswith(b"payload="):  # a form, which is what a new webhook sends unless told otherwise
        body = parse_qs(body.decode(), keep_blank_values=True, errors="strict")["payload"][0].encode()
    if _Action.model_validate_json(body).action not in _ACTIONS[kind]:
        return []
    delivery = _Delivery.model_validate_json(body)
    proposal: _Proposal = delivery.part("issue" if kind.startswith("issue") else "pull_request")
    if proposal.thread is None:
        raise ValueError("html_url: must be that of an issue or a pull request")
    # Every delivery repeats the proposal, which fills in a thread that is older than the webhook.
    update = _MAPPER.event_of(proposal) or {}
    if kind in ("issue_comment", "pull_request_review"):
        post = _post(delivery.part("comment" if kind == "issue_comment" else "review"), delivery, proposal)
        return [update, post] if post else []
    if delivery.action == "deleted":
        return [{"type": "thread.deleted", "thread_id": proposal.thread}]
    if delivery.action == "closed":
        if proposal.closed_at is None:
            raise ValueError("closed_at: is required")
        return [update, closing(proposal.thread, proposal.closed_at, is_final=bool(proposal.merged_at))]
    if delivery.action == "reopened":
        return [update, reopening(proposal.thread, _Change.model_validate(update).updated_at)]
    return [update]


def _post(item: Item, delivery: _Delivery, proposal: _Proposal) -> Fields | None:
    if delivery.action == "deleted":
        return {"type": "comment.deleted", "thread_id": proposal.thread, "comment_id": comment_id_of(item)}
    event = _MAPPER.event_of(item)
    if event and delivery.action == "edited":
        # A review may have no time of change, but its pull request has.
        return event | {"type": "comment.edited", "updated_at": item.updated_at or proposal.updated_at}
    return event
