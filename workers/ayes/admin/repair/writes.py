"""Carries out a repair's writes. It may be killed between any two of them, and run again."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

from aiokafka import TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions
from aiokafka.structs import OffsetAndMetadata

from ayes.admin.repair.deployment import Deployment, refuse_workers
from ayes.admin.repair.plan import Plan
from ayes.admin.repair.published import RESULTS
from ayes.admin.repair.sources import WAS_LOST, WAS_USABLE, PartitionPlan
from ayes.core.state.rows import Write
from ayes.kafka.admin import administering, describe_topics
from ayes.kafka.consumer import consuming
from ayes.kafka.patches.shutdown import take_steps
from ayes.kafka.producer import Producer, ProducerBatch
from ayes.kafka.retry import retrying
from ayes.kafka.topics import Cluster, TopicSettings, changelog_of, ensure_topics
from ayes.runtime.identity import IDENTITY, POSITION, REPAIRING, Identity, position_fact

RECORDS_AT_ONCE = 2000


async def fix_topics(found: Deployment) -> Cluster:
    """Creates the missing topics, and adds partitions to those that have too few."""
    settings = found.settings
    async with administering(settings) as admin:
        await refuse_workers(admin, settings)  # One may have started while the plan was made.
        if narrow := found.too_narrow():
            await admin.create_partitions({name: NewPartitions(settings.partitions) for name in narrow})
            await retrying(partial(_await_partitions, admin, narrow, settings.partitions), report=None)
    return await retrying(partial(ensure_topics, settings, repairing=True), report=None)


async def _await_partitions(admin: AIOKafkaAdminClient, names: list[str], count: int) -> None:
    if any(topic.partitions < count for topic in (await describe_topics(admin, names)).values()):
        raise errors.UnknownTopicOrPartitionError


async def carry_out(settings: TopicSettings, cluster: Cluster, plan: Plan) -> None:
    producer = Producer(settings, "ayes-repair")
    try:
        await producer.start()
        await _write(settings, cluster, plan, producer)
    finally:
        await take_steps(producer.aborting())


async def _write(settings: TopicSettings, cluster: Cluster, plan: Plan, producer: Producer) -> None:
    changelog = changelog_of(settings, plan.topic)

    async def send(topic: str, records_of: Callable[[PartitionPlan], Iterable[Write]]) -> dict[int, int]:
        """Gives the last offset in each partition that got any."""
        ends = {}
        for part in plan.parts:
            rest = iter(records_of(part))
            while records := [*islice(rest, RECORDS_AT_ONCE)]:
                ends[part.number] = await producer.deliver(ProducerBatch(topic, part.number, records))
        return ends

    def identity(part: PartitionPlan) -> Identity:
        fresh = Identity.of(settings, cluster, plan.topic)
        return fresh._replace(base=part.base, repairs=part.repairs, start=part.changelog_start)

    def marks(part: PartitionPlan) -> list[Write]:
        return [(POSITION, position_fact(part.position)), (IDENTITY, identity(part).as_fact())]

    # 1. From here on, no worker takes a partition up.
    await send(changelog, lambda part: [(REPAIRING, WAS_USABLE if part.is_usable else WAS_LOST)])
    # 2. Every fact is where it belongs, before any changelog says that it is whole or loses one.
    await send(changelog, plan.additions)
    await send(settings.topic(RESULTS[plan.topic]), lambda part: plan.results[part.number])
    await send(plan.name, lambda part: plan.appends[part.number])
    ends = await send(changelog, marks)
    # 3. What has moved goes from its former partition, where no deletion or erasure would reach it.
    await send(changelog, lambda part: ((key, None) for key in plan.removals(part)))
    for (topic, number), keys in plan.published.strays.items():
        await producer.deliver(ProducerBatch(topic, number, [(key, None) for key in keys]))
    # 4. The offsets, which tell workers that their stores are from before.
    offsets = {
        TopicPartition(plan.name, part.number): OffsetAndMetadata(
            part.position,
            str(identity(part).commit_metadata(cluster.topics[changelog].id, ends[part.number])),
        )
        for part in plan.parts
    }
    async with administering(settings) as admin:
        await refuse_workers(admin, settings)  # Kafka would refuse the commit, less clearly.
    async with consuming(settings, "ayes-repair", group_id=settings.worker_group) as consumer:
        consumer.assign(list(offsets))
        await retrying(partial(consumer.commit, offsets))
    await send(changelog, lambda part: [(REPAIRING, None)])
