"""How soon a command starts, and how fast ayes replay is beside a worker."""

import resource
import subprocess
import sys
import time
from itertools import islice
from statistics import median

from benchmarks.contender import running
from benchmarks.workload import Workload

EVENTS, STARTS = 200_000, 9


def run_ayes(*arguments):
    """Gives the seconds that a command took, by the clock and of CPU time."""
    cpu, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    subprocess.run([sys.executable, "-m", "ayes", *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


async def measure(address, folder):
    events = list(islice(Workload(), EVENTS))
    (file := folder / "events.jsonl").write_bytes(b"\n".join(value for _, value in events))
    async with running("ayes", address, folder) as ayes:
        worker = await ayes.work_through(events, EVENTS)
        commands = {"help_seconds": ["--help"], "threads_seconds": ["threads", "--url", ayes.worker.url]}
        starts = {name: median(run_ayes(*each)[0] for _ in range(STARTS)) for name, each in commands.items()}
    replay = EVENTS / run_ayes("replay", file, "--json")[1]
    print(f"Events per CPU second: {replay:,.0f} in a replay, {worker.rate:,.0f} in a worker")
    return starts | {"replay_vs_worker": replay / worker.rate}
