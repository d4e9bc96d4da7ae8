"""ayes status"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack
from typing import Annotated, Any

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment
from cyclopts import Parameter, validators

from ayes.cli import render
from ayes.client.kafka.cluster import RETRY_SECONDS, Cluster
from ayes.kafka.connection import Connection
from ayes.kafka.headers import tolerate_any_header_name
from ayes.kafka.retry import is_transient
from ayes.kafka.shutdown import stop_consumer
from ayes_schemas import Topic

Row = dict[str, Any]
Offsets = dict[TopicPartition, int]
Timeout = Annotated[float, Parameter(help="Seconds to wait for Kafka.", validator=validators.Number(gt=0))]


def status(
    *,
    json: Annotated[bool, Parameter(help="Print one JSON object.")] = False,
    timeout: Timeout = 15,
    connection: Annotated[Connection | None, Parameter(name="*")] = None,
) -> None:
    tolerate_any_header_name()
    report = asyncio.run(_survey(Cluster(connection or Connection(), timeout)))
    if json:
        render.print_json(report)
    else:
        _show(report)


async def _survey(cluster: Cluster) -> Row:
    """Asks the broker alone, and never joins the workers' group."""
    inputs = await _partitions(cluster, Topic.COMMENTS) + await _partitions(cluster, Topic.ECHOES)
    letters = await _partitions(cluster, Topic.DEAD_LETTERS)
    async with AsyncExitStack() as clients, cluster.deadline():
        admin = AIOKafkaAdminClient(**cluster.options)
        consumer = AIOKafkaConsumer(
            **cluster.options,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            fetch_max_wait_ms=50,
            max_partition_fetch_bytes=1,  # which still brings a partition's first batch
        )
        clients.push_async_callback(cluster.close)
        clients.push_async_callback(admin.close)
        clients.callback(lambda: cluster.shut_down(stop_consumer(consumer)))
        await admin.start()
        await consumer.start()
        # In this order, no commit can seem to lie outside the log.
        firsts = await consumer.beginning_offsets(inputs + letters)
        workers, committed = await _group(admin, cluster.connection.worker_group, inputs)
        ends = await consumer.end_offsets(inputs + letters)
        # A worker reads on from the first record if the log does not hold its offset.
        starts = {
            tp: committed[tp] if firsts[tp] <= committed[tp] <= ends[tp] else firsts[tp] for tp in inputs
        }
        ages = await _ages(consumer, starts, ends)
    rows = [
        {
            "topic": tp.topic,
            "partition": tp.partition,
            "earliest": firsts[tp],
            "committed": committed[tp],
            "end": ends[tp],
            "lag_records": ends[tp] - starts[tp],
            "lag_seconds": ages.get(tp, 0),
            "lost_records": max(firsts[tp] - committed[tp], committed[tp] - ends[tp], 0),
        }
        for tp in inputs
    ]
    return {
        "workers": workers,
        "lag_records": sum(row["lag_records"] for row in rows),
        "lag_seconds": max(row["lag_seconds"] for row in rows),
        "lost_records": sum(row["lost_records"] for row in rows),
        "dead_letters": sum(ends[tp] - firsts[tp] for tp in letters),
        "partitions": rows,
    }


async def _partitions(cluster: Cluster, topic: Topic) -> list[TopicPartition]:
    name = cluster.connection.topic(topic)
    return [TopicPartition(name, number) for number in range(await cluster.partitions(topic))]


async def _group(
    admin: AIOKafkaAdminClient, group: str, inputs: list[TopicPartition]
) -> tuple[list[Row], Offsets]:
    """The members and their offsets. A broker that has just started takes a moment to know them."""
    while True:
        try:
            offsets = await admin.list_consumer_group_offsets(group, partitions=inputs)
            [response] = await admin.describe_consumer_groups([group])
            [described] = response.to_object()["groups"]
            if described["error_code"]:
                raise errors.for_code(described["error_code"])(group)
        except errors.KafkaError as error:
            if not is_transient(error):
                raise
            await asyncio.sleep(RETRY_SECONDS)
        else:
            workers = sorted(map(_worker, described["members"]), key=lambda worker: worker["partitions"])
            return workers, {tp: max(offsets[tp].offset, 0) for tp in inputs}


def _worker(member: Row) -> Row:
    raw = member["member_assignment"]  # empty during a rebalance
    owned = ConsumerProtocolMemberAssignment.decode(raw).partitions() if raw else []
    return {"host": member["client_host"].lstrip("/"), "partitions": sorted({tp.partition for tp in owned})}


async def _ages(consumer: AIOKafkaConsumer, starts: Offsets, ends: Offsets) -> dict[TopicPartition, float]:
    """The age of each partition's first waiting record."""
    waiting, ages = {tp for tp in starts if starts[tp] < ends[tp]}, {}
    if waiting:
        consumer.assign(list(waiting))
    for tp in waiting:
        consumer.seek(tp, starts[tp])
    while waiting:
        for tp, [record] in (await consumer.getmany(timeout_ms=50, max_records=1)).items():
            ages[tp] = round(max(0, time.time() - record.timestamp / 1000), 1)
            consumer.pause(tp)
        # What is left of a partition may be a transaction's marker, which is no record.
        waiting = {tp for tp in waiting if tp not in ages and await consumer.position(tp) < ends[tp]}
    return ages


def _show(report: Row) -> None:
    table = render.new_table(None, "Topic", ">Partition", ">Committed", ">End", ">Lag", ">Oldest")
    for row in report["partitions"]:
        counts = (f"{row[name]:,}" for name in ("committed", "end", "lag_records"))
        oldest = f"{row['lag_seconds']:,.1f} s" if row["lag_records"] else ""
        render.add_row(table, row["topic"], row["partition"], *counts, oldest)
    console = render.output_console()
    console.print(table)
    for line, style in _findings(report):
        console.print(render.plain(line, style), soft_wrap=True)


def _findings(report: Row) -> Iterator[tuple[str, str]]:
    for worker in report["workers"]:
        owned = ", ".join(map(str, worker["partitions"]))
        yield f"Worker at {worker['host']}: {f'partitions {owned}' if owned else 'no partitions'}", ""
    if not report["workers"]:
        yield "No worker is running.", "bold red"
    oldest = f", the oldest for {report['lag_seconds']:,.1f} s" if report["lag_records"] else ""
    yield f"Records waiting: {report['lag_records']:,}{oldest}", ""
    yield f"Dead letters: {report['dead_letters']:,}", "yellow" if report["dead_letters"] else ""
    for row in report["partitions"]:
        if row["lost_records"]:
            what = (
                "retention has overtaken the committed offset"
                if row["committed"] < row["earliest"]
                else "the log ends before the committed offset"
            )
            where = f"{row['topic']} partition {row['partition']}"
            yield f"Records lost on {where}: {row['lost_records']:,}, since {what}.", "bold red"
