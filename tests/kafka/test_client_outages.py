"""What only real Kafka can do to a client: be away, lack topics, or hold aborted records."""

import asyncio
from contextlib import suppress

import psutil
import pytest
from aiokafka import AIOKafkaProducer

from ayes.client import Client, Connection, Unavailable
from ayes.kafka.patches.shutdown import SHUTDOWN_SECONDS
from ayes.local.broker import LocalBroker
from ayes_schemas import GateOpened, Topic
from tests.support.broker import free_port
from tests.support.clients import World, comment, repeat_the_plan, score_with, soon
from tests.support.cluster import Cluster, until

pytest_plugins = ["tests.support.worlds"]

TERMS = {"plan": "A", "executors": ["e"], "keys": ["k"], "timeout_seconds": 600}


@pytest.fixture
async def unserved(cluster):
    """A world with no worker, and no topics yet."""
    made = World(Connection(broker=cluster.address, prefix=cluster.prefix))
    yield made
    await made.close()


async def test_with_no_kafka_every_role_raises_and_leaves_no_task():
    address = f"127.0.0.1:{free_port()}"
    async with Client(address, timeout=0.3) as client:
        calls = client.publish(comment("t", 1)), client.open_gate("g"), anext(client.scores())
        for call in [*calls, client.serve("e", repeat_the_plan)]:
            with pytest.raises(Unavailable, match=address):
                await soon(call)
    assert asyncio.all_tasks() == {asyncio.current_task()}


def test_a_client_refuses_a_second_event_loop():
    client = Client(f"127.0.0.1:{free_port()}", timeout=0.1)
    with pytest.raises(Unavailable):
        asyncio.run(client.publish(comment("t", 1)))
    with pytest.raises(RuntimeError, match="one event loop"):
        asyncio.run(client.publish(comment("t", 1)))


async def test_clients_that_start_before_ayes_wait_or_raise_and_then_work(unserved, cluster):
    hasty = unserved.another_client(timeout=2)
    score = unserved.spawn(anext(hasty.scores()))
    unserved.spawn(hasty.serve("e", repeat_the_plan))
    with pytest.raises(Unavailable, match=f"{cluster.prefix}comments does not exist"):
        await hasty.publish(comment("t", 1))
    await cluster.create_topics()
    with pytest.raises(Unavailable, match="no worker took up gate 'g'"):
        await soon(hasty.open_gate("g", **TERMS))

    await cluster.start_worker()
    await unserved.client.publish(comment("t", 1))
    assert (await soon(score)).comments == 1
    assert (await soon(unserved.client.open_gate("g", **TERMS))).route == "pass"


async def test_a_quiet_open_gate_is_no_outage_but_a_dead_worker_is(unserved, cluster):
    worker = await cluster.start_worker()
    await unserved.client.publish(GateOpened(gate_id="quiet", **TERMS))
    await unserved.logged(Topic.GATES, "quiet", 1)
    restarted = unserved.another_client(timeout=4)
    quiet = unserved.spawn(restarted.open_gate("quiet", **TERMS))
    await unserved.logged(Topic.ECHOES, "quiet", 3, containing=b"gate.opened")
    assert not quiet.done()

    short = TERMS | {"timeout_seconds": 1, "max_clarify_iterations": 16}
    running = unserved.spawn(restarted.open_gate("running", **short))
    await unserved.logged(Topic.GATES, "running", 1)
    worker.kill()
    with pytest.raises(Unavailable, match="overdue"):
        await soon(running)
    with pytest.raises(Unavailable, match="no worker"):
        await soon(quiet)


async def test_aborted_records_are_neither_yielded_nor_waited_for(served):
    async with Client(served) as client:
        await client.publish(comment("aborted", 1))
        score = await score_with(client, "aborted", 1)
        forged = score.model_copy(update={"revision": score.revision + 1, "comments": 99})
        async with AIOKafkaProducer(
            bootstrap_servers=served.broker, transactional_id=served.prefix
        ) as producer:
            await producer.begin_transaction()
            await producer.send_and_wait(
                served.topic(Topic.SCORES), forged.model_dump_json().encode(), b"aborted"
            )
            await producer.abort_transaction()
        assert await score_with(client, "aborted", 1) == score


def runs_in(process, broker):
    with suppress(psutil.Error):
        return process.name() == "java" and process.cwd() == str(broker.data_dir)
    return False


@pytest.mark.long
async def test_calls_raise_while_kafka_is_down_and_every_role_carries_on_after(tmp_path, caplog):
    broker = LocalBroker(tmp_path / "kafka", free_port())
    cluster, world = Cluster(broker.address, "ayes.", tmp_path), World(Connection(broker=broker.address))
    try:
        await asyncio.to_thread(broker.start)
        worker = await cluster.start_worker()
        hasty, closing = world.another_client(timeout=3), world.another_client()
        world.spawn(hasty.serve("e", repeat_the_plan))
        world.spawn(closing.serve("other", repeat_the_plan))
        scores = hasty.scores()
        await closing.publish(comment("t", 1))
        assert (await soon(anext(scores))).comments == 1
        assert (await soon(world.client.open_gate("before", **TERMS))).route == "pass"
        await hasty.publish(comment("t", 1))

        worker.kill()
        (java,) = (child for child in psutil.Process().children(recursive=True) if runs_in(child, broker))
        java.suspend()
        await asyncio.wait_for(closing.close(), 4 * SHUTDOWN_SECONDS)
        broker.kill()
        calls = hasty.publish(comment("t", 2)), hasty.open_gate("during", **TERMS)
        results = await soon(asyncio.gather(*calls, return_exceptions=True))
        assert [type(result) for result in results] == [Unavailable, Unavailable]

        await asyncio.to_thread(broker.start)
        await until(worker.spawn().is_ready)
        await hasty.publish(comment("t", 2))
        assert (await soon(anext(scores))).comments == 2
        assert (await soon(world.client.open_gate("during", **TERMS))).route == "pass"
        assert "Exception in callback" not in caplog.text
    finally:
        await world.close()
        await cluster.close()
        broker.kill()
