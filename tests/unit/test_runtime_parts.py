"""Guards of the runtime whose faults are too rare, or too slow, to bring about on a broker."""

import asyncio
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest
from faust.tables.recovery import RebalanceAgain
from faust.types import TP

from ayes.core.gate.processor import GATES
from ayes.core.state.encoding import length_prefixed
from ayes.core.threads.processor import THREADS
from ayes.runtime import health, node
from ayes.runtime.errors import Unavailable
from ayes.runtime.faust.app import App
from ayes.runtime.inbox import Inbox
from ayes.runtime.lane import Lane, Slice
from ayes.runtime.pacing import PASSES_BETWEEN_TURNS, Pace
from ayes.runtime.shard import BLOCK_CACHE_BYTES, INBOX, Shard, open_database
from ayes.settings import Settings
from tests.support.broker import free_port
from tests.support.cluster import until
from tests.support.commands import environment
from tests.support.partitions import PartitionDriver

HERE = TP("ayes.echoes", 0)
OLD_ECHO = {"gate_id": "g", "executor_id": "vol_exec"}  # It opens a gate whose deadline is long past.


@pytest.fixture
async def app(tmp_path):
    """Never started, so it connects to nothing."""
    app = App(Settings(data_dir=tmp_path, partitions=1))
    app.add_agent(THREADS)
    yield app
    for lane in app.consumer.lanes:
        await lane.kafka.stop()


@pytest.fixture
def shard(tmp_path):
    shard = Shard(open_database(tmp_path / "rows"))
    yield shard
    shard.close()


async def test_a_slow_step_does_not_end_recovery(app):
    finished = []

    async def step():
        for _ in range(100):
            await asyncio.sleep(0)
        finished.append(True)

    await app.tables.recovery._wait(step(), timeout=0)
    assert finished


async def test_a_recovery_of_an_earlier_assignment_goes_no_further(app):
    app.consumer_generation_id += 1
    with pytest.raises(RebalanceAgain):
        await app.tables.recovery._wait(asyncio.sleep(0))


async def test_the_end_of_a_recovery_is_kept_for_a_late_waiter_but_not_for_the_next_recovery(app):
    recovery = app.tables.recovery
    recovery._set_recovery_started()
    recovery.signal_recovery_end.set()
    recovery.signal_recovery_end.clear()
    assert recovery.signal_recovery_end.is_set()
    recovery._set_recovery_started()
    assert not recovery.signal_recovery_end.is_set()


async def test_no_slice_enters_fausts_queues_until_it_has_emptied_them(app):
    consumer, piece = app.consumer, Slice(HERE, 0, 1, [])
    consumer.callback = AsyncMock(side_effect=lambda message: message.value.finish())
    consumer.stop_flow()
    handing = asyncio.create_task(consumer._hand_out([piece]))
    await until(lambda: consumer.can_resume_flow._waiters)
    consumer.callback.assert_not_called()
    consumer.resume_flow()
    await handing
    assert piece.outcome.done()


async def test_a_poll_is_dropped_if_a_rebalance_comes_while_it_is_cut(monkeypatch):
    async def getmany(max_records, **_):
        return {HERE: [SimpleNamespace(value=b"1")] * max_records}

    async def rebalance():
        lane.read_nothing()
        lane.read_from({HERE: 5})

    lane = Lane(Mock(getmany=getmany, position=AsyncMock(return_value=9), assignment=set))
    lane.read_from({HERE: 0})
    monkeypatch.setattr("ayes.runtime.lane.Pace", lambda: Mock(is_spent=lambda: True, rest=rebalance))
    assert await lane.next_slices() == []


async def test_short_work_waits_for_one_turn_however_many_partitions_are_busy():
    turns = []

    async def long_work(name):
        pace = Pace()
        while True:
            await pace.rest()
            turns.append(name)

    busy = [asyncio.create_task(long_work(name)) for name in range(8)]
    await until(lambda: len(turns) > 16)
    before = len(turns)
    for _ in range(PASSES_BETWEEN_TURNS):
        await asyncio.sleep(0)
    assert len(turns) - before <= 1
    assert turns[:16] == [*range(8)] * 2
    for task in busy:
        task.cancel()


async def test_a_slice_past_a_hole_is_not_processed(shard):
    driver = PartitionDriver(GATES, shard)
    with pytest.raises(RuntimeError, match="starts at 5, not at 0"):
        await driver.partition.process(Slice(HERE, 5, 6, driver.slice_of(OLD_ECHO).records))
    assert (driver.partition.position, driver.sent) == (0, [])
    await driver.partition.close()


async def test_only_the_current_owner_of_a_partition_times_its_gates(shard):
    first = PartitionDriver(GATES, shard)
    await first.process(OLD_ECHO)
    await first.partition.close()
    second = PartitionDriver(GATES, shard)
    await until(lambda: second.events_on("echoes"))
    await second.partition.close()

    assert first.events_on("echoes") == []
    with pytest.raises(Unavailable):
        await first.partition.read("g", lambda processor: processor.view("g"))


async def test_an_http_read_that_times_out_does_not_stay_queued(shard, tmp_path):
    worker, driver, asked = node.Node(Settings(data_dir=tmp_path), []), PartitionDriver(GATES, shard), []
    worker._app.ownership.partitions[HERE] = driver.partition
    async with driver.partition._locked():
        with pytest.raises(Unavailable):
            await worker.read(GATES.topic, 0, "g", asked.append, 0.001)
    await driver.process(OLD_ECHO)
    await driver.partition.close()
    assert asked == []


async def test_a_slice_that_stands_still_is_unhealthy_unless_it_waits_for_kafka(app, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: now, time=lambda: now)
    monkeypatch.setattr(health, "time", clock)
    app.add_agent(GATES)
    now, app.consumer.inputs["ayes.comments"].slices = 0, [Slice(HERE, 0, 1, [])]
    watch = health.Health(app, app.ownership)
    found = []
    app.ownership.senders[GATES.topic].waiting = 1
    for app.ownership.senders[THREADS.topic].waiting in (1, 1, 0):
        app.consumer.inputs[HERE.topic].polls += 1  # Gates that get on must not hide it.
        now += health.STUCK_AFTER_SECONDS + 1
        watch.check()
        found.append(watch.problem())
    assert found == [None, None, "a slice has made no progress for 60 seconds"]


async def test_a_recovery_that_stands_still_is_started_again(app, monkeypatch):
    monkeypatch.setattr(health, "STUCK_AFTER_SECONDS", -1)
    app.consumer.assignment, app.consumer.rejoin = lambda: {HERE}, Mock()
    health.Health(app, app.ownership).check()
    app.consumer.rejoin.assert_called_once_with("recovery has stalled")


async def test_a_dead_agent_is_unhealthy(app):
    app.agents["comments"]._crash(RuntimeError())
    assert health.Health(app, app.ownership).problem() == "the comments agent has stopped"


def test_a_store_has_its_filters_and_the_small_shared_cache_however_often_it_is_opened(tmp_path):
    for openings in (1, 2):
        with open_database(tmp_path / "rows") as db:
            db[b"%d" % openings] = b"row"
            db.flush()
            assert f"entries for filter={openings};" in db.property_value(
                "rocksdb.aggregated-table-properties"
            )
            assert db.property_int_value("rocksdb.block-cache-capacity") == BLOCK_CACHE_BYTES < 2**27


def test_the_inbox_gives_each_subjects_facts_once(shard):
    shard.write(((INBOX + length_prefixed(name) + b"c", b"fact") for name in ("a", "ab", "b")), 2)
    inbox = Inbox(shard)
    assert (inbox.holds("b"), inbox.holds("unknown"), inbox.take("unknown")) == (True, False, None)
    taken = [*inbox.take("b")]
    assert (inbox.holds("b"), inbox.take("b")) == (False, None)
    while key := inbox.next_key():
        taken += inbox.take(key)
    assert inbox.take("a") is None
    inbox.discard()

    assert [key for key, _ in taken] == [b"\0\1bc", b"\0\1ac", b"\0\2abc"]
    assert inbox.empty and Inbox(shard).empty


def test_a_stop_that_hangs_is_cut_short(tmp_path):
    script = """
import asyncio, signal
from ayes import worker
from ayes.settings import Settings

async def run(node):
    signal.raise_signal(signal.SIGTERM)
    await asyncio.Future()

worker.Node.run, worker.Node.leave = run, lambda node: asyncio.Future()
worker.EXIT_DEADLINE_SECONDS = 0
worker.run_worker(Settings())
"""
    settings = environment(AYES_DATA_DIR=str(tmp_path), AYES_BROKER=f"127.0.0.1:{free_port()}")
    result = subprocess.run([sys.executable, "-c", script], env=settings, capture_output=True, timeout=120)
    assert (result.returncode, b"clean stop" in result.stderr) == (1, True)
