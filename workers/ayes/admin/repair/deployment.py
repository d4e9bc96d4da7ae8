"""Reads the topics and offsets that Kafka still has. A topic or partition that is missing counts as empty."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from functools import partial

from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from ayes.errors import SetupError
from ayes.kafka.admin import Described, administering, members
from ayes.kafka.consumer import consuming, scan
from ayes.kafka.patches.groups import commits
from ayes.kafka.retry import retrying
from ayes.kafka.topics import CHANGELOGS, TopicSettings, inspect_topics
from ayes.runtime.checks import Commit, Extent
from ayes.runtime.identity import CommitMetadata


@dataclass(frozen=True)
class Deployment:
    settings: TopicSettings  # with the number of partitions to come
    cluster_id: str
    topics: dict[str, Described]
    missing: list[str]
    extents: dict[TopicPartition, Extent]
    commits: dict[TopicPartition, Commit]

    def id_of(self, name: str) -> str | None:
        return self.topics[name].id if name in self.topics else None

    def extent(self, name: str, number: int) -> Extent:
        return self.extents.get(TopicPartition(name, number), Extent(0, 0))

    def commit(self, name: str, number: int) -> Commit:
        return self.commits.get(TopicPartition(name, number), Commit())

    def too_narrow(self) -> list[str]:
        """Names the topics that have too few partitions."""
        return [name for name, topic in self.topics.items() if topic.partitions < self.settings.partitions]

    async def read(self, name: str, *numbers: int) -> AsyncIterator[ConsumerRecord]:
        """Gives the records of these partitions of a topic, or else of all its partitions."""
        wanted = [n for n in numbers or range(self.settings.partitions) if self.extent(name, n).end]
        if wanted:
            async for records in scan(self.settings, name, *wanted):
                for record in records:
                    yield record

    def describe(self) -> Iterator[str]:
        for name in self.missing:
            yield f"Topic {name} is missing: create it."
        for name in self.too_narrow():
            yield f"Topic {name} has too few partitions: make it {self.settings.partitions}."


async def inspect_deployment(settings: TopicSettings) -> Deployment:
    """Reads the deployment. Raises SetupError if a worker is running, or a topic has a wrong setting."""
    async with administering(settings) as admin, consuming(settings, "ayes-repair") as consumer:
        await refuse_workers(admin, settings)
        found = await retrying(partial(inspect_topics, admin, settings, repairing=True))
        found.refuse_faults()
        topics = found.cluster.topics
        settings = settings.model_copy(update={"partitions": _partitions(settings, topics)})
        every = [TopicPartition(name, n) for name, topic in topics.items() for n in range(topic.partitions)]
        starts = await retrying(partial(consumer.beginning_offsets, every))
        ends = await retrying(partial(consumer.end_offsets, every))
        inputs = [tp for tp in every if tp.topic in map(settings.topic, CHANGELOGS)]
        made = await retrying(partial(commits, admin, settings.worker_group, inputs)) if inputs else {}
    extents = {tp: Extent(starts[tp], ends[tp]) for tp in every}
    committed = {
        tp: Commit(at.offset, CommitMetadata.read(at.metadata)) for tp, at in made.items() if at.offset >= 0
    }
    return Deployment(settings, found.cluster.id, topics, sorted(found.missing), extents, committed)


async def refuse_workers(admin: AIOKafkaAdminClient, settings: TopicSettings) -> None:
    if running := await retrying(partial(members, admin, settings.worker_group), report=None):
        raise SetupError(
            f"A worker at {running[0].host} is in the group {settings.worker_group}. Stop all workers first. "
            "One that was killed stays in it until its session times out."
        )


def _partitions(settings: TopicSettings, topics: dict[str, Described]) -> int:
    """Gives the number of partitions that every topic is to have after the repair."""
    is_given = "partitions" in settings.model_fields_set
    if not topics and not is_given:
        raise SetupError(
            f"No topic starts with {settings.prefix!r}. Check --prefix, or give --partitions if all are lost."
        )
    most = max((topic.partitions for topic in topics.values()), default=0)
    if is_given and settings.partitions < most:
        raise SetupError(
            f"A topic has {most} partitions, and Kafka cannot take any away. Pass --partitions {most}."
        )
    return settings.partitions if is_given else most
