"""The executor, on Kafka and in memory alike, and mostly over HTTP too."""

import asyncio
import json

import pytest

from ayes.client.kafka import executor as kafka_executor
from ayes_schemas import GateCancelled, GateOpened, Topic
from tests.support.clients import over_http_too, soon, stop
from tests.support.cluster import until

pytest_plugins = ["tests.support.worlds"]


class Model:
    """An executor's function that never says the same twice, and hangs on gates named slow until told."""

    def __init__(self, world):
        self.world, self.id = world, world.name("e")
        self.calls, self.cancelled, self.running, self.most_running = [], [], 0, 0
        self.go_on = asyncio.Event()

    async def __call__(self, request):
        self.calls.append(request)
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        try:
            if request.gate_id.startswith("slow"):
                await self.go_on.wait()
            return {"k": f"reading {len(self.calls)}"}
        except asyncio.CancelledError:
            self.cancelled.append(request.gate_id)
            raise
        finally:
            self.running -= 1

    def serve(self, **options):
        return self.world.spawn(self.world.another_client().serve(self.id, self, **options))

    def terms(self, *others, **changes):
        return {"executors": [self.id, *others], "keys": ["k"], "timeout_seconds": 3600} | changes

    async def ask(self, stem, *others, **changes):
        gate = self.world.name(stem)
        await self.world.client.publish(GateOpened(gate_id=gate, **self.terms(*others, **changes)))
        await self.world.logged(Topic.GATES, gate, 1)
        return gate

    async def verdict(self, stem, **changes):
        return await soon(self.world.client.open_gate(self.world.name(stem), **self.terms(**changes)))

    async def echoes(self, gate, count):
        return await self.world.logged(Topic.ECHOES, gate, count, containing=b"executor.echoed")


@pytest.fixture
def model(world):
    return Model(world)


@over_http_too
async def test_a_late_starter_answers_what_is_open_and_spends_nothing_on_the_rest(world, model):
    for number in range(6):
        await world.client.publish(GateCancelled(gate_id=await model.ask(f"over{number}")))
        await world.logged(Topic.GATES, world.name(f"over{number}"), 2)
    await model.ask("foreign", executors=["somebody"])
    gate = await model.ask("open")
    await world.client.publish({"gate_id": gate, "executor_id": model.id, "error": "out of order"})
    await world.logged(Topic.GATES, gate, 2)
    model.serve()
    assert (await model.verdict("open")).route == "pass"
    assert [(call.gate_id, call.round) for call in model.calls] == [(gate, 1)]


@over_http_too
async def test_a_failure_is_an_error_and_the_clarify_is_answered(world, model):
    async def read(request):
        if request.round == 0:
            raise RuntimeError("rate limit")
        return {"k": "fine"}

    world.spawn(world.client.serve(model.id, read))
    verdict = await model.verdict("g")
    assert (verdict.route, verdict.clarify_iterations) == ("pass", 1)
    assert json.loads((await model.echoes(verdict.gate_id, 1))[0])["error"] == "RuntimeError: rate limit"


async def test_a_repeated_request_gets_the_same_echo_even_after_a_restart(world, model):
    serving = model.serve()
    gate = await model.ask("g", "silent")
    await model.echoes(gate, 1)
    (request,) = await world.logged(Topic.GATES, gate, 1)
    await world.forge(Topic.GATES, gate, request)
    await model.echoes(gate, 2)
    await stop(serving)
    await world.forge(Topic.GATES, gate, request)
    model.serve()
    assert len(set(await model.echoes(gate, 3))) == 1
    assert len(model.calls) == 1


@over_http_too
async def test_a_request_cut_off_in_mid_call_is_answered_after_a_restart(world, model):
    serving = model.serve()
    slow = await model.ask("slow")
    await until(lambda: model.calls)
    for number in range(6):  # Later requests on its partition must not carry the group's position past it.
        assert (await model.verdict(f"quick{number}")).route == "pass"
    await stop(serving)
    model.go_on.set()
    model.serve()
    assert (await model.verdict("slow")).route == "pass"
    assert [call.gate_id for call in model.calls[7:]] == model.cancelled == [slow]


async def test_a_long_call_outlasts_a_replica_and_delays_no_other_gate(world, model):
    model.serve()
    await model.ask("slow")
    await until(lambda: model.calls)
    replica = model.serve()
    await world.let_pass(600)
    for number in range(6):
        assert (await model.verdict(f"quick{number}")).route == "pass"
    await stop(replica)
    model.go_on.set()
    verdict = await model.verdict("slow")
    assert (verdict.route, verdict.clarify_iterations) == ("pass", 0)


@over_http_too
async def test_a_call_is_cancelled_when_its_round_ends(world, model):
    model.serve(concurrency=1)
    slow = await model.ask("slow")
    await until(lambda: model.calls)
    await world.client.publish(GateCancelled(gate_id=slow))
    assert (await model.verdict("next")).route == "pass"
    assert model.cancelled == [slow]


@over_http_too
async def test_a_backlog_waits_in_kafka_and_is_answered_a_few_at_a_time(world, model, monkeypatch):
    monkeypatch.setattr(kafka_executor, "HELD_BYTES", 1000)
    plans = {f"slow{number}": str(number) * 600 for number in range(8)}
    for stem, plan in plans.items():
        await model.ask(stem, plan=plan)
    model.serve(concurrency=3)
    await until(lambda: model.running >= 3)
    model.go_on.set()
    for stem, plan in plans.items():
        assert (await model.verdict(stem, plan=plan)).route == "pass"
    assert sorted(call.plan for call in model.calls) == list(plans.values())
    assert model.most_running == 3
