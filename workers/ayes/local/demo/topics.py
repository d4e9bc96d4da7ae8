"""The demo's view of its topics, through ordinary Kafka clients."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient

from ayes.kafka.connection import Connection
from ayes_schemas import Topic


async def check_reachable(connection: Connection) -> None:
    """A worker would wait for an absent broker for ever."""
    async with _admin(connection) as admin:
        await admin.describe_cluster()


async def await_handled(connection: Connection, topic: Topic) -> None:
    """A worker commits an offset only once the outputs up to it are in Kafka."""
    async with _reader(connection, topic) as (_, ends), _admin(connection) as admin:
        while True:
            done = await admin.list_consumer_group_offsets(connection.worker_group)
            if all(partition in done and done[partition].offset >= end for partition, end in ends.items()):
                return
            await asyncio.sleep(0.1)


async def read_all(connection: Connection, topic: Topic) -> list[dict[str, Any]]:
    events: list[dict[str, Any]] = []
    async with _reader(connection, topic) as (consumer, ends):
        for partition, end in ends.items():
            while await consumer.position(partition) < end:
                events.append(json.loads((await consumer.getone(partition)).value))
    return events


async def delete_all(connection: Connection) -> None:
    """Every topic with the connection's prefix."""
    async with _admin(connection) as admin:
        if names := [name for name in await admin.list_topics() if name.startswith(connection.prefix)]:
            await admin.delete_topics(names)


@asynccontextmanager
async def _reader(
    connection: Connection, topic: Topic
) -> AsyncIterator[tuple[AIOKafkaConsumer, dict[TopicPartition, int]]]:
    """A consumer at the topic's start, and where each partition ends that has any records."""
    options = connection.client_options() | {"auto_offset_reset": "earliest", "fetch_max_wait_ms": 50}
    async with AIOKafkaConsumer(connection.topic(topic), **options) as consumer:
        ends = await consumer.end_offsets(list(consumer.assignment()))
        yield consumer, {partition: end for partition, end in ends.items() if end}


@asynccontextmanager
async def _admin(connection: Connection) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**connection.client_options())
    try:
        await admin.start()
        yield admin
    finally:
        await admin.close()
