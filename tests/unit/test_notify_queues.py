import asyncio
from collections import defaultdict
from types import SimpleNamespace

import pytest

from ayes.client.kafka.interface import Assigned, Batch
from ayes.connectors.notify import queues
from ayes.connectors.notify.receiver import Notification


class Rig:
    """One partition, whose records are their subjects. Each is settled when the test says so."""

    def __init__(self, merge_seconds):
        self.news, self.begun, self.position = asyncio.Queue(), [], None
        self._done = defaultdict(asyncio.Event)
        self.poll = self.news.get
        self.task = asyncio.create_task(
            queues.SubjectQueues(self, self._notification, self._deliver, merge_seconds).run()
        )

    def mark(self, partition, offset):
        self.position = offset

    def _notification(self, record):
        return None if record.key == "-" else Notification("id", "type", record.key, b"x")

    async def _deliver(self, entry):
        self.begun.append(entry.offset)
        await self._done[entry.offset].wait()

    async def read(self, subjects, first=0):
        records = [SimpleNamespace(offset=n, key=key, timestamp=0) for n, key in enumerate(subjects, first)]
        self.news.put_nowait(Batch(0, records, True))
        await self.deliver()

    async def deliver(self, *offsets):
        for offset in offsets:
            self._done[offset].set()
        for _ in range(20):
            await asyncio.sleep(0)


@pytest.fixture
async def rig(request):
    rig = Rig(getattr(request, "param", None))
    yield rig
    assert rig.task.cancel()
    await asyncio.wait([rig.task])


async def test_a_stuck_subject_holds_up_only_itself_and_the_position(rig):
    await rig.read("-abab-")
    await rig.deliver(2, 3, 4)
    assert (rig.begun, rig.position) == ([1, 2, 4], 1)
    await rig.deliver(1)
    assert (rig.begun, rig.position) == ([1, 2, 4, 3], 6)


@pytest.mark.parametrize("rig", [0], indirect=True)
async def test_a_burst_is_merged_into_its_latest(rig):
    await rig.read("aaa")
    await rig.read("aa", first=3)
    await rig.deliver(2)
    assert (rig.begun, rig.position) == ([2, 4], 4)


async def test_a_rebalance_starts_afresh(rig):
    await rig.read("aa")
    rig.news.put_nowait(Assigned({0: 0}))
    await rig.read("aa")
    await rig.deliver(0, 1)
    assert (rig.begun, rig.position) == ([0, 0, 1], 2)


@pytest.mark.parametrize("limit", ["MOST_NOTIFICATIONS", "MOST_BYTES"])
async def test_past_a_limit_the_rest_waits_in_kafka(rig, monkeypatch, limit):
    monkeypatch.setattr(queues, limit, 2)
    await rig.read("ab")
    await rig.read("c", first=2)
    assert rig.begun == [0, 1]
    await rig.deliver(1)
    assert rig.begun == [0, 1, 2]
