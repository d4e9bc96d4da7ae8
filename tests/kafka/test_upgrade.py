"""What an earlier release stored opens whole in this one. The earlier workers come from git's history."""

import os
import random
import shutil

import pytest

from ayes.runtime.faust.app import LAYOUT_VERSION
from tests.support.deployment import ROOT, output_of, program
from tests.support.gate_topics import decided, history
from tests.support.gates import ROSTER, echoes, opening, story
from tests.support.http import items, read
from tests.support.threads import comment, final_results, random_events, recompute

pytestmark = pytest.mark.system


def last_source_with_layout(layout, folder):
    """Unpacks it, and gives the PYTHONPATH that runs it."""
    change = "-S", f"LAYOUT_VERSION = {layout + 1}"
    commits = output_of(program("git"), "log", "--format=%H", *change, "--", "workers", cwd=ROOT).split()
    assert commits, "Commit the new layout, or run: git fetch --unshallow"
    output_of(program("git"), "archive", "--output", folder / "old.tar.gz", f"{commits[-1]}^", cwd=ROOT)
    shutil.unpack_archive(folder / "old.tar.gz", folder / "old")
    return os.pathsep.join(str(folder / "old" / part) for part in ("workers", "schemas"))


@pytest.mark.parametrize("layout", range(1, LAYOUT_VERSION))
async def test_a_worker_goes_on_from_an_earlier_releases_data(cluster, layout, tmp_path, monkeypatch):
    events = random_events(random.Random(layout), 1500, threads=3)
    with monkeypatch.context() as earlier:
        earlier.setenv("PYTHONPATH", last_source_with_layout(layout, tmp_path))
        worker = await cluster.start_worker()
    await cluster.send(*events[:1000], {"type": "thread.deleted", "thread_id": "gone"})
    await cluster.send(
        opening(timeout_seconds=600), *echoes(ROSTER[:2]), {"gate_id": "over", "type": "gate.cancelled"}
    )
    await cluster.caught_up()

    async def everything():
        rows = [await items(worker, f"/v1/threads/{{id}}/{part}", "t0") for part in ("voices", "citations")]
        gates = [await read(worker, "/v1/gates/{id}", gate_id) for gate_id in ("g", "over")]
        return await items(worker, "/v1/threads"), rows, gates

    before = await everything()
    assert await worker.stop() == 0
    [old_rows] = worker.data_dir.glob(f"v{layout}/{cluster.prefix}*")
    (another_clusters := old_rows.with_name("another")).mkdir()
    await worker.start()

    assert await everything() == before
    assert (old_rows.exists(), another_clusters.exists()) == (False, True)
    await cluster.send(*events[1000:], comment(1, thread_id="gone"), *echoes(ROSTER[2:]))
    assert story(history(await decided(cluster, "g"))) == [0, "pass"]
    await cluster.caught_up()
    scores, rows = final_results(
        (await cluster.read("scores")).events + (await cluster.read("citations")).events
    )
    assert scores.pop("gone")["status"] == "deleted"
    assert (scores, rows) == recompute(events)
