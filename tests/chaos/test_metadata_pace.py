import asyncio
import time

from aiokafka import AIOKafkaClient

from ayes.kafka.patches.clients import METADATA_GAP_SECONDS, pace_metadata


async def test_requests_for_metadata_are_spaced_out(broker):
    client = AIOKafkaClient(bootstrap_servers=broker.address)
    pace_metadata(client)
    await client.bootstrap()
    began = time.monotonic()

    async with asyncio.timeout(60):
        updated = [await client.force_metadata_update() for _ in range(6)]
    took = time.monotonic() - began
    await client.close()

    assert all(updated)
    assert took > 4 * METADATA_GAP_SECONDS
