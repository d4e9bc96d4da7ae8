"""A thread's record, from one deployment to a recount and to another deployment."""

import asyncio

import orjson

from tests.support.cluster import Cluster, until
from tests.support.commands import run_ayes
from tests.support.http import call, comment, items, read
from tests.support.votes import closing, ruling, terms

THREADS = ("t", "no vote", "deleted")


def timeless(event):
    return event | {"revision": 0, "rule_in_words": None}  # Only the route puts the rule into words.


async def results(worker):
    scores = [await read(worker, "/v1/threads/{id}", name) for name in THREADS]
    parts = [await items(worker, f"/v1/threads/{{id}}/{part}", "t") for part in ("decisions", "citations")]
    return [[timeless(event) for event in events] for events in (scores, *parts)]


async def test_an_export_gives_the_same_results_in_a_replay_and_elsewhere(cluster, broker, prefix, tmp_path):
    worker = await cluster.start_worker()

    async def decided(number):
        await until(lambda: decisions(number))

    async def decisions(number):
        return len((await call(worker, "/v1/threads/{id}/decisions", "t")).body.get("items", ())) == number

    crowd = [comment("t", n, None, body="+1, see RFC 9110", created_at=1000) for n in range(1, 1200)]
    veto = comment("t", 0, "block", created_at=1000)
    await cluster.send(terms(rule={"veto": "block"}, by="mira"), veto, *crowd, closing(by="mira"))
    await decided(1)
    again = comment("t", 2000, None, body="Fine by me", created_at=3000)
    gone = {"type": "comment.deleted", "thread_id": "t", "comment_id": veto["comment_id"]}
    await cluster.send(
        gone, terms(2, opens_at=2000), again, ruling(again["comment_id"], "support", 3001), closing()
    )
    await cluster.send(comment("no vote", 0), {"type": "thread.deleted", "thread_id": "deleted"})
    await decided(2)
    await cluster.caught_up()
    original = await results(worker)
    assert [decision["result"] for decision in original[1]] == ["failed", "passed"]

    exported = await asyncio.to_thread(run_ayes, "export", "--url", worker.url)
    assert (exported.returncode, "RFC" in exported.stdout) == (0, False)
    (record := tmp_path / "record.jsonl").write_text(exported.stdout)
    replayed = await asyncio.to_thread(run_ayes, "replay", "--json", str(record))
    events = map(orjson.loads, replayed.stdout.splitlines())
    assert [timeless(event) for event in events if event["type"] == "thread.decided"] == original[1]
    unknown = await asyncio.to_thread(run_ayes, "export", "nothing", "--url", worker.url)
    assert (unknown.returncode, unknown.stderr) == (1, "ayes: No thread has the id nothing.\n")

    (folder := tmp_path / "elsewhere").mkdir()
    elsewhere = Cluster(broker.address, f"{prefix}elsewhere.", folder)
    try:
        heir = await elsewhere.start_worker()
        published = await asyncio.to_thread(run_ayes, "publish", str(record), "--broker", heir.url)
        assert published.returncode == 0
        await elsewhere.caught_up()
        assert (await results(heir), (await elsewhere.read("dead-letters")).records) == (original, [])
    finally:
        await elsewhere.close()
