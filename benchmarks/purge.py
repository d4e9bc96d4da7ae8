"""The deletion of a thread with 1.2 million sources, by a worker with the default session timeout."""

import time

from aiokafka import AIOKafkaConsumer

from ayes.core.state.encoding import to_json
from ayes_schemas import limits
from benchmarks.contender import running
from benchmarks.stalls import HUGE, comment
from tests.support.cluster import until

SOURCES = 1_200_000
COMMENTS = SOURCES // limits.SOURCES_PER_COMMENT


def comments():
    for number in range(COMMENTS):
        links = (f"https://example.org/{number}/{n}" for n in range(limits.SOURCES_PER_COMMENT))
        yield HUGE, to_json(comment(HUGE, number, body=" ".join(links)))


async def measure(address, folder):
    async with (
        running("ayes", address, folder) as ayes,
        AIOKafkaConsumer(bootstrap_servers=address) as consumer,
    ):
        await ayes.work_through(comments(), COMMENTS)
        await ayes.worker.stop()
        del ayes.worker.settings["session_timeout_seconds"]
        await ayes.worker.start()

        async def has_tombstones():
            """After each source's row and its row of zeros."""
            return (
                sum((await consumer.end_offsets(ayes.cluster.partitions("citations"))).values())
                >= 3 * SOURCES
            )

        began = time.monotonic()
        await ayes.load([(HUGE, to_json({"type": "thread.deleted", "thread_id": HUGE}))])
        await ayes.await_commit()
        await until(has_tombstones, timeout=1800)
        print(f"Gone in {time.monotonic() - began:.0f} s")
        return {
            "purge_megabytes": ayes.peak_megabytes(),
            "purge_rebalances": await ayes.worker.metric("ayes_rebalances_total") - 1,
        }
