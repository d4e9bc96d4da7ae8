import asyncio
import random

import orjson
import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from ayes.kafka.partitioning import partition_of
from ayes_schemas import limits
from tests.support.cluster import until
from tests.support.commands import run_ayes
from tests.support.threads import comment, final_results, random_events, recompute


async def results(cluster):
    await cluster.caught_up()
    return final_results((await cluster.read("scores")).events + (await cluster.read("citations")).events)


@pytest.mark.parametrize("disk", ["kept", "wiped"])
@pytest.mark.long
async def test_kill_in_mid_stream_then_restart_ends_in_the_right_scores(cluster, disk):
    events = random_events(random.Random(disk), 3000, threads=20, authors=40)
    worker = await cluster.start_worker()
    await cluster.send(*events[:1000])
    await cluster.caught_up()
    assert await worker.stop() == 0  # so that there is a store on disk to keep

    await worker.start("--die-after", "first-fact", "--skip", "3")
    for start in range(1000, 3000, 100):
        await cluster.send(*events[start : start + 100])
    assert await worker.exited() == -9
    if disk == "wiped":
        worker.wipe()
    await worker.start()

    assert await results(cluster) == recompute(events)


async def test_misplaced_and_unkeyed_events_are_forwarded_to_their_partition(cluster):
    events = random_events(random.Random(1), 200, threads=6)
    await cluster.send(*events[:100], partition=0)
    await cluster.send(*events[100:], key=None)
    await cluster.start_worker()

    assert await results(cluster) == recompute(events)
    scores = (await cluster.read("scores")).records
    assert {record.partition for record in scores} == {0, 1}
    assert all(record.partition == partition_of(record.key.decode(), 2) for record in scores)


async def test_aborted_events_do_not_count_and_markers_do_not_hold_the_offset_back(cluster):
    await cluster.start_worker()
    async with AIOKafkaProducer(
        bootstrap_servers=cluster.address, transactional_id=cluster.prefix
    ) as producer:
        for number, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
            await producer.begin_transaction()
            await producer.send_and_wait(cluster.prefix + "comments", orjson.dumps(comment(number)), b"t")
            await end()

    scores, _ = await results(cluster)
    assert scores["t"]["comments"] == 2


async def test_bad_input_becomes_a_dead_letter_and_the_next_event_counts(cluster):
    def spoilt(**fields):
        return orjson.dumps(comment("bad") | fields)

    bad = {
        b"not json": "not JSON",
        b"": "not JSON",
        b"[1]": "JSON object",
        spoilt(body="x").replace(b'"x"', b'"caf\xe9"'): "not UTF-8",
        spoilt(body="x").replace(b'"x"', b'"\\ud800"'): "not JSON",
        spoilt(extra="x").replace(b'"x"', b"[" * 9000 + b"]" * 9000): "nested too deep",
        None: "null",
        spoilt(weight="heavy"): "weight:",
        spoilt(author_id=None): "author_id:",
        spoilt(cites=["nothing"]): "cites.0:",
    }
    largest = b"x" * (limits.RECORD_BYTES - 100)
    home = partition_of("t", 2)
    await cluster.start_worker()
    receipts = await cluster.send(*bad, largest, topic="comments", key=b"k", partition=home)
    await cluster.send(b"{}", topic="comments", key=largest, partition=home)
    await cluster.send(comment("good"))

    scores, _ = await results(cluster)
    *letters, cut_value, cut_key = (await cluster.read("dead-letters")).records
    assert scores["t"]["comments"] == 1
    for letter, receipt, (value, reason) in zip(letters, receipts[:-1], bad.items(), strict=True):
        headers = {name: text.decode() for name, text in letter.headers}
        assert (letter.key, letter.value) == (b"k", value)
        assert reason in headers["reason"]
        assert (headers["topic"], headers["partition"], headers["offset"]) == tuple(
            map(str, (receipt.topic, receipt.partition, receipt.offset))
        )
        assert "truncated" not in headers
    assert cut_value.value == largest[: limits.EVENT_BYTES]
    assert all(("truncated", b"true") in letter.headers for letter in (cut_value, cut_key))


@pytest.mark.long
async def test_a_comment_with_the_most_and_longest_sources_is_stored_and_recovered(cluster):
    cites = [f"https://example.org/{n:03}/" + "é" * 330 for n in range(limits.SOURCES_PER_COMMENT)]
    worker = await cluster.start_worker()
    await cluster.send(comment(1, cites=cites))
    await cluster.caught_up()
    await worker.stop()
    worker.wipe()
    await worker.start()
    await cluster.send({"type": "thread.deleted", "thread_id": "t"})

    scores, live_rows = await results(cluster)
    assert (scores["t"]["status"], live_rows) == ("deleted", {})
    assert len((await cluster.read("citations")).events) == 2 * len(cites)


async def test_a_backlog_survives_workers_joining_and_leaving(cluster):
    events = random_events(random.Random(2), 4000, threads=30, authors=40)
    await cluster.send(*events[:1000])  # before there is any committed offset
    first, second = cluster.worker().spawn(), cluster.worker().spawn()
    await until(first.is_ready)
    await cluster.send(*events[1000:2000])
    await until(second.is_ready)
    await cluster.send(*events[2000:3000])
    assert await first.stop() == 0
    await cluster.send(*events[3000:])

    assert await results(cluster) == recompute(events)


async def test_a_header_whose_name_is_not_utf8_is_no_obstacle(cluster):
    class Latin1(str):
        def encode(self, *_):
            return b"caf\xe9"

    await cluster.create_topics()
    async with AIOKafkaProducer(bootstrap_servers=cluster.address) as producer:
        batch = producer.create_batch()
        batch._builder = _DefaultRecordBatchBuilderPy(2, 0, False, -1, -1, -1, 1000)  # which calls `encode`
        batch.append(timestamp=None, key=b"t", value=orjson.dumps(comment(1)), headers=[(Latin1(), b"")])
        await (await producer.send_batch(batch, cluster.prefix + "comments", partition=partition_of("t", 2)))
    await cluster.send(orjson.dumps(comment(2, body="x")).replace(b'"x"', b'"\xe9"'), topic="comments")
    status = await asyncio.to_thread(
        run_ayes, "status", "--broker", cluster.address, "--prefix", cluster.prefix
    )
    assert "Records waiting: 2" in status.stdout
    await cluster.start_worker()

    scores, _ = await results(cluster)
    assert scores["t"]["comments"] == 1


async def test_a_slice_of_small_events_with_large_effects_is_committed_in_parts(cluster):
    body = " ".join(f"RFC{number}" for number in range(1, 501))
    await cluster.send(*(comment(number, body=body) for number in range(50)), comment("bad", weight=-1))
    await cluster.start_worker()
    await cluster.caught_up()

    assert [score["comments"] for score in (await cluster.read("scores")).events] == [21, 42, 50]
    assert len((await cluster.read("dead-letters")).records) == 1
