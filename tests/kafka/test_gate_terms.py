"""Traces, refusals, waits and the report, on real Kafka and across workers."""

import asyncio
import json
import re
from datetime import datetime

import orjson
import pytest

from ayes.client import Client, Connection, InvalidEvent
from ayes.kafka.partitioning import partition_of
from tests.support.clients import soon
from tests.support.cluster import until
from tests.support.commands import run_ayes
from tests.support.gate_topics import decided, history, logged_at
from tests.support.gates import TRACEPARENT, opening, reply, story
from tests.support.http import call, listening, read, share_partitions

TERMS = {"executors": ["ann"], "keys": ["k"], "timeout_seconds": 600}


async def test_a_trace_and_a_wait_survive_forwarding_and_a_wipe(cluster):
    worker = await cluster.start_worker()
    count = len(cluster.partitions("echoes"))
    away, headers = (partition_of("g", count) + 1) % count, [("traceparent", TRACEPARENT.encode())]
    await cluster.send(opening(**TERMS), partition=away, headers=[*headers, ("tracestate", b"a=1")])
    await cluster.send(opening("invalid", **TERMS), headers=[("traceparent", b"00-\xff")])
    body = orjson.dumps(opening("web", **TERMS, traceparent=7)) + b"\r\n"
    answer = await call(worker, "/v1/events", data=body, headers={"Traceparent": TRACEPARENT})
    assert answer.body == {"accepted": 1}
    await read(worker, "/v1/gates/{id}", "g")
    await cluster.send(reply("ann", error="429", retry_after_seconds=2))
    await cluster.caught_up()
    worker.kill()
    await worker.exited()
    worker.wipe()
    await worker.start()
    await read(worker, "/v1/gates/{id}", "g", when=lambda view: view["round"] == 1)
    await cluster.send(
        reply("ann", 1, k="x"), reply("ann", 0, "web", k="x"), reply("ann", 0, "invalid", k="x")
    )
    tail = await decided(cluster, "g", "web", "invalid")

    assert story(history(tail)) == [0, 1, "pass"]
    [error_at] = logged_at(await cluster.read("echoes"), error="429")
    assert min(logged_at(tail, id="g/asked/1")) >= error_at + 2000
    traces = {
        "g": {"traceparent": TRACEPARENT, "tracestate": "a=1"},
        "web": {"traceparent": TRACEPARENT},
        "invalid": {},
    }
    for record, event in zip(tail.records, tail.events, strict=True):
        trace = traces[event["gate_id"]]
        assert {name: text.decode() for name, text in record.headers} == trace
        assert {name: event[name] for name in ("traceparent", "tracestate") if event[name]} == trace


async def test_refusals_a_backoff_and_the_report_across_two_workers(cluster, tmp_path):
    workers = [await cluster.start_worker() for _ in range(2)]
    await share_partitions(*workers)
    misspelt = opening("misspelt", **TERMS, expect={"k": "x"})
    answer = await call(workers[0], "/v1/events", data=orjson.dumps(misspelt))
    assert (answer.status, answer.body["errors"][0]["reason"][:7]) == (422, "expect:")

    (file := tmp_path / "opening.json").write_text(json.dumps(misspelt))
    async with listening(workers[1], gate_id=["misspelt", "empty"]) as stream:
        flags = "--broker", cluster.address, "--prefix", cluster.prefix
        assert "expect: unknown" in (await asyncio.to_thread(run_ayes, "publish", file, *flags)).stderr
        await cluster.send(misspelt)
        await cluster.send(opening("empty", executors=[]), key=None)
        await until(lambda: len(stream.events) == 3)
    assert {(event["type"], event["reason"].split(":")[0]) for event in stream.events[1:]} == {
        ("gate.refused", "expect"),
        ("gate.refused", "executors"),
    }
    letters = await cluster.tail("dead-letters")  # Each goes out beside its refusal, and may land after it.
    await letters.until(lambda tail: len(tail.records) >= 2)
    assert len((await letters.to_end()).records) == 2

    async def read_plan(request):
        if request.round == 0 and request.plan == "limited":
            raise RuntimeError("429")
        return {"k": "h2, H1" if request.round or request.plan != "misread" else "H1"}

    async with Client(Connection(broker=cluster.address, prefix=cluster.prefix)) as ayes:
        with pytest.raises(InvalidEvent, match=r"compare: k is not one of the default keys"):
            await soon(ayes.open_gate("stray", compare={"k": "ids"}))
        executor = asyncio.create_task(ayes.serve("ann", read_plan))
        terms = TERMS | {"compare": {"k": "ids"}, "expected": {"k": ["H1", "H2"]}}
        plans = ["limited", "misread", *["plain"] * 8]
        verdicts = await soon(
            asyncio.gather(
                *(ayes.open_gate(f"g{n}", plan=plan, thread_id=plan, **terms) for n, plan in enumerate(plans))
            )
        )
        executor.cancel()
    assert [verdict.agreed for verdict in verdicts] == [{"k": ["H1", "H2"]}] * 10
    [error_at] = logged_at(await cluster.read("echoes"), retry_after_seconds=2)
    assert min(logged_at(await cluster.read("gates"), id="g0/asked/1")) >= error_at + 2000

    report = await read(workers[0], "/v1/reports/gates", when=lambda report: report["passed"] == 10)
    misreads = [{"key": "k", "misreads": 1}]
    assert (report["passed_after_clarify"], report["executors"]) == (
        2,
        [
            {
                "executor_id": "ann",
                "rounds": 12,
                "contested": 0,
                "misreads": 1,
                "errors": 1,
                "silences": 0,
                "keys": misreads,
            }
        ],
    )
    assert (await read(workers[0], "/v1/reports/gates", since="2999-01-01"))["passed"] == 0

    def gates(*flags):
        return asyncio.to_thread(lambda: run_ayes("gates", *flags, "--url", workers[1].url).stdout)

    assert json.loads(await gates("--report", "--since", "2020-01-01", "--json")) == report
    newest = json.loads(await gates("--json", "--search", "g"))
    times = [datetime.fromisoformat(gate["opened_at"]) for gate in newest["items"]]
    assert (len(times), times, newest["totals"]["pass"]) == (10, sorted(times, reverse=True), 10)
    assert re.findall(r"g\d", await gates("--thread", "misread", "--search", "G")) == ["g1"]
    shown = await asyncio.to_thread(run_ayes, "gate", "g1", "--url", workers[1].url)
    assert {"k (ids)", 'k: ["H1", "H2"]'} <= {line[12:] for line in shown.stdout.splitlines()}
