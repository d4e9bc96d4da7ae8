"""One worker taken to 5 million comments, and then recovered from nothing."""

import time

from aiokafka import AIOKafkaConsumer

from benchmarks.contender import running
from benchmarks.workload import Workload
from tests.support.cluster import until

FEW, MANY = 500_000, 5_000_000
STEP = 500_000
TURN, TURNS = 100_000, 5
ROUNDS = 3  # of turns. One alone may hold every partition's compaction, or none.


async def changelog_rows(cluster):
    """The changelog is too young to have been compacted."""
    async with AIOKafkaConsumer(bootstrap_servers=cluster.address) as consumer:
        return sum((await consumer.end_offsets(cluster.partitions("threads-changelog"))).values())


async def recovery_seconds(worker):
    """From the start of the process until it is ready, and until it has folded every thread."""

    async def can_list():
        return (await worker.get("/v1/threads?limit=1"))[0] == 200

    await worker.stop()
    worker.wipe()
    began = time.monotonic()
    worker.spawn()
    await until(worker.is_ready, timeout=1800)
    ready = time.monotonic() - began
    await until(can_list, timeout=1800)
    return ready, time.monotonic() - began


async def measure(address, folder):
    async with running("ayes", address, folder) as large:
        many, efforts = Workload(), []
        while many.posts < MANY - ROUNDS * TURNS * TURN // 2:
            efforts.append(await large.work_through(many, STEP))
            rate, peak = efforts[-1].rate, large.peak_megabytes()
            print(f"{many.posts:>9,} comments {rate:>7,.0f} per CPU second {peak:4.0f} MB")

        # A machine's speed drifts, so the two sizes take turns.
        large_cpu = small_cpu = 0
        for _ in range(ROUNDS):
            async with running("ayes", address, folder) as small:
                few = Workload()
                await small.work_through(few, FEW - TURN * TURNS // 2)
                for _ in range(TURNS):
                    small_cpu += (await small.work_through(few, TURN)).cpu_seconds
                    large_cpu += (await large.work_through(many, TURN)).cpu_seconds
            print(f"{small_cpu:.1f} CPU s to {few.posts:,} comments, {large_cpu:.1f} to {many.posts:,}")

        peak, rows = large.peak_megabytes(), await changelog_rows(large.cluster)
        ready, folded = await recovery_seconds(large.worker)
        peak = max(peak, large.peak_megabytes())
        print(f"{rows:,} rows: ready in {ready:.1f} s, all folded in {folded:.1f} s, {peak:.0f} MB")
    processing = len(efforts) * STEP / sum(effort.seconds for effort in efforts)
    return {
        "throughput_kept": small_cpu / large_cpu,
        "peak_megabytes": peak,
        "recovery_rows_per_second": rows / ready,
        "recovery_vs_processing": rows / ready / processing,
        "full_fold_vs_processing": rows / folded / processing,
    }
