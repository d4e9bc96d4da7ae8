import os
import secrets
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.broker import RunningBroker, scratch_broker
from tests.support.cluster import Cluster

UNIT = Path(__file__).parent / "unit"

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.hookimpl(tryfirst=True)  # before -m selects by the marks, and xdist reads the groups
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent / "browser" in item.path.parents:
            item.add_marker(pytest.mark.system)
        if _shares_a_fixture(item):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    if "PYTEST_XDIST_WORKER" in os.environ:
        items.sort(key=_place_in_queue)


def _shares_a_fixture(item):
    """Such tests stay in one process, or each process would build the module's fixture again."""
    return any(found[-1].scope == "module" for found in item._fixtureinfo.name2fixturedefs.values())


def _place_in_queue(item):
    """The longest first, so that no process is still on one when the others are done."""
    return not item.get_closest_marker("long"), item.path.is_relative_to(UNIT)


@pytest.hookimpl(wrapper=True)
def pytest_sessionstart(session):
    """The processes of a parallel run share one broker, which starts while they collect."""
    config = session.config
    is_unit = all(Path(given).resolve().is_relative_to(UNIT) for given in config.args)
    if is_unit or not config.pluginmanager.has_plugin("dsession") or os.environ.get("AYES_TEST_BROKER"):
        return (yield)
    cleanup = ExitStack()
    config.add_cleanup(cleanup.close)
    local = cleanup.enter_context(scratch_broker())
    os.environ["AYES_TEST_BROKER"] = local.address
    yield
    return local.start()


def pytest_configure():
    # A shell's background job ignores SIGINT, and so would every command that a test means to interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def broker():
    """Real Kafka for the whole run. AYES_TEST_BROKER=host:port names one that is already running."""
    if address := os.environ.get("AYES_TEST_BROKER"):
        yield RunningBroker(address)
        return
    with scratch_broker() as local:
        local.start()
        yield local


@pytest.fixture
def prefix():
    """Keeps a test's topics and groups apart from all others on the broker."""
    return f"t{secrets.token_hex(4)}."


@pytest.fixture
async def cluster(broker, prefix, tmp_path):
    """Workers and topics of this test's own. The workers' logs are shown if it fails."""
    cluster = Cluster(broker.address, prefix, tmp_path)
    yield cluster
    await cluster.close()
    for worker in cluster.workers:
        if worker.process:
            print(f"--- {worker.log_file}\n{worker.log[-4000:]}")
