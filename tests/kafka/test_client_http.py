"""What is particular to the client over HTTP. The planner's and executor's own tests run over it too."""

import asyncio
import ssl
from contextlib import asynccontextmanager

import orjson
import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import TestServer

from ayes.client import AyesError, BlockingClient, Client, Connection, InvalidEvent, SetupError, Unavailable
from ayes.client.http import transport
from ayes_schemas import GateCancelled
from tests.support.broker import free_port
from tests.support.clients import comment, repeat_the_plan, score_with, soon
from tests.support.cluster import until
from tests.support.commands import run_ayes
from tests.support.http import read
from tests.support.sealed import READ, SEALED, issue, token_command

pytest_plugins = ["tests.support.worlds"]

TERMS = {"executors": ["ada"], "keys": ["k"], "timeout_seconds": 3600}


async def test_each_role_uses_its_own_token_and_outlasts_its_worker(cluster, monkeypatch):
    worker = await cluster.start_worker(**SEALED)
    monkeypatch.setenv("AYES_PUBLISH_TOKEN", "publisher\n")
    calls, cancelled, go_on = [], [], asyncio.Event()

    async def read_slowly(request):
        calls.append(request.gate_id)
        try:
            await go_on.wait()
        except asyncio.CancelledError:
            cancelled.append(request.gate_id)
            raise
        return await repeat_the_plan(request)

    async with (
        Client(worker.url, timeout=600) as planner,
        Client(worker.url, executor_token=await issue(cluster, "ada")) as executor,
    ):
        with pytest.raises(SetupError, match="publish token cannot echo"):
            await planner.publish({"gate_id": "g", "executor_id": "ada"})
        with pytest.raises(SetupError, match="Send an executor's token"):
            await soon(planner.serve("ada", read_slowly))
        with pytest.raises(SetupError, match="that of ada, not of bob"):
            await soon(executor.serve("bob", read_slowly))
        serving = asyncio.create_task(executor.serve("ada", read_slowly))
        plan = "é\u2028" * 12_000
        kept, lost = (asyncio.create_task(planner.open_gate(name, plan=plan, **TERMS)) for name in "ab")
        await until(lambda: len(calls) == 2)

        worker.kill()
        await cluster.send(GateCancelled(gate_id="b").model_dump())
        worker.spawn()
        assert (await soon(lost)).route == "cancelled"
        await until(lambda: cancelled)
        go_on.set()
        assert (await soon(kept)).route == "pass"
        assert (sorted(calls), cancelled) == (["a", "b"], ["b"])

        await executor.publish([comment("t", 1), {"gate_id": "a", "executor_id": "ada"}, comment("t", 2)])
        await read(worker, "/v1/threads/{id}", "t", when=lambda score: score["comments"] == 2, headers=READ)
        await token_command(cluster, "revoke", "ada")
        with pytest.raises(SetupError, match="refused AYES_EXECUTOR_TOKEN"):
            await soon(serving)


async def test_subscribers_get_what_they_missed_while_the_worker_was_away_and_nothing_twice(cluster):
    worker = await cluster.start_worker()
    terms = {"type": "thread.updated", "version": 1, "rule": "majority"}
    await cluster.send(
        *(terms | {"thread_id": name} for name in ("old", "t")),
        {"type": "thread.closed", "thread_id": "old"},
        comment("t", 1, cites=["rfc:1"]),
    )
    await read(worker, "/v1/threads/{id}/decisions", "old", when=lambda page: page["items"])
    with BlockingClient(worker.url) as ayes:

        def take(items):
            return soon(asyncio.to_thread(next, items))

        rows, decisions = (
            ayes.citations("t"),
            ayes.decisions(["old", "t", *map(str, range(200))], start="earliest"),
        )
        assert ((await take(rows)).authors, (await take(decisions)).thread_id) == (1, "old")
        worker.kill()
        await cluster.send(
            {"type": "comment.deleted", "thread_id": "t", "comment_id": "c1"},
            {"type": "thread.closed", "thread_id": "t"},
        )
        await worker.start()
        await read(worker, "/v1/threads/{id}/decisions", "t", when=lambda page: page["items"])
        while (row := await take(rows)).authors:
            pass
        while (event := await take(decisions)).type == "thread.changed":
            pass
        assert (row.source, event) == ("rfc:1", ayes.decision("t"))
        with pytest.raises(SetupError, match="group needs Kafka"):
            next(ayes.scores(group="g"))
    with pytest.raises(AyesError, match="closed"):
        next(rows)


async def test_a_large_call_goes_in_parts_and_a_refusal_has_the_caller_s_index(
    served_worker, served, monkeypatch
):
    monkeypatch.setattr(transport, "REQUEST_BYTES", 1000)
    comments = [comment("in parts", number) for number in range(50)]
    async with Client(served_worker.url) as ayes, Client(served) as kafka:
        await ayes.publish(comments)
        assert (await score_with(kafka, "in parts", 50)).comments == 50
        with pytest.raises(InvalidEvent, match=r"event 50, so the first \d+ were sent") as refused:
            await ayes.publish([*comments, {"type": "gate.opened", "gate_id": "g", "expected": {"k": "v"}}])
        assert list(refused.value.faults) == [50]


async def test_the_command_and_the_blocking_client_take_a_worker_s_address(served_worker, tmp_path):
    events = [comment("by url", number) for number in range(3)]
    terms = {"type": "thread.updated", "thread_id": "by url", "version": 1, "closes_at": 1_000_000_000}
    (file := tmp_path / "events.json").write_bytes(orjson.dumps([terms, *events], option=orjson.OPT_INDENT_2))
    done = await asyncio.to_thread(run_ayes, "publish", file, "--rule", "lazy", "--broker", served_worker.url)
    assert (done.stdout, done.stderr) == ("Published 4 events.\n", "")
    score = await read(
        served_worker, "/v1/threads/{id}", "by url", lambda s: s["vote"] and s["vote"]["result"]
    )
    assert score["comments"] == 3
    with BlockingClient(served_worker.url, publish_token="unused") as ayes:
        assert (await asyncio.to_thread(ayes.open_gate, "by url", timeout_seconds=0.1)).route == "replan"


def test_a_command_that_needs_kafka_says_so():
    done = run_ayes("status", "--broker", f"http://127.0.0.1:{free_port()}")
    assert (done.returncode, len(done.stderr.splitlines()), "Kafka's host:port" in done.stderr) == (
        2,
        1,
        True,
    )


async def test_an_absent_worker_is_unavailable_to_every_role():
    async with Client(f"http://127.0.0.1:{free_port()}", timeout=0.2) as ayes:
        for call in (ayes.publish(comment("t", 1)), ayes.open_gate("g"), ayes.serve("e", repeat_the_plan)):
            with pytest.raises(Unavailable, match="the worker at"):
                await soon(call)
    with pytest.raises(ValueError, match="publish_token is for an http"):
        Client("127.0.0.1:9092", publish_token="secret")


async def test_closing_the_client_ends_its_waiting_calls(served_worker):
    ayes = Client(served_worker.url)
    calls = [ayes.open_gate("closed", **TERMS | {"executors": ["nobody"]}), ayes.serve("e", repeat_the_plan)]
    waiting = asyncio.gather(*calls, return_exceptions=True)
    await read(served_worker, "/v1/gates/{id}", "closed")
    await ayes.close()
    assert [(type(error), str(error)) for error in await soon(waiting)] == [
        (AyesError, "the client is closed")
    ] * 2


@asynccontextmanager
async def proxy(statuses, tls):
    """Stands in for one that ends TLS, and gives these answers of its own first."""

    async def events(_):
        return (
            web.Response(status=statuses.pop(0))
            if statuses
            else web.json_response({"accepted": 1}, status=202)
        )

    app = web.Application()
    app.router.add_post("/ayes/v1/events", events)
    server = TestServer(app)
    await server.start_server(ssl=tls)
    try:
        yield f"https://127.0.0.1:{server.port}/ayes/"
    finally:
        await server.close()


async def test_https_checks_the_certificate_and_waits_out_a_proxy_s_outage(tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca")
    async with proxy(statuses := [307, 502, 504], tls) as url:
        async with Client(url) as ayes:
            with pytest.raises(SetupError, match="no secure connection"):
                await ayes.publish(comment("t", 1))
        async with Client(Connection(broker=url, tls_ca=tmp_path / "ca")) as ayes:
            with pytest.raises(SetupError, match="answered 307, and not as Ayes does"):
                await ayes.publish(comment("t", 1))
            await ayes.publish(comment("t", 1))
    assert statuses == []
