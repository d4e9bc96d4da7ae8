"""A refused comment or update leaves a notice on the comments topic, whichever way it came."""

import asyncio
import time

import orjson
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from ayes.client import BlockingClient, Client, InvalidEvent
from ayes.settings import Settings
from ayes.web.access import Access
from ayes.web.models import MOST_FAULTS
from ayes.web.publishing import KAFKA_TIMEOUT_SECONDS, Publishing
from ayes.web.replies import Refused
from tests.support.broker import free_port
from tests.support.http import call, comment
from tests.support.sealed import connection_of


def veto(thread_id, **fields):
    return comment(thread_id, 1, "block", **{"weight": "heavy"} | fields)


async def test_every_way_in_leaves_a_notice_for_each_unsent_event_and_sends_nothing_else(cluster):
    worker = await cluster.start_worker()
    extension = {"type": "thread.updated", "thread_id": "terms", "version": 2, "close_at": 1}
    cloud = {"ce-specversion": "1.0", "ce-id": "1", "ce-source": "/", "ce-type": "org.example.comment.posted"}
    for body, headers in (
        (orjson.dumps([comment("valid", 1), extension, *[{}] * MOST_FAULTS, veto("last")]), {}),
        (orjson.dumps(veto("cut"))[:-3], {}),
        (orjson.dumps(veto("cloud")), cloud),
    ):
        assert (await call(worker, "/v1/events", data=body, headers=headers)).status == 422
    for name, place in (("kafka", connection_of(cluster)), ("http", worker.url)):
        async with Client(place) as client:
            with pytest.raises(InvalidEvent):
                await client.publish(iter([comment("valid", 1), veto(name, body="\ud800")]))
    blocking = BlockingClient(connection_of(cluster))
    with pytest.raises(InvalidEvent):
        await asyncio.to_thread(blocking.publish, veto("blocking"))
    await asyncio.to_thread(blocking.close)

    # A valid comment is not sent along with a bad one, so its vote is told too.
    unsent = "last", "cut", "cloud", "kafka", "http", "blocking", *["valid"] * 3
    tail = await cluster.tail("comments")
    await tail.until(lambda tail: len(tail.records) > len(unsent))
    events = [orjson.loads(record.value) for record in (await tail.to_end()).records]
    assert sorted((each["thread_id"], each["type"], each.get("author_id")) for each in events) == sorted(
        [("terms", "terms.refused", None), *((name, "comment.refused", "a1") for name in unsent)]
    )


async def test_a_refusal_does_not_wait_out_an_outage():
    settings = Settings(broker=f"127.0.0.1:{free_port()}")

    async def publish(request):
        with pytest.raises(Refused) as refused:
            await Publishing(settings, Access(settings)).publish(request)
        return refused.value.response()

    app = web.Application()
    app.router.add_post("/", publish)
    async with TestClient(TestServer(app)) as http:
        began = time.monotonic()
        assert (await http.post("/", json=veto("t"))).status == 422
        assert time.monotonic() - began < KAFKA_TIMEOUT_SECONDS / 2
    async with Client(settings.broker, timeout=600) as client, asyncio.timeout(KAFKA_TIMEOUT_SECONDS):
        with pytest.raises(InvalidEvent):
            await client.publish(veto("t"))
