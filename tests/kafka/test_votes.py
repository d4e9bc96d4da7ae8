"""Votes from end to end. The fault run does the same under load, in tests/chaos."""

import orjson

from ayes.kafka.partitioning import partition_of
from tests.support.cluster import until
from tests.support.http import call, comment, items, read, share_partitions
from tests.support.votes import closing, terms

CAST_AT = 1_700_000_000
CLOSES_AT = CAST_AT + 60  # long past


def ballot(number, stance="support", **fields):
    return comment("t", number, stance, **{"created_at": CAST_AT} | fields)


def decisions_in(tail):
    return [event for event in tail.events if event["type"] == "thread.decided"]


async def test_a_deadline_outlives_a_kill_and_a_wipe_and_waits_for_the_backlog(cluster):
    opponents = (ballot(number, "oppose") for number in range(1, 3001))
    await cluster.send(*opponents, partition=1 - partition_of("t", 2))
    await cluster.send(ballot(0), terms(rule="majority", closes_at=CLOSES_AT))
    worker = cluster.worker()
    assert await worker.spawn("--die-after", "store").exited() == -9  # before its timer can ring
    worker.wipe()

    await worker.start()
    tail = await cluster.tail("decisions")
    (decision,) = await tail.until(decisions_in)
    assert (decision["result"], decision["cause"]) == ("failed", "deadline")
    assert decision["vote"]["binding"] == {"support": 1, "oppose": 3000, "block": 0, "neutral": 0}

    await cluster.caught_up()
    worker.kill()
    worker.wipe()
    await cluster.send(ballot(3001), terms(2, rule="lazy", closes_at=CLOSES_AT + 1), closing())
    await worker.start()
    await cluster.caught_up()
    assert decisions_in(await tail.to_end()) == [decision]
    score = await read(worker, "/v1/threads/{id}", "t")
    assert (score["comments"], score["vote"]) == (3002, decision["vote"])


async def test_a_vote_shows_on_the_routes_and_in_the_metrics_and_bad_terms_are_refused(cluster):
    worker = await cluster.start_worker()
    voters = ["a0", "a1", "a3"]
    await cluster.send(
        terms(rule="apache-release", voters=voters, draft="rc2", closes_at=CLOSES_AT, hold=True),
        ballot(0),
        ballot(1, draft="rc1"),
        ballot(2, "oppose"),
        ballot(3, created_at=CLOSES_AT + 1),
        comment("no rule", 0),
    )
    spoilt = {
        "rule.quorom": terms(2, rule={"quorom": 3}),
        "closes_at": terms(2, closes_at="soon"),
        "url": terms(2, url="ftp://example.org/"),
    }
    await cluster.send(*spoilt.values(), closing("no rule"))
    await cluster.caught_up()

    letters = {record.value: dict(record.headers) for record in (await cluster.read("dead-letters")).records}
    assert letters.pop(orjson.dumps(closing("no rule")))["cause"] == b"conflict"
    assert len(letters) == len(spoilt)
    for field, event in spoilt.items():
        assert field in letters[orjson.dumps(event)]["reason"].decode()
        answer = await call(worker, "/v1/events", data=orjson.dumps([event]))
        assert (answer.status, field in str(answer.body)) == (422, True)

    view = await read(worker, "/v1/threads/{id}/vote", "t")
    assert (view["cause"], view["vote"]["unmet"], view["awaited"]) == (
        None,
        ["min_support", "unclear"],
        ["a1", "a3"],
    )
    voices = await items(worker, "/v1/threads/{id}/voices", "t")
    standings = {voice["author_id"]: voice["standing"] for voice in voices}
    assert standings == {"a0": "binding", "a1": "stale", "a2": "advisory", "a3": "late"}
    assert (await items(worker, "/v1/threads/{id}/voices", "no rule"))[0]["standing"] is None
    assert (await call(worker, "/v1/threads/{id}/vote", "no rule")).status == 404
    await until_metric(worker, "ayes_open_votes", 1)
    assert await worker.metric("ayes_decisions_total") == 0

    await cluster.send(closing())
    view = await read(worker, "/v1/threads/{id}/vote", "t", when=lambda view: view["cause"])
    assert (view["cause"], view["vote"]["result"]) == ("closed", "failed")
    await until_metric(worker, "ayes_open_votes", 0)
    assert await worker.metric('ayes_decisions_total{cause="closed",result="failed"}') == 1
    assert await worker.metric("ayes_decisions_total") == 1


async def until_metric(worker, sample, value):
    async def has_it():
        return await worker.metric(sample) == value

    await until(has_it)


async def test_a_deadline_waits_for_votes_that_another_partition_has_yet_to_forward(cluster):
    cluster.settings["session_timeout_seconds"] = 120
    workers, home = [cluster.worker().spawn() for _ in range(2)], partition_of("t", 2)
    for worker in workers:
        await until(worker.is_ready)
    await share_partitions(*workers)
    shares = {
        share["url"]: share["partitions"] for share in (await read(workers[0], "/v1/status"))["workers"]
    }
    owner, other = sorted(workers, key=lambda worker: home not in shares[worker.url])
    other.freeze()
    await cluster.send(*(ballot(number, "oppose") for number in range(1, 6)), partition=1 - home)
    await cluster.send(ballot(0), terms(rule="majority", closes_at=CLOSES_AT))
    tail = await cluster.tail("decisions")

    async def is_overdue_or_decided():
        return decisions_in(await tail.to_end()) or await owner.metric("ayes_overdue_votes")

    await until(is_overdue_or_decided)
    other.thaw()
    (decision,) = await tail.until(decisions_in)
    assert (decision["result"], decision["vote"]["binding"]["oppose"]) == ("failed", 5)
