"""One `ayes up` with four targets, whose notifier is killed on the way."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from unittest.mock import patch

import aiohttp
import psutil
import pytest
from aiohttp import web
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from ayes.cli import main
from ayes.connectors.github.status_comment import NO_VOTE
from ayes.kafka.retry import retrying
from tests.support.broker import free_port
from tests.support.cluster import until
from tests.support.commands import AYES, alive, environment
from tests.support.github import TOKEN, GitHub
from tests.support.receivers import SECRET, Hook, serving

PULL = "acme/site#7"
DECIDED = [("thread.decided", PULL), ("gate.decided", PULL)]


def terms(version, **fields):
    return {"type": "thread.updated", "thread_id": PULL, "version": version, **fields}


def approval(author, draft, number):
    comment = {"comment_id": number, "author_id": author, "created_at": number}
    return {"thread_id": PULL, "stance": "support", "draft": draft, **comment}


def kinds(events):
    return [(event["type"], event.get("gate_id") or event["thread_id"]) for event in events]


def refuse(_):
    return web.Response(status=503)


def accept(_):
    return web.Response()


@contextmanager
def ayes_up(output, variables):
    with (
        output.open("w") as file,
        psutil.Popen(
            [*AYES, "up"], env=environment(**variables), stdout=file, stderr=subprocess.STDOUT
        ) as up,
    ):
        try:
            yield up
        finally:
            if up.poll() is None:
                up.kill()
            print(output.read_text(), file=sys.stderr)


@pytest.mark.long
async def test_targets_hear_of_a_vote_through_a_kill_and_a_dead_one_is_sent_to_again(
    cluster, tmp_path, capsys
):
    async with (
        serving(Hook()) as steady,
        serving(Hook(refuse)) as late,
        serving(Hook(refuse)) as dead,
        serving(GitHub()) as github,
    ):
        targets = {
            "STEADY": {"URL": steady.url, "SECRET": SECRET},
            "LATE": {"URL": late.url, "SECRET": SECRET},
            "DEAD": {"URL": f"{dead.url}/hunter2", "SECRET": SECRET, "GIVE_UP_SECONDS": 0}
            | {"EVENTS": "thread.decided,gate.decided"},
            "PULLS": {"KIND": "github", "URL": github.url, "TOKEN": TOKEN, "REPOSITORIES": "acme/site"}
            | {"MERGE_SECONDS": 0.1, "READ_VOTES": False},
        }
        settings = cluster.settings | {"port": free_port(), "data_dir": tmp_path, "read_token": "hunter2"}
        settings["metrics_port"] = free_port()
        for name, fields in targets.items():
            settings |= {f"notify__{name}__{field}": value for field, value in fields.items()}
        variables = {f"AYES_{name.upper()}": str(value) for name, value in settings.items()}
        output = tmp_path / "output"

        async def shows(words):
            await until(lambda: any(words in body for body in github.own))

        async def command(*flags):
            """In this process, which saves a start for each."""
            with (
                pytest.raises(SystemExit) as ended,
                patch.dict(os.environ, environment(**variables), clear=True),
            ):
                await asyncio.to_thread(main, ["notify", "--json", *flags])
            out, err = capsys.readouterr()
            assert "hunter2" not in out + err
            return ended.value.code, [json.loads(line) for line in out.splitlines()]

        async def positions_are_saved():
            groups = [
                f"{name}.{topic}" for name in ("steady", "late", "dead") for topic in ("decisions", "gates")
            ]
            names = [f"{cluster.prefix}notify.{group}" for group in (*groups, "pulls.scores")]
            return all(
                [len(await retrying(partial(admin.list_consumer_group_offsets, name))) == 2 for name in names]
            )

        admin = await cluster.admin()
        with ayes_up(output, variables) as up:
            await until(lambda: "Notifying dead, late, pulls, steady." in output.read_text())
            await cluster.send(
                terms(1, rule="review", draft="aaa", voters=["ann", "@bo"]), approval("ann", "aaa", 1)
            )
            await shows("passing")
            await cluster.send(terms(2, draft="bbb"))
            await shows("1 for another draft: ann")
            await until(lambda: len(steady.accepted) == 3 and len(late.tried) >= 2)
            assert {event["id"] for event in late.tried} == {steady.accepted[0]["id"]}

            await until(positions_are_saved)
            next(child for child in alive(up.children()) if "notify" in child.cmdline()).kill()
            await cluster.send(
                approval("@bo", "bbb", 2),
                {"type": "thread.closed", "thread_id": PULL},
                {"type": "gate.cancelled", "gate_id": PULL},
            )
            late.answer = accept
            await shows("passed when it was closed")
            assert len(github.own) == 1

            published = (await cluster.read("decisions")).events
            for hook in (steady, late):
                await until(lambda hook=hook: set(DECIDED) <= set(kinds(hook.accepted)))
                firsts = {event.pop("webhook-id"): event for event in hook.accepted}.values()
                assert [event for event in firsts if "gate_id" not in event] == published
                assert len(firsts) == len(published) + 1

            await cluster.send({"type": "thread.deleted", "thread_id": PULL})
            await shows(NO_VOTE)
            await until(lambda: output.read_text().count("Gave up") == 2)
            async with aiohttp.request(
                "GET", f"http://127.0.0.1:{settings['metrics_port']}/metrics"
            ) as answer:
                counts = await answer.text()
            for outcome, target, count in (
                ("given_up", "dead", 2),
                ("failed", "dead", 4),
                ("failed", "steady", 0),
            ):
                assert f'ayes_notify_tries_total{{outcome="{outcome}",target="{target}"}} {count}.0' in counts
            children = up.children()
            up.terminate()
            assert await asyncio.to_thread(up.wait, 60) == 0
            assert not alive(children)
        assert "The notifier stopped with signal 9" in output.read_text()
        assert not any(word in output.read_text() for word in ("hunter2", SECRET, "Traceback"))

        _, listed = await command("--undelivered")
        assert sorted(kinds(entry["event"] for entry in listed)) == sorted(DECIDED)
        assert {(entry["target"], entry["reason"]) for entry in listed} == {("dead", "answered 503")}
        assert {entry["id"] for entry in listed} == {event["webhook-id"] for event in dead.tried}
        assert await command("--resend") == (1, [{"sent": 0, "failed": 2}])
        dead.answer = accept
        assert await command("--resend", "--id", listed[0]["id"]) == (0, [{"sent": 1, "failed": 0}])
        assert dead.accepted == [listed[0]["event"] | {"webhook-id": listed[0]["id"]}]
        assert await command("--discard", "--target", "dead") == (0, [{"discarded": 1}])
        assert await command("--undelivered") == (0, [])

        asked = ConfigResource(ConfigResourceType.TOPIC, f"{cluster.prefix}undelivered")
        kept = dict(entry[:2] for entry in (await admin.describe_configs([asked]))[0].resources[0][4])
        assert kept["cleanup.policy"] == "delete"
        assert timedelta(milliseconds=int(kept["retention.ms"]) + int(kept["segment.ms"])) == timedelta(
            days=15
        )
