"""The commands that run all of Ayes on this machine: ayes up and ayes demo."""

import asyncio
import sys
from typing import Annotated

from cyclopts import Parameter, validators

from ayes.cli.flags import Kafka, MavenMirror
from ayes.cli.read import ModelFlags
from ayes.cli.render import citation_table, gate_table, output_console, plain, score_table
from ayes.cli.votes import roll_call
from ayes.connectors.notify.targets import read_targets
from ayes.kafka.connection import Connection
from ayes.local.demo.run import play, scratch_stack
from ayes.local.stack import KAFKA_PORT, Stack
from ayes.local.supervisor import until_stopped
from ayes.settings import Settings

KafkaPort = Annotated[
    int,
    Parameter(
        env_var="AYES_KAFKA_PORT",
        show_env_var=False,
        validator=validators.Number(gte=1, lte=65535),
        help="The port of the local Kafka, which runs unless --broker is given.",
    ),
]


def up(
    *,
    kafka_port: KafkaPort = KAFKA_PORT,
    maven_mirror: MavenMirror = None,
    model: ModelFlags | None = None,
    settings: Annotated[Settings | None, Parameter(name="*")] = None,
) -> None:
    settings, model = settings or Settings(), model or ModelFlags()
    model.check()
    reader = model.variables() if model.model else None
    with until_stopped(), Stack(settings, kafka_port, maven_mirror, read_targets(), reader) as stack:
        stack.await_ready()
        announce(stack)
        stack.keep_running()


def announce(stack: Stack) -> None:
    lines = (f"  {name:<10} {plain(address)}" for name, address in stack.addresses().items())
    print("Ayes is up. Ctrl-C stops it.", *lines, sep="\n", flush=True)


def demo(
    *,
    once: Annotated[bool, Parameter(help="End after the results, as it does without a terminal.")] = False,
    maven_mirror: MavenMirror = None,
    connection: Kafka = None,
) -> None:
    connection = connection or Connection()
    stays = not once and sys.stdout.isatty()
    print("Starting Ayes in a scratch folder.", flush=True)
    with until_stopped(), scratch_stack(connection, maven_mirror, usual_ports=stays) as stack:
        print(
            "Playing an invented discussion with a vote, and three gates with four executors.\n", flush=True
        )
        decision, scores, citations, gates = asyncio.run(play(stack.settings))
        output_console().print(
            roll_call(decision), score_table(scores), citation_table(citations), gate_table(gates)
        )
        if stays:
            announce(stack)
            stack.keep_running()
