"""python -m benchmarks --quick | PART ...

Runs on a Kafka of its own. The last line is JSON, and the exit status is 1 if a part fails or misses a bound.
"""

import argparse
import json
import logging
import sys
import tempfile
import time
import traceback
from pathlib import Path

import uvloop

from ayes.local.broker import LocalBroker
from benchmarks import (
    commands,
    dashboard,
    deadlines,
    export,
    failover,
    forms,
    gate_lists,
    gates,
    latency,
    processes,
    purge,
    race,
    reads,
    scale,
    stalls,
    thread_size,
    throughput,
    votes,
)
from tests.support.broker import free_port

PARTS = {
    "race": race.measure,
    "throughput": lambda address, folder: throughput.measure(address, folder, 100_000, 10_000, rounds=3),
    "forms": forms.measure,
    "commands": commands.measure,
    "latency": latency.measure,
    "thread-size": lambda address, folder: thread_size.measure(folder),
    "votes": votes.measure_cost,
    "processes": processes.measure,
    "gates": gates.measure,
    "gate-lists": gate_lists.measure,
    "indexes": votes.measure_indexes,
    "deadlines": deadlines.measure,
    "open-votes": deadlines.measure_votes,
    "stalls": stalls.measure,
    "purge": purge.measure,
    "export": export.measure,
    "failover": failover.measure,
    "reads": reads.measure,
    "dashboard": dashboard.measure,
    "scale": scale.measure,
}
QUICK = {
    "throughput": lambda address, folder: throughput.measure(address, folder, 50_000, 5_000, rounds=1),
    "release": votes.measure_plain_cost,
}

AT_LEAST = {
    "vs_kafka_streams": 1.1,
    "throughput_vs_waiting_gates": 0.9,
    "throughput_with_page": 0.95,
    "vs_quix": 3,
    "vs_stock_faust": 15,
    "throughput_kept": 0.85,
    "recovery_vs_processing": 3,
}
AT_MOST = {
    "memory_vs_kafka_streams": 0.5,
    "p99_vs_relay": 2,
    "peak_megabytes": 550,
    "huge_vs_small_thread": 1.5,
    "gate_p99_ms": 250,
    "gate_p99_ms_behind_sources": 1000,
    "gate_page_p99_ms": 50,
    "gate_page_vs_tenth": 2,
    "first_view_seconds": 1,
    "lateness_vs_few": 2,
    "cost_vs_release": 1.15,
    "vote_cost_vs_release": 1.4,
    "cost_of_four_processes": 1.15,
    "purge_megabytes": 700,
    "export_memory_vs_tenth": 1.1,
    "purge_rebalances": 0,
    "page_p99_ms": 50,
    "page_vs_tenth": 2,
    "longest_stall_seconds": 0.25,
    "frozen_broker_stall_seconds": 15,
    "vote_lateness_vs_few": 2,
    "open_votes_megabytes": 50,
}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    options = parser.parse_args()
    if not (options.quick or options.parts) or set(options.parts) - set(PARTS):
        parser.error(f"name some of these parts: {', '.join(PARTS)}")
    parts = QUICK if options.quick else {name: PARTS[name] for name in options.parts}
    sys.stdout.reconfigure(line_buffering=True)
    logging.getLogger("aiokafka").setLevel(logging.ERROR)  # it warns of each retry on a new topic
    figures, missed = {}, []
    with tempfile.TemporaryDirectory() as scratch, LocalBroker(Path(scratch, "kafka"), free_port()) as broker:
        for name, measure in parts.items():
            print(f"-- {name}")
            began = time.monotonic()
            try:
                with tempfile.TemporaryDirectory() as folder:
                    found = uvloop.run(measure(broker.address, Path(folder)))
            except Exception:  # The other parts still run.
                traceback.print_exc()
                missed.append(name)
            else:
                figures |= found
                print(*(f"{key} {figure:.3f}," for key, figure in found.items()), end=" ")
                print(f"in {time.monotonic() - began:.0f} s")
    missed += [name for name, bound in AT_LEAST.items() if figures.get(name, bound) < bound]
    missed += [name for name, bound in AT_MOST.items() if figures.get(name, bound) > bound]
    if missed:
        print("Missed:", ", ".join(missed))
    print(json.dumps({name: round(figure, 2) for name, figure in figures.items()}))
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
