"""Events per CPU second, for Ayes and its peers on the same events."""

from itertools import islice
from statistics import median

import orjson
from aiokafka import AIOKafkaConsumer

from ayes.core.rules import Rules
from ayes.core.simulation import Simulation
from ayes_schemas.decoding import decode_comment
from benchmarks.contender import WARM_UP, running
from benchmarks.workload import Workload


def table_of(outputs):
    """The last word on each thread and live citation row. Revisions differ with the partitioning."""
    table = {}
    for value in outputs:
        event = orjson.loads(value)
        del event["revision"]
        table[event["thread_id"], event.get("source")] = event
    return {key: row for key, row in table.items() if key[0] != WARM_UP and (row["comments"] or not key[1])}


def expected_table(count):
    simulation = Simulation(Rules())
    for _, raw in islice(Workload(), count):
        simulation.feed(decode_comment(raw))
    return table_of(value for topic, value in simulation.flush() if topic.compacted)


async def published(cluster):
    partitions = cluster.partitions("scores") + cluster.partitions("citations")
    values = []
    async with AIOKafkaConsumer(bootstrap_servers=cluster.address, auto_offset_reset="earliest") as consumer:
        consumer.assign(partitions)
        total = sum((await consumer.end_offsets(partitions)).values())
        while len(values) < total:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                values += [record.value for record in records]
    return values


async def measure(address, folder, events, faust_events, rounds):
    """Stock Faust gets only the first events, for time's sake. Less state can only favour it."""
    counts = {"ayes": events, "quix": events, "stock_faust": faust_events, "floor": events}
    expected = {count: expected_table(count) for count in set(counts.values())}
    rates = {name: [] for name in counts}
    for _ in range(rounds):
        for name, count in counts.items():
            async with running(name, address, folder) as contender:
                effort = await contender.work_through(Workload(), count)
                outputs = await published(contender.cluster)
            if name != "floor" and table_of(outputs) != expected[count]:
                raise SystemExit(f"The results of {name} differ from the core's own")
            rates[name].append(effort.rate)
            print(
                f"{name:12} {count:>9,} events {effort.rate:>9,.0f} per CPU second {len(outputs):>9,} outputs"
            )
    ayes = median(rates["ayes"])
    return {
        "events_per_cpu_second": ayes,
        "vs_quix": ayes / median(rates["quix"]),
        "vs_stock_faust": ayes / median(rates["stock_faust"]),
        "of_floor": ayes / median(rates["floor"]),
    }
