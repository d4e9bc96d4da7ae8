"""The parsers that read what strangers send, each with its samples. Any error but a refusal is a fault."""

import json
from contextlib import suppress
from pathlib import Path

import orjson

from ayes.client.check import checked_record
from ayes.connectors import discourse
from ayes.connectors.files.formats import FileOptions, read_records
from ayes.connectors.files.json_text import split_json
from ayes.connectors.files.records import File, RawEvent
from ayes.connectors.github import webhooks as github_hooks
from ayes.core.text.comment import read_comment
from ayes.errors import AyesError
from ayes_schemas import BadEvent
from tests.support import deliveries
from tests.support.files import RELEASE_VOTE

TESTS = Path(__file__).parents[1]
EVENTS = [path.read_text() for path in sorted((TESTS.parent / "schemas/examples").glob("*/*.json"))]
HTML = '<blockquote>-1</blockquote><p>+1 &amp; <a href="https://a.org/b?c=d&amp;e">it</a><!-- x --></p>'
DELIVERIES = [
    deliveries.review("submitted", "approved", 2, body="LGTM, see RFC 9110"),
    deliveries.review("dismissed", "dismissed", 3),
    deliveries.remark("edited", "+1", 2),
    *(deliveries.github("pull_request", action, 4) for action in ("opened", "synchronize", "closed")),
    *(deliveries.forum_post(kind, 5) for kind in ("post_created", "post_destroyed")),
    deliveries.forum_topic("topic_edited", 6, "New"),
]


def bodies(name):
    cases = map(json.loads, (TESTS / "unit/cases" / name).read_text().splitlines())
    return [case["body"] for case in cases if case.get("body")]


def body_in(format_):
    def read(text):
        for parent_id in (None, "c1"):
            fields = {
                "body": text,
                "format": format_,
                "author_id": "bo.lund@example.org",
                "parent_id": parent_id,
            }
            marker, sources = read_comment(fields, True)
            orjson.dumps((sources, marker and marker.draft))  # A fact must be able to hold them.

    return read


def read_json(text):
    for piece in split_json([text]):
        with suppress(BadEvent):
            checked_record(piece.text.encode(errors="surrogatepass"))


def read_mail(text):
    with suppress(AyesError):
        for record in read_records([File("list.mbox", iter(text.splitlines(keepends=True)))], FileOptions()):
            if isinstance(record, RawEvent):
                with suppress(BadEvent):
                    checked_record(record.raw)


def read_delivery(text):
    """The headers, and on the next line the body."""
    head, _, body = text.partition("\n")
    headers = dict(pair.partition("=")[::2] for pair in head.split())
    platform = github_hooks if "X-GitHub-Event" in headers else discourse
    with suppress(ValueError, OverflowError):  # which the route answers with 422
        for event in platform.events_of(headers, body.encode(errors="surrogatepass")):
            checked_record(orjson.dumps(event))


def _as_text(delivery):
    headers, body = delivery
    return " ".join(f"{name}={value}" for name, value in headers.items()) + "\n" + body.decode()


MAILS = ["From " + mail for mail in ("\n" + RELEASE_VOTE.read_text()).split("\nFrom ")[1:]]
TARGETS = {
    "html": (body_in("html"), [HTML, *bodies("stances.jsonl")]),
    "links": (body_in("text"), bodies("citations.jsonl")),
    "markers": (body_in("markdown"), bodies("stances.jsonl") + bodies("citations.jsonl")),
    "json": (read_json, [*EVENTS, f"[{','.join(EVENTS[:5])}]"]),
    "mail": (read_mail, [*MAILS, "\n".join(MAILS[:3])]),
    "webhooks": (read_delivery, [*map(_as_text, DELIVERIES)]),
}
