import asyncio
from collections import defaultdict
from types import SimpleNamespace

import pytest

from ayes.client.log import Assigned, Batch
from ayes.connectors.notify import lanes
from ayes.connectors.notify.receiver import Notice


class Rig:
    """One partition, whose records are their subjects. Each is settled when the test says so."""

    def __init__(self, merge_seconds):
        self.news, self.begun, self.position = asyncio.Queue(), [], None
        self._done = defaultdict(asyncio.Event)
        self.poll = self.news.get
        self.task = asyncio.create_task(lanes.Lanes(self, self._notice, self._settle, merge_seconds).run())

    def mark(self, partition, offset):
        self.position = offset

    def _notice(self, record):
        return None if record.key == "-" else Notice("id", "type", record.key, b"x")

    async def _settle(self, entry):
        self.begun.append(entry.offset)
        await self._done[entry.offset].wait()

    async def read(self, subjects, first=0):
        records = [SimpleNamespace(offset=n, key=key, timestamp=0) for n, key in enumerate(subjects, first)]
        self.news.put_nowait(Batch(0, records, True))
        await self.settle()

    async def settle(self, *offsets):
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
    await rig.settle(2, 3, 4)
    assert (rig.begun, rig.position) == ([1, 2, 4], 1)
    await rig.settle(1)
    assert (rig.begun, rig.position) == ([1, 2, 4, 3], 6)


@pytest.mark.parametrize("rig", [0], indirect=True)
async def test_a_burst_is_merged_into_its_latest(rig):
    await rig.read("aaa")
    await rig.read("aa", first=3)
    await rig.settle(2)
    assert (rig.begun, rig.position) == ([2, 4], 4)


async def test_a_rebalance_starts_afresh(rig):
    await rig.read("aa")
    rig.news.put_nowait(Assigned({0: 0}))
    await rig.read("aa")
    await rig.settle(0, 1)
    assert (rig.begun, rig.position) == ([0, 0, 1], 2)


@pytest.mark.parametrize("limit", ["MOST_NOTICES", "MOST_BYTES"])
async def test_past_a_limit_the_rest_waits_in_kafka(rig, monkeypatch, limit):
    monkeypatch.setattr(lanes, limit, 2)
    await rig.read("ab")
    await rig.read("c", first=2)
    assert rig.begun == [0, 1]
    await rig.settle(1)
    assert rig.begun == [0, 1, 2]
