"""The configuration of one small Kafka node."""

import json
from collections.abc import Mapping

from ayes.local.ports import LOOPBACK

# Relative to the data folder: Kafka would split an absolute path at any comma in it.
LOG_DIR = "log"

JAVA_OPTIONS = (
    "-Xmx768m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # Starts sooner, and leaves the cores to the worker.
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "--enable-native-access=ALL-UNNAMED",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSS",
)

ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "log.dirs": LOG_DIR,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "2",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "2",
    "share.coordinator.state.topic.replication.factor": "1",
    "share.coordinator.state.topic.min.isr": "1",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "4000",  # A start after a crash waits this long for the dead node.
    "log.cleaner.dedupe.buffer.size": str(16 * 1024 * 1024),
}


def server_properties(port: int, controller_port: int, extra: Mapping[str, str]) -> str:
    """Returns the text of server.properties.

    Listeners in `extra` are added, and its other settings override.
    """
    plain, controller = f"PLAINTEXT://{LOOPBACK}:{port}", f"{LOOPBACK}:{controller_port}"
    properties = ONE_NODE | {"controller.quorum.voters": f"1@{controller}", **extra}
    listeners = [plain, *filter(None, [extra.get("listeners")])]
    properties["listeners"] = ",".join([*listeners, f"CONTROLLER://{controller}"])
    properties["advertised.listeners"] = ",".join(listeners)
    return "".join(f"{name}={_escaped(value)}\n" for name, value in properties.items())


def _escaped(value: str) -> str:
    """Escapes a value as JSON does. Java reads the file as Latin-1, and understands those escapes."""
    return json.dumps(value)[1:-1]
