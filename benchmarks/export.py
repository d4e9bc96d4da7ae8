"""The memory of ayes export and of its worker, for a million comments and for a tenth of that."""

import asyncio
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from benchmarks.contender import running
from benchmarks.workload import Workload

COMMENTS = 1_000_000


def exported(worker):
    """Gives the number of lines, and the most memory that the command and the worker had meanwhile, in MB."""
    command = subprocess.Popen(
        [sys.executable, "-m", "ayes", "export", "--url", worker.url], stdout=subprocess.PIPE
    )
    processes, lines, peaks = [psutil.Process(each.pid) for each in (command, worker.process)], 0, [0, 0]
    while chunk := command.stdout.read(2**18):
        lines += chunk.count(b"\n")
        with suppress(psutil.NoSuchProcess):
            peaks = [
                max(peak, each.memory_info().rss / 1e6) for peak, each in zip(peaks, processes, strict=True)
            ]
    assert command.wait() == 0
    return lines, *peaks


async def measure(address, folder):
    workload, peaks = Workload(changes=False), []
    async with running("ayes", address, folder) as ayes:
        for comments in (COMMENTS // 10, COMMENTS):
            while workload.posts < comments:
                await ayes.work_through(workload, 100_000 if comments - workload.posts > 10_000 else 2_000)
            before, began = psutil.Process(ayes.worker.process.pid).memory_info().rss / 1e6, time.monotonic()
            lines, command, worker = await asyncio.to_thread(exported, ayes.worker)
            assert lines >= workload.posts
            print(
                f"{workload.posts:,} comments, {lines:,} lines in {time.monotonic() - began:.0f} s. "
                f"The command had {command:.0f} MB, and the worker {worker - before:.0f} MB more than before."
            )
            peaks.append(command)
    return {"export_memory_vs_tenth": peaks[1] / peaks[0]}
