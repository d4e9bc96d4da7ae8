"""Creates the topics that are missing, and refuses those that would give wrong results."""

from collections.abc import Collection, Iterator, Set
from dataclasses import dataclass, field

from aiokafka import TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from pydantic import Field

from ayes.errors import SetupError
from ayes.kafka.admin import Described, administering, check, describe_topics, has_commits
from ayes.kafka.connection import Connection
from ayes.kafka.replication import default_replicas, risks, safe_config
from ayes.kafka.retry import retrying
from ayes.kafka.rights import Right, lacks
from ayes_schemas import Topic, limits

CHANGELOGS = {Topic.COMMENTS: "threads-changelog", Topic.ECHOES: "gates-changelog"}
# The output that shows whether an input has ever been worked on.
MAIN_OUTPUTS = {Topic.COMMENTS: Topic.SCORES, Topic.ECHOES: Topic.GATES}

BATCH_BYTES = 512 * limits.KIB  # the worker's batches: any larger one is a single record
REPAIR = "Stop all workers, keep their data folders, and run `ayes repair`."
_MAX_BYTES = "max.message.bytes"
_FORBIDDEN = errors.PolicyViolationError.errno, errors.InvalidConfigurationError.errno
_DAY_MS = 24 * 60 * 60 * 1000


def changelog_of(connection: Connection, topic: Topic) -> str:
    """Gives the name of the topic that holds the facts drawn from an input topic."""
    return connection.prefix + CHANGELOGS[topic]


class TopicSettings(Connection):
    partitions: int = Field(
        8, ge=1, le=1024, description="Of every topic. The most workers that can share the load."
    )
    replication: int | None = Field(
        None,
        ge=1,
        description="Of the topics that Ayes creates. Default: the cluster's, raised to 3 if there is room.",
    )


@dataclass(frozen=True)
class Cluster:
    """What the worker needs to know of a Kafka whose topics are in order."""

    id: str
    max_message_bytes: dict[str, int]
    topics: dict[str, Described]
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Inspection:
    """What `inspect_topics` has found."""

    cluster: Cluster  # with the topics that exist
    brokers: int
    missing: set[str]
    faults: list[str]  # each with its fix
    denials: list[str]  # the rights that a worker needs, and this login lacks

    def refuse_faults(self) -> None:
        if faults := self.denials + self.faults:
            raise SetupError(faults[0] + (f" (the first of {len(faults)} faults)" if faults[1:] else ""))


@dataclass(frozen=True)
class _Spec:
    required: dict[str, str]
    least_bytes: int
    defaults: dict[str, str] = field(default_factory=dict)  # which the operator may change


def _specs(connection: Connection) -> dict[str, _Spec]:
    specs = {}
    for topic in Topic:
        required = {"cleanup.policy": "compact" if topic.compacted else "delete"}
        if topic in CHANGELOGS:  # Deadlines go by the broker's clock, which no publisher can set.
            required["message.timestamp.type"] = "LogAppendTime"
        is_large = topic in (Topic.DECISIONS, Topic.GATES, Topic.DEAD_LETTERS)
        specs[connection.topic(topic)] = _Spec(required, limits.RECORD_BYTES if is_large else 1_000_000)
    for topic in CHANGELOGS:
        specs[changelog_of(connection, topic)] = _Spec({"cleanup.policy": "compact"}, limits.RECORD_BYTES)
    return specs


async def inspect_topics(
    admin: AIOKafkaAdminClient, settings: TopicSettings, *, repairing: bool = False
) -> Inspection:
    """Finds what is missing or wrong in the topics, and changes nothing.

    When `repairing`, lost topics and unequal partitions are no faults. Raises SetupError if the login may not
    even describe a topic.
    """
    specs = _specs(settings)
    cluster, topics = await admin.describe_cluster(), await describe_topics(admin, specs, with_rights=True)
    missing, brokers = specs.keys() - topics.keys(), len(cluster["brokers"])
    followed = {name for topic in CHANGELOGS for name in bound_topics(settings, topic)[:2]}
    outputs = topics.keys() - followed - {settings.topic(Topic.DEAD_LETTERS)}

    def lacking(names: Set[str], needed: Right) -> list[str]:
        return [each for name in sorted(names) for each in lacks("topic", name, topics[name].rights, needed)]

    open_ = [name for name in topics if not lacking({name}, Right.DescribeConfigs)]
    configs = await _configs(admin, open_) if open_ else {}
    faults = [fault for name, config in configs.items() for fault in _faults(name, specs[name], config)]
    if not repairing:
        losses = await _losses(admin, settings, topics, missing)
        faults = [*_count_faults(settings.partitions, topics), *faults, *losses]
    denials = lacking(topics.keys(), Right.Write | Right.DescribeConfigs)
    denials += lacking(topics.keys() & followed, Right.Read)
    # Only the stream and the cleanup read outputs, and results are right without them.
    warnings = [*risks(topics, configs, brokers), *lacking(outputs, Right.Read)]
    sizes = {name: int(config[_MAX_BYTES]) for name, config in configs.items()}
    found = Cluster(cluster["cluster_id"], sizes, topics, warnings)
    return Inspection(found, brokers, missing, faults, denials)


async def ensure_topics(settings: TopicSettings, *, repairing: bool = False) -> Cluster:
    """Creates the missing topics. If one is wrong, it creates none and raises SetupError with the fix."""
    async with administering(settings) as admin:
        found = await inspect_topics(admin, settings, repairing=repairing)
        found.refuse_faults()
        if not (missing := found.missing):
            return found.cluster
        specs, replicas = _specs(settings), settings.replication or await default_replicas(admin)
        await _create(admin, [_new(name, specs[name], settings.partitions, replicas) for name in missing])
        await retrying(lambda: _await_topics(admin, missing))
    return await ensure_topics(settings)  # Another worker may have made some first.


async def _await_topics(admin: AIOKafkaAdminClient, names: Collection[str]) -> None:
    if len(await describe_topics(admin, names)) < len(names):
        raise errors.UnknownTopicOrPartitionError


def bound_topics(connection: Connection, topic: Topic) -> list[str]:
    """Names an input, its changelog and its compacted outputs, of which none may be replaced alone."""
    outputs = [each for each in Topic if each.compacted and topic is Topic.COMMENTS]
    return [connection.topic(topic), changelog_of(connection, topic), *map(connection.topic, outputs)]


async def _losses(
    admin: AIOKafkaAdminClient, settings: TopicSettings, topics: dict[str, Described], missing: Set[str]
) -> list[str]:
    """Gives a fault for each missing topic that workers have used, so that no empty one takes its place."""
    lost = sorted(missing & {name for topic in CHANGELOGS for name in bound_topics(settings, topic)})
    inputs = topics.keys() & map(settings.topic, CHANGELOGS)
    partitions = [TopicPartition(name, number) for name in inputs for number in range(settings.partitions)]
    # Offsets go with their topic. If both inputs are gone, each partition's identity shows the loss.
    if lost and partitions and await has_commits(admin, settings.worker_group, partitions):
        if await describe_topics(admin, lost):  # Another worker has made it, and begun.
            raise errors.UnknownTopicOrPartitionError
        return [f"Topic {name} is gone, though workers have committed offsets. {REPAIR}" for name in lost]
    return []


def _count_faults(wanted: int, topics: dict[str, Described]) -> Iterator[str]:
    counts = {topic.partitions: name for name, topic in reversed(topics.items())}
    if len(counts) > 1:
        most, fewest = max(counts), min(counts)
        yield (
            f"Topic {counts[most]} has {most} partitions and {counts[fewest]} has {fewest}, but all need the "
            f"same number. Stop all workers, run `ayes repair --partitions {most}`, and start them with that."
        )
    elif counts and wanted not in counts:
        [(count, name)] = counts.items()
        yield (
            f"Topic {name} has {count} partitions, not {wanted}. All topics need the same number: "
            f"pass --partitions {count}, or use another --prefix."
        )


async def ensure_table(connection: Connection, name: str, replication: int | None, days: int | None) -> None:
    """Creates and checks a topic of which one partition is used. Raises SetupError.

    The topic is compacted, or else keeps each record for `days`. It is never both: compaction merges
    segments, and old records would then last as long as the newest.
    """
    spec = _Spec({"cleanup.policy": "compact"}, limits.RECORD_BYTES)
    if days:
        expiry = {"retention.ms": str(days * _DAY_MS), "segment.ms": str(_DAY_MS)}
        spec = _Spec({"cleanup.policy": "delete"}, limits.RECORD_BYTES, expiry)
    async with administering(connection) as admin:
        if name not in await admin.list_topics():
            replicas = replication or await default_replicas(admin)
            await _create(admin, [_new(name, spec, 1, replicas)])
        configs = await _configs(admin, [name])
    if fault := next(_faults(name, spec, configs[name]), None):
        raise SetupError(fault)


def _new(name: str, spec: _Spec, partitions: int, replicas: int) -> NewTopic:
    config = {
        _MAX_BYTES: str(limits.RECORD_BYTES),
        "message.timestamp.type": "LogAppendTime",
        **safe_config(replicas),
        **spec.defaults,
        **spec.required,
    }
    if config["cleanup.policy"] == "compact":
        config["max.compaction.lag.ms"] = str(_DAY_MS)  # so that what is purged does not linger
    return NewTopic(name, partitions, replicas, topic_configs=config)


async def _create(admin: AIOKafkaAdminClient, topics: list[NewTopic]) -> None:
    for name, code, message in (await admin.create_topics(topics)).topic_errors:
        [topic] = (each for each in topics if each.name == name)
        if code in _FORBIDDEN and topic.topic_configs.keys() & (safe := safe_config(0).keys()):
            # A managed service may keep these to itself. If its values are weak, there is a warning.
            topic.topic_configs = {
                key: value for key, value in topic.topic_configs.items() if key not in safe
            }
            await _create(admin, [topic])
        elif code != errors.TopicAlreadyExistsError.errno:  # another worker was quicker
            is_denied = code == errors.TopicAuthorizationFailedError.errno
            check(code, f"Cannot create topic {name}: {'this login lacks Create' if is_denied else message}")


async def _configs(admin: AIOKafkaAdminClient, names: list[str]) -> dict[str, dict[str, str]]:
    configs = {}
    for response in await admin.describe_configs(
        [ConfigResource(ConfigResourceType.TOPIC, n) for n in names]
    ):
        for code, message, _, name, entries in response.resources:
            check(code, f"Cannot read the settings of topic {name}: {message}")
            configs[name] = {entry[0]: entry[1] for entry in entries}
    return configs


def _faults(name: str, spec: _Spec, config: dict[str, str]) -> Iterator[str]:
    wrong = {setting: value for setting, value in spec.required.items() if config[setting] != value}
    if int(config[_MAX_BYTES]) < spec.least_bytes:
        wrong[_MAX_BYTES] = str(limits.RECORD_BYTES)
    for setting, value in wrong.items():
        yield (
            f"Topic {name} has {setting}={config[setting]}, and needs {value}. Run: kafka-configs.sh "
            f"--bootstrap-server BROKER --alter --topic {name} --add-config {setting}={value}"
        )
