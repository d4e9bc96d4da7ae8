"""What an earlier release stored opens whole in this one. The earlier workers come from git's history."""

import json
import random
import time

import pytest

from ayes.admin.repair import repair
from ayes.kafka.topics import TopicSettings
from ayes.runtime.folders import LAYOUT_VERSION
from tests.support import accidents
from tests.support.gate_topics import decided, history
from tests.support.gates import ROSTER, echoes, opening, story
from tests.support.http import items, read
from tests.support.releases import LAST_RELEASE, RELEASES, is_within, unpack_release
from tests.support.threads import comment, final_results, random_events, recompute
from tests.support.votes import closing, terms

pytestmark = pytest.mark.system


# Each would now be read otherwise, or is counted by a stored list.
OPEN_VOTES = {
    "no list": {"rule": "apache-release"},
    "an empty list": {"rule": "majority", "voters": []},
    "on hold": {"rule": "majority", "draft": "rc1", "closes_at": 2000, "hold": True},
    "listed": {"rule": "apache-release", "voters": [0, 1, 7]},
}
# An open gate now hides its readings. Its pass shows that they were kept.
NOT_SHOWN = ("ignored_fields", "reading", "sealed")
FROM_EITHER = pytest.mark.parametrize("is_wiped", [False, True], ids=["from its folder", "from Kafka alone"])


async def start_release(cluster, commit, folder, monkeypatch):
    """Gives a worker that runs that release until it is started again."""
    with monkeypatch.context() as earlier:
        earlier.setenv("PYTHONPATH", unpack_release(commit, folder))
        return await cluster.start_worker()


async def answer(worker, path):
    """An earlier release need not fit today's OpenAPI document, so this does not hold it to that."""
    status, text = await worker.get(f"/v1/{path}")
    assert status == 200, text
    return json.loads(text, object_hook=lambda part: {n: v for n, v in part.items() if n not in NOT_SHOWN})


@FROM_EITHER
@pytest.mark.parametrize("layout", range(min(RELEASES), LAYOUT_VERSION))
async def test_a_worker_goes_on_from_an_earlier_releases_data(
    cluster, layout, is_wiped, tmp_path, monkeypatch
):
    events = random_events(random.Random(layout), 1500, threads=3)
    worker = await start_release(cluster, RELEASES[layout], tmp_path, monkeypatch)
    await cluster.send(*events[:1000], {"type": "thread.deleted", "thread_id": "gone"})
    # A repeat must leave each as that release read it. The first did not know the second marker.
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
        paths = "threads", "threads/t0/voices", "threads/t0/citations", "gates/g", "gates/over"
        return [await answer(worker, path) for path in paths]

    before = await everything()
    assert await worker.stop() == 0
    [old_rows] = worker.data_dir.glob(f"v{layout}/{cluster.prefix}*")
    (another_clusters := old_rows.with_name("another")).mkdir()
    if is_wiped:
        worker.wipe()
    await worker.start()

    assert is_within(before, await everything())
    assert (old_rows.exists(), another_clusters.exists()) == (False, not is_wiped)
    await cluster.send(*events[1000:], comment(1, thread_id="gone"), *echoes(ROSTER[2:]))
    await cluster.send(*spoken, terms(1, "text", rule="majority"), closing("text"))
    assert story(history(await decided(cluster, "g"))) == [0, "pass"]
    await results(worker, "text")
    await cluster.caught_up()
    scores, rows = final_results(
        (await cluster.read("scores")).events + (await cluster.read("citations")).events
    )
    assert [scores.pop(name)["status"] for name in ("gone", "cited")] == ["deleted"] * 2
    vote = scores.pop("text")["vote"]
    assert (vote["result"], vote["binding"]["support"]) == ("passed", 20 if layout == 2 else 40)
    assert (scores, rows) == recompute(events)
    tombstone = (b'["cited","rfc:1"]', None)
    await (await cluster.tail("citations")).until(
        lambda tail: tombstone in [(r.key, r.value) for r in tail.records]
    )


async def votes_of_the_last_release(cluster):
    """Gives the record of the decided one. Each of the others has three supporters."""
    await cluster.send(terms(1, "decided", rule="majority", voters=[1, 2]), comment(1, thread_id="decided"))
    await cluster.send(closing("decided"))
    for name, fields in OPEN_VOTES.items():
        await cluster.send(terms(1, name, **fields), *(comment(n, thread_id=name) for n in range(3)))
    await cluster.caught_up()
    [record] = [r for r in (await cluster.read("decisions")).records if b'"thread.decided"' in r.value]
    return record


async def results(worker, *names):
    found = [
        await read(worker, "/v1/threads/{id}", n, when=lambda s: s["vote"] and s["vote"]["result"])
        for n in names
    ]
    return [score["vote"]["result"] for score in found]


@FROM_EITHER
async def test_a_stored_vote_keeps_its_meaning(cluster, is_wiped, tmp_path, monkeypatch):
    worker = await start_release(cluster, LAST_RELEASE, tmp_path, monkeypatch)
    decision = await votes_of_the_last_release(cluster)
    await cluster.send(
        terms(1, "due", rule="apache-code", closes_at=(closes_at := int(time.time()) + 20)),
        *(comment(n, thread_id="due") for n in range(3)),
    )
    await cluster.caught_up()
    before = (await answer(worker, "threads"))["items"]
    worker.kill()
    assert time.time() < closes_at, "the earlier release may have decided it"
    if is_wiped:
        worker.wipe()
    await worker.start()

    assert await results(worker, "due") == ["passed"]
    after = {score["thread_id"]: score for score in await items(worker, "/v1/threads")}
    assert is_within(
        *zip(*((s, after[s["thread_id"]]) for s in before if s["thread_id"] != "due"), strict=True)
    )
    refresh = {"type": "thread.refresh", "thread_id": "decided", "decision": True}
    await cluster.send(comment(2, stance="oppose", thread_id="decided"), refresh, *map(closing, OPEN_VOTES))
    assert await results(worker, *OPEN_VOTES) == ["passed", "passed", "passed", "failed"]
    await cluster.caught_up()
    assert await copies_of(decision, cluster) == [decision.value] * 2


async def test_a_repair_goes_by_kafka_and_leaves_an_earlier_releases_store_aside(
    cluster, tmp_path, monkeypatch
):
    worker = await start_release(cluster, LAST_RELEASE, tmp_path, monkeypatch)
    decision = await votes_of_the_last_release(cluster)
    assert await worker.stop() == 0
    await accidents.recreate(cluster, *accidents.CHANGELOGS)

    said = []
    await repair(TopicSettings(broker=cluster.address, prefix=cluster.prefix), [worker.data_dir], said.append)
    assert any("another release" in line for line in said)
    await worker.start()
    await cluster.send(closing("listed"))
    assert await results(worker, "decided", "listed") == ["passed", "failed"]
    assert set(await copies_of(decision, cluster)) == {decision.value}


async def copies_of(decision, cluster):
    records = (await cluster.read("decisions")).records
    return [r.value for r in records if r.key == decision.key and b'"thread.decided"' in r.value]
