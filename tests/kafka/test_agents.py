"""`ayes mcp` as the SDK's own client sees it, and the JavaScript executor beside it."""

import asyncio
import subprocess
import sys
from contextlib import aclosing, asynccontextmanager

import mcp
import pytest
from yarl import URL

from ayes.client import Client
from ayes.client.http import HttpTransport, headers_for
from ayes.connectors.mcp.server import Server
from ayes.connectors.mcp.tools import Tools
from tests.support.broker import free_port
from tests.support.clients import soon
from tests.support.cluster import until
from tests.support.commands import environment
from tests.support.deployment import ROOT, program
from tests.support.http import post, read
from tests.support.sealed import READ, SEALED, issue

pytest_plugins = ["tests.support.worlds"]

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


class Agent:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, meta=None, **arguments):
        result = await soon(self.client.call_tool(tool, arguments, meta=meta))
        assert not result.is_error, result.content
        return result.structured_content

    async def refusal(self, tool, **arguments):
        result = await soon(self.client.call_tool(tool, arguments))
        assert result.is_error
        return result.content[0].text

    async def request(self):
        return (await self("take_request", wait_seconds=80))["request"]


@asynccontextmanager
async def agent(worker, *flags, **variables):
    command = ["-m", "ayes", "mcp", "--url", worker.url, *flags]
    server = mcp.StdioServerParameters(command=sys.executable, args=command, env=environment(**variables))
    async with mcp.Client(server) as client:
        yield Agent(client)


async def test_an_agent_opens_a_gate_answers_it_and_takes_a_stance(served_worker):
    async with agent(served_worker, "--name", "mia/1", "--group", "agent") as mia:
        tools = {tool.name for tool in (await mia.client.list_tools()).tools}
        assert tools == {"open_gate", "take_request", "echo", "cast_stance", "read_thread"}
        assert await mia("take_request", wait_seconds=0) == {"request": None}

        gate = {"gate_id": "mcp", "plan": '{"in": "JSON"}', "executors": ["mia/1"], "keys": ["ids"]}
        gate |= {"compare": {"ids": "ids"}, "timeout_seconds": 3600}
        assert "no argument 'expect'" in await mia.refusal("open_gate", **gate, expect={"ids": "H1"})
        gate["expected"] = {"ids": ["H1", "H2"]}
        trace = {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"}
        assert await mia("open_gate", trace, **gate, wait_seconds=0) == {"verdict": None}
        request = await mia.request()
        assert (request["plan"], request["compare"]) == (gate["plan"], gate["compare"])
        assert (TRACE in request["traceparent"], 0 < request["seconds_left"] <= 3600) == (True, True)
        assert "other terms" in await mia.refusal("open_gate", **gate | {"plan": "another"})

        assert "give a reading" in await mia.refusal("echo", gate_id="mcp", round=0)
        await mia("echo", gate_id="mcp", round=0, error="rate limit", retry_after_seconds=0.2)
        assert (await mia.request())["round"] == 1
        await mia("echo", gate_id="mcp", round=1, reading={"ids": "H1", "executor_id": "somebody else"})
        assert (await mia.request())["problems"] == {"mia/1": [{"key": "ids", "kind": "differs"}]}
        await mia("echo", gate_id="mcp", round=2, reading={"ids": "h2, h1"})
        assert (await mia("open_gate", **gate))["verdict"]["route"] == "pass"

        assert "No thread has the id" in await mia.refusal("read_thread", thread_id="by/mcp")
        await post(
            served_worker, {"type": "thread.updated", "thread_id": "by/mcp", "version": 1, "rule": "lazy"}
        )
        await mia("cast_stance", thread_id="by/mcp", stance="oppose")
        await mia("cast_stance", thread_id="by/mcp", stance="support", body="See RFC 9110")
        await read(served_worker, "/v1/threads/{id}", "by/mcp", lambda score: score["comments"] == 2)
        thread = await mia("read_thread", thread_id="by/mcp")
        [voice], [source] = thread["voices"]["items"], thread["citations"]["items"]
        assert (voice["author_id"], voice["stance"], voice["group"]) == ("mia/1", "support", "agent")
        assert (source["source"], thread["vote"]["vote"]["passing"]) == ("rfc:9110", True)


async def test_a_worker_with_no_kafka_is_an_error_and_not_an_empty_answer(cluster):
    worker = cluster.worker(broker=f"127.0.0.1:{free_port()}").spawn()

    async def answers():
        return (await worker.get("/healthz"))[0]

    await until(answers)
    tools = Tools(HttpTransport(URL(worker.url), 1, headers_for({})), "mia", None)
    async with aclosing(tools), mcp.Client(Server(tools)) as client:
        assert "try again" in await Agent(client).refusal("take_request", wait_seconds=0)


@pytest.mark.system
async def test_an_mcp_client_and_the_javascript_executor_pass_a_sealed_gate_together(cluster):
    worker = await cluster.start_worker(**SEALED)
    variables = environment(AYES_URL=f"{worker.url}/", AYES_EXECUTOR_TOKEN=await issue(cluster, "jo/1"))
    command = [program("node"), ROOT / "docs" / "examples" / "executor.mjs"]
    terms = {"keys": ["env"], "compare": {"env": "text"}, "timeout_seconds": 3600}
    with subprocess.Popen([*command, "jo/1"], env=variables) as javascript:
        try:
            async with (
                agent(worker, "--name", "mia", AYES_EXECUTOR_TOKEN=await issue(cluster, "mia")) as mia,
                Client(worker.url, publish_token="publisher") as planner,
            ):
                plan = "env: Staging\nnotes: " + "é\u2028" * 40_000
                both = {"executors": ["jo/1", "mia"], "expected": {"env": "staging"}}
                verdict = asyncio.create_task(planner.open_gate("g", plan=plan, **terms, **both))
                assert (await mia.request())["plan"] == plan
                await mia("echo", gate_id="g", round=0, reading={"env": "production"})
                assert (await mia.request())["problems"] == {"mia": [{"key": "env", "kind": "differs"}]}
                await mia("echo", gate_id="g", round=1, reading={"env": " STAGING "})
                assert ((await soon(verdict)).route, verdict.result().clarify_iterations) == ("pass", 1)
                assert "AYES_PUBLISH_TOKEN" in await mia.refusal("open_gate", gate_id="own", plan="x")

                # It connects again after a crash, and asks for a pause when it cannot read.
                worker.kill()
                await worker.start()
                await planner.publish({"type": "gate.opened", "gate_id": "h", "executors": ["jo/1"], **terms})
                view = await read(worker, "/v1/gates/{id}", "h", lambda gate: gate["round"], headers=READ)
                assert [fault["kind"] for fault in view["rounds"][0]["faults"]] == ["error"]
                echoes = (await cluster.read("echoes")).records
                assert any(b'"retry_after_seconds":2,' in record.value for record in echoes)
        finally:
            javascript.kill()
    forging = await asyncio.to_thread(
        subprocess.run, [*command, "mia"], env=variables, capture_output=True, text=True, timeout=90
    )
    assert (forging.returncode, "that of jo/1, not of mia" in forging.stderr) == (1, True)
