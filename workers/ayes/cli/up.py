"""ayes up"""

from typing import Annotated

from cyclopts import Parameter, validators

from ayes.cli.flags import MavenMirror
from ayes.cli.render import plain
from ayes.connectors.notify.targets import read_targets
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
    settings: Annotated[Settings | None, Parameter(name="*")] = None,
) -> None:
    settings = settings or Settings()
    with until_stopped(), Stack(settings, kafka_port, maven_mirror, read_targets()) as stack:
        stack.await_ready()
        announce(stack)
        stack.keep_running()


def announce(stack: Stack) -> None:
    lines = (f"  {name:<10} {plain(address)}" for name, address in stack.addresses().items())
    print("Ayes is up. Ctrl-C stops it.", *lines, sep="\n", flush=True)
