"""Turns Discourse's webhook deliveries into events."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any
from urllib.parse import urlsplit

import orjson
from pydantic import BaseModel, Field

from ayes.connectors.bodies import replace_elements
from ayes.connectors.terms import closing, default_update, reopening
from ayes.core.text.comment import read_comment
from ayes_schemas.fields import Time

Fields = dict[str, Any]

SIGNATURE_HEADER = "X-Discourse-Event-Signature"
IS_READ_AGAIN = False

_POST_EVENTS = ("post_created", "post_edited", "post_destroyed", "post_recovered")
_TOPIC_EVENTS = ("topic_created", "topic_edited")
_REGULAR, _SMALL_ACTION = 1, 3  # of post_type. The others are a moderator's notice and a whisper.
_PRIVATE = "private_message"
_DELIVERY_BITS = 31
# Discourse turns an emoji into an image, and a thumb is a vote.
_EMOJI = re.compile(r'<img [^<>]{0,500}?title="(:[\w+:-]{1,100}:)" class="emoji[^<>]{0,500}>')
_PREVIEW = re.compile(r'<aside[^<>]*? class="[^"<>]*\bonebox\b')
_PREVIEWED = re.compile(r'(?:data-onebox-src|href)="([^"<>]*)"')
_JUST_POSTED = timedelta(minutes=1)


class _Headers(BaseModel):
    forum: Annotated[str, Field(alias="X-Discourse-Instance", pattern=r"^https?://[^/\s]+\S*$")]
    # Discourse numbers its deliveries. Nothing else orders the changes that it gives no time.
    delivery: Annotated[int, Field(alias="X-Discourse-Event-Id", ge=0, lt=2**_DELIVERY_BITS)]

    def url_of(self, topic_id: int) -> str:
        return f"{self.forum.rstrip('/')}/t/{topic_id}"

    def thread_of(self, topic_id: int) -> str:
        url = urlsplit(self.url_of(topic_id))
        return url.netloc + url.path


class _User(BaseModel):
    username: str | None = None


class _Topic(BaseModel):
    id: int
    title: str
    archetype: str
    created_at: Time
    created_by: _User | None = None


class _Post(BaseModel):
    id: int
    topic_id: int
    topic_archetype: str
    topic_title: str | None = None
    post_number: int
    post_type: int
    action_code: str | None = None
    reply_to_post_number: int | None = None
    user_id: int | None = None
    username: str | None = None
    created_at: Time
    updated_at: Time
    cooked: str
    deleted_at: Time | None = None


class _TopicDelivery(BaseModel):
    topic: _Topic


class _PostDelivery(BaseModel):
    post: _Post


def events_of(headers: Mapping[str, str], body: bytes) -> list[Fields]:
    """Returns a delivery's events. Raises ValueError if it is malformed."""
    if (kind := headers.get("X-Discourse-Event")) not in (*_POST_EVENTS, *_TOPIC_EVENTS):
        return []
    sent = _headers_of(headers)
    if kind in _TOPIC_EVENTS:
        topic = _TopicDelivery.model_validate_json(body).topic
        return [] if topic.archetype == _PRIVATE else [_proposal(topic, sent)]
    post = _PostDelivery.model_validate_json(body).post
    # The first post is the proposal, and no voice. A post has no archetype while its topic is in the trash.
    if post.topic_archetype in (_PRIVATE, "") or post.post_number == 1:
        return []
    if post.post_type == _REGULAR:
        # This names a topic that is older than the webhook. Any other update beats it.
        order = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=sent.delivery)
        thread, url = sent.thread_of(post.topic_id), sent.url_of(post.topic_id)
        return [default_update(thread, order, title=post.topic_title, url=url), *_comments(post, kind, sent)]
    if post.post_type == _SMALL_ACTION:
        return _status(post, sent.thread_of(post.topic_id)) if kind == "post_created" else []
    # An edit may have turned a post that counted into a whisper.
    return _comments(post, "post_destroyed", sent) if kind == "post_edited" else []


def opened_at(headers: Mapping[str, str], body: bytes) -> datetime | None:
    """Returns when a topic was opened, if that is what a well-formed delivery tells of."""
    is_new = headers["X-Discourse-Event"] == "topic_created"
    return _TopicDelivery.model_validate_json(body).topic.created_at if is_new else None


def readable_part(headers: Mapping[str, str], body: bytes) -> Fields | None:
    """Returns what can be read of a malformed delivery, if that shows whose public post it is."""
    try:
        post = orjson.loads(body)["post"]
        if post["post_type"] != _REGULAR or post["topic_archetype"] == _PRIVATE or post["post_number"] == 1:
            return None
        return {
            "type": "comment.posted" if headers["X-Discourse-Event"] == "post_created" else "comment.edited",
            "thread_id": _headers_of(headers).thread_of(int(post["topic_id"])),
            "comment_id": post.get("id") and _comment_id(post["id"]),
            "author_id": post["username"],
            "ignore_case": True,
            "created_at": post.get("created_at"),
        }
    except (ValueError, LookupError, TypeError):
        return None


def _headers_of(headers: Mapping[str, str]) -> _Headers:
    names = (str(field.alias) for field in _Headers.model_fields.values())
    return _Headers.model_validate({name: headers[name] for name in names if name in headers})


def _proposal(topic: _Topic, sent: _Headers) -> Fields:
    return {
        "type": "thread.updated",
        "thread_id": sent.thread_of(topic.id),
        # A version would beat the terms that a chair sets by time.
        "updated_at": topic.created_at + timedelta(microseconds=sent.delivery),
        "title": topic.title,
        "url": sent.url_of(topic.id),
        "proposer": topic.created_by and topic.created_by.username,
    }


def _comment_id(post_id: int) -> str:
    """Names a post by its id, since its number in the topic changes when posts are moved."""
    return f"post-id-{post_id}"


def _comments(post: _Post, kind: str | None, sent: _Headers) -> list[Fields]:
    """Returns a post's event, most often followed by a delete of the comment `post-<number>`.

    Ayes 0.1 stored a post under its number, and a reply still knows its parent by nothing else. The delete
    removes that copy, and makes a bare +1 in reply unclear. Only a new post that does not object needs none.
    """
    comment = _comment(post, kind, sent)
    if comment["type"] == "comment.posted" and datetime.now(UTC) - post.created_at < _JUST_POSTED:
        marker = read_comment(comment, stance_from_text=True)[0]
        if not (marker and marker.stance == "oppose"):
            return [comment]
    version = comment["version"] | (2**_DELIVERY_BITS - 1)
    numbered = {"thread_id": comment["thread_id"], "comment_id": f"post-{post.post_number}"}
    return [comment, {"type": "comment.deleted", **numbered, "version": version}]


def _comment(post: _Post, kind: str | None, sent: _Headers) -> Fields:
    # Neither the trash nor a recovery moves updated_at. They rank above that edit and below the next.
    version = int(post.updated_at.timestamp()) << _DELIVERY_BITS
    if kind in ("post_destroyed", "post_recovered"):
        version += sent.delivery
    ids = {"thread_id": sent.thread_of(post.topic_id), "comment_id": _comment_id(post.id)}
    is_trashed = kind == "post_destroyed" or (post.deleted_at and kind != "post_recovered")
    if is_trashed or post.username is None:  # A deleted account leaves its posts with no name.
        return {"type": "comment.deleted", **ids, "version": version}
    parent = post.reply_to_post_number or 1
    return {
        "type": "comment.posted" if kind == "post_created" else "comment.edited",
        **ids,
        "version": version,
        "author_id": post.username,
        "ignore_case": True,
        **({"group": "bot", "binding": False} if (post.user_id or 0) < 0 else {"group": "human"}),
        "created_at": post.created_at,
        "updated_at": post.updated_at,
        "parent_id": f"post-{parent}" if parent > 1 else None,
        "body": _EMOJI.sub(r"\1", replace_elements(post.cooked, "aside", _without_preview)),
        "format": "html",
    }


def _without_preview(aside: str) -> str:
    """Replaces Discourse's preview of a page with the link that the poster wrote."""
    if not _PREVIEW.match(aside):
        return aside
    link = _PREVIEWED.search(aside)
    return f'<p><a href="{link[1]}"></a></p>' if link else "<p></p>"


def _status(note: _Post, thread: str) -> list[Fields]:
    """Returns the update for a topic's closing or reopening.

    It reads the note that Discourse posts, since the topic's own event has no time.
    """
    if note.action_code in ("closed.enabled", "autoclosed.enabled"):
        return [closing(thread, note.created_at)]
    if note.action_code in ("closed.disabled", "autoclosed.disabled"):
        return [reopening(thread, note.created_at)]
    return []
