"""Webhook deliveries, with those of the platforms' fields that Ayes reads. Each is its headers and body."""

import hmac

import orjson

PULL, TOPIC = "o/r#7", "forum.example/t/7"


def at(minute):
    return f"2026-03-01T10:{minute:02}:00Z"


def github(kind, action, minute=0, sha="aaaaaaa", proposal=None, **parts):
    fields = {
        "id": 1,
        "number": 7,
        "title": "Add it",
        "state": "open",
        "user": {"login": "pat"},
        "html_url": "https://github.com/o/r/pull/7",
        "updated_at": at(minute),
        "closed_at": at(minute) if action == "closed" else None,
    } | (proposal or {})
    subject = (
        {"issue": fields} if kind.startswith("issue") else {"pull_request": fields | {"head": {"sha": sha}}}
    )
    return {"X-GitHub-Event": kind}, orjson.dumps({"action": action, **subject, **parts})


def review(action, state, minute, login="ann", body=None, sha="aaaaaaa"):
    fields = {
        "id": len(login),
        "user": {"login": login},
        "body": body,
        "state": state,
        "commit_id": sha,
        "submitted_at": at(1),
        "author_association": "MEMBER",
        "pull_request_url": "https://api.github.com/repos/o/r/pulls/7",
    }
    return github("pull_request_review", action, minute, sha, review=fields)


def remark(action, body, minute, **changes):
    fields = {
        "id": 5,
        "user": {"login": "bob"},
        "author_association": "MEMBER",
        "body": body,
        "created_at": at(1),
        "updated_at": at(minute),
        "issue_url": "https://api.github.com/repos/o/r/issues/7",
    }
    return github("issue_comment", action, minute, comment=fields | changes)


def discourse(kind, number, **body):
    headers = {"X-Discourse-Instance": "https://forum.example", "X-Discourse-Event-Id": str(number)}
    return headers | {"X-Discourse-Event": kind}, orjson.dumps(body)


def forum_post(kind, number, text="+1", minute=1, **changes):
    fields = {
        "id": 102,
        "topic_id": 7,
        "topic_archetype": "regular",
        "topic_title": "Old",
        "post_number": 2,
        "post_type": 1,
        "user_id": 3,
        "username": "ann",
        "created_at": at(1),
        "updated_at": at(minute),
        "cooked": f"<p>{text}</p>",
    }
    return discourse(kind, number, post=fields | changes)


def forum_topic(kind, number, title, archetype="regular"):
    fields = {"id": 7, "title": title, "archetype": archetype, "created_at": at(0)}
    return discourse(kind, number, topic=fields | {"created_by": {"username": "pat"}})


def signed(delivery, secret):
    """As options for a request."""
    headers, body = delivery
    name = "X-Hub-Signature-256" if "X-GitHub-Event" in headers else "X-Discourse-Event-Signature"
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    return {"data": body, "headers": headers | {name: f"sha256={signature}"}}
