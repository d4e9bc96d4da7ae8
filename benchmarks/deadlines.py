"""How late a silent gate's verdict comes, with few gates open and with very many."""

from statistics import median

import orjson

from benchmarks.contender import running
from benchmarks.latency import p99, paced

CROWD = 100_000
PROBES_PER_SECOND = 100
TIMEOUT_SECONDS = 1  # so 100 probes are open at any time
PROBES = 1500
ROUNDS = 3


def opening(gate_id, timeout):
    return {
        "type": "gate.opened",
        "gate_id": gate_id,
        "timeout_seconds": timeout,
        "max_clarify_iterations": 0,
    }


async def lateness_ms(cluster, name):
    """By the broker's clock: from a deadline to the logging of its verdict."""
    tails = [await cluster.tail(topic) for topic in ("echoes", "gates")]
    for tail in tails:
        await tail.to_end()
        tail.records.clear()
        tail.events.clear()
    async for number in paced(range(PROBES), PROBES_PER_SECOND):
        await cluster.send(opening(f"{name}-{number}", TIMEOUT_SECONDS))
    await tails[1].until(lambda tail: len(tail.events) >= 2 * PROBES)
    await tails[0].to_end()
    logged = {
        (orjson.loads(record.value)["type"], record.key): record.timestamp
        for tail in tails
        for record in tail.records
    }
    keys = [f"{name}-{number}".encode() for number in range(PROBES)]
    return [
        logged["gate.decided", key] - logged["clock.started", key] - TIMEOUT_SECONDS * 1000 for key in keys
    ]


async def measure(address, folder):
    async with running("ayes", address, folder) as quiet, running("ayes", address, folder) as crowded:
        for start in range(0, CROWD, 10_000):
            await crowded.cluster.send(*(opening(f"crowd-{n}", 3600) for n in range(start, start + 10_000)))
            await crowded.cluster.caught_up()
        tails = {100: [], CROWD: []}
        for number in range(ROUNDS):
            for (open_gates, found), contender in zip(tails.items(), (quiet, crowded), strict=True):
                late = await lateness_ms(contender.cluster, f"probe{number}")
                found.append(p99(late))
                print(f"{open_gates:>7,} open: median {median(late):5.1f} ms late, p99 {found[-1]:5.1f} ms")
        assert await crowded.worker.metric("ayes_open_gates") >= CROWD
    return {
        "lateness_p99_ms": median(tails[CROWD]),
        "lateness_vs_few": median(tails[CROWD]) / median(tails[100]),
    }
