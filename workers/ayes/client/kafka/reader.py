"""Implements the client's Reader with a Kafka consumer."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from aiokafka import ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import ConsumerStoppedError

from ayes.client.kafka.cluster import CLIENT_ID, FAILURES, REFUSALS, Cluster, is_outage
from ayes.client.kafka.interface import Assigned, Batch, Selection
from ayes.kafka.consumer import Consumer
from ayes.kafka.partitioning import partition_of
from ayes.kafka.patches.shutdown import Step
from ayes.kafka.retry import retrying

logger = logging.getLogger("ayes.client")

COMMIT_SECONDS = 1
POLL_MS = 200
CONSUMER_OPTIONS: dict[str, Any] = {
    "heartbeat_interval_ms": 1000,
    "fetch_max_wait_ms": POLL_MS,
    "fetch_max_bytes": 8 * 1024 * 1024,
    "max_poll_records": 500,
}


class KafkaReader(ConsumerRebalanceListener):  # type: ignore[misc]
    """Reads a topic, and reports when its partitions change and when each of them is caught up."""

    def __init__(self, cluster: Cluster, selection: Selection) -> None:
        self._cluster, self._selection = cluster, selection
        self._topic = cluster.connection.topic(selection.topic)
        group = selection.group and cluster.connection.prefix + selection.group
        self._consumer = Consumer(cluster.connection, CLIENT_ID, **CONSUMER_OPTIONS, group_id=group)
        self._reassigned = asyncio.Event()
        self._fetched: deque[Batch] = deque()
        # The partitions that are not caught up, with the offsets at which they will be.
        self._ends: dict[TopicPartition, int] = {}
        self._marks: dict[TopicPartition, int] = {}
        self._committing = asyncio.Lock()
        self._committer: asyncio.Task[None] | None = None
        self._shutdown: asyncio.Task[None] | None = None

    async def start(self, partitions: int) -> None:
        await retrying(self._consumer.start, report=None)
        if self._selection.group:
            self._consumer.subscribe([self._topic], listener=self)
            self._committer = asyncio.create_task(self._keep_committing())
            return
        keys = self._selection.keys
        numbers = {partition_of(key, partitions) for key in keys} if keys else range(partitions)
        self._consumer.assign([TopicPartition(self._topic, number) for number in numbers])
        self._reassigned.set()

    async def on_partitions_revoked(self, _revoked: object) -> None:
        await self._commit()

    def on_partitions_assigned(self, _assigned: object) -> None:
        self._reassigned.set()

    async def poll(self) -> Assigned | Batch:
        try:
            return await retrying(self._poll_once, when=is_outage, report=self._warn)
        except REFUSALS as error:
            raise self._cluster.explain(error) from error

    def _warn(self, error: Exception) -> None:
        logger.warning("Still reading %s: %r", self._topic, error)

    async def _poll_once(self) -> Assigned | Batch:
        while True:
            self._cluster.check_open()
            try:
                if self._reassigned.is_set():
                    return await self._begin()
                if self._fetched:
                    return self._fetched.popleft()
                await self._fetch()
            except ConsumerStoppedError:
                self._cluster.check_open()
                raise

    async def _begin(self) -> Assigned:
        """Moves to the right offset in each newly assigned partition."""
        self._reassigned.clear()
        self._fetched.clear()
        consumer, selection = self._consumer, self._selection
        partitions = list(consumer.assignment())
        try:
            ends = await consumer.end_offsets(partitions)
            firsts = await consumer.beginning_offsets(partitions)
            begins = dict(ends if selection.start == "now" else firsts)
            if selection.since_ms is not None:
                found = await consumer.offsets_for_times(
                    dict.fromkeys(partitions, max(selection.since_ms, 0))
                )
                begins = {tp: found[tp].offset if found.get(tp) else ends[tp] for tp in partitions}
            for tp in partitions:
                if selection.group:
                    committed = await consumer.committed(tp)
                    if committed is not None and committed <= ends[tp]:
                        begins[tp] = committed
                    self._marks.setdefault(tp, begins[tp])
                consumer.seek(tp, firsts[tp] if selection.rewind else begins[tp])
        except BaseException:
            self._reassigned.set()
            raise
        self._ends = ends
        return Assigned({tp.partition: offset for tp, offset in begins.items()})

    async def _fetch(self) -> None:
        fetched = await self._consumer.getmany(timeout_ms=POLL_MS // 10 if self._ends else POLL_MS)
        if self._reassigned.is_set():
            return
        for tp in await self._consumer.reached(self._ends):
            del self._ends[tp]
            fetched.setdefault(tp, [])
        self._fetched += (Batch(tp.partition, found, tp not in self._ends) for tp, found in fetched.items())

    def mark(self, partition: int, offset: int) -> None:
        self._marks[TopicPartition(self._topic, partition)] = offset

    async def _keep_committing(self) -> None:
        while True:
            await asyncio.sleep(COMMIT_SECONDS)
            await self._commit()

    async def _commit(self) -> None:
        async with self._committing:
            owned = self._consumer.assignment()
            self._marks = {tp: offset for tp, offset in self._marks.items() if tp in owned}
            if marks := dict(self._marks):
                # At worst, the next reader of the group sees some records again.
                with suppress(*FAILURES):
                    await self._consumer.commit(marks)
                    self._marks = dict(self._marks.items() - marks.items())

    async def aclose(self) -> None:
        await asyncio.wait([self.abandon()])

    def abandon(self) -> asyncio.Task[None]:
        """Starts to disconnect, and returns the task that does so."""
        self._shutdown = self._shutdown or self._cluster.shut_down(self._leave())
        return self._shutdown

    def _leave(self) -> Iterator[Step]:
        if self._committer:
            self._committer.cancel()
            yield self._commit
        yield from self._consumer.stopping()
