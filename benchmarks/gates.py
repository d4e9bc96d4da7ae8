"""From a gate's opening to its verdict while a backlog of comments is worked off, and what that costs."""

import asyncio
import time
from contextlib import asynccontextmanager
from itertools import count, islice
from statistics import median

from ayes.core.state.encoding import to_json
from ayes_schemas import limits
from benchmarks.contender import WARM_UP_EVENTS, Effort, running
from benchmarks.latency import p99, paced
from benchmarks.stalls import comment
from benchmarks.workload import Workload
from tests.support.gates import echoes, opening

BACKLOG = 500_000
BACKLOG_OF_SOURCES = 4000
GATES_PER_SECOND = 5
TURN_SECONDS = 2
ACCEPTED = 'ayes_events_total{outcome="accepted",topic="comments"}'


class Agents:
    """A planner, and four executors that echo at once."""

    def __init__(self, cluster, tail):
        self._cluster, self._tail, self._numbers = cluster, tail, count()
        self._verdicts = {}
        self._delays_ms = []

    async def listen(self):
        while True:
            await self._tail.poll()
            while self._tail.events:
                event = self._tail.events.pop(0)
                if event["type"] == "gate.asked":
                    self._tasks.create_task(self._cluster.send(*echoes(gate_id=event["gate_id"])))
                else:
                    self._verdicts.pop(event["gate_id"]).set_result(event["route"])

    async def open_gates(self):
        """For one turn, each on time whether or not the last is decided. Gives their delays."""
        self._delays_ms = []
        async with asyncio.TaskGroup() as self._tasks:
            async for _ in paced(range(GATES_PER_SECOND * TURN_SECONDS), GATES_PER_SECOND):
                self._tasks.create_task(self._pass_gate(f"gate-{next(self._numbers)}"))
        return self._delays_ms

    async def _pass_gate(self, name):
        verdict = self._verdicts[name] = asyncio.Future()
        began = time.perf_counter()
        await self._cluster.send(opening(name, timeout_seconds=300))
        assert await verdict == "pass"
        self._delays_ms.append((time.perf_counter() - began) * 1000)


@asynccontextmanager
async def agents_of(cluster):
    agents = Agents(cluster, await cluster.tail("gates"))
    async with asyncio.TaskGroup() as tasks:
        listening = tasks.create_task(agents.listen())
        await agents.open_gates()  # so that no start-up cost is measured
        report("no backlog", await agents.open_gates())
        yield agents
        listening.cancel()


class Backlog:
    """A worker that is frozen between its turns."""

    def __init__(self, contender, size, agents=None):
        self._contender, self._size, self._agents = contender, size, agents
        self.effort = Effort(0, 0, 0)
        self.delays_ms = []  # of the turns that ended within the backlog

    async def load(self, events):
        self._contender.worker.freeze()
        await self._contender.load(islice(events, self._size))

    def is_left(self):
        return self.effort.events < self._size

    async def take_turn(self):
        worker, cpu, began = self._contender.worker, self._contender.cpu_seconds(), time.monotonic()
        worker.thaw()
        delays = await (self._agents.open_gates() if self._agents else asyncio.sleep(TURN_SECONDS, []))
        done = await worker.metric(ACCEPTED) - WARM_UP_EVENTS
        worker.freeze()
        cpu, seconds = self._contender.cpu_seconds() - cpu, time.monotonic() - began
        self.effort = Effort(done, self.effort.cpu_seconds + cpu, self.effort.seconds + seconds)
        if self.is_left():
            self.delays_ms += delays


def report(name, delays):
    print(f"{name:16} {len(delays):4} gates: median {median(delays):5.0f} ms, p99 {p99(delays):5.0f} ms")


def comments_of_sources():
    for number in count():
        links = (f"https://example.org/{number}/{n}" for n in range(limits.SOURCES_PER_COMMENT))
        yield (thread := f"thread-{number % 100}"), to_json(comment(thread, number, body=" ".join(links)))


async def behind_the_workload(address, folder):
    async with (
        running("ayes", address, folder) as ayes,
        running("unpaced", address, folder) as unpaced,
        running("unpaced", address, folder) as gateless,
        agents_of(ayes.cluster) as served,
        agents_of(unpaced.cluster) as kept_waiting,
    ):
        backlogs = {
            "gates go first": (first := Backlog(ayes, BACKLOG, served)),
            "gates wait": (waiting := Backlog(unpaced, BACKLOG, kept_waiting)),
            "no gates": (alone := Backlog(gateless, BACKLOG)),
        }
        for backlog in backlogs.values():
            await backlog.load(Workload())
        while left := [backlog for backlog in backlogs.values() if backlog.is_left()]:
            for backlog in left:
                await backlog.take_turn()
    for name, backlog in backlogs.items():
        events, cpu, seconds = backlog.effort
        print(f"{name:16} {events / cpu:7,.0f} events per CPU second, {events / seconds:7,.0f} per second")
        if backlog.delays_ms:
            report("", backlog.delays_ms)
    return {
        "gate_p99_ms": p99(first.delays_ms),
        "throughput_vs_waiting_gates": first.effort.rate / waiting.effort.rate,
        "throughput_vs_no_gates": first.effort.rate / alone.effort.rate,
    }


async def behind_sources(address, folder):
    async with running("ayes", address, folder) as ayes, agents_of(ayes.cluster) as agents:
        backlog = Backlog(ayes, BACKLOG_OF_SOURCES, agents)
        await backlog.load(comments_of_sources())
        while backlog.is_left():
            await backlog.take_turn()
    report("500 sources each", backlog.delays_ms)
    return {"gate_p99_ms_behind_sources": p99(backlog.delays_ms)}


async def measure(address, folder):
    return await behind_the_workload(address, folder) | await behind_sources(address, folder)
