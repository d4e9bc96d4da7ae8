"""A platform's own page, on another origin, in headless Chromium."""

import asyncio
from types import SimpleNamespace

import orjson
import pytest
from aiohttp import web

from tests.support.cluster import WAIT_SECONDS
from tests.support.http import bearer, call, comment
from tests.support.receivers import serving

pytestmark = pytest.mark.system

FETCH = """([url, options]) => fetch(url, options).then(answer => answer.status, error => error.name)"""
FOLLOW = """url => new Promise(resolve => {
    const source = new EventSource(url);
    window.score = new Promise(got => source.addEventListener("thread.scored", e => got(JSON.parse(e.data))));
    source.addEventListener("stream.ready", () => resolve("ready"));
    source.onerror = () => resolve(source.readyState === EventSource.CLOSED ? "closed" : "retrying");
})"""


async def blank_page(_):
    return web.Response(text="<title>Forum</title>", content_type="text/html")


async def test_only_a_named_page_publishes_and_follows_the_stream_with_a_ticket(cluster, page):
    async with (
        serving(SimpleNamespace(handle=blank_page)) as named,
        serving(SimpleNamespace(handle=blank_page)) as other,
    ):
        worker = await cluster.start_worker(
            read_token="reader", publish_token="writer", cors_origins=named.url
        )
        issued = await call(worker, "/v1/stream/tickets", data=b"", headers=bearer("reader"), thread_id="t")
        ticket = issued.body["ticket"]
        stream = f"{worker.url}/v1/stream?thread_id=t&ticket="
        headers = bearer("writer") | {"Content-Type": "application/json", "ce-specversion": "1.0"}

        def publishing(number):
            body = orjson.dumps(comment("t", number)).decode()
            return [f"{worker.url}/v1/events", {"method": "POST", "headers": headers, "body": body}]

        await page.goto(other.url)
        assert await page.evaluate(FOLLOW, stream + ticket) == "closed"
        assert await page.evaluate(FETCH, publishing(1)) == "TypeError"
        assert (await cluster.read("comments")).records == []

        await page.goto(named.url)
        assert await page.evaluate(FETCH, [f"{worker.url}/v1/threads", {}]) == 401
        assert await page.evaluate(FOLLOW, f"{stream}9{ticket}") == "closed"
        assert await page.evaluate(FOLLOW, stream + ticket) == "ready"
        assert await page.evaluate(FETCH, publishing(2)) == 202
        score = await asyncio.wait_for(page.evaluate("window.score"), WAIT_SECONDS)
        assert (score["thread_id"], score["comments"]) == ("t", 1)
