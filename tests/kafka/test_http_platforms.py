"""A worker that a platform uses with no code of its own."""

import aiohttp
import orjson

from ayes_schemas import limits
from tests.support.deliveries import PULL, TOPIC, at, forum_post, github, remark, review, signed
from tests.support.http import bearer, call, comment, post, read

GITHUB, DISCOURSE = "/v1/webhooks/github", "/v1/webhooks/discourse"
READER = bearer("reader")
SETTINGS = {
    "read_token": "reader",
    "github_secret": "hub-secret\n",
    "cors_origins": "https://forum.example",
    "github_rule": "review",
    "discourse_secret": "forum-secret",
}


async def test_a_platform_needs_no_glue_code(cluster):
    worker = await cluster.start_worker(**SETTINGS)
    await bad_deliveries_change_nothing(cluster, worker)
    await deliveries_decide_a_vote(cluster, worker)
    await a_refused_review_is_not_silence(worker)
    await cloudevents_keep_their_type(cluster, worker)
    await a_named_page_follows_the_stream(worker)
    assert "-secret" not in worker.log


async def score(worker, thread, when=bool):
    return await read(worker, "/v1/threads/{id}", thread, when, headers=READER)


async def bad_deliveries_change_nothing(cluster, worker):
    headers, body = good = remark("created", "+1", 1)
    for status, request in (
        (403, {"headers": headers, "data": body}),
        (403, {"headers": headers | {"X-Hub-Signature-256": "é"}, "data": body}),
        (403, signed(good, "forum-secret")),
        (403, signed(good, "hub-secret") | {"data": body.replace(b"+1", b"-1")}),
        (413, signed((headers, body + b" " * limits.REQUEST_BYTES), "hub-secret")),
        (422, signed((headers, body[:-1]), "hub-secret")),
        (202, signed(github("ping", None), "hub-secret")),
    ):
        assert (await call(worker, GITHUB, **request)).status == status
    assert (
        await call(worker, DISCOURSE, **signed(forum_post("post_created", 1), "hub-secret"))
    ).status == 403
    assert (await cluster.read("comments")).records == []


async def deliveries_decide_a_vote(cluster, worker):
    closed = forum_post("post_created", 2, post_number=3, post_type=3, action_code="closed.enabled")
    for delivery in (closed, forum_post("post_created", 1)):
        assert (await call(worker, DISCOURSE, **signed(delivery, "forum-secret"))).status == 202
    assert (await score(worker, TOPIC, lambda score: score["voices"]["support"]))["vote"] is None
    for delivery in (
        github("pull_request", "synchronize", 2, "bbbbbbb"),
        review("submitted", "approved", 1),
        github("pull_request", "closed", 3, "bbbbbbb", {"merged_at": at(3)}),
    ):
        assert (await call(worker, GITHUB, **signed(delivery, "hub-secret"))).status == 202
    vote = (await score(worker, PULL, lambda score: score["vote"] and score["vote"]["result"]))["vote"]
    assert (vote["result"], vote["stale"]) == ("failed", 1)
    assert (await cluster.read("dead-letters")).records == []


async def a_refused_review_is_not_silence(worker):
    for status, state in ((202, "approved"), (422, "vetoed")):
        headers, body = review("submitted", state, 1, "ann" if status == 202 else "carol")
        delivery = headers, body.replace(b"o/r/", b"o/other/")
        assert (await call(worker, GITHUB, **signed(delivery, "hub-secret"))).status == status
    vote = (await score(worker, "o/other#7", lambda score: score["vote"] and score["vote"]["unclear"]))[
        "vote"
    ]
    assert (vote["passing"], vote["binding"]["support"]) == (False, 1)


async def cloudevents_keep_their_type(cluster, worker):
    context = {"specversion": "1.0", "id": "1", "source": "/forum"}
    batch = [context | {"type": "comment.posted", "data": comment("ce", number)} for number in range(4)]
    await post(worker, *batch[:3])
    await cluster.send(orjson.dumps(batch[3]), topic="comments")
    await score(worker, "ce", lambda score: score["comments"] == 4)

    context |= {"type": "comment.deleted"}
    deletes = [orjson.dumps({"thread_id": "ce", "comment_id": f"c{number}"}) for number in range(3)]
    headers = {f"ce-{name}": text for name, text in context.items()} | {"ce-type": "comment%2Edeleted"}
    assert (await call(worker, "/v1/events", data=deletes[2], headers=headers)).status == 202
    binary = {
        "topic": "comments",
        "headers": [(f"ce_{name}", text.encode()) for name, text in context.items()],
    }
    for partition in (0, 1):  # One of them must be forwarded.
        await cluster.send(deletes[partition], partition=partition, **binary)
    await cluster.send(b'{"thread_id": "ce"}', **binary)
    await score(worker, "ce", lambda score: score["comments"] == 1)
    await cluster.caught_up()
    (letter,) = (await cluster.read("dead-letters")).records
    assert orjson.loads(letter.value) == context | {"data": {"thread_id": "ce"}}


async def a_named_page_follows_the_stream(worker):
    allowed, page = "Access-Control-Allow-Origin", {"Origin": SETTINGS["cors_origins"]}
    for origin, expected in (
        (page, (204, page["Origin"])),
        ({"Origin": "https://other.example"}, (405, None)),
    ):
        async with aiohttp.request("OPTIONS", f"{worker.url}/v1/stream/tickets", headers=origin) as answer:
            assert (answer.status, answer.headers.get(allowed)) == expected
    issued = await call(worker, "/v1/stream/tickets", data=b"", headers=page | READER, thread_id=PULL)
    ticket = issued.body["ticket"]
    query = {"ticket": ticket, "thread_id": PULL}
    async with aiohttp.request("GET", f"{worker.url}/v1/stream", params=query, headers=page) as stream:
        assert (stream.status, stream.headers[allowed]) == (200, page["Origin"])
        assert b"thread.scored" in await stream.content.readuntil(b"stream.ready")
    for refused in (
        await call(worker, "/v1/stream", headers=page, ticket=f"9{ticket}"),
        await call(worker, "/v1/threads", headers=page, ticket=ticket),
        await call(worker, "/v1/stream/tickets", data=b"", headers=page, ticket=ticket),
    ):
        assert (refused.status, refused.headers[allowed]) == (401, page["Origin"])
    assert ticket not in worker.log
