"""Shows, in plain aiokafka, each fault that kafka/patches works round.

A test that fails after an upgrade means that its fault is mended, and that the patch can go. No broker is
needed: the clients here are never connected.
"""

import asyncio
import importlib.util
import tracemalloc
from typing import get_args
from unittest.mock import AsyncMock, Mock

import pytest
from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.protocol.admin import DescribeGroupsRequest_v3
from aiokafka.protocol.commit import OffsetFetchResponse_v3
from aiokafka.protocol.metadata import MetadataRequestStruct, MetadataResponse_v1
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.structs import OffsetAndMetadata

HERE = TopicPartition("t", 0)
GZIP = 1


async def run_the_loop_dry():
    """Lets everything finish that waits for neither a timer nor Kafka."""
    for _ in range(200):
        await asyncio.sleep(0)


def listing(*nodes):
    return MetadataResponse_v1([(node, f"broker-{node}", 9092, None) for node in nodes], nodes[0], [])


def public_names(kind):
    return {name for name in dir(kind) if not name.startswith("_")}


def first_record_of(raw):
    return next(iter(MemoryRecords(raw).next_batch()))


@pytest.fixture
def handshakes(monkeypatch):
    """The hosts that a connection was begun to. None of them ever answers."""
    hosts = []

    async def hang(host, *_, **__):
        hosts.append(host)
        await asyncio.Future()

    monkeypatch.setattr("aiokafka.client.create_conn", hang)
    return hosts


@pytest.fixture
async def producer():
    """An idempotent one, with a record for a partition that has no leader, and no time to send it in."""
    producer = AIOKafkaProducer(enable_idempotence=True, request_timeout_ms=0)
    producer._txn_manager.set_pid_and_epoch(1, 0)
    producer.receipt = await producer._message_accumulator.add_message(HERE, None, b"value", timeout=1)
    yield producer
    await producer.stop()


# clients.py


async def test_metadata_is_asked_for_without_a_pause():
    client = AIOKafkaClient()
    client._metadata_update = AsyncMock(return_value=True)

    async def insist():
        for _ in range(5):
            await client.force_metadata_update()

    tasks = [asyncio.create_task(each) for each in (client._md_synchronizer(), insist())]
    await run_the_loop_dry()
    assert client._metadata_update.await_count == 5
    tasks[0].cancel()


async def test_an_idempotent_producer_drops_an_old_batch_that_has_no_leader(producer):
    producer._message_accumulator.drain_by_nodes(ignore_nodes=[])
    await run_the_loop_dry()
    assert isinstance(producer.receipt.exception(), errors.NotLeaderForPartitionError)


# groups.py


async def test_a_broker_that_is_not_the_coordinator_is_taken_to_mean_no_commit():
    answer = OffsetFetchResponse_v3(0, [], errors.NotCoordinatorForGroupError.errno)
    coordinator = Mock(_send_req=AsyncMock(return_value=answer))
    assert await GroupCoordinator._do_fetch_commit_offsets(coordinator, [HERE]) == {}


async def test_the_admin_client_takes_a_group_that_is_loading_to_have_no_commit():
    answer = OffsetFetchResponse_v3(0, [], errors.GroupLoadInProgressError.errno)
    admin = AsyncMock(_send_request=AsyncMock(return_value=answer))
    assert await AIOKafkaAdminClient.list_consumer_group_offsets(admin, "g", partitions=[HERE]) == {}


def test_the_rights_on_a_group_are_asked_for_and_not_read():
    assert "include_authorized_operations" in DescribeGroupsRequest_v3.SCHEMA.names
    assert DescribeGroupsRequest_v3.RESPONSE_TYPE.API_VERSION < 3


async def test_a_consumer_gives_a_commit_without_its_metadata():
    consumer = Mock()
    consumer._coordinator.fetch_committed_offsets = AsyncMock(return_value={HERE: OffsetAndMetadata(7, "m")})
    assert await AIOKafkaConsumer.committed(consumer, HERE) == 7


@pytest.mark.parametrize("word", ["rebalance", "rejoin", "leave"])
def test_a_consumer_has_no_call_to_rejoin_or_leave_its_group(word):
    assert [name for name in public_names(AIOKafkaConsumer) if word in name] == []


# failover.py


async def test_a_connection_stays_open_to_a_broker_that_the_cluster_has_dropped():
    client = AIOKafkaClient()
    client.cluster.update_metadata(listing(1, 2))
    frozen = client._conns[1, 0] = Mock()
    client._get_conn = AsyncMock(return_value=Mock(send=AsyncMock(return_value=listing(2))))
    await client._metadata_update(client.cluster, [])
    assert [broker.nodeId for broker in client.cluster.brokers()] == [2]
    frozen.close.assert_not_called()


async def test_one_silent_handshake_holds_up_those_with_other_brokers(handshakes):
    client = AIOKafkaClient()
    client.cluster.update_metadata(listing(1, 2))
    connecting = asyncio.gather(client._get_conn(1), client._get_conn(2), return_exceptions=True)
    await run_the_loop_dry()
    assert handshakes == ["broker-1"]
    connecting.cancel()
    await asyncio.wait([connecting])
    connecting.exception()


async def test_a_silent_first_address_holds_up_the_others(handshakes):
    starting = asyncio.create_task(AIOKafkaClient(bootstrap_servers=["broker-1", "broker-2"]).bootstrap())
    await run_the_loop_dry()
    assert len(handshakes) == 1
    starting.cancel()


# batches.py


def test_a_compressed_batch_is_expanded_whole_for_its_first_record():
    builder = DefaultRecordBatchBuilder(2, GZIP, False, -1, -1, -1, 2**30)
    for offset in range(1000):
        builder.append(offset, 0, None, bytes(10_000), [])
    raw = bytes(builder.build())
    tracemalloc.start()
    try:
        first_record_of(raw)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(raw) < 100_000 and peak > 10_000_000


def test_a_header_name_that_is_not_utf_8_cannot_be_read():
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 2**20)
    builder.append(0, 0, None, b"value", [("name", b"text")])
    with pytest.raises(UnicodeDecodeError):
        first_record_of(bytes(builder.build()).replace(b"name", b"nam\xff"))


# login.py


async def test_a_refused_password_looks_like_a_broker_that_is_away(monkeypatch):
    refuse = AsyncMock(side_effect=errors.SaslAuthenticationFailed("wrong password"))
    monkeypatch.setattr("aiokafka.client.create_conn", refuse)
    with pytest.raises(errors.KafkaConnectionError) as raised:
        await AIOKafkaClient().bootstrap()
    assert "wrong password" not in str(raised.value) and raised.value.__cause__ is None


async def test_a_rejected_token_is_taken_for_success():
    # A copy of the module, since another test may have had the patch applied to the original.
    spec = importlib.util.find_spec("aiokafka.conn")
    spec.loader.exec_module(conn := importlib.util.module_from_spec(spec))
    provider = Mock(token=AsyncMock(return_value="token"), extensions=dict)
    authenticator = conn.OAuthAuthenticator(sasl_oauth_token_provider=provider)
    await authenticator.step(None)
    assert await authenticator.step(b'{"status":"invalid_token"}') is None


# shutdown.py


async def test_a_producer_does_not_stop_while_kafka_has_not_taken_its_records(producer):
    producer._sender = Mock(sender_task=asyncio.Future(), close=AsyncMock())
    stopping = asyncio.create_task(producer.stop())
    await run_the_loop_dry()
    assert not stopping.done()
    producer._sender.sender_task.set_result(None)
    await stopping


# topic_ids.py


def test_no_request_for_metadata_is_new_enough_to_bring_topic_ids():
    assert max(version.API_VERSION for version in get_args(MetadataRequestStruct)) < 10


# packing.py


def test_a_batch_has_no_call_that_appends_many_records():
    assert public_names(BatchBuilder) == {"append", "close", "closed", "record_count", "size"}
