"""Applies the patches that each kind of aiokafka client needs, before it starts."""

import asyncio
import math
import time
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient

from ayes.kafka.patches.failover import Failover
from ayes.kafka.patches.groups import raise_group_errors

METADATA_GAP_SECONDS = 0.1


def patch_admin(admin: AIOKafkaAdminClient) -> None:
    Failover(admin._client)


def patch_consumer(consumer: AIOKafkaConsumer) -> None:
    pace_metadata(consumer._client)
    raise_group_errors(consumer._client)
    Failover(consumer._client)


def patch_producer(producer: AIOKafkaProducer, *, is_idempotent: bool) -> None:
    if is_idempotent:
        keep_old_batches(producer)
    pace_metadata(producer.client)
    Failover(producer.client)


def keep_old_batches(producer: AIOKafkaProducer) -> None:
    """Makes a producer keep each batch until Kafka has taken it.

    Upstream fault: even an idempotent producer drops an old batch while its partition has no leader, as
    happens when a broker returns.
    """
    producer._message_accumulator._batch_ttl = math.inf


def pace_metadata(client: AIOKafkaClient) -> None:
    """Leaves a gap between a client's requests for metadata.

    Upstream fault: while a partition has no leader, aiokafka asks without a pause, and so takes a whole core.
    """
    update, last_ended = client._metadata_update, float("-inf")

    async def paced(*arguments: Any) -> Any:
        nonlocal last_ended
        await asyncio.sleep(max(0, last_ended + METADATA_GAP_SECONDS - time.monotonic()))
        updated = await update(*arguments)
        last_ended = time.monotonic()
        return updated

    client._metadata_update = paced
