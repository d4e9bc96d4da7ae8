"""Chooses how many replicas a new topic gets, and warns of settings that could lose acknowledged records."""

from collections.abc import Iterator

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from ayes.kafka.admin import Described

REPLICAS = 3
IN_SYNC, UNCLEAN = "min.insync.replicas", "unclean.leader.election.enable"
_DEFAULT, _OF_OFFSETS = "default.replication.factor", "offsets.topic.replication.factor"


async def default_replicas(admin: AIOKafkaAdminClient) -> int:
    """Gives the cluster's default number of replicas, raised to 3 if the cluster is that large.

    Only the brokers that are up can be counted, so the replication of the offsets topic also tells the
    cluster's size. While too few brokers are up, it raises an error that is worth retrying.
    """
    brokers = (await admin.describe_cluster())["brokers"]
    if not brokers:
        raise errors.NotEnoughReplicasError("no broker is up")
    asked = ConfigResource(ConfigResourceType.BROKER, brokers[0]["node_id"], {_DEFAULT: "", _OF_OFFSETS: ""})
    [response] = await admin.describe_configs([asked])
    # There are no entries for a login that may not read the cluster's settings.
    config = {name: int(value) for name, value, *_ in response.resources[0][-1] if value}
    replicas = max(config.get(_DEFAULT, 1), min(REPLICAS, max(len(brokers), config.get(_OF_OFFSETS, 1))))
    if replicas > len(brokers):
        raise errors.NotEnoughReplicasError(
            f"new topics get {replicas} replicas, and the brokers that are up number {len(brokers)}. "
            "For fewer, pass --replication"
        )
    return replicas


def safe_config(replicas: int) -> dict[str, str]:
    return {IN_SYNC: "2" if replicas >= REPLICAS else "1", UNCLEAN: "false"}


def risks(topics: dict[str, Described], configs: dict[str, dict[str, str]], brokers: int) -> Iterator[str]:
    """Gives a warning for each kind of weak setting, with the topics that have it and the fix."""
    wanted = min(REPLICAS, brokers)
    few = [name for name, topic in topics.items() if topic.replicas < wanted]
    lax = [
        n for n, config in configs.items() if topics[n].replicas >= REPLICAS and config.get(IN_SYNC) == "1"
    ]
    unclean = [name for name, config in configs.items() if config.get(UNCLEAN) == "true"]
    alter = "For each, run: kafka-configs.sh --bootstrap-server BROKER --alter --topic TOPIC --add-config"
    for names, risk, fix in (
        (few, f"Fewer than {wanted} replicas", "Add some with kafka-reassign-partitions.sh."),
        (lax, f"{IN_SYNC}=1", f"{alter} {IN_SYNC}=2"),
        (unclean, f"{UNCLEAN}=true", f"{alter} {UNCLEAN}=false"),
    ):
        if names:
            yield f"{risk} can lose acknowledged records of {', '.join(sorted(names))}. {fix}"
