"""Three brokers, of which one is late or goes silent."""

import asyncio
from contextlib import aclosing

import pytest
from aiokafka import TopicPartition
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import NotEnoughReplicasError

from ayes.admin.doctor import examine
from ayes.kafka.consumer import consuming, scan
from ayes.kafka.patches.shutdown import take_steps
from ayes.kafka.producer import Producer, ProducerBatch
from ayes.kafka.topics import ensure_topics
from ayes.settings import Settings
from tests.support import accidents
from tests.support.cluster import WAIT_SECONDS, Cluster, until
from tests.support.quorum import Quorum

# No request times out, so only leaving the broker can end the wait.
NEVER = {"request_timeout_ms": 3_600_000}
TOPIC, PARTITIONS = "ayes.comments", range(3)


@pytest.fixture(scope="module")
def quorum(tmp_path_factory):
    """Not yet started. Its defaults for new topics are weak ones."""
    weak = {"default.replication.factor": "1", "unclean.leader.election.enable": "true"}
    yield (made := Quorum(tmp_path_factory.mktemp("quorum"), weak))
    made.kill()


async def start(nodes):
    await asyncio.gather(*(asyncio.to_thread(node.start) for node in nodes if not node.running))


@pytest.mark.long
async def test_a_worker_waits_for_a_booting_cluster_and_weak_topics_are_warned_of(quorum, prefix, tmp_path):
    cluster = Cluster(quorum.address, prefix, tmp_path)
    settings = Settings(**cluster.settings)

    async def warnings():
        return [each.text for each in await examine(settings, WAIT_SECONDS) if each.level != "note"]

    try:
        worker = cluster.worker().spawn()
        await start(quorum.nodes[:2])
        with pytest.raises(NotEnoughReplicasError, match="3 replicas"):
            await ensure_topics(settings)
        await start(quorum.nodes)
        await until(worker.is_ready)
        topics = await accidents.described(cluster, *accidents.TOPICS)
        assert {each.replicas for each in topics.values()} == {3}
        assert (await warnings(), "at risk" in worker.log) == ([], False)

        await worker.stop()
        await accidents.recreate(cluster, "gates")
        lax = {"min.insync.replicas": "1", "cleanup.policy": "compact"}
        await (await cluster.admin()).alter_configs(
            [ConfigResource(ConfigResourceType.TOPIC, prefix + "scores", lax)]
        )
        await worker.start()
        few, unsynced, unclean = await warnings()
        assert f"Fewer than 3 replicas can lose acknowledged records of {prefix}gates. Add" in few
        assert f"of {prefix}scores. " in unsynced and unsynced.endswith("min.insync.replicas=2")
        assert f"of {prefix}scores. " in unclean
        assert all(warning in worker.log for warning in (few, unsynced, unclean))
        await worker.stop()
        await accidents.delete(cluster, *accidents.TOPICS)  # The next test wants all topics on three brokers.
    finally:
        await cluster.close()


@pytest.mark.long
async def test_clients_leave_a_frozen_broker_and_no_record_is_lost_or_doubled(quorum, tmp_path):
    cluster = Cluster(quorum.address, "ayes.", tmp_path)
    cluster.settings |= {"partitions": len(PARTITIONS), "replication": 3}
    settings = Settings(**cluster.settings)
    producer = Producer(settings, **NEVER)

    async def send_and_receive(consumer, value):
        await producer.deliver(*(ProducerBatch(TOPIC, number, [(None, value)]) for number in PARTITIONS))
        assert [(await consumer.getone()).value for _ in PARTITIONS] == [value] * len(PARTITIONS)

    async def start_afresh():
        async with consuming(settings, "newcomer", **NEVER):
            pass

    try:
        await start(quorum.nodes)
        await until(quorum.is_whole)
        await cluster.create_topics()
        await until(quorum.is_whole)
        await producer.start()
        async with asyncio.timeout(WAIT_SECONDS), consuming(settings, "test", **NEVER) as consumer:
            consumer.read_from({TopicPartition(TOPIC, number): 0 for number in PARTITIONS})
            await send_and_receive(consumer, b"before")
            (frozen := quorum.controller()).freeze()
            await send_and_receive(consumer, b"during")
            await asyncio.gather(*(start_afresh() for _ in range(20)))  # Each picks its first address.
            frozen.thaw()  # It now reads the batch that it was sent.
            await until(quorum.is_whole)
            await send_and_receive(consumer, b"after")
        async with aclosing(scan(settings, TOPIC, *PARTITIONS)) as batches:
            stored = sorted([(r.partition, r.offset, r.value) async for batch in batches for r in batch])
        values = [b"before", b"during", b"after"]
        assert stored == [(number, *each) for number in PARTITIONS for each in enumerate(values)]
    finally:
        await take_steps(producer.aborting())
