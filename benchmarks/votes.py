"""What a vote costs, and what it costs a thread that has none."""

import time
from itertools import islice

from ayes.state.encoding import to_json
from benchmarks.contender import running
from benchmarks.workload import AUTHORS, THREADS, Workload

TURN, TURNS, ROUNDS = 25_000, 8, 3


def terms(thread_id, version=1, **fields):
    return thread_id, to_json(
        {"type": "thread.updated", "thread_id": thread_id, "version": version, **fields}
    )


def open_votes(threads=THREADS, name="thread"):
    """Each with all the terms that cost anything, and a deadline that the run does not reach."""
    voters = [f"user-{number}" for number in range(0, AUTHORS, AUTHORS // 10)]
    fields = {"rule": "apache-release", "draft": "rc2", "voters": voters, "binding_groups": ["human"]}
    fields["closes_at"] = time.time() + 86_400
    return (terms(f"{name}-{n}", title=f"Release {n}", **fields) for n in range(threads))


async def measure_cost(address, folder):
    """The three take short turns on the same events, since a machine's speed drifts."""
    cpu = {"release": 0, "plain": 0, "voting": 0}
    for _ in range(ROUNDS):
        async with (
            running("release", address, folder) as release,
            running("ayes", address, folder) as plain,
            running("ayes", address, folder) as voting,
        ):
            await voting.work_through(open_votes(), THREADS)
            contenders, workload = [*zip(cpu, (release, plain, voting), strict=True)], Workload()
            for turn in range(TURNS):
                events = list(islice(workload, TURN))
                for name, contender in contenders[turn % 3 :] + contenders[: turn % 3]:
                    cpu[name] += (await contender.work_through(events, TURN)).cpu_seconds
            assert await voting.worker.metric("ayes_open_votes") == THREADS
        print("CPU seconds so far:", ", ".join(f"{name} {seconds:.1f}" for name, seconds in cpu.items()))
    return {
        "cost_vs_release": cpu["plain"] / cpu["release"],
        "vote_cost_vs_release": cpu["voting"] / cpu["release"],
    }
