"""Puts every partition through a worker's vetting, from outside the group and with no write."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from ayes.core.state.rows import Record
from ayes.errors import SetupError
from ayes.kafka.admin import administering
from ayes.kafka.census import Census, partitions_of, take_census
from ayes.kafka.connection import Connection
from ayes.kafka.consumer import consuming, scan
from ayes.kafka.retry import retrying
from ayes.kafka.topics import CHANGELOGS, Cluster, TopicSettings, bound_topics, changelog_of, inspect_topics
from ayes.runtime.identity import IDENTITY, Stopped, Voucher
from ayes.runtime.vetting import Commit, Extent, Vetting
from ayes_schemas import Topic

_OUTPUTS = {Topic.COMMENTS: Topic.SCORES, Topic.ECHOES: Topic.GATES}


@dataclass
class Outline:
    """As much of a store as vetting reads."""

    origin: list[str] = field(default_factory=list)
    checkpoint: int = -1
    repairs: int = 0
    identity: bytes | None = None

    def get(self, key: bytes, /) -> bytes | None:
        return self.identity if key == IDENTITY else None

    def scan(self, prefix: bytes, start: bytes = b"", /) -> Iterator[Record]:
        return iter(())


async def faults_of(connection: Connection, partitions: int, timeout: float) -> list[str]:
    """Why a worker with an empty folder would not start, or stop a partition. Or why that is unknown."""
    given = {name: getattr(connection, name) for name in Connection.model_fields}
    settings = TopicSettings(**given, partitions=partitions)
    try:
        async with asyncio.timeout(timeout), administering(settings) as admin:
            found = await retrying(lambda: inspect_topics(admin, settings), report=None)
            return found.faults or await stops(admin, settings, found.cluster)
    except (SetupError, KafkaError, OSError) as error:
        return [f"The state could not be checked: {str(error) or 'it took too long'}. Run `ayes doctor`."]


async def stops(
    admin: AIOKafkaAdminClient,
    settings: TopicSettings,
    cluster: Cluster,
    store_of: Callable[[Topic, int], Outline] = lambda topic, number: Outline(),
) -> list[str]:
    """Each reason, with the partitions that it stops."""
    reasons: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    async with consuming(settings, "ayes-audit") as consumer:
        for topic in CHANGELOGS:
            name, *others = *bound_topics(settings, topic), settings.topic(_OUTPUTS[topic])
            if not cluster.topics.keys() >= {name, *others}:
                continue
            inputs, rest = (partitions_of(names, settings.partitions) for names in ([name], {*others}))
            census = await take_census(admin, consumer, settings.worker_group, inputs, rest)
            vetting = Vetting(settings, cluster, topic)
            for tp in inputs:
                try:
                    await _vet(settings, vetting, census, topic, tp, store_of(topic, tp.partition))
                except Stopped as reason:
                    reasons[name, str(reason)].append(str(tp.partition))
    return [f"{name} stops at partitions {', '.join(where)}: {why}" for (name, why), where in reasons.items()]


async def _vet(
    settings: TopicSettings,
    vetting: Vetting,
    census: Census,
    topic: Topic,
    tp: TopicPartition,
    store: Outline,
) -> None:
    def extent(name: str) -> Extent:
        return Extent(census.firsts[name, tp.partition], census.ends[name, tp.partition])

    changelog, has_outputs = changelog_of(settings, topic), extent(settings.topic(_OUTPUTS[topic])).end > 0
    commit = Commit(census.committed(tp), Voucher.read(census.commits[tp].metadata))
    if not store.origin or vetting.is_foreign(store, commit):
        store = Outline(checkpoint=(commit.voucher.start if commit.voucher else 0) - 1)
    vetting.check_changelog(store, commit, extent(changelog))
    # Without a commit, only the changelog knows how far the input was read.
    is_marked = commit.offset is None and extent(changelog).end > 0
    vetting.check_input(extent(tp.topic).start if is_marked else census.committed(tp), extent(tp.topic))
    recovered = Outline(checkpoint=extent(changelog).end - 1)
    if recovered.checkpoint >= 0:
        async with aclosing(scan(settings, changelog, tp.partition)) as batches:
            async for batch in batches:
                for fact in (record.value for record in batch if record.key == IDENTITY):
                    recovered.identity = fact
                    with suppress(Stopped):  # A repair may have written a later one.
                        vetting.identity(recovered, has_outputs)
                        return  # No id comes back, so one that fits is the last.
    vetting.identity(recovered, has_outputs)
