"""How late a gate's verdict or a vote's decision comes, with few of them open and with very many."""

import time
from statistics import median

import orjson

from ayes.core.threads.vote.timers import GRACE_MS
from benchmarks.contender import running
from benchmarks.latency import p99, paced

CROWD = 100_000
OPEN_PROBES = 100  # at any time
ROUNDS = 3


class Gates:
    """Nobody answers them."""

    topics, gauge = ("echoes", "gates"), "ayes_open_gates"
    seconds, wait_seconds, probes = 1, 1, 1500

    def background(self, name):
        return []

    def opening(self, name, seconds):
        return {
            "type": "gate.opened",
            "gate_id": name,
            "timeout_seconds": seconds,
            "max_clarify_iterations": 0,
        }

    def lateness_ms(self, name, logged):
        return logged["gate.decided", name][0] - logged["clock.started", name][0] - self.seconds * 1000


class Votes:
    """The threads of the crowd have a comment each, also where they have no vote."""

    topics, gauge = ("comments", "decisions"), "ayes_open_votes"
    seconds, wait_seconds, probes = 1, 1 + GRACE_MS / 1000, 600

    def background(self, name):
        return [{"thread_id": name, "comment_id": 1, "author_id": name, "created_at": 1, "stance": "support"}]

    def opening(self, name, seconds):
        terms = {"title": name, "rule": "apache-release", "voters": "everyone"}
        terms["closes_at"] = int((time.time() + seconds) * 1000)
        return {"type": "thread.updated", "thread_id": name, "version": 1, **terms}

    def lateness_ms(self, name, logged):
        return logged["thread.decided", name][0] - logged["thread.updated", name][1]["closes_at"] - GRACE_MS


async def lateness_ms(kind, cluster, stem):
    """By the broker's clock: from a deadline to the logging of its result."""
    tails = [await cluster.tail(topic) for topic in kind.topics]
    for tail in tails:
        await tail.to_end()
        tail.records.clear()
        tail.events.clear()
    names = [f"{stem}-{number}" for number in range(kind.probes)]
    async for name in paced(names, OPEN_PROBES / kind.wait_seconds):
        await cluster.send(kind.opening(name, kind.seconds))
    await tails[1].until(lambda tail: len(tail.events) >= 2 * kind.probes)  # one at its start, one at its end
    await tails[0].to_end()
    events = ((record, orjson.loads(record.value)) for tail in tails for record in tail.records)
    logged = {(event["type"], record.key.decode()): (record.timestamp, event) for record, event in events}
    return [kind.lateness_ms(name, logged) for name in names]


async def compare(kind, address, folder):
    """The p99 with the crowd, its ratio to that without, and the megabytes that the crowd adds."""
    async with running("ayes", address, folder) as quiet, running("ayes", address, folder) as crowded:
        for start in range(0, CROWD, 10_000):
            names = [f"crowd-{number}" for number in range(start, start + 10_000)]
            for contender in (quiet, crowded):
                await contender.cluster.send(*(event for name in names for event in kind.background(name)))
            await crowded.cluster.send(*(kind.opening(name, 3600) for name in names))
            await crowded.cluster.caught_up()
        tails = {OPEN_PROBES: [], CROWD: []}
        for number in range(ROUNDS):
            for (count, found), contender in zip(tails.items(), (quiet, crowded), strict=True):
                late = await lateness_ms(kind, contender.cluster, f"probe{number}")
                found.append(p99(late))
                print(f"{count:>7,} open: median {median(late):5.1f} ms late, p99 {found[-1]:5.1f} ms")
        assert await crowded.worker.metric(kind.gauge) >= CROWD
        few, many = quiet.peak_megabytes(), crowded.peak_megabytes()
    print(f"peak memory {few:.0f} MB, and {many:.0f} MB with the crowd")
    return median(tails[CROWD]), median(tails[CROWD]) / median(tails[OPEN_PROBES]), many - few


async def measure(address, folder):
    late, ratio, _ = await compare(Gates(), address, folder)
    return {"lateness_p99_ms": late, "lateness_vs_few": ratio}


async def measure_votes(address, folder):
    late, ratio, megabytes = await compare(Votes(), address, folder)
    return {"vote_lateness_p99_ms": late, "vote_lateness_vs_few": ratio, "open_votes_megabytes": megabytes}
