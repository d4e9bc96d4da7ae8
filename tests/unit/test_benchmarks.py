"""The benchmarks are too slow for the tests, but a change that breaks one must not go unseen."""

import importlib
import pkgutil
from itertools import islice

import pytest

import benchmarks
from benchmarks.throughput import expected_table, table_of
from benchmarks.workload import Workload


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(benchmarks.__path__)])
def test_a_benchmark_can_be_imported(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__


def test_the_peers_core_gives_the_results_of_ayes(monkeypatch):
    for name in ("BROKER", "PREFIX", "DATA_DIR", "PARTITIONS", "SESSION_TIMEOUT_SECONDS"):
        monkeypatch.setenv(f"AYES_{name}", "1")
    core, rows, outputs = importlib.import_module("benchmarks.peers.common").Core(), {}, []
    for offset, (_, raw) in enumerate(islice(Workload(), 500)):
        changes = core.handle(raw, offset, rows.get)
        rows |= changes.rows
        outputs += [value for records in changes.outputs.values() for _, value in records]
    assert table_of(outputs) == expected_table(500)
