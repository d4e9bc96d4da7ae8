"""Follows one thread until its decision, without reading any topic from its start."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, aclosing, suppress
from typing import TypeVar

from pydantic import TypeAdapter

from ayes.client.decisions import ThreadEvents
from ayes.client.kafka.interface import Batch, Log, Reader, Selection
from ayes.client.outputs import DECISION_EVENT, SCORE, parse
from ayes.client.transport import Reads
from ayes.errors import AyesError
from ayes.kafka.records import Outgoing
from ayes_schemas import ThreadDecided, ThreadScored, Topic
from ayes_schemas.comments import ThreadRefresh

T = TypeVar("T")

WORKER_SECONDS = 3  # how long a worker may take over HTTP, before it is asked through Kafka


async def thread_events(log: Log, workers: Reads, thread_id: str) -> ThreadEvents:
    """Yields the thread's score and decisions as they are now, and then what the decisions topic gains."""
    async with AsyncExitStack() as stack:

        async def from_now(topic: Topic, kind: TypeAdapter[T]) -> AsyncIterator[T]:
            reader = await log.read(Selection(topic, "now", keys=[thread_id]), await_topic=True)
            await (await stack.enter_async_context(aclosing(reader))).poll()  # which fixes where "now" is
            return await stack.enter_async_context(aclosing(_events(reader, kind, thread_id)))

        later = await from_now(Topic.DECISIONS, DECISION_EVENT)
        if (present := await _ask(workers, thread_id)) is None:
            # This comes second, because every subscriber then sees the decision again.
            scores = await from_now(Topic.SCORES, SCORE)
            request = ThreadRefresh(thread_id=thread_id, decision=True)
            await log.append([Outgoing(Topic.COMMENTS, thread_id, request.model_dump_json().encode())])
            present = [await anext(scores)]
        for known in present:
            yield known
        async for event in later:
            yield event


async def _ask(workers: Reads, thread_id: str) -> list[ThreadScored | ThreadDecided] | None:
    """Returns the thread's score and decisions, or None if no worker can be read from here."""
    with suppress(AyesError, TimeoutError):
        async with asyncio.timeout(WORKER_SECONDS):
            score, decisions = (
                await workers.read("score", thread_id),
                await workers.read("decisions", thread_id),
            )
        return [ThreadScored(**score), *map(ThreadDecided.model_validate, decisions or ())] if score else []
    return None


async def _events(reader: Reader, kind: TypeAdapter[T], thread_id: str) -> AsyncGenerator[T]:
    while True:
        if isinstance(polled := await reader.poll(), Batch):
            for record in polled.records:
                if record.key == thread_id.encode() and (event := parse(kind, record)):
                    yield event
