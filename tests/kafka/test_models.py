"""The reader and the executor as commands, on real Kafka, with a mock endpoint."""

import asyncio
import json
from typing import Literal

import aiohttp
import pytest
from pydantic import BaseModel, Field

from ayes.client import Client, Connection
from ayes.kafka.partitioning import partition_of
from tests.support.broker import free_port
from tests.support.chat import KEY, Chat, completion, failure
from tests.support.cluster import until
from tests.support.commands import environment
from tests.support.forks import Fork, run_module
from tests.support.receivers import serving


@pytest.fixture
def start(cluster, tmp_path):
    """Starts a command that uses the mock's model, and gives its process."""
    started, log = [], tmp_path / "commands.log"

    def start(chat, *command):
        variables = environment(AYES_BROKER=cluster.address, AYES_PREFIX=cluster.prefix, AYES_MODEL_KEY=KEY)
        flags = "--model", "mock", "--model-url", f"{chat.url}/v1"
        started.append(Fork(run_module, ["ayes", *map(str, command), *flags], variables, log, log))
        return started[-1]

    start.log = log
    yield start
    for process in started:
        process.kill()
    print(log.read_text())


def said(thread_id, author, body, **fields):
    ids = {"thread_id": thread_id, "comment_id": author, "author_id": author}
    return {**ids, "created_at": "2026-03-02T09:00:00Z", "body": body, **fields}


def titled(thread_id, version=1, **terms):
    return {"type": "thread.updated", "thread_id": thread_id, "version": version, **terms}


async def metric(port, name):
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}/metrics") as response:
        lines = (await response.text()).splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"{name} "))


@pytest.mark.long
async def test_readers_share_the_comments_outlast_the_model_and_resume(cluster, start):
    early, late = (next(f"t{n}" for n in range(9) if partition_of(f"t{n}", 2) == each) for each in (0, 1))
    await cluster.start_worker()
    scores = await cluster.tail("scores")

    async def score_is(thread_id, *wanted):
        def is_so(tail):
            score = tail.latest().get(thread_id)
            return (
                score and (score["voices"]["support"], score["voices"]["oppose"], score["modelled"]) == wanted
            )

        await scores.until(is_so)

    async with serving(Chat()) as chat, serving(Chat()) as other:
        chat.fault = lambda: failure(503)
        await cluster.send(
            titled(early, title="Close the street"),
            said(early, "ann", "A good plan."),
            said(early, "bo", "A bad plan."),
            said(early, "cy", "+1, and good"),
            said(early, "di", "A good reply.", parent_id="ann"),
            said(late, "ed", "A good start."),
            said(late, "flo", "A good secret."),
        )
        first = start(chat, "read", "--metrics-port", port := free_port())
        await score_is(early, 1, 0, 0)  # An absent model delays no score.
        await until(lambda: chat.requests)
        await until(lambda: metric(port, "ayes_read_lag"))
        chat.fault = None
        await score_is(early, 2, 1, 2)

        async def is_caught_up():
            return await metric(port, "ayes_read_lag") == 0

        await until(is_caught_up)
        first.terminate()
        assert await asyncio.to_thread(first.wait, 60) == 0
        assert sorted(chat.comments) == ["A bad plan.", "A good plan."]

        # While no reader runs, a title comes at last, and an old reading lapses.
        await cluster.send({"type": "comment.deleted", "thread_id": late, "comment_id": "flo"})
        await cluster.send(titled(late, title="Open the park"))
        await cluster.send(said(early, "bo", "A good plan after all.", type="comment.edited", version=1))
        await score_is(early, 2, 0, 1)
        chat.answered.clear()
        start(chat, "read")
        await score_is(late, 1, 0, 1)
        await score_is(early, 3, 0, 2)
        assert sorted(chat.comments) == ["A good plan after all.", "A good start."]

        start(other, "read")
        await until(lambda: all(f"partitions [{each}]" in start.log.read_text() for each in (0, 1)))
        await cluster.send(titled(early, 2, proposal="Keep the street open"), titled(late, 2, title=""))
        await cluster.send(
            titled(late + "-next", title="Plant trees"), said(late + "-next", "gil", "So good.")
        )
        await score_is(early, 1, 2, 2)
        await score_is(late, 0, 0, 0)
        await score_is(late + "-next", 1, 0, 1)

        await cluster.send({"type": "author.deleted", "author_id": "ann"}, key=b"ann")
        await score_is(early, 1, 1, 1)


class Deployment(BaseModel):
    target: Literal["staging", "production"] = Field(description="Where does it deploy?")
    services: set[str]


@pytest.mark.long
async def test_executors_answer_with_a_model_and_report_its_failures(cluster, start):
    right = {"target": "staging", "services": ["web", "api"]}
    answers = iter(
        [
            failure(429, **{"Retry-After": "0"}),
            completion(None, refusal="I cannot"),
            completion('{"tar'),
            right,
        ]
    )
    worker = await cluster.start_worker()
    async with (
        serving(Chat(lambda _: right | {"services": ["api", "web"]})) as steady,
        serving(Chat(lambda _: next(answers))) as shaky,
        Client(Connection(broker=cluster.address, prefix=cluster.prefix)) as ayes,
    ):
        start(steady, "executor", "--name", "ada")
        start(shaky, "executor", "--name", "bob", "--broker", worker.url)
        terms = {"executors": ["ada", "bob"], "max_clarify_iterations": 3, "timeout_seconds": 90}
        verdict = await ayes.open_gate("g", Deployment, plan="Deploy web and api to staging.", **terms)
        await ayes.publish({"type": "gate.reviewed", "gate_id": "g", "right": {"target": "production"}})

    assert (verdict.reading, verdict.clarify_iterations) == (Deployment(**right), 3)
    assert "Where does it deploy?" in steady.answered[0]
    rounds = json.loads((await worker.get("/v1/gates/g"))[1])["rounds"]
    assert [fault["error"] for each in rounds for fault in each["faults"]] == [
        "the model's endpoint answered 429: 'no'",
        "the model refused: 'I cannot'",
        "the model's answer is not a JSON object",
    ]

    async def has_a_false_pass():
        return json.loads((await worker.get("/v1/reports/gates"))[1])["false_passes"] == 1

    await until(has_a_false_pass)
