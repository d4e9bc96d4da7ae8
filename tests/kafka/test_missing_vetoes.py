"""No veto that Kafka acknowledged goes missing, whatever happens on its way to the vote."""

import time

import orjson
from aiokafka.admin import NewTopic, RecordsToDelete

from ayes.admin.repair import repair
from ayes.client import Client, Connection
from ayes.core.threads.vote.timers import GRACE_MS
from ayes.kafka.partitioning import partition_of
from ayes.kafka.topics import TopicSettings
from ayes.runtime.intake import LOGGED_AT
from ayes_schemas import limits
from tests.support.accidents import refusal, why_stopped
from tests.support.cluster import until
from tests.support.commands import run_ayes
from tests.support.deployment import ROOT
from tests.support.http import read
from tests.support.threads import comment, deletion
from tests.support.votes import closing, terms

VOTERS = ["a", "b", "c", "vetoer"]


def vote(thread_id, **fields):
    """The terms and three +1."""
    opening = terms(1, thread_id, **{"rule": "apache-code", "voters": VOTERS} | fields)
    return [opening, *(comment(name, thread_id=thread_id) for name in "abc")]


def veto(thread_id, **fields):
    return comment("v", "vetoer", "oppose", thread_id, **fields)


def elsewhere(thread_id):
    return 1 - partition_of(thread_id, 2)


def results_in(tail):
    return {event["thread_id"]: event["result"] for event in tail.events if "result" in event}


async def pass_time(cluster, time_ms):
    """Waits until the broker's clock is past a time."""

    async def is_past():
        return (await cluster.send(comment(1, thread_id="clock")))[0].timestamp > time_ms

    await until(is_past)


async def test_a_deadline_that_passes_while_no_worker_runs_takes_nothing_later(cluster):
    late = {
        "edited": veto("edited", type="comment.edited", version=1) | {"stance": "support"},
        "deleted": deletion("v", "deleted"),
        "struck": terms(2, "struck", voters=VOTERS[:3]),
        "backdated": comment("w", "vetoer", "support", "backdated", created_at=1001),
        "forwarded": deletion("v", "forwarded"),
        "erased": {"type": "author.deleted", "author_id": "vetoer"},
    }
    for name in late:
        await cluster.send(veto(name), **{"partition": elsewhere(name)} if name == "forwarded" else {})
    for name in late:
        logged = await cluster.send(*vote(name, closes_at=2000)[::-1])
    await pass_time(cluster, logged[-1].timestamp + GRACE_MS)
    await cluster.send(*late.values(), topic="comments")

    worker = await cluster.start_worker()
    tail = await cluster.tail("decisions")
    await tail.until(lambda tail: len(results_in(tail)) == len(late))
    assert results_in(tail) == dict.fromkeys(late, "failed")
    for name in late:
        await read(worker, "/v1/threads/{id}/vote", name, when=lambda view: "vetoer" not in str(view))
    await read(worker, "/v1/threads/{id}", "deleted", when=lambda score: score["comments"] == 3)
    async with Client(Connection(broker=cluster.address, prefix=cluster.prefix)) as ayes:
        assert "vetoer" not in (await ayes.decision("edited")).model_dump_json()
        async for event in ayes.decisions("edited", start="earliest"):
            assert "vetoer" not in event.model_dump_json()
            if event.type == "thread.decided":
                break


async def test_neither_early_nor_closing_misses_a_veto_that_lies_on_another_partition(cluster):
    await cluster.start_worker()
    early = {"preset": "apache-code", "early": True}
    for number in range(50):
        for name, rule, ending in (
            (f"e{number}", early, []),
            (f"c{number}", "apache-code", [closing(f"c{number}")]),
        ):
            await cluster.send(veto(name), partition=elsewhere(name))
            await cluster.send(*vote(name, rule=rule), *ending)
    await cluster.caught_up()
    await cluster.send(*vote("unopposed", rule=early))

    tail = await cluster.tail("decisions")
    await tail.until(lambda tail: len(results_in(tail)) > 50 and "unopposed" in results_in(tail))
    await cluster.caught_up()
    assert results_in(await tail.to_end()) == {"unopposed": "passed"} | {f"c{n}": "failed" for n in range(50)}


async def test_a_forwarded_veto_of_the_closings_own_millisecond_counts(cluster):
    *_, closed = await cluster.send(*vote("t"), closing())
    await cluster.send(veto("t"), headers=[(LOGGED_AT, b"%d" % closed.timestamp)])
    await cluster.start_worker()
    assert await (await cluster.tail("decisions")).until(results_in) == {"t": "failed"}


async def test_a_veto_that_is_a_dead_letter_holds_its_vote_until_it_is_mended(cluster):
    worker = await cluster.start_worker()
    spoilt = {
        "field": veto("field", weight="high"),
        "source": veto("source", cites=["nothing"]),
        "size": veto("size", body="x" * limits.EVENT_BYTES),
    }
    for name, event in spoilt.items():
        await cluster.send(event, partition=elsewhere(name) if name != "source" else None)
        await cluster.send(*vote(name)[::-1], terms(2, name, closes_at=2000))
    logged = await cluster.send(*vote("terms", closes_at=2000)[::-1], terms(2, "terms", closes_at="later"))
    await pass_time(cluster, logged[-1].timestamp + 2 * GRACE_MS)
    await cluster.caught_up()
    for name in spoilt:
        view = await read(worker, "/v1/threads/{id}/vote", name)
        assert (view["vote"]["result"], view["unclear"], view["awaited"]) == (None, ["vetoer"], [])
    assert len((await cluster.read("dead-letters")).records) == 4

    await cluster.send(*map(veto, spoilt), veto("terms"), terms(2, "terms", closes_at=time.time() + 1))
    tail = await cluster.tail("decisions")
    await tail.until(lambda tail: len(results_in(tail)) == 4)
    assert set(results_in(tail).values()) == {"failed"}


async def test_input_that_is_lost_unread_stops_its_partition_and_a_repair_holds_the_votes(cluster):
    worker = await cluster.start_worker()
    await cluster.send(*vote("t"))
    await cluster.caught_up()
    await worker.stop()
    [lost] = await cluster.send(veto("t"))
    await cluster.send(closing("t"), *vote("unread", closes_at=2000)[::-1])
    await (await cluster.admin()).delete_records({lost.topic_partition: RecordsToDelete(lost.offset + 1)})

    assert (
        "never read"
        in run_ayes(
            "doctor", "--broker", cluster.address, "--prefix", cluster.prefix, "--partitions", 2
        ).stdout
    )
    worker.spawn()
    await until(lambda: worker.get("/healthz"))
    assert "never read" in await why_stopped(worker)
    assert await worker.metric("ayes_lost_records_total") >= 1
    await worker.stop()
    settings, said = TopicSettings(broker=cluster.address, prefix=cluster.prefix), []
    await repair(settings, [worker.data_dir], said.append, accept_loss=True)
    assert "Put 2 open votes on hold" in "\n".join(said)

    await worker.start()
    await cluster.caught_up()
    for name in ("t", "unread"):
        view = await read(worker, "/v1/threads/{id}/vote", name)
        assert (view["hold"], view["vote"]["result"]) == (True, None)
    await cluster.send(veto("t"), closing("t"), terms(2, "unread", hold=False))
    tail = await cluster.tail("decisions")
    await tail.until(lambda tail: len(results_in(tail)) == 2)
    assert results_in(tail) == {"t": "failed", "unread": "passed"}


async def test_an_archive_of_a_vote_that_is_still_running_sets_no_deadline(cluster):
    await cluster.start_worker()
    flags = (
        "--rule",
        "lazy",
        "--closes-at",
        "2099-01-01",
        "--broker",
        cluster.address,
        "--prefix",
        cluster.prefix,
    )
    assert "still running" in run_ayes("publish", ROOT / "docs/examples/release-vote.mbox", *flags).stderr
    await cluster.caught_up()
    votes = [score["vote"] for score in (await cluster.read("scores")).latest().values() if score["vote"]]
    assert votes and not any(vote["closes_at"] for vote in votes)


async def test_a_comments_topic_with_the_publishers_times_is_refused(cluster):
    config = {"max.message.bytes": str(limits.RECORD_BYTES), "message.timestamp.type": "CreateTime"}
    await (await cluster.admin()).create_topics([NewTopic(cluster.prefix + "comments", 2, 1, None, config)])
    assert "LogAppendTime" in await refusal(cluster.worker())


async def test_a_date_ahead_of_the_broker_does_not_outrank_a_later_veto(cluster):
    worker = await cluster.start_worker()
    ahead = orjson.dumps(comment("ahead", "vetoer", created_at="2099-01-01T00:00:00Z"))
    [logged] = await cluster.send(ahead, topic="comments")
    await pass_time(cluster, logged.timestamp + 1)
    await cluster.send(*vote("t"), veto("t", created_at=logged.timestamp + 1))
    await cluster.caught_up()
    assert (await read(worker, "/v1/threads/{id}", "t"))["vote"]["unmet"] == ["veto"]
