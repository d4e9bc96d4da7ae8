"""What an anonymous reader's ticket opens, and what it must not."""

import asyncio
from contextlib import AsyncExitStack

import orjson

from ayes.client import Client
from ayes.web.routes import OPERATIONS, PUBLIC
from tests.support.http import bearer, call, comment, post, streaming

SECRET = "secret"


async def test_a_ticket_shows_one_thread_live_with_no_name_or_id_and_opens_nothing_else(cluster):
    worker = await cluster.start_worker(read_token="reader", publish_token="writer")
    async with Client(worker.url, read_token="reader") as ayes:
        ticket = await ayes.meter_ticket("t")

    def said(number, stance, **fields):
        names = {"author_id": f"{SECRET}-{number}", "comment_id": f"{SECRET}-c{number}", "group": SECRET}
        return comment("t", number, stance, **names, **fields)

    voters = [f"{SECRET}-{number}" for number in range(5)]
    terms = {"type": "thread.updated", "thread_id": "t", "version": 1, "rule": "majority", "voters": voters}
    cites = [f"comment:{SECRET}-c0", f"thread:{SECRET}", f"https://example.org/a?utm_source={SECRET}"]
    async with AsyncExitStack() as stack:
        crowd = [streaming(worker, "/v1/meter", thread_id="t", ticket=ticket) for _ in range(20)]
        crowd = [await stack.enter_async_context(reader) for reader in crowd]
        assert (await crowd[0].next())["comments"] == 0
        await post(
            worker,
            terms | dict.fromkeys(("title", "proposer", "draft", "by", "reason"), SECRET),
            comment(SECRET, 1, cites=["rfc:1"]),
            said(0, "support", cites=cites),
            said(1, None, body="+1 once the tests pass"),
            said(9, "block", cites=[f"rfc:{number}" for number in range(2, 20)]),
            said(8, "support", cites=cites),
            headers=bearer("writer"),
        )

        async def fourth_comment(reader):
            while True:
                meter = await reader.next()
                assert SECRET.encode() not in orjson.dumps(meter)
                if meter["comments"] == 4:
                    return meter

        meter, *others = await asyncio.gather(*map(fourth_comment, crowd))
    assert all(other == meter for other in others)
    assert (meter["status"], meter["vote"]["unmet"]) == ("blocked", ["unclear"])
    assert (meter["sources"][0]["url"], meter["sources"][0]["authors"]) == ("https://example.org/a", 2)
    assert (len(meter["sources"]), meter["sources_truncated"]) == (10, True)

    assert (await call(worker, "/v1/meter", thread_id=SECRET, ticket=ticket)).status == 403
    assert (await call(worker, "/v1/meter", thread_id=["t", SECRET], ticket=ticket)).status == 400
    for name, operation in PUBLIC.items():
        if operation.needs and name != "meter":
            data = b"{}" if operation.method == "POST" else None
            for sent in ({"ticket": ticket}, {"headers": bearer(ticket)}):
                answer = await call(worker, operation.path, "t", data=data, thread_id="t", **sent)
                assert answer.status in (401, 403), name
    for operation in OPERATIONS.values():
        if operation.needs and operation.method == "GET" and operation.path.startswith("/internal/"):
            assert (await worker.get(f"{operation.path.format(number=0)}?ticket={ticket}"))[0] == 401
