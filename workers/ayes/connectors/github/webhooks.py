"""Turns GitHub's webhook deliveries into events."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import parse_qs

import orjson
from pydantic import BaseModel

from ayes.connectors.github.events import CHECKED, EventMapper, Fields, Item
from ayes.connectors.terms import closing, final_closing, reopening
from ayes_schemas.fields import Time

SIGNATURE_HEADER = "X-Hub-Signature-256"
IS_READ_AGAIN = True

_ACTIONS = {
    "issues": ("opened", "edited", "closed", "reopened", "deleted"),
    "pull_request": (
        "opened",
        "edited",
        "synchronize",
        "closed",
        "reopened",
        "converted_to_draft",
        "ready_for_review",
    ),
    "issue_comment": ("created", "edited", "deleted"),
    "pull_request_review": ("submitted", "edited", "dismissed"),
}
_POSTS = {"issue_comment": "comment", "pull_request_review": "review"}


class _Action(BaseModel):
    action: str


class _Proposal(Item):
    number: int
    html_url: str
    updated_at: Time


class _Delivery(_Action):
    issue: _Proposal | None = None
    pull_request: _Proposal | None = None
    comment: Item | None = None
    review: Item | None = None

    def part(self, name: str) -> Any:
        if (part := getattr(self, name)) is None:
            raise ValueError(f"{name}: is required")
        return part


def events_of(headers: Mapping[str, str], body: bytes) -> list[Fields]:
    """Returns a delivery's events. Raises ValueError if it is malformed."""
    if (kind := headers.get("X-GitHub-Event")) is None:
        raise ValueError("the header X-GitHub-Event is required")
    if kind.startswith("discussion"):
        raise ValueError(
            "Ayes does not read Discussions. Hold the vote in an issue, and untick them in the webhook."
        )
    if (
        kind not in _ACTIONS
        or _Action.model_validate_json(body := _json_in(body)).action not in _ACTIONS[kind]
    ):
        return []
    delivery = _Delivery.model_validate_json(body)
    proposal: _Proposal = delivery.part(_proposal_in(kind))
    if (thread := proposal.thread) is None:
        raise ValueError("html_url: must be that of an issue or a pull request")
    # Every delivery repeats the proposal, which fills in a thread that is older than the webhook.
    update = EventMapper().event_of(proposal, is_change=kind not in _POSTS) or {}
    if kind in _POSTS:
        post = _post(delivery.part(_POSTS[kind]), delivery.action, proposal, thread)
        return [update, post] if post else []
    match delivery.action:
        case "synchronize":
            return [update | {"draft_since": update["updated_at"]}]
        case "deleted":
            return [final_closing(thread, proposal.updated_at, withdrawn=True)]
        case "reopened":
            return [update, reopening(thread, proposal.updated_at)]
        case "closed":
            return [update, ending_of(thread, proposal)]
    return [update]


def ending_of(thread: str, proposal: Item) -> Fields:
    """Returns the update for an issue or a pull request that is closed. Raises ValueError."""
    if proposal.closed_at is None:
        raise ValueError("closed_at: is required")
    if proposal.is_merged:
        # An approval may set off the merge within its own second.
        return final_closing(thread, proposal.closed_at + CHECKED, withdrawn=False)
    return closing(thread, proposal.closed_at, withdrawn=proposal.is_abandoned)


def opened_at(headers: Mapping[str, str], body: bytes) -> datetime | None:
    """Returns when a thread was opened, if that is what a well-formed delivery tells of."""
    delivery = _Delivery.model_validate_json(_json_in(body))
    proposal: _Proposal = delivery.part(_proposal_in(headers["X-GitHub-Event"]))
    return proposal.created_at or proposal.updated_at if delivery.action == "opened" else None


def readable_part(headers: Mapping[str, str], body: bytes) -> Fields | None:
    """Returns what can be read of a malformed delivery, if that shows whose vote it touches."""
    kind = headers.get("X-GitHub-Event", "")
    try:
        parts = orjson.loads(_json_in(body))
        proposal = EventMapper().readable_part(parts[_proposal_in(kind)])
        if kind not in _POSTS:
            return proposal if kind in _ACTIONS else None
        post = EventMapper(thread=(proposal or {}).get("thread_id")).readable_part(parts[_POSTS[kind]])
        is_new = parts["action"] in ("created", "submitted")
    except (ValueError, LookupError, TypeError):
        return None
    return post if is_new or not post else post | {"type": "comment.edited"}


def _json_in(body: bytes) -> bytes:
    """Returns a delivery's JSON. A new webhook wraps that in a form unless it is told otherwise."""
    if not body.startswith(b"payload="):
        return body
    return parse_qs(body.decode(), keep_blank_values=True, errors="strict")["payload"][0].encode()


def _proposal_in(kind: str) -> str:
    return "issue" if kind.startswith("issue") else "pull_request"


def _post(item: Item, action: str, proposal: _Proposal, thread: str) -> Fields | None:
    if action == "deleted":
        return {"type": "comment.deleted", "thread_id": thread, "comment_id": item.comment_id}
    if action != "edited":
        return EventMapper().event_of(item)
    # There may have been a force-push at any time up to the pull request's last change.
    heads = {thread: proposal.head.sha} if proposal.head else {}
    event = EventMapper(heads=heads, pushed_at={thread: proposal.updated_at}).event_of(item)
    # A review may have no time of change, but its pull request has.
    return event and event | {"type": "comment.edited", "updated_at": item.updated_at or proposal.updated_at}
