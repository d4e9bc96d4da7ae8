"""How long a worker stalls when one broker of three freezes. Each is frozen in turn."""

import asyncio
import time
from itertools import count

import orjson

from ayes.kafka.partitioning import partition_of
from ayes.kafka.patches.shutdown import take_steps
from ayes.kafka.producer import Producer, ProducerBatch
from ayes.settings import Settings
from benchmarks.stalls import comment
from tests.support.cluster import Cluster, until
from tests.support.quorum import KAFKAS_OWN_TIMING, Quorum

PARTITIONS = 6
THREADS = [
    next(name for n in count() if partition_of(name := f"t{n}", PARTITIONS) == partition)
    for partition in range(PARTITIONS)
]


class Prober:
    """Sends a comment to each partition, and waits until the worker serves them all."""

    def __init__(self, producer, worker):
        self._producer, self._worker, self._numbers = producer, worker, count(1)

    async def round_trip(self):
        number, began = next(self._numbers), time.monotonic()
        records = [(name.encode(), orjson.dumps(comment(name, number))) for name in THREADS]
        await self._producer.deliver(
            *(ProducerBatch("ayes.comments", partition, [each]) for partition, each in enumerate(records))
        )
        for name in THREADS:
            await until(lambda name=name: self._has_counted(name, number))
        return time.monotonic() - began

    async def _has_counted(self, name, number):
        status, text = await self._worker.get(f"/v1/threads/{name}")
        return status == 200 and orjson.loads(text)["comments"] == number


async def measure(_, folder):
    quorum = Quorum(folder / "quorum", KAFKAS_OWN_TIMING)
    cluster = Cluster(quorum.address, "ayes.", folder / "failover", forked=False)
    cluster.settings |= {"partitions": PARTITIONS, "replication": 3, "session_timeout_seconds": 10}
    producer, waits = Producer(Settings(**cluster.settings)), []
    try:
        await asyncio.to_thread(quorum.start)
        await until(quorum.is_whole)
        prober = Prober(producer, await cluster.start_worker())
        await producer.start()
        for node in quorum.nodes:
            await until(quorum.is_whole)
            await prober.round_trip()
            role = "the controller" if node is quorum.controller() else "a leader"
            node.freeze()
            # The second finds a client that had no need of that broker during the first.
            waits.append(await prober.round_trip() + await prober.round_trip())
            print(f"broker {node.number}, {role}: {waits[-1]:.1f} s")
            node.thaw()
    finally:
        await take_steps(producer.aborting())
        await cluster.close()
        quorum.kill()
    return {"frozen_broker_stall_seconds": max(waits)}
