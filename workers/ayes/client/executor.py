"""Answering gates' requests with a user's function.

The group's position stays at the first request whose round is not over. So whoever takes a partition next
reads every open request again, and finds in the echoes topic which of them already have their answer.
"""

import asyncio
import logging
from collections import defaultdict
from contextlib import aclosing, suppress
from dataclasses import dataclass

from ayes.client.errors import Unavailable
from ayes.client.log import Assigned, Batch, Log, Outgoing, Query, Reader, Record
from ayes.client.outputs import GATE_EVENT, Recent, parse
from ayes.client.readings import Read, echo_of
from ayes_schemas import BadEvent, ExecutorEchoed, GateAsked, GateDecided, Topic
from ayes_schemas.decoding import decode_echo

logger = logging.getLogger("ayes.client")

# Reading pauses while this many requests wait for a free call.
BACKLOG = 1000
# How far a worker's clock may be ahead of the broker's.
CLOCK_SKEW_MS = 5 * 60 * 1000
# A round whose end is never seen, as after a frozen worker's late repeat, is forgotten in the end.
FORGET_AFTER_MS = 2 * 24 * 60 * 60 * 1000


@dataclass(eq=False)
class _Round:
    gate_id: str
    number: int
    offset: int
    asked_ms: int
    # The request until it has an answer, then the echo.
    content: GateAsked | Outgoing
    task: asyncio.Task[None] | None = None


class Executor:
    def __init__(self, log: Log, executor_id: str, read: Read, concurrency: int) -> None:
        self._log, self._id, self._read = log, executor_id, read
        self._free_calls = asyncio.Semaphore(concurrency)
        self._most_due = concurrency + BACKLOG
        # Each partition's open rounds by gate, in log order.
        self._rounds: defaultdict[int, dict[str, _Round]] = defaultdict(dict)
        self._due: set[_Round] = set()
        self._decided = Recent()
        self._catching_up: set[int] = set()
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        query = Query(Topic.GATES, "earliest", group=f"executor.{self._id}")
        try:
            async with aclosing(await self._log.read(query, await_topic=True)) as reader, self._tasks:
                while True:
                    news = await reader.poll()
                    if isinstance(news, Assigned):
                        self._reassign(set(news.offsets))
                    else:
                        await self._take(news, reader)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def _reassign(self, partitions: set[int]) -> None:
        for lost in self._rounds.keys() - partitions:
            for gate_id in list(self._rounds[lost]):
                self._end(lost, gate_id)
        self._catching_up = partitions

    async def _take(self, batch: Batch, reader: Reader) -> None:
        partition, rounds = batch.partition, self._rounds[batch.partition]
        for record in batch.records:
            self._note(partition, record)
        if batch.records:
            last = batch.records[-1]
            while (oldest := next(iter(rounds.values()), None)) and (
                last.timestamp - oldest.asked_ms > FORGET_AFTER_MS
            ):
                self._end(partition, oldest.gate_id)
            reader.mark(partition, min(oldest.offset, last.offset + 1) if oldest else last.offset + 1)
        # Until a partition is caught up, a verdict further on may still make any of its requests stale.
        if batch.caught_up:
            await self._start(partition)
            self._catching_up.discard(partition)
        if len(self._due) > self._most_due:
            for crowded in list(self._rounds):
                await self._start(crowded)
        while len(self._due) > self._most_due:
            running = [round_.task for round_ in self._due if round_.task]
            await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)

    def _note(self, partition: int, record: Record) -> None:
        event = parse(GATE_EVENT, record)
        if isinstance(event, GateDecided):
            self._decided.add(event.gate_id)
            self._end(partition, event.gate_id)
        elif event and self._id in event.executors and event.gate_id not in self._decided:
            round_ = self._rounds[partition].get(event.gate_id)
            if round_ is None or event.round > round_.number:
                self._end(partition, event.gate_id)
                round_ = _Round(event.gate_id, event.round, record.offset, record.timestamp, event)
                self._rounds[partition][event.gate_id] = round_
            if event.round == round_.number:
                self._due.add(round_)

    def _end(self, partition: int, gate_id: str) -> None:
        if round_ := self._rounds[partition].pop(gate_id, None):
            self._due.discard(round_)
            if round_.task:
                round_.task.cancel()

    async def _start(self, partition: int) -> None:
        rounds = self._rounds[partition]
        idle = [round_ for round_ in self._due if not round_.task and round_.gate_id in rounds]
        while idle and partition in self._catching_up:
            with suppress(Unavailable):
                await self._recall({round_.gate_id.encode(): round_ for round_ in idle})
                break
        for round_ in sorted(idle, key=lambda round_: round_.offset):
            round_.task = self._tasks.create_task(self._answer(round_))

    async def _recall(self, rounds: dict[bytes, _Round]) -> None:
        """Finds the echoes that an earlier process gave to these rounds of one partition."""
        first = min(rounds.values(), key=lambda round_: round_.asked_ms)
        query = Query(Topic.ECHOES, "earliest", keys=[first.gate_id], since_ms=first.asked_ms - CLOCK_SKEW_MS)
        async with aclosing(await self._log.read(query)) as reader:
            await reader.poll()
            while isinstance(batch := await reader.poll(), Batch):
                for record in batch.records:
                    round_ = rounds.get(record.key or b"")
                    if round_ and record.value and self._answers(round_, record.value):
                        round_.content = Outgoing(Topic.ECHOES, round_.gate_id, record.value)
                if batch.caught_up:
                    return

    def _answers(self, round_: _Round, raw: bytes) -> bool:
        try:
            echo = decode_echo(raw)
        except BadEvent:
            return False
        wanted = round_.gate_id, self._id, round_.number
        return isinstance(echo, ExecutorEchoed) and (echo.gate_id, echo.executor_id, echo.round) == wanted

    async def _answer(self, round_: _Round) -> None:
        if isinstance(round_.content, GateAsked):
            async with self._free_calls:
                round_.content = await echo_of(self._read, round_.content, self._id)
        while round_ in self._due:
            try:
                await self._log.append_one(round_.content)
                self._due.discard(round_)
            except Unavailable as outage:
                logger.warning("Still sending the echo for gate %r: %s", round_.gate_id, outage)
        round_.task = None
