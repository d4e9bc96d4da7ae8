"""The one consumer, on records that other programs wrote."""

import asyncio
import codecs
from contextlib import aclosing

import orjson
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from ayes.client import Client
from ayes.core.rules import Rules
from ayes.core.simulation import Simulation
from ayes.kafka.connection import Connection
from ayes.kafka.consumer import scan
from ayes.local.demo.topics import read_all
from ayes.settings import Settings
from ayes.web.stream.feed import _updates
from ayes_schemas import GateAsked, Topic, decode_event
from tests.support.clients import repeat_the_plan, soon, stop


class NotUtf8(str):
    def encode(self, *_):
        return b"a\xff"


async def send_with_a_bad_header(cluster, topic, values, codec=0):
    """To partition 0 as one batch, with the bad name on the second record. The compiled builder cannot."""
    await cluster.create_topics()
    async with AIOKafkaProducer(bootstrap_servers=cluster.address) as producer:
        batch = producer.create_batch()
        batch._builder = _DefaultRecordBatchBuilderPy(2, codec, 0, -1, -1, 0, 2**20)
        for number, value in enumerate(values):
            name = NotUtf8() if number == 1 else "é"
            batch.append(timestamp=None, key=b"g", value=value, headers=[(name, b"v")])
        await (await producer.send_batch(batch, cluster.prefix + topic, partition=0))


@pytest.fixture
def connection(cluster):
    return Connection(broker=cluster.address, prefix=cluster.prefix)


async def test_a_scan_gives_what_was_committed_when_it_began(cluster, connection):
    await cluster.send(*[b"%d" % n for n in range(2500)], None, topic="citations", key=b"k", partition=0)
    async with AIOKafkaProducer(bootstrap_servers=cluster.address, transactional_id=cluster.prefix) as writer:
        await writer.begin_transaction()
        await writer.send_and_wait(cluster.prefix + "citations", b"aborted", b"k", partition=0)
        await writer.abort_transaction()

    values = []
    async for batch in scan(connection, Topic.CITATIONS, 0, 1):
        values += [record.value for record in batch]
        await cluster.send(b"later", topic="citations", key=b"k", partition=0)

    assert values == [*(b"%d" % n for n in range(2500)), None]
    assert [batch async for batch in scan(connection, cluster.prefix + "citations", 1)] == []


async def test_readers_of_citations_skip_a_tombstone(cluster, connection):
    comment = {"thread_id": "t", "comment_id": "c", "author_id": "a", "created_at": 1}
    simulation = Simulation(Rules())
    simulation.feed(decode_event(orjson.dumps(comment | {"body": "https://example.org/a"})))
    simulation.flush()
    [row] = simulation.threads.citations("t")
    await cluster.send(None, orjson.dumps(row), None, topic="citations", key=b"t", partition=0)

    async with Client(connection) as client, aclosing(client.citations()) as rows:
        assert (await soon(anext(rows))).source == row["source"]
    assert await read_all(Settings(**cluster.settings), Topic.CITATIONS) == [row]
    [update] = _updates((await cluster.read("citations")).records)
    assert update.key == ("citations", "t", row["source"])


@pytest.mark.parametrize("codec", [0, 1, 3], ids=["plain", "gzip", "lz4"])
async def test_a_header_name_that_is_not_utf_8_loses_no_record(cluster, connection, codec):
    values = [b"%d" % number * 500 for number in range(3)]
    await cluster.send(b"before", topic="echoes", partition=0)
    await send_with_a_bad_header(cluster, "echoes", values, codec)

    records = [record async for batch in scan(connection, Topic.ECHOES, 0) for record in batch]

    assert [(record.offset, record.value) for record in records] == [*enumerate([b"before", *values])]
    assert [record.headers for record in records[1:3]] == [(("é", b"v"),), (("a\ufffd", b"v"),)]
    assert codecs.lookup_error("strict") is codecs.strict_errors
    async with AIOKafkaConsumer(bootstrap_servers=cluster.address) as not_ours:
        not_ours.assign(partitions := cluster.partitions("echoes")[:1])
        not_ours.seek(partitions[0], 1)
        with pytest.raises(UnicodeDecodeError):
            await not_ours.getmany(timeout_ms=60_000)


async def test_an_executor_and_a_subscriber_read_past_such_a_header(cluster, connection):
    cluster.settings["partitions"] = 1
    terms = {"executors": ["e"], "keys": ["k"], "timeout_seconds": 600, "plan": "A", "thread_id": None}
    request = GateAsked(id="1", gate_id="g", round=0, disagreeing_keys=[], missing=[], **terms)
    await send_with_a_bad_header(cluster, "gates", [b"{}", request.model_dump_json().encode()])
    await send_with_a_bad_header(cluster, "echoes", [b"{}", b"{}"])
    echoes = await cluster.tail("echoes")
    echoes._consumer.seek(cluster.partitions("echoes")[0], 2)

    async with Client(connection) as client, aclosing(client.gates(start="earliest")) as gates:
        assert await soon(anext(gates)) == request
        serving = asyncio.create_task(client.serve("e", repeat_the_plan))
        await echoes.until(lambda tail: tail.records or serving.done())
        await stop(serving)

    assert b'"k":"A"' in echoes.records[0].value
