"""Runs a worker's checks on every partition, without joining the group or writing anything."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from ayes.core.state.rows import KeyValue
from ayes.errors import SetupError
from ayes.kafka.admin import administering
from ayes.kafka.connection import Connection
from ayes.kafka.consumer import consuming, scan
from ayes.kafka.group import GroupState, partitions_of, read_group_state
from ayes.kafka.retry import retrying
from ayes.kafka.topics import (
    CHANGELOGS,
    MAIN_OUTPUTS,
    Cluster,
    TopicSettings,
    bound_topics,
    changelog_of,
    inspect_topics,
)
from ayes.runtime.checks import Commit, Extent, PartitionChecks
from ayes.runtime.identity import IDENTITY, CommitMetadata, Stopped
from ayes_schemas import Topic


@dataclass
class StoreSummary:
    """As much of a store as the checks read. The default is an empty store."""

    origin: list[str] = field(default_factory=list)
    checkpoint: int = -1
    repairs: int = 0
    identity: bytes | None = None

    def get(self, key: bytes, /) -> bytes | None:
        return self.identity if key == IDENTITY else None

    def scan(self, prefix: bytes, start: bytes = b"", /) -> Iterator[KeyValue]:
        return iter(())


async def faults_of(connection: Connection, partitions: int, timeout: float) -> list[str]:
    """Gives the reasons why a worker with an empty folder would not start, or would stop a partition.

    If Kafka cannot be asked, that is the one reason.
    """
    given = {name: getattr(connection, name) for name in Connection.model_fields}
    settings = TopicSettings(**given, partitions=partitions)
    try:
        async with asyncio.timeout(timeout), administering(settings) as admin:
            found = await retrying(lambda: inspect_topics(admin, settings), report=None)
            return found.faults or await stop_reasons(admin, settings, found.cluster)
    except (SetupError, KafkaError, OSError) as error:
        return [f"The state could not be checked: {str(error) or 'it took too long'}. Run `ayes doctor`."]


async def stop_reasons(
    admin: AIOKafkaAdminClient,
    settings: TopicSettings,
    cluster: Cluster,
    store_of: Callable[[Topic, int], StoreSummary] = lambda topic, number: StoreSummary(),
) -> list[str]:
    """Gives each reason for which a worker would stop partitions, and names those partitions."""
    reasons: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    async with consuming(settings, "ayes-audit") as consumer:
        for topic in CHANGELOGS:
            name, *others = *bound_topics(settings, topic), settings.topic(MAIN_OUTPUTS[topic])
            if not cluster.topics.keys() >= {name, *others}:
                continue
            inputs, rest = (partitions_of(names, settings.partitions) for names in ([name], {*others}))
            state = await read_group_state(admin, consumer, settings.worker_group, inputs, rest)
            checks = PartitionChecks(settings, cluster, topic)
            for tp in inputs:
                try:
                    await _check(settings, checks, state, topic, tp, store_of(topic, tp.partition))
                except Stopped as reason:
                    reasons[name, str(reason)].append(str(tp.partition))
    return [f"{name} stops at partitions {', '.join(where)}: {why}" for (name, why), where in reasons.items()]


async def _check(
    settings: TopicSettings,
    checks: PartitionChecks,
    state: GroupState,
    topic: Topic,
    tp: TopicPartition,
    store: StoreSummary,
) -> None:
    """Runs on one partition the checks of before and after a recovery. Raises Stopped."""

    def extent(name: str) -> Extent:
        return Extent(state.firsts[name, tp.partition], state.ends[name, tp.partition])

    changelog, has_outputs = (
        changelog_of(settings, topic),
        extent(settings.topic(MAIN_OUTPUTS[topic])).end > 0,
    )
    commit = Commit(state.committed(tp), CommitMetadata.read(state.commits[tp].metadata))
    if not store.origin or checks.is_foreign(store, commit):
        store = StoreSummary(checkpoint=(commit.metadata.start if commit.metadata else 0) - 1)
    checks.check_changelog(store, commit, extent(changelog))
    # Without a worker's own commit, only the changelog knows how far the input was read.
    at_least = extent(tp.topic).start if commit.metadata is None and extent(changelog).end else 0
    checks.check_input(max(state.committed(tp), at_least), extent(tp.topic))
    recovered = StoreSummary(checkpoint=extent(changelog).end - 1)
    if recovered.checkpoint >= 0:
        async with aclosing(scan(settings, changelog, tp.partition)) as batches:
            async for batch in batches:
                for fact in (record.value for record in batch if record.key == IDENTITY):
                    recovered.identity = fact
                    with suppress(Stopped):  # A repair may have written a later one.
                        checks.identity(recovered, has_outputs)
                        return  # Topic ids are never reused, so one that fits is the latest.
    checks.identity(recovered, has_outputs)
