"""The broker and workers of one run, and the conditions that it waits for."""

import asyncio
import inspect
import random
import time

from confluent_kafka import Consumer, KafkaException, TopicPartition

from ayes.local.broker import LocalBroker
from tests.chaos.checker.gates import DEFAULT_TIMEOUT_SECONDS
from tests.chaos.publishers import client_options
from tests.chaos.workers import RiggedWorker
from tests.support.broker import free_port
from tests.support.cluster import Cluster

WORKERS = 3
PARTITIONS = 6
WAIT_SECONDS = 180
POLL_SECONDS = 0.2


class Stuck(Exception):
    """The run cannot go on, which is a violation."""


class Stage:
    def __init__(self, folder, seed):
        self.random = random.Random(f"{seed}/faults")
        self.broker = LocalBroker(folder / "kafka", free_port(), {"log.cleaner.backoff.ms": "1000"})
        self.cluster = Cluster(self.broker.address, "ayes.", folder)
        self.cluster.settings |= {
            "partitions": PARTITIONS,
            "gate_timeout_seconds": DEFAULT_TIMEOUT_SECONDS,
            "gate_retention_seconds": 4,
            "cleanup_interval_seconds": 5,
        }
        self.workers = [RiggedWorker(folder / f"worker-{n}", self.cluster.settings) for n in range(WORKERS)]
        for worker in self.workers[1:]:
            worker.standing_orders = [("shorten-turns",)]
        self._inputs = self.cluster.partitions("comments") + self.cluster.partitions("echoes")
        # It never joins the workers' group, and only asks for its offsets.
        self._offsets = Consumer(client_options(self.broker.address) | {"group.id": "ayes.workers"})

    def victim(self):
        """A worker that has work, and the others."""
        worker = self.random.choice([worker for worker in self.workers if worker.partitions])
        return worker, [other for other in self.workers if other is not worker]

    async def until(self, what, condition):
        """Polls a function, plain or async. Meanwhile no worker may end of its own accord."""
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            result = condition()
            result = await result if inspect.isawaitable(result) else result
            for worker in self.workers:
                if worker.failed:
                    raise Stuck(
                        f"{worker.name} exited with {worker.process.returncode}: {worker.log[-3000:]}"
                    )
            if result:
                return result
            if time.monotonic() > deadline:
                raise Stuck(f"waited {WAIT_SECONDS} s until {what}")
            await asyncio.sleep(POLL_SECONDS)

    async def until_said(self, worker, text):
        await self.until(f"{worker.name} says '{text}'", lambda: worker.said(text))

    async def until_gone(self, *workers):
        await self.until("the workers exit", lambda: not any(worker.running for worker in workers))

    async def terminate(self, *workers):
        for worker in workers:
            worker.terminate()
        await self.until_gone(*workers)

    async def until_shared(self):
        """Until the workers that are awake have every partition between them."""

        def is_shared():
            held = [worker.partitions for worker in self.workers if worker.running and not worker.frozen]
            return None not in held and sorted(n for some in held for n in some) == list(range(PARTITIONS))

        await self.until("the workers share the partitions", is_shared)

    async def until_progress(self):
        """Until the workers, with no help, have committed all that is in the log now."""
        await self.until_shared()
        ends = await self.until("Kafka answers", lambda: asyncio.to_thread(self._ends))
        await self.until(f"{ends} are committed", lambda: asyncio.to_thread(self._has_committed, ends))
        await self.until_shared()
        return ends

    async def until_idle(self):
        """Until there is nothing left to read, not even what the workers forward or append."""
        before = None

        async def stood_still():
            nonlocal before
            previous, before = before, await self.until_progress()
            return previous == before

        await self.until("the input topics stand still", stood_still)

    def _ends(self):
        try:
            return {at: self._offsets.get_watermark_offsets(TopicPartition(*at), 5)[1] for at in self._inputs}
        except (KafkaException, TypeError):  # it gives None when it times out
            return None

    def _has_committed(self, ends):
        try:
            committed = self._offsets.committed([TopicPartition(*at) for at in ends], 5)
        except KafkaException:
            return False
        return all(max(at.offset, 0) >= ends[at.topic, at.partition] for at in committed)

    def close(self):
        for worker in self.workers:
            worker.kill()
        self._offsets.close()
        self.broker.kill()
