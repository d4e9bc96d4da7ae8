"""Issue comments and pull request reviews, as GitHub's REST API returns them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from ayes.ingest.formats.json_text import read_json
from ayes.ingest.formats.records import Problem, Record, quoted, record_of
from ayes_schemas.decoding import explain

# A pull request is also the issue of the same number, so its comments and reviews share a thread.
_THREAD = re.compile(r"/([^/]+/[^/]+)/(?:issues|pulls?)/(\d+)(?:#.*)?$")
_REVIEWS: dict[str, dict[str, Any]] = {
    "APPROVED": {"stance": "support"},
    "CHANGES_REQUESTED": {"stance": "oppose"},
    "COMMENTED": {},
    # GitHub gives a dismissal no time. The version lets it replace the review from an earlier export.
    "DISMISSED": {"stance": "withdraw", "type": "comment.edited", "version": 1},
}


class _User(BaseModel):
    login: str = "ghost"  # GitHub's own name for every deleted account
    type: str = "User"


class _Post(BaseModel):
    id: int
    user: _User | None = None
    body: str | None = None
    body_html: str | None = None
    body_text: str | None = None
    state: str | None = None
    issue_url: str | None = None
    pull_request_url: str | None = None
    html_url: str | None = None
    created_at: str | None = None
    updated_at: str | None = None
    submitted_at: str | None = None


def read_github(lines: Iterator[str]) -> Iterator[Record | Problem]:
    """A comment for each issue comment and each submitted review."""
    for item in read_json(lines):
        if isinstance(item, Problem):
            yield item
            continue
        try:
            post = _validate(json.loads(item.raw))
            if (post.state or "").upper() != "PENDING":  # a draft, which only its author can see
                yield record_of(item.place, _to_event(post))
        except ValueError as error:
            yield Problem(item.place, explain(error) if isinstance(error, ValidationError) else str(error))


def _validate(value: Any) -> _Post:
    if not isinstance(value, dict) or "number" in value:
        raise ValueError("not an issue comment or a pull request review")
    if "message" in value and "id" not in value:
        raise ValueError(f"GitHub answered with an error: {quoted(value['message'])}")
    if "diff_hunk" in value:
        raise ValueError("a comment on a line of a diff is not about the whole pull request: export /reviews")
    return _Post.model_validate(value)


def _to_event(post: _Post) -> dict[str, Any]:
    thread = _THREAD.search(post.issue_url or post.pull_request_url or post.html_url or "")
    if thread is None:
        raise ValueError("issue_url, pull_request_url or html_url must name the issue or pull request")
    user = post.user or _User()
    return {
        "thread_id": f"{thread[1]}#{thread[2]}",
        "author_id": user.login,
        "group": "bot" if user.type == "Bot" else "human",
        **_body(post),
        **(_comment(post) if post.state is None else _review(post, post.state.upper())),
    }


def _body(post: _Post) -> dict[str, str]:
    """Which of the three is there depends on the media type that was asked for."""
    bodies = {"markdown": post.body, "html": post.body_html, "text": post.body_text}
    return next(({"body": body, "format": kind} for kind, body in bodies.items() if body), {})


def _comment(post: _Post) -> dict[str, Any]:
    fields = {"comment_id": f"issuecomment-{post.id}", "created_at": post.created_at}
    if post.updated_at in (None, post.created_at):
        return fields
    return fields | {"type": "comment.edited", "updated_at": post.updated_at}


def _review(post: _Post, state: str) -> dict[str, Any]:
    if state not in _REVIEWS:
        raise ValueError(f"state: {quoted(state)} is not one of {', '.join(_REVIEWS)} or PENDING")
    if post.submitted_at is None:
        raise ValueError("submitted_at: is required")
    return {"comment_id": f"pullrequestreview-{post.id}", "created_at": post.submitted_at, **_REVIEWS[state]}
