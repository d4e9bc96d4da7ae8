"""Following and awaiting decisions, in memory and on Kafka."""

import asyncio
from contextlib import aclosing
from datetime import UTC, datetime

import pytest
from aiokafka.admin import RecordsToDelete

from ayes.client import BlockingClient, Client, Connection, ThreadGone, Unavailable
from ayes.client.testing import MemoryClient
from ayes_schemas import Topic
from tests.support.clients import comment, soon

pytest_plugins = ["tests.support.worlds"]


def vote(thread, **terms):
    """One supporter, and then the terms."""
    update = {"type": "thread.updated", "thread_id": thread, "version": 1, "rule": "majority"}
    return [comment(thread, 1, created_at=1), update | terms]


def closing(thread):
    return {"type": "thread.closed", "thread_id": thread}


async def expire_decisions(cluster):
    """As retention would. The offset -1 is a partition's end."""
    admin = await cluster.admin()
    await admin.delete_records(dict.fromkeys(cluster.partitions("decisions"), RecordsToDelete(-1)))


async def test_a_decision_is_the_same_before_and_after_it_is_made(world):
    thread, other = world.name("t"), world.name("other")
    early = world.spawn(world.another_client().decision(thread))
    await world.client.publish([*vote(other), closing(other), *vote(thread, closes_at=datetime.now(UTC))])
    await world.let_pass(5)
    decision = await soon(early)
    assert (decision.thread_id, decision.result, decision.cause) == (thread, "passed", "deadline")
    assert await soon(world.another_client().decision(thread)) == decision


async def test_decisions_come_once_and_a_group_resumes(world):
    thread, group = world.name("t"), world.name("group")
    await world.client.publish([*vote(thread), closing(thread)])
    decision = await soon(world.client.decision(thread))
    await world.forge(Topic.DECISIONS, thread, decision)
    await world.client.publish({"type": "thread.deleted", "thread_id": thread})

    async with aclosing(world.client.decisions(thread, start="earliest", group=group)) as events:
        passing, decided, deleted = [await soon(anext(events)) for _ in range(3)]
    assert (passing.from_.passing, passing.to.passing) == (None, True)
    assert (decided, deleted.to.status) == (decision, "deleted")
    async with aclosing(world.client.decisions(thread, start="earliest", group=group)) as events:
        assert await soon(anext(events)) == deleted


async def test_a_deleted_thread_has_no_decision(world):
    open_, decided = world.name("open"), world.name("decided")
    await world.client.publish([*vote(open_), *vote(decided), closing(decided)])
    waiting = world.spawn(world.client.decision(open_))
    await soon(world.client.decision(decided))
    await world.client.publish({"type": "thread.deleted", "thread_id": name} for name in (open_, decided))
    with pytest.raises(ThreadGone, match=open_):
        await soon(waiting)
    await world.logged(Topic.SCORES, decided, 1, b'"deleted"')
    with pytest.raises(ThreadGone, match=decided):
        await soon(world.client.decision(decided))


async def test_a_decision_that_memory_has_dropped_is_asked_for_again():
    async with MemoryClient() as client:
        await client.publish([*vote("t"), closing("t")])
        decision = await client.decision("t")
        client._memory.records[Topic.DECISIONS].clear()
        assert await soon(client.decision("t")) == decision


async def test_a_decision_that_kafka_has_dropped_is_asked_for_again(cluster):
    worker = await cluster.start_worker()
    connection = Connection(broker=cluster.address, prefix=cluster.prefix)
    async with Client(connection) as client:
        await client.publish([*vote("t"), closing("t")])
        decision = await soon(client.decision("t"))
        await cluster.caught_up()
        await expire_decisions(cluster)
        with BlockingClient(connection) as blocking:
            assert await soon(asyncio.to_thread(blocking.decision, "t")) == decision
        await cluster.caught_up()
        assert b"thread.refresh" in (await cluster.read("comments")).records[-1].value

    worker.kill()
    await expire_decisions(cluster)
    async with Client(connection, timeout=2) as client:
        with pytest.raises(Unavailable, match="no worker repeated"):
            await soon(client.decision("t"))
