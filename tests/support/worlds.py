"""A pytest plugin: the `world` fixture runs a test on the in-memory client, and again on Kafka."""

import asyncio
import secrets

import pytest

from ayes.client import Connection
from tests.support.clients import World
from tests.support.cluster import Cluster


@pytest.fixture(scope="session")
def served(broker, tmp_path_factory):
    """The connection to a worker that tests share, and so must not stop."""
    cluster = Cluster(broker.address, f"t{secrets.token_hex(4)}.", tmp_path_factory.mktemp("served"))
    worker = cluster.worker(session_timeout_seconds=10)
    try:
        asyncio.run(worker.start())
        yield Connection(broker=cluster.address, prefix=cluster.prefix)
    finally:
        worker.kill()


@pytest.fixture(params=["memory", "kafka"])
def place(request):
    return request.getfixturevalue("served") if request.param == "kafka" else None


@pytest.fixture
async def world(place):
    made = World(place)
    yield made
    await made.close()
