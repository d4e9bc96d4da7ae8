"""How long other threads wait while the worker does something large to a thread of 200,000 comments."""

import asyncio
import time
from itertools import count

from ayes.core.state.encoding import to_json
from ayes.kafka.partitioning import partition_of
from ayes_schemas import limits
from benchmarks.contender import PARTITIONS, running
from benchmarks.workload import terms

COMMENTS = 200_000
HUGE = "huge"
NEIGHBOUR = next(
    name for n in count() if partition_of(name := f"n{n}", PARTITIONS) == partition_of(HUGE, PARTITIONS)
)


def comment(thread_id, number, **fields):
    ids = {"thread_id": thread_id, "comment_id": f"c{number}", "author_id": f"a{number}"}
    return ids | {"created_at": 1_780_000_000 + number} | fields


def crowd():
    """The worst kind: each has an author and a source of its own, and is a bare assent to the first."""
    for number in range(1, COMMENTS + 1):
        body = f"+1, see https://example.org/{number}"
        yield HUGE, to_json(comment(HUGE, number, body=body, parent_id="c0", draft="rc1"))


class Prober:
    """Sends comments to a thread on the same partition, each as soon as the last has been scored."""

    def __init__(self, cluster, scores):
        self._cluster, self._scores, self._numbers = cluster, scores, count(1)

    async def longest_wait(self, work):
        task, longest = asyncio.ensure_future(work), 0
        while not task.done():
            number, began = next(self._numbers), time.perf_counter()
            await self._cluster.send(comment(NEIGHBOUR, number))
            await self._scores.until(lambda tail, n=number: _has_counted(tail, n))
            longest = max(longest, time.perf_counter() - began)
        await task
        return longest


def _has_counted(tail, number):
    found = any(score["thread_id"] == NEIGHBOUR and score["comments"] >= number for score in tail.events)
    tail.events.clear()
    return found


async def measure(address, folder):
    async with running("ayes", address, folder) as contender:
        cluster, worker = contender.cluster, contender.worker
        await contender.work_through([terms(HUGE, rule="majority", draft="rc1")], 1)
        await contender.work_through(crowd(), COMMENTS)
        prober = Prober(cluster, await cluster.read("scores"))

        async def handled(event):
            [receipt] = await cluster.send(event | {"thread_id": HUGE})
            contender.offsets[receipt.partition] = receipt.offset + 1
            await contender.await_commit()

        async def read(*routes):
            for route in routes * 5:
                assert (await worker.get(f"/v1/threads/{HUGE}/{route}"))[0] == 200

        update = {"type": "thread.updated", "version": 2}
        changes = {
            "a new draft": update | {"draft": "rc2"},
            "a new list of voters": update | {"voters": [f"a{n}" for n in range(limits.VOTERS)]},
            "a parent that objects": comment(HUGE, 0, stance="oppose"),
            "the same, deleted": {"type": "comment.deleted", "comment_id": "c0"},
            "reads": None,
            "its decision": {"type": "thread.closed"},
            "its deletion": {"type": "thread.deleted"},
        }
        waits = []
        for name, event in changes.items():
            began, work = time.monotonic(), handled(event) if event else read("citations", "voices", "vote")
            waits.append(await prober.longest_wait(work))
            print(f"{name:22} took {time.monotonic() - began:5.1f} s; the longest wait was {waits[-1]:.3f} s")
    return {"longest_stall_seconds": max(waits)}
