"""Real votes through real Kafka, against the table that Polis itself exported."""

import asyncio

from tests.support.commands import run_ayes
from tests.support.files import CONVERSATIONS, polis_tallies


async def test_every_statement_ends_with_the_tally_that_polis_gives(shared, cluster):
    await cluster.start_worker()
    expected = {}
    for name in CONVERSATIONS:
        folder = shared / "data" / "polis" / name
        flags = ["--format", "polis", "--conversation", name, "--broker", cluster.address]
        done = await asyncio.to_thread(
            run_ayes, "publish", folder / "votes.csv", *flags, "--prefix", cluster.prefix
        )
        assert (done.returncode, done.stderr) == (0, "")
        expected |= {f"{name}/{statement}": voices for statement, voices in polis_tallies(folder).items()}
    await cluster.caught_up()

    scores = (await cluster.read("scores")).latest()
    assert {thread: score["voices"] for thread, score in scores.items()} == expected
    assert sum(sum(voices.values()) for voices in expected.values()) == 57_618
    assert (await cluster.read("dead-letters")).records == []
