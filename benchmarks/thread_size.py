"""The cost of an event in a huge thread and in a small one: the worker's own job and store, without Kafka."""

import time
from itertools import islice
from statistics import median

from ayes.core.rules import Rules
from ayes.core.threads.processor import THREADS, ThreadProcessor
from ayes.runtime.pacing import Pace
from ayes.runtime.shard import Shard, open_database
from benchmarks.workload import Workload

HUGE, SMALL = 200_000, 100
SLICE = 20  # the same for both, so that merging favours neither
SLICES = 100
ROUNDS = 7


async def measure(folder):
    shard = Shard(open_database(folder / "thread-size"))
    processor = ThreadProcessor(shard, Rules())

    async def work(values):
        """CPU seconds for one slice."""
        began = time.thread_time()
        events = [processor.prepare(THREADS.decode(value))[0] for value in values]
        await shard.prefetch(processor.prefetch_keys(events), Pace())
        for event in events:
            processor.apply(event, shard.checkpoint + 1, 0)
        shard.write(processor.drain().rows.items(), shard.checkpoint + 1)
        return time.thread_time() - began

    async def thread_of(comments, name):
        """Gives a thread that many comments, and then makes its next slices."""
        events = Workload(seed=name, threads=1, name=name)
        while events.posts < comments:
            await work([value for _, value in islice(events, min(5000, comments - events.posts))])
        return [
            [value for _, value in islice(events, SLICE)]
            for _ in range(ROUNDS * SLICES if name == "huge" else 1)
        ]

    small = [(await thread_of(SMALL, f"small{number}"))[0] for number in range(ROUNDS * SLICES)]
    huge = await thread_of(HUGE, "huge")
    ratios = []
    for start in range(0, ROUNDS * SLICES, SLICES):
        costs = [
            sum([await work(values) for values in slices[start : start + SLICES]]) / (SLICES * SLICE)
            for slices in (small, huge)
        ]
        print(f"small thread {costs[0] * 1e6:5.1f} µs an event, huge thread {costs[1] * 1e6:5.1f} µs")
        ratios.append(costs[1] / costs[0])
    shard.close()
    return {"huge_vs_small_thread": median(ratios)}
