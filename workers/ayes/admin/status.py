"""Reports the workers, their lag and any lost records, from what the broker alone can tell."""

import time
from typing import Any

from aiokafka import TopicPartition

from ayes.client.kafka.cluster import CLIENT_ID, Cluster
from ayes.kafka.admin import administering
from ayes.kafka.connection import Connection
from ayes.kafka.consumer import SCAN_POLL_MS, Consumer, consuming
from ayes.kafka.group import read_group_state
from ayes_schemas import Topic

Row = dict[str, Any]
Offsets = dict[TopicPartition, int]

# One byte still brings a partition's first batch.
_FIRST_BATCH_ONLY = {"fetch_max_wait_ms": SCAN_POLL_MS, "max_partition_fetch_bytes": 1}


async def read_status(connection: Connection, timeout: float) -> Row:
    """Gives the report that `ayes status` prints. It never joins the workers' group. Raises AyesError."""
    cluster, group = Cluster(connection, timeout), connection.worker_group
    inputs = await _partitions(cluster, Topic.COMMENTS) + await _partitions(cluster, Topic.ECHOES)
    letters = await _partitions(cluster, Topic.DEAD_LETTERS)
    async with (
        cluster.deadline(),
        administering(connection) as admin,
        consuming(connection, CLIENT_ID, **_FIRST_BATCH_ONLY) as consumer,
    ):
        state = await read_group_state(admin, consumer, group, inputs, letters)
        firsts, ends = state.firsts, state.ends
        ages = await _ages(consumer, {tp: state.start(tp) for tp in inputs}, ends)
    committed = {tp: state.committed(tp) for tp in inputs}
    rows = [
        {
            "topic": tp.topic,
            "partition": tp.partition,
            "earliest": firsts[tp],
            "committed": committed[tp],
            "end": ends[tp],
            "lag_records": state.lag(tp),
            "lag_seconds": ages.get(tp, 0),
            "lost_records": max(firsts[tp] - committed[tp], committed[tp] - ends[tp], 0),
        }
        for tp in inputs
    ]
    return {
        "workers": [worker._asdict() for worker in state.workers],
        "unowned_partitions": state.unowned,
        "lag_records": sum(row["lag_records"] for row in rows),
        "lag_seconds": max(row["lag_seconds"] for row in rows),
        "lost_records": sum(row["lost_records"] for row in rows),
        "dead_letters": state.held(letters),
        "partitions": rows,
    }


async def _partitions(cluster: Cluster, topic: Topic) -> list[TopicPartition]:
    name = cluster.connection.topic(topic)
    return [TopicPartition(name, number) for number in range(await cluster.partitions(topic))]


async def _ages(consumer: Consumer, starts: Offsets, ends: Offsets) -> dict[TopicPartition, float]:
    """Gives the age in seconds of each partition's first unread record."""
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
