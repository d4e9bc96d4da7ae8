"""Events per CPU second against Kafka Streams, once its JIT is warm. Needs Java 17 or later and Maven."""

import subprocess
from collections import Counter
from itertools import islice
from statistics import median

from benchmarks.contender import Contender, running
from benchmarks.throughput import published, table_of
from benchmarks.workload import THREADS, Workload
from tests.support.cluster import ROOT

PEER = ROOT / "benchmarks/peers/streams"
# A heap of 384 MB would slow it, and so flatter Ayes.
JAVA = ["java", "-Xms1536m", "-Xmx1536m", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
WARM_UP_TURNS, TURNS, TURN, ROUNDS = 5, 3, 100_000, 3


class Streams(Contender):
    def command(self):
        cluster, session_ms = self.cluster, self.worker.settings["session_timeout_seconds"] * 1000
        program = ["-cp", f"{PEER}/target/classes:{PEER}/target/lib/*", "race.Main"]
        settings = [f"consumer.{name}.ms={session_ms}" for name in ("session.timeout", "max.poll.interval")]
        return [*JAVA, *program, cluster.address, cluster.prefix, self.worker.data_dir, *settings]


def common_ground(outputs, marked):
    """What both publish. They spell DOIs differently, so sources go unnamed.

    The peer reads no markers, so sides are compared only in the threads that have had none.
    """
    facts = Counter()
    for (thread, source), row in table_of(outputs).items():
        if source:
            facts[thread, row["comments"], thread in marked or (row["supporting"], row["opposing"])] += 1
        elif row["comments"]:
            facts[thread, row["comments"], row["participants"], row["sources"], "totals"] += 1
            for group, tally in () if thread in marked else {None: row, **row["groups"]}.items():
                facts[thread, group, tally["net"], tally["status"], *sorted(tally["voices"].items())] += 1
    return facts


async def run_round(address, folder):
    async with (
        running("ayes", address, folder) as ayes,
        running("streams", address, folder, Streams) as streams,
    ):
        order, cpu, results, workload = [ayes, streams], Counter(), [], Workload()
        for turn in range(WARM_UP_TURNS + TURNS):
            events = list(islice(workload, TURN))
            for contender in order:
                effort = await contender.work_through(events, TURN)
                cpu[contender.name] += effort.cpu_seconds if turn >= WARM_UP_TURNS else 0
            order.reverse()
        rates = {name: TURNS * TURN / seconds for name, seconds in cpu.items()}
        for contender in order:
            results.append(common_ground(outputs := await published(contender.cluster), workload.marked))
            rate, peak = rates[contender.name], contender.peak_megabytes()
            print(f"{contender.name:8} {rate:7,.0f} per CPU second {peak:5,.0f} MB {len(outputs):8,} outputs")
        memory = ayes.peak_megabytes() / streams.peak_megabytes()
    if results[0] != results[1]:
        raise SystemExit("The results of Ayes and Kafka Streams differ")
    print(
        f"Equal results, with the sides of the {THREADS - len(workload.marked):,} threads that had no marker"
    )
    return rates["ayes"] / rates["streams"], memory


async def measure(address, folder):
    subprocess.run(["mvn", "--batch-mode", "--quiet", "compile"], cwd=PEER, check=True)
    speeds, memories = zip(*[await run_round(address, folder) for _ in range(ROUNDS)], strict=True)
    return {"vs_kafka_streams": median(speeds), "memory_vs_kafka_streams": max(memories)}
