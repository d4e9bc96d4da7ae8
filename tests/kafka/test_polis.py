"""A Polis export through real Kafka."""

import asyncio

from tests.support.commands import run_ayes
from tests.support.files import POLIS, POLIS_VOICES


async def test_every_statement_of_two_conversations_ends_with_its_tally(cluster):
    await cluster.start_worker()
    expected = {}
    for name in ("parks", "buses"):
        flags = ["--format", "polis", "--conversation", name, "--broker", cluster.address]
        done = await asyncio.to_thread(
            run_ayes, "publish", POLIS / "votes.csv", *flags, "--prefix", cluster.prefix
        )
        assert (done.returncode, done.stderr) == (0, "")
        expected |= {f"{name}/{statement}": voices for statement, voices in POLIS_VOICES.items()}
    await cluster.caught_up()

    scores = (await cluster.read("scores")).latest()
    assert {thread: score["voices"] for thread, score in scores.items()} == expected
    assert (await cluster.read("dead-letters")).records == []
