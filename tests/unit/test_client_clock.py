"""MemoryClient's clock, as a user's test of a vote meets it."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from ayes.client.testing import MemoryClient


async def test_a_deadline_from_the_real_present_is_reached_by_advancing():
    before = datetime.now(UTC)
    async with MemoryClient() as ayes:
        assert before - timedelta(milliseconds=1) <= ayes.now <= datetime.now(UTC)
        terms = {"thread_id": "t", "version": 1, "rule": "lazy", "closes_at": before + timedelta(hours=72)}
        await ayes.publish({"type": "thread.updated", **terms})
        decision = asyncio.create_task(ayes.decision("t"))
        await ayes.advance(71 * 3600)
        assert not decision.done()
        await ayes.advance(3600 + 3)
        assert (decision.result().result, decision.result().cause) == ("passed", "deadline")


async def test_the_clock_can_be_set_and_a_vote_adds_nothing_to_it():
    start = datetime(2031, 5, 1, tzinfo=UTC)
    async with MemoryClient(now=start) as ayes:
        await ayes.publish(
            {"type": "thread.updated", "thread_id": "t", "version": 1, "rule": "lazy", "closes_at": start}
        )
        await ayes.advance(60)
        assert ayes.now == start + timedelta(seconds=60)


@pytest.mark.parametrize("now", [datetime(2031, 5, 1), 0, datetime(1969, 1, 1, tzinfo=UTC)])
def test_a_time_that_the_clock_cannot_have_is_refused(now):
    with pytest.raises(ValueError, match="time zone"):
        MemoryClient(now=now)
