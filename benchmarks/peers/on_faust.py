"""The thread job on stock Faust: one agent, a RocksDB table with its changelog, raw bytes, uvloop."""

import asyncio

import faust
import uvloop

from ayes_schemas import Topic
from benchmarks.peers.common import BROKER, CORES, DATA_DIR, GROUP, PARTITIONS, PREFIX, SESSION_SECONDS

asyncio.set_event_loop(uvloop.new_event_loop())
app = faust.App(
    GROUP,
    broker=f"kafka://{BROKER}",
    store="rocksdb://",
    datadir=DATA_DIR,
    topic_partitions=PARTITIONS,
    key_serializer="raw",
    value_serializer="raw",
    broker_session_timeout=SESSION_SECONDS,
    broker_request_timeout=SESSION_SECONDS,
    producer_linger=0.05,
    producer_max_batch_size=512 * 1024,
    table_standby_replicas=0,
    topic_disable_leader=True,
    web_enabled=False,
)
rows = app.Table("rows", key_type=bytes, value_type=bytes)
topics = {topic: app.topic(topic.named(PREFIX)) for topic in Topic}


@app.agent(topics[Topic.COMMENTS])
async def fold(comments):
    async for event in comments.events():
        record = event.message
        changes = CORES[record.partition].handle(event.value, record.offset, rows.get)
        for key, value in changes.rows.items():
            if value is not None:
                rows[key] = value
            elif key in rows:
                del rows[key]
        for topic, records in changes.outputs.items():
            for key, value in records:
                await topics[topic].send(key=key, value=value, partition=record.partition)


faust.Worker(app, loglevel="warning", loop=asyncio.get_event_loop(), quiet=True).execute_from_commandline()
