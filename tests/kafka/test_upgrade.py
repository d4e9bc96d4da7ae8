"""What an earlier release stored opens whole in this one. The earlier workers come from git's history."""

import asyncio
import random
import sys

import pytest

from ayes.runtime.faust.app import LAYOUT_VERSION
from tests.support.commands import environment
from tests.support.deployment import output_of
from tests.support.gate_topics import decided, history
from tests.support.gates import ROSTER, echoes, opening, story
from tests.support.http import items, read
from tests.support.releases import LAST_RELEASE, RELEASES, is_within, unpack_release
from tests.support.threads import comment, final_results, random_events, recompute
from tests.support.votes import closing, terms

pytestmark = pytest.mark.system


@pytest.mark.parametrize("layout", range(1, LAYOUT_VERSION))
async def test_a_worker_goes_on_from_an_earlier_releases_data(cluster, layout, tmp_path, monkeypatch):
    events = random_events(random.Random(layout), 1500, threads=3)
    with monkeypatch.context() as earlier:
        earlier.setenv("PYTHONPATH", unpack_release(RELEASES[layout], tmp_path))
        worker = await cluster.start_worker()
    await cluster.send(*events[:1000], {"type": "thread.deleted", "thread_id": "gone"})
    # A repeat must leave each as that release read it, though this one knows the second marker too.
    spoken = [
        comment(n, stance=None, thread_id="text", body=body) for n, body in enumerate(["+1", "/lgtm"] * 20)
    ]
    await cluster.send(*spoken, comment(1, thread_id="cited", cites=["rfc:1"]))
    await cluster.send({"type": "thread.deleted", "thread_id": "cited"})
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

    assert is_within(before, await everything())
    assert (old_rows.exists(), another_clusters.exists()) == (False, True)
    await cluster.send(*events[1000:], comment(1, thread_id="gone"), *echoes(ROSTER[2:]))
    await cluster.send(*spoken, terms(1, "text", rule="majority"), closing("text"))
    assert story(history(await decided(cluster, "g"))) == [0, "pass"]
    await cluster.caught_up()
    scores, rows = final_results(
        (await cluster.read("scores")).events + (await cluster.read("citations")).events
    )
    assert [scores.pop(name)["status"] for name in ("gone", "cited")] == ["deleted"] * 2
    vote = scores.pop("text")["vote"]
    assert (vote["result"], vote["binding"]["support"]) == ("passed", 20)
    assert (scores, rows) == recompute(events)
    tombstone = (b'["cited","rfc:1"]', None)
    await (await cluster.tail("citations")).until(
        lambda tail: tombstone in [(r.key, r.value) for r in tail.records]
    )


RELEASED_PROGRAM = """
import asyncio, sys
from ayes.client import Client, Connection
import ayes_schemas

assert not hasattr(ayes_schemas, "ThreadUpdated")

async def read(request):
    return {"k": request.plan}

async def main():
    async with Client(Connection(broker=sys.argv[1], prefix=sys.argv[2])) as ayes:
        event = {"thread_id": "t", "comment_id": 2, "author_id": 2, "created_at": 1}
        await ayes.publish(event | {"body": "+1, see RFC 2", "draft": True, "binding": []})
        score = await anext(score async for score in ayes.scores("t") if score.comments == 2)
        row = await anext(row async for row in ayes.citations() if row.comments)
        executor = asyncio.create_task(ayes.serve("a", read))
        verdict = await ayes.open_gate("g", plan="p", executors=["a"], keys=["k"])
        executor.cancel()
        print(score.voices.support, row.source, verdict.route)

asyncio.run(main())
"""


async def test_a_program_on_the_released_client_and_its_commands_work_with_this_worker(cluster, tmp_path):
    worker = await cluster.start_worker()
    await cluster.send(terms(rule="lazy", title="T"), comment(1), closing())
    await cluster.send(
        comment(1, thread_id="gone", cites=["rfc:1"]), {"type": "thread.deleted", "thread_id": "gone"}
    )
    await (await cluster.tail("citations")).until(lambda tail: any(r.value is None for r in tail.records))
    released = environment(PYTHONPATH=unpack_release(LAST_RELEASE, tmp_path))

    def run(*arguments):
        return asyncio.to_thread(output_of, sys.executable, *arguments, env=released)

    assert await run("-c", RELEASED_PROGRAM, cluster.address, cluster.prefix) == "2 rfc:2 pass\n"
    assert "rfc:2" in await run("-m", "ayes", "thread", "t", "--url", worker.url)
