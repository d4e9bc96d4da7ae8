"""Gates on real Kafka, while workers die, stay away and hand over."""

import pytest

from ayes.core.state.encoding import UNFOLDED
from tests.support.gate_topics import clock_starts, decided, history, logged_at, now_ms, past
from tests.support.gates import ROSTER, echoes, opening, story


async def killed_once_the_clock_runs(cluster):
    """The first commit has the events sent so far, and the second has the start record."""
    worker = cluster.worker().spawn("--die-after", "store", "--skip", "1", "--topic", "echoes")
    assert await worker.exited() == -9
    [started_at] = await clock_starts(cluster)
    return worker, started_at


@pytest.mark.parametrize("wiped", [False, True])
async def test_a_deadline_that_passes_during_an_outage_brings_one_clarify(cluster, wiped):
    await cluster.send(opening(timeout_seconds=0.5), *echoes(ROSTER[:2]))
    worker, started_at = await killed_once_the_clock_runs(cluster)
    if wiped:
        worker.wipe()
    await past(started_at + 500)
    assert story((await cluster.read("gates")).events) == [0]
    worker.spawn()
    tail = await decided(cluster, "g")

    assert story(tail.events) == [0, 1, 2, "replan"]
    assert tail.events[1]["missing"] == ROSTER[2:]


async def test_echoes_logged_in_time_during_an_outage_pass(cluster):
    await cluster.send(opening(timeout_seconds=5))
    worker, started_at = await killed_once_the_clock_runs(cluster)
    receipts = await cluster.send(*echoes())
    assert receipts[-1].timestamp <= started_at + 5000
    await past(started_at + 5000)
    worker.spawn()

    assert story((await decided(cluster, "g")).events) == [0, "pass"]


async def test_a_gate_opened_during_an_outage_gets_its_full_time(cluster):
    [receipt] = await cluster.send(opening(timeout_seconds=1, max_clarify_iterations=0))
    await past(receipt.timestamp + 1000)
    cluster.worker().spawn()
    tail = await decided(cluster, "g")

    assert story(tail.events) == [0, "replan"]
    asked, verdict = tail.records
    assert verdict.timestamp - asked.timestamp >= 1000


async def test_a_partition_moves_with_its_echoes_and_its_deadlines(cluster):
    first = await cluster.start_worker()
    # Nobody answers the witness, so its verdict shows when the new owner thinks that time is up.
    witness = opening("witness", timeout_seconds=10, max_clarify_iterations=0)
    await cluster.send(opening(timeout_seconds=600), *echoes(ROSTER[:2]), witness)
    await cluster.caught_up()
    await cluster.start_worker()
    await first.stop()
    moved_at = now_ms()
    await cluster.send(*echoes(ROSTER[2:]))
    tail = await decided(cluster, "g", "witness")

    assert [event["route"] for event in tail.events if event["id"] == "g/decided"] == ["pass"]
    assert story(history(tail)) == [0, "pass"]
    assert len(await clock_starts(cluster)) == 1
    [started_at] = await clock_starts(cluster, "witness")
    assert started_at + 10_000 < logged_at(tail, id="witness/decided")[0] < moved_at + 10_000


@pytest.mark.parametrize(("step", "wiped"), [("appends", False), ("first-fact", False), ("first-fact", True)])
async def test_a_kill_during_the_purge_does_not_reopen_the_gate(cluster, step, wiped):
    await cluster.send(opening(plan="private"), *echoes())
    worker = cluster.worker(gate_retention_seconds=0.5)
    assert await worker.spawn("--die-after", step, "--purging", "--topic", "echoes").exited() == -9
    if wiped:
        worker.wipe()
    worker.spawn()

    def live_facts(changelog):
        latest = {row.key: row.value for row in changelog.records if not row.key.startswith(UNFOLDED)}
        return [value for value in latest.values() if value]

    changelog = await cluster.read("gates-changelog")
    await changelog.until(lambda changelog: len(live_facts(changelog)) == 1)
    assert b"private" not in live_facts(changelog)[0]

    await cluster.send(*echoes(error="again"), opening(plan="private"))
    await cluster.caught_up()
    tail = await cluster.read("gates")
    assert story(tail.events) == [0, "pass", "pass"]
    assert tail.records[1].value == tail.records[2].value
    assert len(live_facts(await changelog.to_end())) == 1
