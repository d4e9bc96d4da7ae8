"""Runs Ayes in a scratch folder, plays the sample, and reads what Kafka then holds."""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ayes.client import Client, ThreadDecided
from ayes.errors import AyesError
from ayes.kafka.connection import Connection
from ayes.local.demo import sample, topics
from ayes.local.ports import is_free, spare_port
from ayes.local.stack import KAFKA_PORT, Stack
from ayes.settings import Settings
from ayes_schemas import Topic

TIMEOUT_SECONDS = 90

Events = list[dict[str, Any]]


class Results(NamedTuple):
    """Holds the vote's decision, the latest row of each thread and source, and every event of each gate."""

    decision: dict[str, Any]
    scores: Events
    citations: Events
    gates: Events


@contextmanager
def scratch_stack(connection: Connection, maven_mirror: str | None, usual_ports: bool) -> Iterator[Stack]:
    """Starts an Ayes that leaves nothing behind.

    With `usual_ports`, the user's next command needs no flag to find it.
    """
    with ExitStack() as running:
        folder = Path(running.enter_context(TemporaryDirectory(prefix="ayes-demo-")))
        settings = _settings(connection, folder, usual_ports)
        if "broker" in connection.model_fields_set:
            # On somebody's own Kafka, invented events must stay out of the real topics.
            settings.prefix += f"demo-{secrets.token_hex(4)}."
            asyncio.run(topics.check_reachable(settings))
            running.callback(lambda: asyncio.run(topics.delete_all(settings)))
        stack = running.enter_context(Stack(settings, _port(KAFKA_PORT, usual_ports), maven_mirror))
        stack.await_ready(TIMEOUT_SECONDS)
        yield stack


async def play(settings: Settings) -> Results:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS), Client(settings) as client:
            await client.publish(sample.discussion())
            await sample.play_gates(client)
            decision = await client.decision(sample.PROPOSAL)
            await topics.await_handled(settings, Topic.COMMENTS)
            return await _results(settings, decision)
    except TimeoutError:
        raise AyesError(f"The demo's worker gave no results within {TIMEOUT_SECONDS} seconds.") from None


def _settings(connection: Connection, folder: Path, usual_ports: bool) -> Settings:
    """Returns the default settings, whatever AYES_* says, since the sample is written for those."""
    settings = Settings.model_construct(**connection.model_dump(exclude_unset=True))
    port = _port(settings.port, usual_ports)
    return settings.model_copy(
        update={"data_dir": folder, "port": port, "partitions": 2, "log_level": "error"}
    )


def _port(usual: int, wanted: bool) -> int:
    return usual if wanted and is_free(usual) else spare_port()


async def _results(settings: Settings, decision: ThreadDecided) -> Results:
    scores = {score["thread_id"]: score for score in await topics.read_all(settings, Topic.SCORES)}
    rows = {
        (row["thread_id"], row["source"]): row for row in await topics.read_all(settings, Topic.CITATIONS)
    }
    steps = {step["id"]: step for step in await topics.read_all(settings, Topic.GATES)}
    return Results(
        decision.model_dump(mode="json"),
        [scores[thread] for thread in sorted(scores)],
        [rows[key] for key in sorted(rows) if rows[key]["comments"]],
        sorted(steps.values(), key=lambda step: step["gate_id"]),
    )
