"""What operators and disks do to a deployment."""

from aiokafka import AIOKafkaConsumer
from aiokafka.admin import NewPartitions, NewTopic, RecordsToDelete

from ayes.kafka.admin import describe_topics
from ayes.kafka.replication import safe_config
from ayes.kafka.retry import retrying
from ayes_schemas import limits
from tests.support.cluster import until

CHANGELOGS = ("threads-changelog", "gates-changelog")
TOPICS = ("comments", "echoes", "scores", "citations", "decisions", "gates", "dead-letters", *CHANGELOGS)


async def described(cluster, *topics):
    return await describe_topics(await cluster.admin(), [cluster.prefix + topic for topic in topics])


async def delete(cluster, *topics):
    await (await cluster.admin()).delete_topics([cluster.prefix + topic for topic in topics])

    async def are_gone():
        return not await described(cluster, *topics)

    await until(are_gone)


async def recreate(cluster, *topics):
    await delete(cluster, *topics)
    await create(cluster, *topics)


async def create(cluster, *topics):
    """Empty, and with the right settings."""
    admin = await cluster.admin()
    partitions, replicas = cluster.settings["partitions"], cluster.settings.get("replication", 1)
    for topic in topics:
        config = safe_config(replicas) | {
            "cleanup.policy": "compact" if topic in ("scores", "citations", *CHANGELOGS) else "delete",
            "max.message.bytes": str(limits.RECORD_BYTES),
            "message.timestamp.type": "LogAppendTime",
        }
        await admin.create_topics([NewTopic(cluster.prefix + topic, partitions, replicas, None, config)])
        await until(lambda topic=topic: described(cluster, topic))


async def add_partitions(cluster, count, *topics):
    admin = await cluster.admin()
    await admin.create_partitions({cluster.prefix + topic: NewPartitions(count) for topic in topics})

    async def have_them():
        return {topic.partitions for topic in (await described(cluster, *topics)).values()} == {count}

    await until(have_them)


async def reset_offsets_to_latest(cluster, topic):
    """As kafka-consumer-groups.sh does."""
    group, partitions = cluster.prefix + "workers", cluster.partitions(topic)
    async with AIOKafkaConsumer(
        bootstrap_servers=cluster.address, group_id=group, enable_auto_commit=False
    ) as tool:
        tool.assign(partitions)
        await tool.commit(await retrying(lambda: tool.end_offsets(partitions)))


async def expire(cluster, topic):
    """As retention does, with all that the topic holds."""
    async with AIOKafkaConsumer(bootstrap_servers=cluster.address) as tool:
        ends = await tool.end_offsets(cluster.partitions(topic))
    await (await cluster.admin()).delete_records({tp: RecordsToDelete(end) for tp, end in ends.items()})


def flip_a_byte(path, share=0.3):
    data = bytearray(path.read_bytes())
    data[int(len(data) * share)] ^= 0xFF
    path.write_bytes(data)


async def why_stopped(worker):
    async def reason():
        assert worker.running, worker.log[-3000:]
        return await worker.metric("ayes_stopped_partitions") and (await worker.get("/readyz"))[1]

    found = await until(reason)
    assert "ayes repair" in found and (await worker.get("/healthz"))[0] == 200
    return found


async def refusal(worker):
    assert await worker.spawn().exited() == 2
    return worker.log.splitlines()[-1]
