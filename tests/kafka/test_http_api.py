"""Reading and publishing over HTTP, and the commands that read that way."""

import asyncio
import io
import json
from collections import Counter
from urllib.parse import quote

import aiohttp
import orjson

from ayes.kafka.partitioning import partition_of
from ayes_schemas import limits
from tests.support.broker import free_port
from tests.support.cluster import until
from tests.support.commands import run_ayes
from tests.support.http import DOCUMENT, call, comment, items, pages, post, read, share_partitions, streaming

IDS = ["a/b", ".", "..", "-", "x/citations", "%2F", "a b+c", "{x}?#&=", "議論", "a\nb", "é" * 128]
ROWS = ("/v1/threads/{id}/citations", "/v1/threads/{id}/voices")


def echo(gate_id, executor_id, key="same", **fields):
    return {"gate_id": gate_id, "executor_id": executor_id, "key": key} | fields


def opening(gate_id, **terms):
    roster = {"executors": ["one", "two"], "keys": ["key"], "timeout_seconds": 3600}
    return {"type": "gate.opened", "gate_id": gate_id} | roster | terms


async def test_two_workers_give_the_same_answer_on_every_route(cluster):
    first, second = workers = await asyncio.gather(cluster.start_worker(), cluster.start_worker())
    await share_partitions(*workers)
    assert {partition_of(name, 2) for name in IDS} == {0, 1}
    cites = [["rfc:1", "rfc:2", "rfc:3"], ["rfc:3", "rfc:2"], ["rfc:3"]]
    await post(first, *(comment(name, n, cites=cites[n], group="g") for name in IDS for n in range(3)))
    await post(second, *map(opening, IDS), *(echo(name, "one") for name in IDS), echo("..", "two"))
    await post(
        second, *({"type": "thread.updated", "thread_id": name, "version": 1, "rule": "lazy"} for name in IDS)
    )
    many = [f"t{number:04}" for number in range(1000)]
    await post(first, *(comment(name, 0, "block" if name == many[-1] else None) for name in many))
    await cluster.caught_up()

    asked = set()

    async def both(fetch, route, subject="", **query):
        asked.add(route)
        answers = [await fetch(worker, route, subject, **query) for worker in workers]
        assert answers[0] == answers[1]
        return answers[0]

    async def awaiting(worker, route, executor):
        async with streaming(worker, route, executor) as events:
            return {request["gate_id"] for request in await events.state()}

    assert await both(awaiting, "/v1/executors/{id}/requests", "two") == set(IDS) - {".."}
    published = (await cluster.read("scores")).latest()
    for name in IDS:
        assert await both(read, "/v1/threads/{id}", name) == published[name]
        assert await both(read, "/v1/threads/{id}", "-", id=name) == published[name]
        rows, voices = [await both(items, route, name, limit=2) for route in ROWS]
        assert [(row["source"], row["authors"]) for row in rows] == [("rfc:3", 3), ("rfc:2", 2), ("rfc:1", 1)]
        assert [voice["author_id"] for voice in voices] == ["a0", "a1", "a2"]
        assert await both(items, ROWS[0], name, side="support", limit=2) == rows
        assert await both(items, ROWS[1], name, standing="binding", limit=2) == voices
        [group] = await both(items, "/v1/threads/{id}/groups", name)
        [point] = (await both(read, "/v1/threads/{id}/history", name))["points"]
        assert group["voices"] == point["voices"] == published[name]["voices"]
        vote = await both(read, "/v1/threads/{id}/vote", name)
        assert (vote["vote"], len(vote["voices"])) == (published[name]["vote"], 3)
        gate = await both(read, "/v1/gates/{id}", name)
        assert (gate["gate_id"], gate["awaiting"]) == (name, [] if name == ".." else ["two"])

    in_order = sorted(published, key=lambda name: (len(name.encode()), name.encode()))
    assert await both(items, "/v1/threads", limit=200) == [published[name] for name in in_order]
    blocked = await both(pages, "/v1/threads", status="blocked")
    assert [[score["thread_id"] for score in page["items"]] for page in blocked] == [[many[-1]]]
    assert +Counter(blocked[0]["totals"]) == Counter(score["status"] for score in published.values())
    largest = await both(read, "/v1/threads", sort="size", limit=len(IDS))
    assert {score["thread_id"] for score in largest["items"]} == set(IDS)
    assert await both(items, "/v1/threads", search="B a", vote="open") == [
        published[name] for name in ("a\nb", "a/b", "a b+c")
    ]
    citing = await both(items, "/v1/citations", source="https://www.rfc-editor.org/rfc/rfc2.txt", limit=4)
    assert [(row["thread_id"], row["authors"]) for row in citing] == [(n, 2) for n in in_order if n in IDS]
    assert await both(items, "/v1/threads/{id}/blockers", many[-1]) == published[many[-1]]["blockers"]
    assert await both(items, "/v1/threads/{id}/decisions", many[0]) == []
    assert many[0] in await both(read, "/v1/threads/{id}/record", many[0])
    [unread] = await both(items, "/v1/threads/{id}/uncounted", many[0])
    assert (unread["author_id"], unread["reason"]) == ("a0", "no_marker")
    assert (await both(read, "/v1/reports/gates"))["passed"] == 1
    gates = await both(items, "/v1/gates", limit=3)
    assert [gate["gate_id"] for gate in gates] == [name for name in in_order if name in IDS]
    assert [gate["gate_id"] for gate in await both(items, "/v1/gates", status="pass")] == [".."]

    def is_idle(status):
        figures = [worker["figures"] for worker in status["workers"]]
        busy = any(each["lag_records"] or each["lag_seconds"] for each in figures)
        return not busy and sum(each["open_gates"] for each in figures) == len(IDS) - 1

    status = await both(read, "/v1/status", when=is_idle)
    assert {worker["url"] for worker in status["workers"]} == {first.url, second.url}
    inputs = [len((await cluster.read(topic)).records) for topic in ("comments", "echoes")]
    assert sum(worker["figures"]["events"] for worker in status["workers"]) == sum(inputs)
    assert await both(read, "/openapi.json") == DOCUMENT
    for route in ("/", "/v1/meter.js", "/healthz", "/readyz"):
        await both(read, route)
    assert "ayes_ready 1.0" in await read(first, "/metrics")
    readable = {route for route, methods in DOCUMENT["paths"].items() if "get" in methods}
    assert asked == readable - {"/v1/stream", "/v1/meter", "/metrics"}

    for worker in workers:
        for route in ("/v1/threads/{id}", "/v1/threads/{id}/vote", "/v1/gates/{id}", *ROWS):
            assert (await call(worker, route, "unknown")).status == 404
        assert "has no rule" in (await call(worker, "/v1/threads/{id}/vote", many[0])).body["detail"]

    second.kill()
    seen = set()

    async def all_are_found():
        answers = [await call(first, "/v1/threads/{id}", name) for name in IDS]
        seen.update((answer.status, answer.headers.get("Retry-After")) for answer in answers)
        return all(answer.status == 200 for answer in answers)

    await until(all_are_found)
    assert seen == {(200, None), (503, "1")}


async def test_a_wrong_advertised_url_gives_503_and_no_loop(cluster):
    first = cluster.worker()
    second = cluster.worker(advertised_url=first.url.replace("127.0.0.1", "localhost"))
    await asyncio.gather(first.start(), second.start())
    await share_partitions(first, second)
    answers = [await call(first, "/v1/threads/{id}", name) for name in IDS]
    assert {answer.status for answer in answers} == {404, 503}
    relayed = await first.metric('ayes_http_requests_total{route="answers"')
    assert relayed == sum(answer.status == 503 for answer in answers)


async def test_publishing_and_bad_requests(cluster):
    worker = await cluster.start_worker()
    events = [comment("t", 1, body="naïve"), comment("t", 2)]
    lines = [json.dumps(event, ensure_ascii=False) for event in events]
    bodies = {
        lines[0]: 1,
        "\ufeff" + "\r\n\r\n".join(lines): 2,
        json.dumps(events, indent=2): 2,
        "\n".join(json.dumps(event, indent=2) for event in events): 2,
        "[]": 0,
    }
    for body, count in bodies.items():
        assert (await call(worker, "/v1/events", data=body.encode()))[:2] == (202, {"accepted": count})
    await post(worker, *(comment("large", n, body="x" * (limits.MIB // 4)) for n in range(8)))

    bad = [
        comment("t", 3, "maybe"),
        comment("t", 4, cites=["?"]),
        opening("g", keys=None, expected={"k": "v"}),
    ]
    body = "\n".join([lines[0], *map(json.dumps, bad), "{broken", lines[1], '{"type": "clock.ticked"}'])
    refusal = await call(worker, "/v1/events", data=body)
    assert refusal.status == 422
    assert [(e["index"], e["line"], e["reason"].split(":")[0]) for e in refusal.body["errors"]] == [
        (1, 2, "stance"),
        (2, 3, "cites.0"),
        (3, 4, "expected"),
        (4, 5, "not JSON"),
        (6, 7, "gate_id"),
    ]
    assert (await call(worker, "/v1/events", data=b" ")).status == 422
    assert (
        await call(worker, "/v1/events", data=io.BytesIO(b" " * (limits.REQUEST_BYTES + 1)))
    ).status == 413

    async def with_no_length():
        for _ in range(limits.REQUEST_BYTES // limits.MIB + 1):
            yield b" " * limits.MIB

    assert (await call(worker, "/v1/events", data=with_no_length())).status == 413
    records = (await cluster.read("comments")).records
    # Two comments were bad, and two good ones were refused along with them.
    notices = [record for record in records if b"comment.refused" in record.value]
    assert (len(records) - len(notices), len(notices)) == (sum(bodies.values()) + 8, 4)
    assert all(record.partition == partition_of(record.key.decode(), 2) for record in records)
    assert events[0] == orjson.loads(next(record.value for record in records if record.key == b"t"))

    for query in ({"limit": 0}, {"status": "nice"}, {"cursor": "é"}, {"cursor": "WzFd"}, {"state": "open"}):
        answer = await call(worker, "/v1/threads", **query)
        assert (answer.status, answer.body["detail"].split(":")[0]) == (400, *query)
    for source in ("", "a paper", "RFC 1 and RFC 2"):
        assert "must name one source" in (await call(worker, "/v1/citations", source=source)).body["detail"]
    assert (await call(worker, "/v1/threads/{id}", "x" * 257)).status == 400
    for path, status in (("/v2", 404), ("/v1/events", 405), ("/internal/assets/" + quote("../", ""), 404)):
        async with aiohttp.request("GET", worker.url + path) as response:
            assert (response.status, response.content_type) == (status, "application/problem+json")
    assert "naïve" not in worker.log and '"error"' not in worker.log


async def test_the_thread_and_gate_commands(cluster):
    worker = await cluster.start_worker(read_token="secret")
    nasty = "[red]\x1b[2J"
    past = {"created_at": 1_700_000_000}  # A date ahead of the broker's would count as the broker's.
    crowd = [comment("..", number, group="human", cites=["rfc:9110"], **past) for number in range(250)]
    echoes = [echo("..", "one"), echo("..", "two", "other"), echo("..", nasty), echo("..", "one", round=1)]
    await post(worker, *crowd, comment("..", "x", "block", author_id=nasty, **past), opening(".."), *echoes)
    await cluster.caught_up()

    def ayes(*arguments, token="secret", url=worker.url):
        return run_ayes(*arguments, "--url", url, AYES_READ_TOKEN=token)

    def lines(*arguments):
        output = ayes(*arguments).stdout
        assert "\x1b" not in output
        return [" ".join(line.split()) for line in output.splitlines()]

    thread = lines("thread", "..")
    assert ".. blocked +0.98 250 0 1 0 251" in thread
    assert r"block [red]\x1b[2J 1 cx field" in thread
    assert "rfc:9110 250 250 250 0 c0 250 0" in thread
    narrowed = lines("thread", "..", "--stance", "block", "--side", "oppose", "--history")
    assert "2023-11-14 22:13 UTC blocked +0.98 250 0 1 0" in narrowed
    assert [line for line in narrowed if line.startswith(("support", "block ", "rfc"))] == [
        r"block [red]\x1b[2J 1 cx field"
    ]
    whole = json.loads(ayes("thread", "..", "--json").stdout)
    assert (len(whole["voices"]), whole["vote"]) == (251, None)

    await post(
        worker, {"type": "thread.updated", "thread_id": "..", "version": 1, "rule": {}, "title": nasty}
    )
    await cluster.caught_up()
    assert lines("thread", "..")[:2] == [r"[red]\x1b[2J", "Vote needs 1 veto lifted; no deadline"]
    assert json.loads(ayes("thread", "..", "--json").stdout)["vote"]["needs"] == ["1 veto lifted"]

    await post(worker, comment("quiet", 1, cites=["RFC 9110"]))
    await cluster.caught_up()
    listed = lines("threads", "--sort", "size", "--limit", "1")
    assert r".. blocked 250 1 251 2023-11-14 22:13 UTC not passing [red]\x1b[2J" in listed
    assert listed[-2:] == ["The first 1. Raise --limit for more.", "In all: 1 blocked, 1 insufficient."]
    assert lines("threads", "--search", "none")[0] == "None found."
    assert "quiet insufficient 1 1 0 c1" in lines("citing", "rfc9110")

    gate = "\n".join(lines("gate", ".."))
    for part in (
        "Round 0 clarify",
        "disagreed on key",
        "no: not on the roster",
        "Round 1 open",
    ):
        assert part in gate
    assert "other" not in gate
    view = json.loads(ayes("gate", "..", "--json").stdout)
    assert f"Awaiting two, until {view['deadline'][:19].replace('T', ' ')} UTC" in gate

    failures = {
        (1, "No gate has the id nothing."): ayes("gate", "nothing"),
        (2, "Set AYES_READ_TOKEN"): ayes("thread", "..", token="wrong"),
        (1, "Cannot reach a worker"): ayes("thread", "..", url=f"127.0.0.1:{free_port()}"),
    }
    for (code, message), result in failures.items():
        assert result.returncode == code and message in result.stderr
