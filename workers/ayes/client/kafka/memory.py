"""Imitates Kafka and a worker in memory, for tests.

Each topic has one partition, and the real core does the work.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from ayes.client.kafka.interface import Assigned, Batch, Reader, Selection
from ayes.client.transport import Part
from ayes.core.rules import Rules
from ayes.core.simulation import Outputs, Simulation
from ayes.errors import AyesError
from ayes.kafka.records import Outgoing, Position
from ayes_schemas import BadEvent, Topic
from ayes_schemas.decoding import decode_comment, decode_echo

# Tasks count as waiting once the event loop has turned this often with no record written or read.
QUIET_ITERATIONS = 100


@dataclass
class _StoredRecord:
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]] = ()


class MemoryLog:
    """Implements Log in memory, and processes each input record as soon as it is appended."""

    timeout: float | None = None

    def __init__(self, rules: Rules, now_ms: int) -> None:
        self.records: defaultdict[Topic, list[_StoredRecord]] = defaultdict(list)
        self.positions: dict[str, int] = {}
        # The first member of a group has the partition.
        self.members: defaultdict[str, list[_MemoryReader]] = defaultdict(list)
        self.activity = 0
        self.simulation = Simulation(rules, now_ms)
        self._changed = asyncio.Event()
        self._closed = False

    @property
    def now_ms(self) -> int:
        return self.simulation.now_ms

    async def append(self, records: Sequence[Outgoing]) -> None:
        self.check_open()
        for topic, key, value in records:
            self._store(topic, key, value)
            if topic in (Topic.COMMENTS, Topic.ECHOES):
                self._work(topic, key, value)
        self._publish(self.simulation.advance_to(self.now_ms))
        await asyncio.sleep(0)

    async def append_one(self, record: Outgoing) -> Position:
        position = Position(0, len(self.records[record.topic]))
        await self.append([record])
        return position

    async def read(self, selection: Selection, *, await_topic: bool = False) -> Reader:
        return _MemoryReader(self, selection)

    async def handled(self, position: Position) -> bool:
        return True

    async def close(self) -> None:
        self._closed = True
        self.notify()

    async def advance(self, milliseconds: int) -> None:
        """Moves the clock.

        It stops at every deadline on the way, so that executors can answer the next round.
        """
        await self._wait_until_idle()
        target = self.simulation.now_ms + milliseconds
        while (due := self.simulation.next_deadline()) is not None:
            # A round times out in the millisecond after its deadline. The caller is not charged for it.
            extra = int(due == self.simulation.gates.next_due(purges=False))
            if due > target + extra:
                break
            self._publish(self.simulation.advance_to(due))
            target += extra
            await self._wait_until_idle()
        self._publish(self.simulation.advance_to(target))
        await self._wait_until_idle()

    async def _wait_until_idle(self) -> None:
        """Lets other tasks run until none of them reads or writes any more."""
        quiet = 0
        while quiet < QUIET_ITERATIONS:
            before = self.activity
            await asyncio.sleep(0)
            quiet = quiet + 1 if self.activity == before else 0

    def _work(self, topic: Topic, key: str, value: bytes) -> None:
        """Processes one input record as a worker would."""
        decode = decode_comment if topic is Topic.COMMENTS else decode_echo
        try:
            self._publish(self.simulation.feed(decode(value)))
        except BadEvent as refusal:
            headers = [("cause", refusal.cause.encode()), ("reason", str(refusal).encode())]
            self._store(Topic.DEAD_LETTERS, key, value, headers)
            self._publish(self.simulation.feed_refused(value, refusal))

    def _publish(self, outputs: Outputs) -> None:
        for topic, value in outputs:
            self._store(topic, orjson.loads(value)["gate_id" if topic is Topic.GATES else "thread_id"], value)

    def _store(self, topic: Topic, key: str, value: bytes, headers: Sequence[tuple[str, bytes]] = ()) -> None:
        stored = self.records[topic]
        stored.append(_StoredRecord(len(stored), self.simulation.now_ms, key.encode(), value, headers))
        self.notify()

    def check_open(self) -> None:
        if self._closed:
            raise AyesError("the client is closed")

    def notify(self) -> None:
        self.activity += 1
        self._changed.set()
        self._changed.clear()

    async def wait_for_change(self) -> None:
        await self._changed.wait()


class MemoryReads:
    """Implements Reads on the core that a MemoryLog runs."""

    def __init__(self, log: MemoryLog) -> None:
        self._log = log

    async def read(self, part: Part, thread_id: str) -> Any:
        self._log.check_open()
        threads = self._log.simulation.threads
        if part == "decisions":
            return [decision for _, decision in threads.decisions(thread_id, None)]
        found = getattr(threads, part)(thread_id)
        return list(found) if part == "voices" else found

    async def meter_ticket(self, thread_id: str, days: int) -> str:
        return "in-memory"  # There is no meter for it to open.

    async def close(self) -> None:
        pass


class _MemoryReader:
    def __init__(self, log: MemoryLog, selection: Selection) -> None:
        self._log, self._selection = log, selection
        self._position: int | None = None
        self._caught_up = False
        self._members = log.members[selection.group] if selection.group else []
        self._members.append(self)

    async def poll(self) -> Assigned | Batch:
        records = self._log.records[self._selection.topic]
        while True:
            self._log.check_open()
            self._log.activity += 1
            if self._position is None and self._members[0] is self:
                begin = len(records) if self._selection.start == "now" else 0
                if self._selection.group:
                    begin = self._log.positions.setdefault(self._selection.group, begin)
                self._position = 0 if self._selection.rewind else begin
                return Assigned({0: begin})
            if self._position is not None and (self._position < len(records) or not self._caught_up):
                polled = records[self._position :]
                self._position, self._caught_up = len(records), True
                return Batch(0, polled, caught_up=True)
            await self._log.wait_for_change()

    def mark(self, partition: int, offset: int) -> None:
        self._log.activity += 1
        if self._selection.group:
            self._log.positions[self._selection.group] = offset

    async def aclose(self) -> None:
        self._members.remove(self)
        self._log.notify()
