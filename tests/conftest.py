import os
import secrets
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ayes.local.broker import LocalBroker
from tests.support.broker import RunningBroker, free_port
from tests.support.cluster import Cluster

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.hookimpl(tryfirst=True)  # before -m selects by the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent / "browser" in item.path.parents:
            item.add_marker(pytest.mark.system)


def pytest_configure():
    # A shell's background job ignores SIGINT, and so would every command that a test means to interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """Real Kafka for the whole run. AYES_TEST_BROKER=host:port names one that is already running."""
    if address := os.environ.get("AYES_TEST_BROKER"):
        yield RunningBroker(address)
        return
    local = LocalBroker(tmp_path_factory.mktemp("kafka"), free_port())
    local.start()
    yield local
    local.kill()
    shutil.rmtree(local.data_dir / "log")


@pytest.fixture
def prefix():
    """Keeps a test's topics and groups apart from all others on the broker."""
    return f"t{secrets.token_hex(4)}."


@pytest.fixture(scope="session")
def shared():
    """Data that is kept beside the checkout, not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture
async def cluster(broker, prefix, tmp_path):
    """Workers and topics of this test's own. The workers' logs are shown if it fails."""
    cluster = Cluster(broker.address, prefix, tmp_path)
    yield cluster
    await cluster.close()
    for worker in cluster.workers:
        if worker.process:
            print(f"--- {worker.log_file}\n{worker.log[-4000:]}")
