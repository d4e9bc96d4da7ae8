import pytest

from tests.chaos.workers import RiggedWorker


@pytest.fixture
def workers(cluster, tmp_path):
    """Two workers, not yet running, for a cluster of one partition."""
    cluster.settings["partitions"] = 1
    cluster.workers += [RiggedWorker(tmp_path / name, cluster.settings) for name in ("first", "second")]
    return cluster.workers
