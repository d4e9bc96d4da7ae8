"""Work that grows with one thread goes on between slices, and changes no result."""

import asyncio
import random
from itertools import count
from unittest.mock import AsyncMock

import pytest

from ayes.core.threads.processor import THREADS
from ayes.runtime import pacing, scheduler
from ayes.runtime.inbox import row_key
from ayes.runtime.shard import Shard, open_database
from ayes_schemas import Topic
from tests.support.partitions import PartitionDriver
from tests.support.thread_driver import ThreadDriver, in_slices
from tests.support.threads import comment
from tests.support.votes import closing, random_vote, terms

CROWD = [comment(n, stance=None, body="+1", parent_id="call", cites=[f"rfc:{n + 1}"]) for n in range(200)]


@pytest.fixture
def shard(tmp_path):
    shard = Shard(open_database(tmp_path / "rows"))
    yield shard
    shard.close()


@pytest.fixture(autouse=True)
def slow_steps(monkeypatch):
    """Each look at the clock takes a millisecond, so a turn is ten steps on any machine."""
    monkeypatch.setattr(pacing, "monotonic", (ms / 1000 for ms in count()).__next__)


def score_of(thread_id):
    return lambda processor: processor.queries.score(thread_id)


@pytest.mark.parametrize(
    "event",
    [
        terms(2, draft="rc2"),
        terms(2, voters=["1"]),
        terms(2, closes_at=10**10),
        comment("call", stance="oppose"),
        closing(),
        {"type": "thread.deleted", "thread_id": "t"},
    ],
)
async def test_others_go_on_while_the_thread_its_readers_and_the_offset_wait(shard, event):
    log = [terms(rule="majority"), *CROWD, event, comment("next"), comment(1, thread_id="other")]
    driver, plain = PartitionDriver(THREADS, shard), ThreadDriver()
    plain.feed(*log)
    await driver.process(*log[:-3])
    await driver.process(*log[-3:])

    assert plain.score("other") in driver.events_on("scores")
    assert driver.partition.position == len(log) - 3
    assert await driver.partition.read("t", score_of("t")) == plain.score()
    assert driver.partition.position == len(log)
    assert [e for e in driver.events_on("decisions") if e["thread_id"] == "t"] == plain.decisions
    assert dict(driver.changelog()) == dict(plain.changelog)
    await driver.partition.close()


async def test_deleting_a_thread_holds_few_of_its_rows_at_a_time(shard, monkeypatch):
    driver = PartitionDriver(THREADS, shard)
    await driver.process(*CROWD)
    monkeypatch.setattr(pacing, "monotonic", lambda: 0)  # No turn ends, however much it gathers.
    monkeypatch.setattr("ayes.core.threads.processor.EXTRA_ROWS_PER_COMMIT", 20)
    monkeypatch.setattr(
        driver.partition.writer, "commit", commit := AsyncMock(wraps=driver.partition.writer.commit)
    )
    await driver.process({"type": "thread.deleted", "thread_id": "t"})

    commits = [call.args[0] for call in commit.call_args_list]
    for sizes in (
        [len(changes.outputs.get(Topic.CITATIONS, ())) for changes in commits],
        [len(changes.facts) for changes in commits],
    ):
        assert max(sizes) <= 21 and sum(sizes) >= len(CROWD)
    await driver.partition.close()


async def test_others_go_on_while_a_large_thread_is_restored(shard):
    before = ThreadDriver()
    before.feed(*CROWD, comment(1, thread_id="other"))
    shard.write(((row_key(key), value) for key, value in before.changelog), 0)
    driver = PartitionDriver(THREADS, shard, position=before.offset)
    before.feed(*(events := [comment("next"), comment(2, thread_id="other")]))
    await driver.process(*events)

    assert driver.events_on("scores") == [before.score("other")]
    assert await driver.partition.read(None, score_of("t")) == before.score()
    assert driver.partition.position == before.offset
    await driver.partition.close()


async def test_a_partition_waits_once_too_much_is_queued(shard, monkeypatch):
    monkeypatch.setattr(scheduler, "QUEUED_BYTES", 0)
    driver = PartitionDriver(THREADS, shard)
    await driver.process(*CROWD, terms(rule="majority"), comment("next"))
    assert driver.events_on("scores")[-1]["vote"]["binding"]["support"] == len(CROWD) + 1
    await driver.partition.close()


@pytest.mark.parametrize("seed", range(8))
async def test_the_next_owner_finishes_what_a_task_has_left(shard, seed):
    rng = random.Random(seed)
    log = [*random_vote(rng, 300, authors=100, early=seed % 2), {"type": "thread.deleted", "thread_id": "t"}]
    plain, position, decisions, changelog = ThreadDriver(), 0, {}, []
    plain.feed(*log)
    while position < len(log):
        driver = PartitionDriver(THREADS, shard, position)
        for piece in in_slices(rng, log[position:]):
            await driver.process(*piece)
            for _ in range(rng.randrange(40)):
                await asyncio.sleep(0)
            if rng.random() < 0.2:
                break
        await driver.partition.close()
        position = driver.partition.position
        decisions |= {event["id"]: event for event in driver.events_on("decisions")}
        changelog += driver.changelog()

    assert [*decisions.values()] == plain.decisions
    assert dict(changelog) == dict(plain.changelog)


async def test_a_store_can_be_closed_and_opened_in_the_middle_of_a_compaction(tmp_path):
    shard = Shard(open_database(tmp_path / "rows"))
    shard.write(((b"k%d" % n, random.randbytes(500)) for n in range(40_000)), 7)
    compaction = shard.start_compaction()
    shard.close()
    await compaction
    shard = Shard(open_database(tmp_path / "rows"))
    assert (shard.checkpoint, len(list(shard.scan(b"k")))) == (7, 40_000)
    shard.close()
