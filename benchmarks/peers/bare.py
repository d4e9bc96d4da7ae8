"""aiokafka with no framework. `floor` only fetches and validates. `relay` only passes each record on."""

import sys

import orjson
import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from ayes.kafka.connection import PRODUCER_OPTIONS
from ayes_schemas.decoding import decode_comment_fields
from benchmarks.peers.common import BROKER, GROUP, PREFIX, SESSION_SECONDS


async def floor(consumer):
    while True:
        for records in (await consumer.getmany(timeout_ms=1000)).values():
            for record in records:
                decode_comment_fields(record.value)


async def relay(consumer):
    async with AIOKafkaProducer(bootstrap_servers=BROKER, **PRODUCER_OPTIONS) as producer:
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                for record in records:
                    value = orjson.dumps({"revision": record.offset})
                    await producer.send(PREFIX + "scores", value, record.key, record.partition)


async def main(job):
    async with AIOKafkaConsumer(
        PREFIX + "comments",
        bootstrap_servers=BROKER,
        group_id=GROUP,
        auto_offset_reset="earliest",
        auto_commit_interval_ms=1000,
        session_timeout_ms=SESSION_SECONDS * 1000,
    ) as consumer:
        await job(consumer)


uvloop.run(main({"floor": floor, "relay": relay}[sys.argv[1]]))
