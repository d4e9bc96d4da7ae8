"""One worker taken to 5 million comments, and then recovered from nothing."""

import time
from itertools import count

from aiokafka import AIOKafkaConsumer

from tests.bench.contender import running
from tests.bench.workload import Workload
from tests.support.cluster import until

STEP = 500_000
COMMENTS = 5_000_000


async def changelog_rows(cluster):
    """The changelog is too young to have been compacted."""
    async with AIOKafkaConsumer(bootstrap_servers=cluster.address) as consumer:
        return sum((await consumer.end_offsets(cluster.partitions("threads-changelog"))).values())


async def measure(address, folder, comments=COMMENTS):
    events, efforts = Workload(), []
    async with running("ayes", address, folder) as ayes:
        worker = ayes.worker
        for step in count(1):
            efforts.append(await ayes.work_through(events, STEP))
            rate, peak = efforts[-1].rate, ayes.peak_megabytes()
            print(f"{step * STEP:>9,} events {rate:>7,.0f} per CPU second {peak:5.0f} MB")
            if events.posts >= comments:
                break
        rows = await changelog_rows(ayes.cluster)
        await worker.stop()
        worker.wipe()

        async def can_list():
            return (await worker.get("/v1/threads?limit=1"))[0] == 200

        began = time.monotonic()
        worker.spawn()
        await until(worker.is_ready, timeout=1800)
        recovered = time.monotonic() - began
        await until(can_list, timeout=1800)
        folded = time.monotonic() - began
        peak = max(peak, ayes.peak_megabytes())
    processing = len(efforts) * STEP / sum(effort.seconds for effort in efforts)
    print(f"{rows:,} rows: working after {recovered:.1f} s, and every thread folded after {folded:.1f} s")
    return {
        "throughput_kept": efforts[-1].rate / efforts[0].rate,
        "peak_megabytes": peak,
        "recovery_rows_per_second": rows / recovered,
        "recovery_vs_processing": rows / recovered / processing,
        "full_fold_vs_processing": rows / folded / processing,
    }
