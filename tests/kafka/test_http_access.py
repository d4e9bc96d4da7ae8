"""Tokens, and what protects a worker that has none."""

import asyncio
import gzip

import aiohttp
import orjson
import pytest

from ayes.errors import SetupError
from ayes.settings import Settings
from ayes.web.access import check_settings
from ayes.web.routes import PUBLIC
from tests.support.clients import soon
from tests.support.gates import echo
from tests.support.http import bearer, call, comment, post, read, streaming

EVENT = orjson.dumps(comment("t", 1))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"host": "0.0.0.0"}, "Set AYES_READ_TOKEN and AYES_PUBLISH_TOKEN"),
        ({"host": "::", "read_token": "r"}, "Set AYES_PUBLISH_TOKEN"),
        ({"host": "localhost.example", "publish_token": "p"}, "Set AYES_READ_TOKEN,"),
        ({"host": ""}, "--allow-anonymous"),
        ({"read_token": "same", "publish_token": "same\n"}, "must differ"),
        ({"read_token": "same", "worker_token": "same"}, "must differ"),
        ({"require_executor_tokens": True, "read_token": "r", "publish_token": "p"}, "AYES_WORKER_TOKEN"),
        ({"require_executor_tokens": True, "worker_token": "w", "read_token": "r"}, "AYES_PUBLISH_TOKEN"),
        ({"read_token": " "}, "printable ASCII"),
        ({"publish_token": "pässword"}, "printable ASCII"),
    ],
)
def test_settings_that_would_leave_the_door_open_are_refused(settings, message):
    with pytest.raises(SetupError, match=message):
        check_settings(Settings(**settings))


async def test_each_token_opens_only_its_own_routes(cluster):
    cluster.settings |= {"read_token": "read-secret\n", "publish_token": "publish-secret"}
    workers = await asyncio.gather(cluster.start_worker(), cluster.start_worker())
    tokens = {"read": bearer("read-secret"), "publish": bearer("publish-secret")}
    await post(workers[0], comment("t", 1), headers=tokens["publish"])
    for worker in workers:
        await read(worker, "/v1/status", when=lambda status: status["workers"][1:], headers=tokens["read"])
        await read(worker, "/v1/threads/{id}", "t", headers=tokens["read"] | {"Host": "ayes.example"})
    for operation in PUBLIC.values():
        if operation.signature:  # No token turns a webhook on.
            answer = await call(workers[0], operation.path, data=EVENT, headers=tokens["publish"])
            assert answer.status == 404
            continue
        if operation.needs is None:
            await read(workers[0], operation.path)
            continue
        data = EVENT if operation.method == "POST" else None
        other = tokens["read" if operation.needs == "publish" else "publish"]
        for headers, status in (({}, 401), (bearer("é"), 401), (bearer(""), 401), (other, 403)):
            assert (await call(workers[0], operation.path, "t", data=data, headers=headers)).status == status
    assert (await workers[0].get("/internal/figures"))[0] == 401
    incoming, outgoing = await asyncio.open_connection("127.0.0.1", workers[0].port)
    outgoing.write(b"GET /v1/threads HTTP/1.1\r\nAuthorization: Bearer read-secret\0\r\n\r\n")
    assert b" 400 " in await incoming.readline()
    outgoing.close()
    assert not any("-secret" in worker.log for worker in workers)


async def test_a_foreign_page_cannot_use_a_worker_that_has_no_token(cluster):
    worker = await cluster.start_worker()
    rebound = f"evil.example:{worker.port}"
    for headers in (
        {"Origin": "https://evil.example", "Content-Type": "text/plain"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": f"http://{rebound}", "Host": rebound},
        {"Host": rebound},
        {"Host": "127.0.0.1.evil.example"},
    ):
        assert (await call(worker, "/v1/events", data=EVENT, headers=headers)).status == 403
        assert (await call(worker, "/v1/threads", headers=headers)).status == 403
    assert (await cluster.read("comments")).records == []
    for headers in ({"Origin": worker.url}, {"Host": "LocalHost:6066"}, {"Host": "[::1]:6066"}):
        await post(worker, comment("t", 1), headers=headers)


async def test_a_ticket_opens_its_own_thread_and_no_open_gate_shows_a_reading_by_default(cluster):
    worker, reader = await cluster.start_worker(read_token="reader"), bearer("reader")
    await post(worker, comment("mine", 1), comment("other", 1), echo("vol_exec"))
    assert (await call(worker, "/v1/stream/tickets", data=b"", headers=reader)).status == 400
    ticket = (await call(worker, "/v1/stream/tickets", data=b"", headers=reader, thread_id="mine")).body[
        "ticket"
    ]
    for followed in ({}, {"thread_id": "other"}, {"thread_id": "mine", "gate_id": "g"}):
        assert (await call(worker, "/v1/stream", ticket=ticket, **followed)).status == 403
    await cluster.caught_up()
    async with streaming(worker, "/v1/stream", ticket=ticket, thread_id="mine") as events:
        assert [event["thread_id"] for event in await events.state()] == ["mine"]

    view = await read(worker, "/v1/gates/{id}", "g", headers=reader)
    assert [each["reading"] for each in view["rounds"][0]["echoes"]] == [{}]
    asked = {
        "group": f"{cluster.prefix}workers",
        "partitions": [0, 1],
        "query": {"kind": "gate", "subject": "g"},
    }
    async with aiohttp.request(
        "POST", f"{worker.url}/internal/answers", json=asked, headers=reader
    ) as answer:
        assert view in await answer.json()


async def test_a_request_that_cannot_be_parsed_is_answered_in_ayess_own_words(cluster):
    worker = await cluster.start_worker()

    async def detail(header, body=b""):
        incoming, outgoing = await asyncio.open_connection("127.0.0.1", worker.port)
        head = (
            b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: %d"
            % len(body)
        )
        outgoing.write(b"%b\r\n%b\r\n\r\n%b" % (head, header, body))
        answer = await soon(incoming.read())
        outgoing.close()
        assert b"secret" not in answer
        return orjson.loads(answer.partition(b"\r\n\r\n")[2]).get("detail")

    for header in (b"Authorization: Bearer secret\0", b"Authorization : Bearer secret", b"Bearer secret"):
        assert "not valid HTTP" in await detail(header)
    assert "too long" in await detail(b"Authorization: Bearer " + b"secret" * 2000)
    for encoding in (b"zstd", b"br"):
        assert "Content-Encoding" in await detail(b"Content-Encoding: " + encoding, b"not in that encoding")
    assert await detail(b"Content-Encoding: gzip", gzip.compress(EVENT)) is None
