"""From publishing a comment to a subscriber's seeing it counted, at a steady pace."""

import asyncio
import gc
import time
from collections import defaultdict, deque
from itertools import islice
from statistics import median, quantiles

import orjson
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from ayes.kafka.partitioning import partition_of
from benchmarks.contender import PARTITIONS, running
from benchmarks.workload import Workload

EVENTS_PER_SECOND = 1000
SECONDS = 10
WARM_UP_SECONDS = 2
ROUNDS = 3


def p99(samples):
    return quantiles(samples, n=100)[98]


async def paced(items, per_second):
    began = time.perf_counter()
    for number, item in enumerate(items):
        await asyncio.sleep(max(0, began + number / per_second - time.perf_counter()))
        yield item


async def delays_ms(contender, events):
    cluster = contender.cluster
    unseen, delays = defaultdict(deque), []
    async with (
        AIOKafkaProducer(bootstrap_servers=cluster.address) as producer,
        AIOKafkaConsumer(bootstrap_servers=cluster.address, auto_offset_reset="earliest") as consumer,
    ):
        consumer.assign(cluster.partitions("scores"))

        async def publish():
            async for thread_id, value in paced(events, EVENTS_PER_SECOND):
                key, number = thread_id.encode(), partition_of(thread_id, PARTITIONS)
                unseen[key].append((contender.offsets[number], time.perf_counter()))
                contender.offsets[number] += 1
                await producer.send(cluster.prefix + "comments", value, key, number)

        publishing = asyncio.create_task(publish())
        while len(delays) < len(events):
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                now = time.perf_counter()
                for record in records:
                    waiting, revision = unseen[record.key], orjson.loads(record.value)["revision"]
                    while waiting and waiting[0][0] <= revision:
                        delays.append((now - waiting.popleft()[1]) * 1000)
        await publishing
    return delays[WARM_UP_SECONDS * EVENTS_PER_SECOND :]


async def measure(address, folder):
    # Only posts, since an edit that loses brings no score.
    events = list(islice(Workload(changes=False), (WARM_UP_SECONDS + SECONDS) * EVENTS_PER_SECOND))
    gc.freeze()  # a pause of the subscriber's would count against whoever is running
    tails = {"ayes": [], "relay": []}
    for _ in range(ROUNDS):
        for name, found in tails.items():
            async with running(name, address, folder) as contender:
                delays = await delays_ms(contender, events)
            found.append(p99(delays))
            print(f"{name:12} median {median(delays):6.1f} ms   p99 {found[-1]:6.1f} ms")
    return {"p99_ms": median(tails["ayes"]), "p99_vs_relay": median(tails["ayes"]) / median(tails["relay"])}
