"""Answers gates' requests from Kafka with a user's function.

The group's offset stays at the first request whose round is not over. So whoever takes a partition next
reads every open request again, and finds in the echoes topic which of them already have their answer.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from ayes.client.kafka.interface import Assigned, Log, Selection, read_to_end
from ayes.client.outputs import GATE_EVENT, RecentIds, parse
from ayes.client.readings import Read, echo_of
from ayes.client.retry import retry_forever
from ayes.kafka.records import Outgoing, Record
from ayes_schemas import BadEvent, ExecutorEchoed, GateAsked, GateDecided, Topic, limits
from ayes_schemas.decoding import decode_echo

# How far a worker's clock, which stamps requests, may be ahead of the broker's, which stamps echoes.
CLOCK_SKEW_MS = 5 * 60 * 1000

# Past this, a waiting request is left in Kafka and read again when its turn comes. Reading never pauses,
# or an executor that had fallen behind would not learn which requests have gone stale.
HELD_BYTES = 32 * limits.MIB
# A round whose end is never seen, as after a frozen worker's late repeat, is forgotten in the end.
FORGET_AFTER_MS = 2 * limits.MAX_TIMEOUT_SECONDS * 1000


@dataclass(eq=False, slots=True)
class PendingRound:
    """One round of a gate that awaits this executor's echo."""

    gate_id: str
    number: int
    offset: int
    asked_ms: int
    request: GateAsked | None = None
    held_bytes: int = 0
    echo: Outgoing | None = None


class PendingRounds:
    """Tracks which rounds await one executor, as far as the gates topic has been read."""

    def __init__(self, executor_id: str, on_end: Callable[[PendingRound], None]) -> None:
        self._executor_id, self._on_end = executor_id, on_end
        # By partition and gate, in log order.
        self._open: defaultdict[int, dict[str, PendingRound]] = defaultdict(dict)
        self._asked: defaultdict[int, dict[str, PendingRound]] = defaultdict(dict)
        self._decided = RecentIds()
        self._held_bytes = 0

    def note(self, partition: int, record: Record) -> None:
        """Takes in one record of the gates topic, which may begin a round or end one."""
        event, rounds = parse(GATE_EVENT, record), self._open[partition]
        if isinstance(event, GateDecided):
            self._decided.add(event.gate_id)
            self._end(partition, event.gate_id)
        elif isinstance(event, GateAsked) and self._is_for_me(event):
            if event.gate_id not in rounds or event.round > rounds[event.gate_id].number:
                self._end(partition, event.gate_id)
                rounds[event.gate_id] = self._begin(event, record)
            if event.round == rounds[event.gate_id].number:
                self._asked[partition][event.gate_id] = rounds[event.gate_id]

    def take_asked(self, partition: int) -> list[PendingRound]:
        """Returns the open rounds that were asked, or asked again, since the last call."""
        return list(self._asked.pop(partition, {}).values())

    def resume_at(self, partition: int, last: Record) -> int:
        """Returns the offset from which a successor would find every open round.

        `last` is the last record read.
        """
        while oldest := next(iter(self._open[partition].values()), None):
            if last.timestamp - oldest.asked_ms <= FORGET_AFTER_MS:
                return min(oldest.offset, last.offset + 1)
            self._end(partition, oldest.gate_id)
        return last.offset + 1

    def keep_only(self, partitions: set[int]) -> None:
        """Forgets the rounds of the partitions that a rebalance has taken away."""
        for lost in self._open.keys() - partitions:
            for gate_id in list(self._open[lost]):
                self._end(lost, gate_id)

    def release(self, pending: PendingRound) -> None:
        """Frees the memory of a request that is no longer needed."""
        self._held_bytes -= pending.held_bytes
        pending.request, pending.held_bytes = None, 0

    def _is_for_me(self, request: GateAsked) -> bool:
        return self._executor_id in request.executors and request.gate_id not in self._decided

    def _begin(self, request: GateAsked, record: Record) -> PendingRound:
        pending = PendingRound(request.gate_id, request.round, record.offset, record.timestamp)
        if self._held_bytes < HELD_BYTES:
            pending.request, pending.held_bytes = request, len(record.value or b"")
            self._held_bytes += pending.held_bytes
        return pending

    def _end(self, partition: int, gate_id: str) -> None:
        if pending := self._open[partition].pop(gate_id, None):
            self._asked[partition].pop(gate_id, None)
            self.release(pending)
            self._on_end(pending)


class Executor:
    """Reads the gates topic, calls the user's function for each open request, and publishes its echo."""

    def __init__(self, log: Log, executor_id: str, read: Read, concurrency: int) -> None:
        self._log, self._id, self._read = log, executor_id, read
        self._backs_off = log.timeout is not None  # In memory the clock stands still, and a wait would hang.
        self._free_calls = asyncio.Semaphore(concurrency)
        self._rounds = PendingRounds(executor_id, on_end=self._stop_answering)
        self._answering: dict[PendingRound, asyncio.Task[None]] = {}
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        selection = Selection(Topic.GATES, "earliest", group=f"executor.{self._id}")
        inherited: set[int] = set()
        try:
            async with aclosing(await self._log.read(selection, await_topic=True)) as reader, self._tasks:
                while True:
                    polled = await reader.poll()
                    if isinstance(polled, Assigned):
                        inherited = set(polled.offsets)
                        self._rounds.keep_only(inherited)
                        continue
                    for record in polled.records:
                        self._rounds.note(polled.partition, record)
                    if polled.records:
                        reader.mark(
                            polled.partition, self._rounds.resume_at(polled.partition, polled.records[-1])
                        )
                    # Until then, a verdict further on may still make any request stale.
                    if polled.caught_up:
                        await self._start_answering(polled.partition, polled.partition in inherited)
                        inherited.discard(polled.partition)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _start_answering(self, partition: int, inherited: bool) -> None:
        """Starts a task for each newly asked round. An `inherited` partition had another owner before."""
        asked = [pending for pending in self._rounds.take_asked(partition) if pending not in self._answering]
        if asked and inherited:
            await retry_forever(partial(self._recall_echoes, asked))
        for pending in asked:
            self._answering[pending] = self._tasks.create_task(self._answer(pending))

    def _stop_answering(self, pending: PendingRound) -> None:
        if task := self._answering.pop(pending, None):
            task.cancel()

    async def _answer(self, pending: PendingRound) -> None:
        if pending.echo is None:
            async with self._free_calls:
                if request := pending.request or await retry_forever(partial(self._fetch_request, pending)):
                    pending.echo = await echo_of(self._read, request, self._id, backs_off=self._backs_off)
        self._rounds.release(pending)
        if pending.echo and pending in self._answering:
            await retry_forever(partial(self._log.append_one, pending.echo))
        self._answering.pop(pending, None)

    async def _fetch_request(self, pending: PendingRound) -> GateAsked | None:
        """Reads a request from Kafka again, since there was no room to keep it in memory."""
        async with aclosing(self._scan(Topic.GATES, pending, pending.asked_ms)) as records:
            async for record in records:
                if record.offset == pending.offset and isinstance(
                    event := parse(GATE_EVENT, record), GateAsked
                ):
                    return event
        return None

    async def _recall_echoes(self, rounds: list[PendingRound]) -> None:
        """Finds the echoes that an earlier process gave to these rounds of one partition."""
        by_key: dict[bytes | None, PendingRound] = {pending.gate_id.encode(): pending for pending in rounds}
        since_ms = min(pending.asked_ms for pending in rounds) - CLOCK_SKEW_MS
        async with aclosing(self._scan(Topic.ECHOES, rounds[0], since_ms)) as records:
            async for record in records:
                pending = by_key.get(record.key)
                if pending and record.value and self._is_own_echo(record.value, pending):
                    pending.echo = Outgoing(Topic.ECHOES, pending.gate_id, record.value)

    def _is_own_echo(self, raw: bytes, pending: PendingRound) -> bool:
        try:
            echo = decode_echo(raw)
        except BadEvent:
            return False
        wanted = pending.gate_id, self._id, pending.number
        return isinstance(echo, ExecutorEchoed) and (echo.gate_id, echo.executor_id, echo.round) == wanted

    def _scan(self, topic: Topic, pending: PendingRound, since_ms: int) -> AsyncGenerator[Record]:
        """Reads the round's partition of a topic, from a time up to the present."""
        return read_to_end(self._log, Selection(topic, "earliest", keys=[pending.gate_id], since_ms=since_ms))
