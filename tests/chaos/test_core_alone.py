"""The fault run's comments and its checker, on one partition in memory.

Few threads are live at once, and many events are bad, so that rare combinations come up within a second.
"""

import random
from collections import deque
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from ayes.core.state.job import PartlyRefused
from ayes.core.threads.processor import THREADS
from ayes.runtime.intake import Intake
from ayes.settings import Settings
from ayes_schemas import BadEvent
from tests.chaos import events, terms
from tests.chaos.checker import check
from tests.chaos.checker.log import CHANGELOG, INPUTS, OUTPUTS, Log, Record
from tests.support.thread_driver import ThreadDriver

START_MS = 1_800_000_000_000
EVENTS = 600
CRASH_CHANCE = 0.05
SETTINGS = Settings(partitions=1)


class Worker:
    def __init__(self, draw):
        self.log = Log("ayes.", 1, {name: [] for name in (*INPUTS, *OUTPUTS, CHANGELOG)}, [])
        self.now_ms, self._read_to, self._draw = START_MS, 0, draw
        self._recover()

    def _recover(self):
        """Starts again from the changelog alone."""
        driver = ThreadDriver()
        self._processor, self._rows = driver.processor, driver.rows
        self._intake = Intake(THREADS, self._processor, SETTINGS, 0, 2**20)
        driver.commit = lambda: None
        driver.recover((record.key, record.value) for record in self.log.topics[CHANGELOG])
        self._commit()

    def append(self, topic, key, value, headers=()):
        records = self.log.topics[topic]
        records.append(Record(topic, 0, len(records), self.now_ms, key, value, dict(headers)))

    async def catch_up(self):
        """Reads the log to its end, with all that it appends meanwhile, and rings the timers that are due."""
        while await self.read_slice() or self._ring():
            pass

    async def read_slice(self):
        unread = self.log.topics["comments"][self._read_to :]
        records = deque(
            SimpleNamespace(offset=r.offset, timestamp=r.time_ms, key=r.key, value=r.value, headers=())
            for r in unread
        )
        for _, event, record in await self._intake.decode(records):
            try:
                deque(self._processor.apply(event, record.offset, record.timestamp) or (), 0)
            except BadEvent as fault:
                self._intake.refuse(record, fault)
                deque(fault.steps if isinstance(fault, PartlyRefused) else (), 0)
        if self._draw.random() < CRASH_CHANCE:
            self._commit(crashes=True)
            self._recover()
            return True
        self._commit()
        self._read_to += len(unread)
        return bool(unread)

    def _ring(self):
        ticks = self._processor.tick(self.now_ms).records
        for tick in ticks:
            self.append("comments", *tick)
        return bool(ticks)

    def _commit(self, crashes=False):
        """A crash keeps the outputs, and any first part of the facts."""
        changes = self._processor.drain()
        if crashes:
            del changes.facts[self._draw.randint(0, len(changes.facts)) :]
        self._rows.write(changes.rows)
        written = {topic.value: records for topic, records in changes.outputs.items()}
        written |= {CHANGELOG: changes.facts, "comments": changes.broadcasts + changes.appends}
        for topic, records in written.items():
            for record in records:
                self.append(topic, *record)
        for batch in self._intake.drain():
            for letter, headers in zip(batch.records, batch.headers, strict=True):
                self.append("dead-letters", *letter, headers)


@pytest.mark.parametrize("seed", range(12))
async def test_the_checker_agrees_with_the_core(seed, monkeypatch):
    worker = Worker(draw := random.Random(seed))
    clock = SimpleNamespace(now=lambda _: datetime.fromtimestamp(worker.now_ms / 1000, UTC))
    monkeypatch.setattr(terms, "datetime", clock)
    monkeypatch.setattr(events, "LIVE_THREADS", 2)
    monkeypatch.setattr(events, "EVENTS_PER_GUEST", 25)
    discussions, events_per_slice = events.Discussions(seed), draw.choice([3, 40])
    for _ in range(EVENTS):
        message = discussions.bad() if draw.random() < 0.2 else events.message_of(discussions.next())
        if message.topic == "comments":
            worker.append(*message)
        worker.now_ms += draw.randrange(1, 200)
        if draw.random() < 1 / events_per_slice:
            await draw.choice([worker.read_slice, worker.catch_up])()
    await worker.catch_up()
    assert worker.log.topics["decisions"]
    assert check(worker.log) == []
