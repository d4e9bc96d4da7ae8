"""Follows the comments topic, and publishes a model's readings to it.

Readers share the partitions as one group, and keep nothing but its offsets. One that is given a partition
first goes through what is before its offset, without the model, to learn what each thread proposes.
"""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import aclosing, suppress
from functools import partial

import orjson
from aiokafka import TopicPartition
from prometheus_client import CollectorRegistry, Counter, Gauge

from ayes.client.chat import ModelUnavailable
from ayes.client.encoding import encode_all
from ayes.client.kafka.interface import Assigned, Batch, Selection, read_to_end
from ayes.client.kafka.log import KafkaLog
from ayes.client.retry import retry_forever
from ayes.connectors.models.comments import BATCH, LiveComments, read_comments
from ayes.connectors.models.stances import StanceModel
from ayes.connectors.models.threads import TERMS, Terms, Threads
from ayes.kafka.connection import Connection
from ayes.kafka.consumer import SCAN_POLL_MS, consuming
from ayes.kafka.records import Record
from ayes.kafka.retry import retrying
from ayes_schemas import BadEvent, Topic
from ayes_schemas.comments import Comment, CommentEvent
from ayes_schemas.decoding import decode_comment

logger = logging.getLogger("ayes.read")

GROUP = "readers"
LAG_SECONDS = 1
REPORT_SECONDS = 30
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 60

REGISTRY = CollectorRegistry()
LAG = Gauge("ayes_read_lag", "Events that this reader has yet to go through.", registry=REGISTRY)
SIDES = Counter("ayes_read_sides_total", "Comments that the model gave a side.", registry=REGISTRY)
OUTAGES = Counter("ayes_read_outages_total", "Times that the model did not answer.", registry=REGISTRY)


class Reader:
    def __init__(self, model: StanceModel, connection: Connection, timeout: float) -> None:
        self._model, self._connection, self._log = model, connection, KafkaLog(connection, timeout)
        self._threads: dict[int, Threads] = {}
        self._done: dict[int, int] = {}  # by partition: the offset up to which all is read

    async def run(self) -> None:
        """Reads comments until it is cancelled."""
        selection = Selection(Topic.COMMENTS, "earliest", GROUP, rewind=True)
        try:
            self._events = await self._log.read(selection, await_topic=True)
            async with aclosing(self._events), asyncio.TaskGroup() as tasks:
                tasks.create_task(self._show_lag())
                while True:
                    if isinstance(polled := await self._events.poll(), Assigned):
                        await self._take_over(polled.offsets)
                    else:
                        await self._go_through(polled)
        finally:
            await self._log.close()

    async def _take_over(self, offsets: dict[int, int]) -> None:
        scored = await retry_forever(self._scored_terms)
        self._threads, self._done = {partition: Threads(scored) for partition in offsets}, dict(offsets)
        logger.info("Reading partitions %s with %s.", sorted(offsets), self._model.name)

    async def _scored_terms(self) -> dict[str, Terms]:
        scored: dict[str, Terms] = {}
        async for record in read_to_end(self._log, Selection(Topic.SCORES, "earliest"), await_topic=True):
            with suppress(ValueError, LookupError, TypeError):  # such as a tombstone
                score = orjson.loads(record.value or b"")
                scored[score["thread_id"]] = {name: score.get(name) for name in TERMS}
        return scored

    async def _go_through(self, batch: Batch) -> None:
        """Reads a batch's new comments a few at a time, and moves the offset after each few."""
        partition, events, live = batch.partition, list(_decoded(batch.records)), LiveComments()
        threads = self._threads[partition]
        for _, event in events:
            live.note(event)
        due: list[Comment] = []
        for offset, event in events:
            threads.note(event, offset, is_new=(is_new := offset >= self._done[partition]))
            if is_new and isinstance(event, Comment) and live.is_live(event):
                due.append(event)
            if len(due) == BATCH:
                await self._finish(partition, due, offset + 1)
                due = []
        if batch.records:
            await self._finish(partition, due, batch.records[-1].offset + 1)

    async def _finish(self, partition: int, due: list[Comment], end: int) -> None:
        """Reads these comments, and all those before `end` whose proposal has changed. Then notes `end`."""
        threads = self._threads[partition]
        revisits, threads.revisits = threads.revisits, {}
        await self._read(threads, [comment for comment in due if comment.thread_id not in revisits])
        if revisits:
            earlier = LiveComments()
            async for event in self._fetch(partition, min(each.offset for each in revisits.values()), end):
                if (thread_id := getattr(event, "thread_id", None)) is None or thread_id in revisits:
                    earlier.note(event)
            for again in (False, True):
                found = [each for each in earlier.all() if revisits[each.thread_id].were_read == again]
                for start in range(0, len(found), BATCH):
                    await self._read(threads, found[start : start + BATCH], again=again)
        if end > self._done[partition]:
            self._done[partition] = end
            self._events.mark(partition, end)

    async def _read(self, threads: Threads, comments: Sequence[Comment], *, again: bool = False) -> None:
        """Publishes the readings of these comments, however long the model or Kafka is away."""
        proposals = {comment.thread_id: threads.proposal(comment.thread_id) for comment in comments}
        pause = FIRST_PAUSE_SECONDS
        while True:
            try:
                readings = await read_comments(self._model, comments, proposals, again=again)
                break
            except ModelUnavailable as outage:
                OUTAGES.inc()
                logger.warning("Will try again, since %s", outage)
                await asyncio.sleep(min(max(pause, outage.retry_after or 0), LONGEST_PAUSE_SECONDS))
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
        if readings:
            await retry_forever(partial(self._log.append, encode_all(map(dict, readings))))
            SIDES.inc(sum(1 for reading in readings if reading.stance))

    async def _fetch(self, partition: int, start: int, end: int) -> AsyncIterator[CommentEvent]:
        """Yields a partition's events from `start` to just before `end`, as far as Kafka still has them."""
        async with consuming(self._connection, "ayes-read", fetch_max_wait_ms=SCAN_POLL_MS) as consumer:
            consumer.read_from({(wanted := self._partition(partition)): start})
            while not await consumer.reached({wanted: end}):
                fetched = await consumer.getmany(timeout_ms=SCAN_POLL_MS)
                for offset, event in _decoded(fetched.get(wanted, ())):
                    if offset < end:
                        yield event

    async def _show_lag(self) -> None:
        """Keeps the metric current, and logs the lag now and then while there is any."""
        reported_at, reported = -math.inf, 0
        async with consuming(self._connection, "ayes-read") as consumer:
            while True:
                await asyncio.sleep(LAG_SECONDS)
                owned = [*map(self._partition, self._done)]
                ends = await retrying(partial(consumer.end_offsets, owned), report=None) if owned else {}
                lag = sum(max(0, end - self._done.get(each.partition, end)) for each, end in ends.items())
                LAG.set(lag)
                if (lag or reported) and time.monotonic() - reported_at > REPORT_SECONDS:
                    logger.info("%s events behind.", f"{lag:,}")
                    reported_at, reported = time.monotonic(), lag

    def _partition(self, number: int) -> TopicPartition:
        return TopicPartition(self._connection.topic(Topic.COMMENTS), number)


def _decoded(records: Iterable[Record]) -> Iterator[tuple[int, CommentEvent]]:
    for record in records:
        with suppress(BadEvent):  # The workers make a dead letter of it.
            yield record.offset, decode_comment(record.value)
