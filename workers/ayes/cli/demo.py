"""Runs Ayes in a scratch folder, plays the sample, and shows what Kafka then holds."""

import asyncio
import secrets
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from cyclopts import Parameter

from ayes.cli.render import citation_table, gate_table, output_console, score_table
from ayes.cli.up import MavenMirror, announce
from ayes.client import Client
from ayes.errors import AyesError
from ayes.kafka.connection import Connection
from ayes.local.demo import sample, topics
from ayes.local.ports import is_free, spare_port
from ayes.local.stack import KAFKA_PORT, Stack, until_stopped
from ayes.settings import Settings
from ayes_schemas import Topic

TIMEOUT_SECONDS = 90
OUTPUTS = (Topic.SCORES, Topic.CITATIONS, Topic.GATES)


def demo(
    *,
    once: Annotated[bool, Parameter(help="End after the results, as it does without a terminal.")] = False,
    maven_mirror: MavenMirror = None,
    connection: Annotated[Connection | None, Parameter(name="*")] = None,
) -> None:
    connection = connection or Connection()
    stays = not once and sys.stdout.isatty()
    with until_stopped(), ExitStack() as running:
        folder = Path(running.enter_context(TemporaryDirectory(prefix="ayes-demo-")))
        settings = _settings(connection, folder, stays)
        if "broker" in connection.model_fields_set:
            # On somebody's own Kafka, invented events must stay out of the real topics.
            settings.prefix += f"demo-{secrets.token_hex(4)}."
            asyncio.run(topics.check_reachable(settings))
            running.callback(lambda: asyncio.run(topics.delete_all(settings)))
        print("Starting Ayes in a scratch folder.", flush=True)
        stack = running.enter_context(Stack(settings, _port(KAFKA_PORT, stays), maven_mirror))
        stack.await_ready(TIMEOUT_SECONDS)
        print("Playing an invented discussion, and three gates with four executors.\n", flush=True)
        _show(asyncio.run(_play(stack.settings)))
        if stays:
            announce(stack)
            stack.keep_running()


def _settings(connection: Connection, folder: Path, stays: bool) -> Settings:
    """The defaults, whatever AYES_* says: the sample is written for them."""
    settings = Settings.model_construct(**connection.model_dump(exclude_unset=True))
    return settings.model_copy(
        update={
            "data_dir": folder,
            "port": _port(settings.port, stays),
            "partitions": 2,
            "log_level": "error",
        }
    )


def _port(usual: int, stays: bool) -> int:
    """The usual port spares the user's next command a flag, if there is time for one."""
    return usual if stays and is_free(usual) else spare_port()


async def _play(connection: Settings) -> dict[Topic, list[dict[str, Any]]]:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS), Client(connection) as client:
            await client.publish(sample.discussion())
            await sample.play_gates(client)
            await topics.await_handled(connection, Topic.COMMENTS)
            return {topic: await topics.read_all(connection, topic) for topic in OUTPUTS}
    except TimeoutError:
        raise AyesError(f"The demo's worker gave no results within {TIMEOUT_SECONDS} seconds.") from None


def _show(events: dict[Topic, list[dict[str, Any]]]) -> None:
    scores = {score["thread_id"]: score for score in events[Topic.SCORES]}
    rows = {(row["thread_id"], row["source"]): row for row in events[Topic.CITATIONS]}
    steps = {step["id"]: step for step in events[Topic.GATES]}
    output_console().print(
        score_table(scores[thread] for thread in sorted(scores)),
        citation_table(rows[key] for key in sorted(rows) if rows[key]["comments"]),
        gate_table(sorted(steps.values(), key=lambda step: step["gate_id"])),
    )
