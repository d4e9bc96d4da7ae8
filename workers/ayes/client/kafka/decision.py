"""Waits for one thread's decision, whenever it was or will be made.

Old records expire from the decisions topic, but each thread's score stays. So the score shows when a worker
must be asked to publish a decision again, and when no decision will ever come.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from typing import NoReturn, TypeVar

from pydantic import TypeAdapter

from ayes.client.errors import ThreadGone, Unavailable
from ayes.client.kafka.interface import Batch, Log, Selection
from ayes.client.outputs import DECISION_EVENT, SCORE, parse
from ayes.kafka.records import Outgoing
from ayes_schemas import ThreadDecided, ThreadScored, Topic
from ayes_schemas.comments import ThreadRefresh

T = TypeVar("T")

# A new decision may arrive just after the score that has its result.
ON_ITS_WAY_SECONDS = 2


async def await_decision(log: Log, thread_id: str) -> ThreadDecided:
    """Returns the decision that Kafka has, or else waits for one. Raises ThreadGone or Unavailable."""
    async with (
        aclosing(_events(log, Topic.SCORES, SCORE, thread_id)) as scores,
        aclosing(_events(log, Topic.DECISIONS, DECISION_EVENT, thread_id)) as decisions,
    ):
        # The score comes first, so that a deleted thread gives the same answer whatever Kafka still has.
        has_ended = False
        while score := await anext(scores):
            has_ended |= _has_result(score)
        decided = None
        while event := await anext(decisions):
            # An erasure publishes the decision again, without that author's name.
            if isinstance(event, ThreadDecided) and (decided is None or event.erased > decided.erased):
                decided = event
        if decided:
            return decided
        published = asyncio.create_task(_next_decision(decisions))
        repeated = asyncio.create_task(_request_repeat(log, thread_id, scores, has_ended))
        try:
            await asyncio.wait([published, repeated], return_when=asyncio.FIRST_COMPLETED)
            return published.result() if published.done() else repeated.result()
        finally:
            published.cancel()
            repeated.cancel()
            await asyncio.gather(published, repeated, return_exceptions=True)


async def _events(log: Log, topic: Topic, kind: TypeAdapter[T], thread_id: str) -> AsyncGenerator[T | None]:
    """Yields the thread's events that Kafka has, then None, and then each new one."""
    key, caught_up = thread_id.encode(), False
    async with aclosing(
        await log.read(Selection(topic, "earliest", keys=[thread_id]), await_topic=True)
    ) as reader:
        while True:
            if isinstance(polled := await reader.poll(), Batch):
                for record in polled.records:
                    if record.key == key and (event := parse(kind, record)):
                        yield event
                if polled.caught_up and not caught_up:
                    caught_up = True
                    yield None


async def _next_decision(events: AsyncIterator[object]) -> ThreadDecided:
    while not isinstance(event := await anext(events), ThreadDecided):
        pass
    return event


async def _request_repeat(
    log: Log, thread_id: str, scores: AsyncIterator[ThreadScored | None], has_ended: bool
) -> NoReturn:
    """Asks a worker to publish the decision again, once the score has a result.

    Raises if that does not help.
    """
    if not has_ended:
        while not _has_result(await anext(scores)):
            pass
        await asyncio.sleep(ON_ITS_WAY_SECONDS)
    request = ThreadRefresh(thread_id=thread_id, decision=True)
    await log.append([Outgoing(Topic.COMMENTS, thread_id, request.model_dump_json().encode())])
    with suppress(TimeoutError):
        async with asyncio.timeout(log.timeout):
            async for score in scores:
                _has_result(score)
    raise Unavailable(
        f"thread {thread_id!r} is decided, but no worker repeated its decision within {log.timeout:g} s: "
        "check that Ayes is running"
    )


def _has_result(score: ThreadScored | None) -> bool:
    """Tells whether a score's vote has ended. Raises ThreadGone if the thread is deleted."""
    if score and score.status == "deleted":
        raise ThreadGone(f"thread {score.thread_id!r} is deleted, and so has no decision")
    return bool(score and score.vote and score.vote.result)
