"""Reads, awaits and deletes the demo's topics."""

import asyncio
import json
from functools import partial
from typing import Any

from aiokafka import TopicPartition

from ayes.kafka.admin import administering, committed_offsets
from ayes.kafka.connection import Connection
from ayes.kafka.consumer import consuming, scan
from ayes.kafka.retry import retrying
from ayes.kafka.topics import TopicSettings
from ayes_schemas import Topic


async def check_reachable(connection: Connection) -> None:
    """Raises if Kafka is away. A worker would wait for it for ever."""
    async with administering(connection) as admin:
        await admin.describe_cluster()


async def await_handled(settings: TopicSettings, topic: Topic) -> None:
    """Waits until the worker has committed all of a topic, and so has published all its outputs."""
    partitions = [TopicPartition(settings.topic(topic), number) for number in range(settings.partitions)]
    async with consuming(settings, "ayes-demo") as consumer, administering(settings) as admin:
        ends = await consumer.end_offsets(partitions)
        while True:
            done = await retrying(partial(committed_offsets, admin, settings.worker_group, partitions))
            if all(done[partition] >= end for partition, end in ends.items()):
                return
            await asyncio.sleep(0.1)


async def read_all(settings: TopicSettings, topic: Topic) -> list[dict[str, Any]]:
    batches = scan(settings, topic, *range(settings.partitions))
    return [json.loads(record.value) async for batch in batches for record in batch if record.value]


async def delete_all(connection: Connection) -> None:
    """Deletes every topic that has the connection's prefix."""
    async with administering(connection) as admin:
        if names := [name for name in await admin.list_topics() if name.startswith(connection.prefix)]:
            await admin.delete_topics(names)
