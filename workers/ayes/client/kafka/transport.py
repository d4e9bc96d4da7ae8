"""Implements the client's Transport on a log, by giving each call to the role that handles it."""

from collections.abc import AsyncGenerator, Sequence
from operator import attrgetter
from typing import Any

from ayes.client.decisions import ThreadEvents
from ayes.client.kafka.decision import thread_events
from ayes.client.kafka.executor import Executor
from ayes.client.kafka.interface import Log, Selection
from ayes.client.kafka.planner import Planner
from ayes.client.kafka.subscriber import follow_events, follow_rows
from ayes.client.outputs import CITATION, DECISION_EVENT, GATE_EVENT, SCORE
from ayes.client.readings import Read
from ayes.client.transport import Part, Reads, Subscription
from ayes.kafka.records import Outgoing
from ayes_schemas import GateDecided, Topic


class KafkaTransport:
    """Reaches Ayes through its topics, on a broker or in memory."""

    def __init__(self, log: Log, workers: Reads) -> None:
        self.log, self._planner, self._workers = log, Planner(log), workers

    async def append(self, records: Sequence[Outgoing]) -> None:
        await self.log.append(records)

    async def open_gate(self, opening: Outgoing) -> GateDecided:
        return await self._planner.open_gate(opening)

    async def serve(self, executor_id: str, read: Read, concurrency: int) -> None:
        await Executor(self.log, executor_id, read, concurrency).run()

    def follow(self, subscription: Subscription) -> AsyncGenerator[Any]:
        topic, ids, only_new, name = subscription
        group = name and f"{topic.value}.{name}"
        # A group reads its rows again, or it could not recognise a stale row that comes after a restart.
        rewind = group is not None and topic in (Topic.SCORES, Topic.CITATIONS)
        selection = Selection(topic, "now" if only_new else "earliest", group, rewind, ids)
        match topic:
            case Topic.SCORES:
                return follow_rows(self.log, selection, SCORE, attrgetter("thread_id"))
            case Topic.CITATIONS:
                return follow_rows(self.log, selection, CITATION, attrgetter("thread_id", "source"))
            case Topic.GATES:
                return follow_events(self.log, selection, GATE_EVENT, attrgetter("gate_id"))
            case _:
                return follow_events(self.log, selection, DECISION_EVENT, attrgetter("thread_id"))

    async def read(self, part: Part, thread_id: str) -> Any:
        return await self._workers.read(part, thread_id)

    async def meter_ticket(self, thread_id: str, days: int) -> str:
        return await self._workers.meter_ticket(thread_id, days)

    def thread_events(self, thread_id: str) -> ThreadEvents:
        return thread_events(self.log, self._workers, thread_id)

    async def close(self) -> None:
        await self._planner.close()
        await self._workers.close()
        await self.log.close()
