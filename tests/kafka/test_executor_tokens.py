"""With a token for each executor, none can copy a reading and none can echo as another."""

import asyncio
import json
import secrets
from base64 import b64encode

import aiohttp
import orjson
import pytest

from ayes.kafka.consumer import scan
from ayes.kafka.partitioning import partition_of
from ayes.settings import Settings
from ayes.web import tokens as web_tokens
from ayes.web.replies import Refused
from ayes.web.routes import OPERATIONS
from ayes_schemas import GateOpened, terms_hash
from ayes_schemas.decoding import INTERNAL_EVENTS
from tests.support.broker import free_port
from tests.support.cluster import Cluster
from tests.support.commands import run_ayes
from tests.support.http import bearer, call, comment, post, read, streaming
from tests.support.sealed import PUBLISH, READ, SEALED, WORKER, connection_of, issue, token_command

REQUESTS = "/v1/executors/{id}/requests"
GATE = "/v1/gates/{id}"


@pytest.fixture(scope="module")
def sealed(broker, tmp_path_factory):
    """Two workers, and the headers of the executors ada and eve."""
    cluster = Cluster(broker.address, f"t{secrets.token_hex(4)}.", tmp_path_factory.mktemp("sealed"))
    cluster.settings |= SEALED | {"session_timeout_seconds": 10}

    async def start():
        await asyncio.gather(cluster.start_worker(), cluster.start_worker())
        for worker in cluster.workers:
            await read(worker, "/v1/status", when=lambda status: status["workers"][1:], headers=READ)
        cluster.ada, cluster.eve = bearer(await issue(cluster, "ada")), bearer(await issue(cluster, "eve"))

    try:
        asyncio.run(start())
        yield cluster
    finally:
        for worker in cluster.workers:
            worker.kill()


def opening(gate_id, **terms):
    roster = {"executors": ["ada", "eve"], "keys": ["k"], "timeout_seconds": 3600}
    return {"type": "gate.opened", "gate_id": gate_id} | roster | terms


def echo(gate_id, executor_id, **fields):
    return {"gate_id": gate_id, "executor_id": executor_id} | fields


async def all_that_it_sees(cluster, gate_id, headers):
    """All that any worker tells this token about the gate, refusals included."""
    seen = []

    async def fetch(worker, method, path, data=None):
        async with aiohttp.request(method, worker.url + path, data=data, headers=headers) as response:
            is_stream = response.content_type == "text/event-stream"
            body = await (response.content.readuntil(b"stream.ready") if is_stream else response.read())
        seen.append(body.decode())
        return response.status == 200 and body

    for worker in cluster.workers:
        for operation in OPERATIONS.values():
            for subject in (gate_id, "ada") if operation.method == "GET" else ():
                await fetch(worker, "GET", operation.path.replace("{id}", subject))
        if ticket := await fetch(worker, "POST", f"/v1/stream/tickets?gate_id={gate_id}"):
            await fetch(
                worker, "GET", f"/v1/stream?gate_id={gate_id}&ticket={orjson.loads(ticket)['ticket']}"
            )
        asked = {"group": f"{cluster.prefix}workers", "partitions": [partition_of(gate_id, 2)]}
        asked["query"] = {"kind": "gate", "subject": gate_id}
        await fetch(worker, "POST", "/internal/answers", orjson.dumps(asked))
    return "\n".join(seen)


async def test_a_copying_executor_finds_nothing_to_copy_even_with_the_read_token(sealed):
    worker, right = sealed.workers[0], "the-right-reading"
    terms = opening("copied", expected={"k": right}, max_clarify_iterations=1)
    other_terms = terms | {"timeout_seconds": 60}
    async with streaming(worker, "/v1/stream", gate_id="copied", start="now", headers=READ) as live:
        await live.state()
        await post(worker, terms, other_terms, headers=PUBLISH)
        heard = [await live.next(), await live.next()]
    assert {event["type"] for event in heard} == {"gate.asked", "gate.refused"}
    # In round 0 ada is right but quotes herself in an error, and eve guesses. In round 1 ada is right.
    await post(worker, echo("copied", "ada", k=right), echo("copied", "ada", error=right), headers=sealed.ada)
    await post(worker, echo("copied", "eve", k="a-guess"), headers=sealed.eve)
    await read(worker, GATE, "copied", when=lambda gate: gate["round"] == 1, headers=READ)
    await post(worker, echo("copied", "ada", k=right, round=1), headers=sealed.ada)
    view = await read(worker, GATE, "copied", when=lambda gate: gate["awaiting"] == ["eve"], headers=READ)
    assert view["sealed"]
    assert [len(each["echoes"]) for each in view["rounds"]] == [3, 1]

    shown = await asyncio.to_thread(run_ayes, "gate", "copied", "--url", worker.url, AYES_READ_TOKEN="reader")
    assert "readings are hidden until the verdict" in shown.stdout

    hashes = [terms_hash(GateOpened(**each)) for each in (terms, other_terms)]
    for headers in (sealed.eve, READ, PUBLISH, WORKER, {}):
        seen = await all_that_it_sees(sealed, "copied", headers) + json.dumps(heard)
        assert [
            secret for secret in (right, "a-guess", *(text[:12] for text in hashes)) if secret in seen
        ] == []

    await post(worker, echo("copied", "eve", k="another guess", round=1), headers=sealed.eve)
    view = await read(worker, GATE, "copied", when=lambda gate: gate["verdict"], headers=READ)
    assert (view["status"], view["sealed"], view["terms"]["expected"]) == ("replan", False, {"k": right})
    assert right in await all_that_it_sees(sealed, "copied", READ), "the search would find nothing anyway"


def disguises(event):
    """Each body and headers under which the event can be sent."""
    envelope = {"specversion": "1.0", "id": "1", "source": "/", "type": "com.example.executor.echoed"}
    text = orjson.dumps(event)
    renamed = {"plan_id": event["gate_id"], "branch_name": event["executor_id"], "k": event["k"]}
    for body in (
        event,
        [event],
        renamed,
        event | {"type": "executor.echoed", "branch_name": "eve", "thread_id": "t"},
        envelope | {"data": event},
        envelope | {"data_base64": b64encode(text).decode()},
    ):
        yield orjson.dumps(body), {}
    yield b'{"executor_id": "eve", "type": "gate.cancelled", "type": null,' + text[1:], {}
    yield text, {f"ce-{name}": value for name, value in envelope.items()}


async def test_a_forged_echo_is_refused_at_every_door(sealed):
    worker, forged = sealed.workers[1], echo("forged", "ada", k="x")
    await post(worker, opening("forged"), headers=PUBLISH)
    own = echo("forged", "eve", k="x")
    for token in (sealed.eve, PUBLISH, READ, WORKER):
        for route in ("/v1/events", "/v1/gates"):
            for body, headers in disguises(forged):
                assert (await call(worker, route, data=body, headers=token | headers)).status == 403, body
    others = forged, opening("eve's"), {"type": "gate.cancelled", "gate_id": "forged"}, comment("t", 1)
    for other in others:
        answer = await call(worker, "/v1/events", data=orjson.dumps([own, other]), headers=sealed.eve)
        assert (answer.status, "only echoes of eve, and event 1" in answer.body["detail"]) == (403, True)
    for model in INTERNAL_EVENTS:
        kind = model.model_fields["type"].default
        internal = {"type": kind, "gate_id": "forged", "thread_id": "t", "round": 0}
        internal |= dict.fromkeys(("timer", "author_hash"), "0" * 32)
        if kind == "comment.resumed":
            internal = {"type": kind, "thread_id": "t", "comment_id": "c", "logged_at_ms": 0}
        wrapped = {"specversion": "1.0", "id": "1", "source": "/", "type": kind, "data": internal}
        for body in (internal, wrapped):
            answer = await call(worker, "/v1/events", data=orjson.dumps(body), headers=PUBLISH)
            assert (answer.status, "is internal to Ayes" in answer.body["detail"]) == (422, True), answer.body

    await post(worker, own, headers=sealed.eve)
    view = await read(worker, GATE, "forged", when=lambda gate: "eve" not in gate["awaiting"], headers=READ)
    assert (view["awaiting"], len(view["rounds"][0]["echoes"])) == (["ada"], 1)
    for body, headers in disguises(forged):
        assert (await call(worker, "/v1/events", data=body, headers=sealed.ada | headers)).status == 202, body
    await read(worker, GATE, "forged", when=lambda gate: gate["status"] == "pass", headers=READ)


async def test_an_executor_hears_only_its_own_requests_with_the_time_left(sealed):
    first, second = sealed.workers
    bo = bearer(await issue(sealed, "bo"))
    for headers, status in ((sealed.eve, 403), (READ, 403), (PUBLISH, 403), ({}, 401)):
        assert (await call(first, REQUESTS, "bo", headers=headers)).status == status
    gates = {partition_of(name, 2): name for name in ("own1", "own2", "own3", "own4")}
    early, late = gates[0], gates[1]
    terms = {"executors": ["bo", "ada"], "expected": {"k": "right"}}
    await post(first, opening("foreign"), opening(early, **terms), headers=PUBLISH)
    await read(first, GATE, early, when=lambda gate: gate["deadline"], headers=READ)
    async with streaming(second, REQUESTS, "bo", headers=bo) as events:
        [request] = await events.state()
        assert (request["gate_id"], 3000 < request["seconds_left"] < 3600) == (early, True)
        await post(first, opening("foreign too"), opening(late, **terms), headers=PUBLISH)
        assert (await events.next())["id"] == f"{late}/asked/0"

        await post(first, echo(late, "bo", k="wrong"), headers=bo)
        await post(first, echo(late, "ada"), headers=sealed.ada)
        assert await events.next() == {"type": "request.closed", "id": f"{late}/asked/0", "gate_id": late}
        clarify = await events.next()
        assert (clarify["round"], clarify["problems"]) == (1, {"bo": [{"key": "k", "kind": "differs"}]})
        await post(first, {"type": "gate.cancelled", "gate_id": early}, headers=PUBLISH)
        assert await events.next() == {"type": "request.closed", "id": request["id"], "gate_id": early}

    await post(first, echo(late, "bo", k="right", round=1), headers=bo)
    await read(first, GATE, late, when=lambda gate: gate["awaiting"] == ["ada"], headers=READ)
    async with streaming(first, REQUESTS, "bo", headers=bo) as events:
        assert await events.state() == []


async def test_a_planner_needs_only_the_publish_token_and_one_request(sealed):
    worker, trace = sealed.workers[0], f"00-{'a' * 32}-{'b' * 16}-01"
    terms = opening("planned", executors=["ada"])
    for body in ([terms, terms], comment("t", 1), []):
        assert (await call(worker, "/v1/gates", data=orjson.dumps(body), headers=PUBLISH)).status == 422
    headers = PUBLISH | {"traceparent": trace}
    async with streaming(worker, "/v1/gates", data=orjson.dumps(terms), headers=headers) as events:
        await read(worker, GATE, "planned", headers=READ)
        async with streaming(
            worker, "/v1/gates", data=orjson.dumps(opening("planned")), headers=PUBLISH
        ) as rival:
            assert (await rival.next())["status"] == 409
        await post(worker, echo("planned", "ada", k="x"), headers=sealed.ada)
        verdict = await events.next()
        assert (verdict["route"], verdict["traceparent"]) == ("pass", trace)
        assert await events.next() is None


async def test_only_who_may_publish_comments_leaves_the_notice_of_a_refused_one(sealed):
    for author, headers in (("forged", sealed.eve), ("real", PUBLISH)):
        veto = orjson.dumps({"thread_id": "t", "comment_id": "c", "author_id": author, "stance": "block"})
        assert (await call(sealed.workers[0], "/v1/events", data=veto, headers=headers)).status == 422
    tail = await sealed.tail("comments")
    await tail.until(lambda tail: tail.records)
    assert [orjson.loads(record.value)["author_id"] for record in (await tail.to_end()).records] == ["real"]


async def test_a_token_that_cannot_be_checked_is_neither_taken_nor_called_wrong(monkeypatch):
    monkeypatch.setattr(web_tokens, "KAFKA_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(Refused) as refused:
        await web_tokens.ExecutorTokens(Settings(broker=f"127.0.0.1:{free_port()}")).holder_of(b"ayes_0")
    assert refused.value.problem.status == 503


async def test_a_token_works_once_issued_and_never_once_revoked(sealed):
    async def statuses(token):
        calls = (call(w, "/v1/events", data=b"[]", headers=bearer(token)) for w in sealed.workers)
        return {answer.status for answer in await asyncio.gather(*calls)}

    old = json.loads((await token_command(sealed, "issue", "cy", "--json")).stdout)
    new = await issue(sealed, "cy")
    assert await statuses(old["token"]) == await statuses(new) == {202}
    listed = (await token_command(sealed, "list", "--json")).stdout
    assert old["id"] in [
        row["id"] for row in map(json.loads, listed.splitlines()) if row["executor_id"] == "cy"
    ]

    async with streaming(sealed.workers[0], REQUESTS, "cy", headers=bearer(old["token"])) as events:
        await events.state()
        assert (await token_command(sealed, "revoke", "cy", "--id", old["id"])).stdout == "Revoked 1.\n"
        assert (await statuses(old["token"]), await statuses(new)) == ({401}, {202})
        await post(sealed.workers[0], opening("revoked", executors=["cy"]), headers=PUBLISH)
        assert await events.next() is None
    again = await token_command(sealed, "revoke", "cy", "--id", old["id"])
    assert (again.returncode, "cy has no token with the id" in again.stderr) == (1, True)

    stored = repr([batch async for batch in scan(connection_of(sealed), f"{sealed.prefix}tokens", 0)])
    assert old["id"] in stored
    assert not any(new[5:] in text for text in (stored, listed, *(worker.log for worker in sealed.workers)))
