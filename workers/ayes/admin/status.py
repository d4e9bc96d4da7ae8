"""The workers, their lag and any lost records, as the broker alone can tell them."""

import time
from typing import Any

from aiokafka import TopicPartition

from ayes.client.kafka.cluster import CLIENT_ID, Cluster
from ayes.kafka.admin import administering
from ayes.kafka.census import take_census
from ayes.kafka.connection import Connection
from ayes.kafka.consumer import SCAN_POLL_MS, Consumer, consuming
from ayes_schemas import Topic

Row = dict[str, Any]
Offsets = dict[TopicPartition, int]

# One byte still brings a partition's first batch.
_FIRST_BATCH_ONLY = {"fetch_max_wait_ms": SCAN_POLL_MS, "max_partition_fetch_bytes": 1}


async def survey(connection: Connection, timeout: float) -> Row:
    """Never joins the workers' group. Raises AyesError."""
    cluster, group = Cluster(connection, timeout), connection.worker_group
    inputs = await _partitions(cluster, Topic.COMMENTS) + await _partitions(cluster, Topic.ECHOES)
    letters = await _partitions(cluster, Topic.DEAD_LETTERS)
    async with (
        cluster.deadline(),
        administering(connection) as admin,
        consuming(connection, CLIENT_ID, **_FIRST_BATCH_ONLY) as consumer,
    ):
        census = await take_census(admin, consumer, group, inputs, letters)
        firsts, ends = census.firsts, census.ends
        ages = await _ages(consumer, {tp: census.start(tp) for tp in inputs}, ends)
    committed = {tp: census.committed(tp) for tp in inputs}
    rows = [
        {
            "topic": tp.topic,
            "partition": tp.partition,
            "earliest": firsts[tp],
            "committed": committed[tp],
            "end": ends[tp],
            "lag_records": census.lag(tp),
            "lag_seconds": ages.get(tp, 0),
            "lost_records": max(firsts[tp] - committed[tp], committed[tp] - ends[tp], 0),
        }
        for tp in inputs
    ]
    return {
        "workers": [worker._asdict() for worker in census.workers],
        "unowned_partitions": census.unowned,
        "lag_records": sum(row["lag_records"] for row in rows),
        "lag_seconds": max(row["lag_seconds"] for row in rows),
        "lost_records": sum(row["lost_records"] for row in rows),
        "dead_letters": census.held(letters),
        "partitions": rows,
    }


async def _partitions(cluster: Cluster, topic: Topic) -> list[TopicPartition]:
    name = cluster.connection.topic(topic)
    return [TopicPartition(name, number) for number in range(await cluster.partitions(topic))]


async def _ages(consumer: Consumer, starts: Offsets, ends: Offsets) -> dict[TopicPartition, float]:
    """The age of each partition's first waiting record."""
    waiting, ages = {tp: ends[tp] for tp in starts if starts[tp] < ends[tp]}, {}
    if waiting:
        consumer.read_from({tp: starts[tp] for tp in waiting})
    while waiting:
        for tp, [record] in (await consumer.getmany(timeout_ms=SCAN_POLL_MS, max_records=1)).items():
            ages[tp] = round(max(0, time.time() - record.timestamp / 1000), 1)
            consumer.pause(tp)
        for tp in [*ages, *await consumer.reached(waiting)]:
            waiting.pop(tp, None)
    return ages
