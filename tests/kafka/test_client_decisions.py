"""Following and awaiting decisions, in memory and on Kafka."""

import asyncio
from contextlib import aclosing
from datetime import UTC, datetime

import pytest
from aiokafka.admin import RecordsToDelete

from ayes.client import BlockingClient, Client, Connection, SetupError, ThreadGone
from ayes_schemas import Topic
from tests.support.clients import comment, over_http_too, soon
from tests.support.cluster import until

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


@over_http_too
async def test_a_decision_is_the_same_before_and_after_it_is_made(world):
    thread, other = world.name("t"), world.name("other")
    early = world.spawn(world.another_client().decision(thread))
    await world.client.publish([*vote(other), closing(other), *vote(thread, closes_at=datetime.now(UTC))])
    await world.let_pass(5)
    decision = await soon(early)
    assert (decision.thread_id, decision.result, decision.cause) == (thread, "passed", "deadline")
    assert await soon(world.another_client().decision(thread)) == decision


@over_http_too
async def test_the_present_vote_is_awaited_and_an_earlier_one_is_found_by_its_number(world):
    thread, ayes = world.name("t"), world.client
    await ayes.publish([*vote(thread), closing(thread)])
    first = await soon(ayes.decision(thread))
    second = world.spawn(ayes.decision(thread, number=2))
    await ayes.publish({"type": "thread.updated", "thread_id": thread, "version": 2, "opens_at": 1000})

    async def has_opened():
        return (await ayes.vote(thread)).number == 2

    await until(has_opened)
    present = world.spawn(ayes.decision(thread))
    assert await soon(ayes.decision(thread, number=1)) == first
    await ayes.publish(closing(thread))
    assert await soon(present) == await soon(second)
    assert (first.result, present.result().number, present.result().result) == ("passed", 2, "failed")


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


@over_http_too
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


async def test_a_decision_comes_from_a_worker_and_through_kafka_only_if_none_can_be_read(cluster):
    await cluster.start_worker(read_token="reader")
    connection = Connection(broker=cluster.address, prefix=cluster.prefix)

    async def refreshes():
        return sum(b"thread.refresh" in record.value for record in (await cluster.read("comments")).records)

    async with Client(connection, read_token="reader") as client:
        await client.publish([*vote("t"), closing("t")])
        decision = await soon(client.decision("t"))
        await expire_decisions(cluster)
        assert (await soon(client.decision("t")), await refreshes()) == (decision, 0)
    with BlockingClient(connection) as without_token:
        assert await soon(asyncio.to_thread(without_token.decision, "t")) == decision
        with pytest.raises(SetupError, match="AYES_READ_TOKEN"):
            await soon(asyncio.to_thread(without_token.thread, "t"))
    assert await refreshes() == 1
