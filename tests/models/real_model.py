"""The default model, from Hugging Face, under `ayes up`. Only `make test-models` runs this file."""

import asyncio
import json
import subprocess

from ayes.connectors.models.entailment import DEFAULT_TOPIC_MODEL
from tests.support.broker import free_port
from tests.support.commands import AYES, environment, run_ayes
from tests.support.pages import CHECKOUT

FORUM = CHECKOUT / "docs/examples/town-forum.jsonl"
# Those who oppose, and those who take no side. The rest support.
OPPOSING = {"car-free": {"dev", "jonas"}, "library-fines": {"amara", "ben", "elif", "hugo"}}
ASIDE = {"car-free": {"chloe", "farid", "ines"}, "library-fines": {"dev"}}


async def test_the_example_is_read_rightly_from_a_file_and_alike_on_kafka(cluster, tmp_path):
    # With no time limit, since it may download the model.
    replay = [*AYES, "replay", FORUM, "--model", "default", "--voices", "--json"]
    printed = await asyncio.to_thread(subprocess.check_output, replay, env=environment())
    events = [json.loads(line) for line in printed.splitlines()]
    scores = {each["thread_id"]: each for each in events if each["type"] == "thread.scored"}
    assert [score["status"] for score in scores.values()] == ["consensus_for", "consensus_against"]
    for voice in (each for each in events if each["type"] == "voice"):
        assert voice["author_id"] not in ASIDE[voice["thread_id"]]
        assert (voice["stance"] == "oppose") == (voice["author_id"] in OPPOSING[voice["thread_id"]])

    await cluster.send(*map(json.loads, reversed(FORUM.read_text().splitlines())))  # titles last
    settings = cluster.settings | {"port": free_port(), "data_dir": tmp_path, "model": "default"}
    variables = environment(**{f"AYES_{name.upper()}": str(value) for name, value in settings.items()})
    with subprocess.Popen([*AYES, "up"], env=variables) as up:
        try:
            wanted = {name: score["voices"] for name, score in scores.items()}
            tail = await cluster.tail("scores")
            await tail.until(
                lambda _: {name: each["voices"] for name, each in tail.latest().items()} == wanted
            )
        finally:
            up.terminate()


def test_a_model_of_another_kind_is_refused():
    done = run_ayes("replay", FORUM, "--model", DEFAULT_TOPIC_MODEL)
    assert (done.returncode, "is no entailment model" in done.stderr) == (2, True)
