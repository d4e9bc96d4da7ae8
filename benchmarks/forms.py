"""The compiled form against the source, on the same Python."""

from collections import Counter

from benchmarks.contender import running
from benchmarks.votes import take_turns
from benchmarks.workload import Workload


async def measure(address, folder):
    cpu = Counter()
    async with running("ayes", address, folder) as compiled, running("source", address, folder) as source:
        await take_turns({"compiled": compiled, "source": source}, cpu, Workload())
    return {"compiled_vs_source": cpu["source"] / cpu["compiled"]}
