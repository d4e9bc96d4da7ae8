"""A chair runs votes on GitHub and from a terminal, and anyone recounts them."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta

import pytest

from ayes.cli.reading import CommandTransport
from ayes.cli.votes import status_comment_rows
from ayes.client.client import transport_to
from ayes.connectors.notify.notifier import Notifier
from ayes.connectors.notify.targets import read_targets
from ayes.connectors.notify.undelivered import Undelivered
from ayes.kafka.connection import Connection
from tests.support.chairing import POLICY, configure, hurry
from tests.support.cluster import until
from tests.support.commands import run_ayes
from tests.support.deliveries import signed
from tests.support.github import APP_ID, GitHub
from tests.support.http import call, read
from tests.support.receivers import serving

SECRET = "hub-secret"
TARGET = """
[notify.github]
kind = "github"
url = "{url}"
app_id = {app_id}
private_key = "app.pem"
repositories = ["acme/site"]
merge_seconds = 0
"""


@asynccontextmanager
async def notifying(cluster, worker):
    kafka = Connection(broker=cluster.address, prefix=cluster.prefix)
    reader, sender = CommandTransport(worker.url, None), transport_to(kafka, 30)
    async with Undelivered(kafka, 30) as store:
        await store.create(None)
        running = asyncio.create_task(
            Notifier(read_targets(), store, reader, sender, status_comment_rows).run(kafka, 30)
        )
        try:
            yield
        finally:
            running.cancel()
            with suppress(asyncio.CancelledError):
                await running
            await reader.close()
            await sender.close()
        assert await store.read() == []


@pytest.mark.long
async def test_a_vote_fails_through_an_outage_and_the_second_passes_and_both_are_recounted(
    cluster, tmp_path, monkeypatch
):
    async def say(login, body):
        github.wait(seconds=2)
        assert (
            await call(worker, "/v1/webhooks/github", **signed(github.say(login, body), SECRET))
        ).status == 202

    async def ayes(*arguments, code=0):
        place = {"AYES_BROKER": cluster.address, "AYES_PREFIX": cluster.prefix, "AYES_URL": worker.url}
        done = await asyncio.to_thread(run_ayes, *arguments, AYES_CONFIG=config, **place)
        assert done.returncode == code, done.stderr
        return done.stderr if code else [json.loads(line) for line in done.stdout.splitlines()]

    async def vote():
        return (await read(worker, "/v1/threads/{id}/vote", github.thread))["vote"]

    hurry(monkeypatch)
    async with serving(GitHub(behind=timedelta(days=1))) as github:
        github.teams["@acme/steering"] = ["cy"]
        github.install_app(tmp_path / "app.pem")
        configure(
            monkeypatch,
            tmp_path,
            f'github_secret = "{SECRET}"{POLICY}{TARGET.format(url=github.url, app_id=APP_ID)}',
        )
        worker = await cluster.start_worker(config=(config := str(tmp_path / "ayes.toml")))

        async with notifying(cluster, worker):
            await say("mira", "/ayes vote")
            await until(lambda: github.status == "failure")
            await say("AnnDev", "+1")
            await say("bo", "+1")
            await until(lambda: github.status == "success")

        worker.kill()
        github.say("cy", "-1, this breaks the charter")
        github.wait(hours=2)
        await worker.start()
        await cluster.caught_up()
        assert ((await vote())["passing"], (await vote())["result"]) == (True, None)

        async with notifying(cluster, worker):
            await until(lambda: any("failed at its deadline" in body for body in github.own))
            assert github.status == "failure"
            github.behind = timedelta(minutes=1)
            await say("mira", "/ayes vote: the charter is mended")
            await say("ann-at-work", "+1")
            await say("cy", "That answers my worry.")
            await say("mira", "/ayes rule @cy support: confirmed by mail")
            await until(lambda: github.status == "success")

            closing = asyncio.create_task(ayes("vote", "close", github.thread, "--by", "mira", "--json"))
            await until(lambda: _is_over(vote))
            github.behind = timedelta(seconds=-5)
            [closed] = await closing
            assert (closed["vote"]["number"], closed["vote"]["result"]) == (2, "passed")
            await until(lambda: any("passed" in body for body in github.own))

    assert (len(github.answers), len(github.own), github.status) == (3, 4, "success")
    record = await ayes("export", github.thread)
    assert "the charter is mended" in {event.get("reason") for event in record}
    (tmp_path / "record.jsonl").write_text("\n".join(map(json.dumps, record)))
    configure(monkeypatch, tmp_path, '[people]\nbo = ["ann", "cy"]\n[[votes]]\nrule = "lazy"')
    recounted = [
        e for e in await ayes("replay", tmp_path / "record.jsonl", "--json") if e["type"] == "thread.decided"
    ]
    decided = [e for e in (await cluster.read("decisions")).events if e["type"] == "thread.decided"]
    compared = "result", "cause", "vote", "voices"
    assert [[e[key] for key in compared] for e in recounted] == [
        [e[key] for key in compared] for e in decided
    ]
    assert [e["result"] for e in decided] == ["failed", "passed"]
    assert {v["author_id"]: v["by"] for v in decided[1]["voices"]} == {"ann": None, "cy": "mira"}

    # A platform has numbered this thread's terms, and the chair need not know.
    await cluster.send({"type": "thread.updated", "thread_id": "t", "version": 7, "voters": ["zed"]})
    await cluster.caught_up()
    [view] = await ayes(
        "vote", "open", "t", "--rule", "majority", "--voters", "di,ed", "--duration", "1h", "--json"
    )
    assert view["awaited"] == ["di", "ed"]
    [later] = await ayes("vote", "extend", "t", "2d", "--json")
    ends = [datetime.fromisoformat(each["vote"]["closes_at"]) for each in (view, later)]
    assert ends[1] - ends[0] == timedelta(days=2)
    await cluster.send(
        {"thread_id": "t", "comment_id": "c1", "author_id": "di", "created_at": ends[0].isoformat()}
    )
    await cluster.caught_up()
    [ruled] = await ayes("vote", "rule", "t", "di", "support", "--json")
    assert ruled["vote"]["passing"]
    [ended] = await ayes("vote", "cancel", "t", "--by", "mira", "--reason", "a typo", "--json")
    assert (ended["vote"]["result"], ended["by"], ended["reason"]) == ("cancelled", "mira", "a typo")
    assert "The vote is over" in await ayes("vote", "extend", "t", "1d", code=1)
    assert (await cluster.read("dead-letters")).records == []


async def _is_over(vote):
    """Tells whether the chair's closing has moved the deadline up to now."""
    closes_at = datetime.fromisoformat((await vote())["closes_at"])
    return closes_at <= datetime.now(closes_at.tzinfo)
