"""Gates on real Kafka, with a worker that stays up."""

import asyncio
import json
from collections import Counter, defaultdict
from random import Random
from zlib import crc32

import confluent_kafka

from ayes.kafka.partitioning import partition_of
from tests.support.gate_topics import decided, history, now_ms, verdicts
from tests.support.gates import NEGATIVE, ROSTER, echo, echoes, opening, story


async def test_agreement_passes_and_a_lasting_mismatch_is_named(cluster):
    await cluster.start_worker()
    await cluster.send(opening("same"), *echoes(gate_id="same"), opening())
    tail = await cluster.tail("gates")
    for number in range(3):
        await tail.until(lambda tail, number=number: number in story(history(tail)))
        await cluster.send(*echoes(ROSTER[:3], number), echo("mft_exec", number, **{NEGATIVE: ["N2"]}))
    await tail.until(lambda tail: len(verdicts(tail)) == 2)

    assert story(history(tail, "same")) == [0, "pass"]
    assert story(history(tail)) == [0, 1, 2, "replan"]
    assert [message["disagreeing_keys"] for message in history(tail)] == [[], *[[NEGATIVE]] * 3]


async def test_silence_ends_in_a_replan_with_no_other_traffic(cluster):
    await cluster.send(opening("none", timeout_seconds=0.2), opening("three", timeout_seconds=0.2))
    await cluster.send(*echoes(ROSTER[:3], gate_id="three"))
    await cluster.start_worker()
    tail = await decided(cluster, "none", "three")

    assert story(history(tail, "none")) == story(history(tail, "three")) == [0, 1, 2, "replan"]
    assert history(tail, "three")[1]["missing"] == ["mft_exec"]
    assert verdicts(tail)["none"]["missing"] == ROSTER


async def test_executors_may_use_different_partitioners(cluster):
    gate_id = next(name for name in "abcdefghij" if crc32(name.encode()) % 2 != partition_of(name, 2))
    await cluster.start_worker()
    receipts = await cluster.send(opening(gate_id), *echoes(ROSTER[:2], gate_id=gate_id))
    producer, delivered = confluent_kafka.Producer({"bootstrap.servers": cluster.address}), []
    for event in echoes(ROSTER[2:], gate_id=gate_id):
        producer.produce(
            cluster.prefix + "echoes",
            json.dumps(event),
            gate_id,
            on_delivery=lambda error, message: delivered.append(error or message.partition()),
        )
    await asyncio.to_thread(producer.flush, 60)

    assert delivered == [1 - receipts[0].partition] * 2
    assert story(history(await decided(cluster, gate_id), gate_id)) == [0, "pass"]


async def test_a_thousand_fourth_echoes_race_the_deadline(cluster):
    gate_ids, timeout_ms, random = [f"g{number}" for number in range(1000)], 3000, Random(1)
    openings = [
        opening(each, timeout_seconds=timeout_ms / 1000, max_clarify_iterations=1) for each in gate_ids
    ]
    await cluster.send(*openings, *(event for each in gate_ids for event in echoes(ROSTER[:3], gate_id=each)))
    log = await cluster.tail("echoes")
    worker = cluster.worker().spawn()

    async def race(gate_id, deadline):
        # A few are far ahead, so that even a busy machine sees both outcomes.
        lead_ms = timeout_ms if gate_id.endswith("00") else random.uniform(-20, 60)
        await asyncio.sleep((deadline - lead_ms - now_ms()) / 1000)
        [receipt] = await cluster.send(echo("mft_exec", gate_id=gate_id))
        return receipt.timestamp <= deadline

    races = {}

    def all_are_racing(log):
        while log.records:
            record = log.records.pop(0)
            event = json.loads(record.value)
            if event.get("type") == "clock.started" and event["gate_id"] not in races:
                races[event["gate_id"]] = asyncio.create_task(
                    race(event["gate_id"], record.timestamp + timeout_ms)
                )
        return len(races) == len(gate_ids)

    await log.until(all_are_racing)
    in_time = {gate_id: await task for gate_id, task in races.items()}
    assert set(in_time.values()) == {True, False}

    # The late ones are now in round 1. Their verdicts come from a new worker, and all come again.
    worker.kill()
    worker.wipe()
    worker.spawn()
    tail = await decided(cluster, *gate_ids)
    await cluster.send(*openings)
    await tail.until(lambda tail: min(Counter(e["id"] for e in tail.events if "route" in e).values()) > 1)

    histories = defaultdict(dict)
    for record, event in zip(tail.records, tail.events, strict=True):
        histories[event["gate_id"]][record.value] = event
    assert {gate_id: story(messages.values()) for gate_id, messages in histories.items()} == {
        gate_id: [0, "pass"] if in_time[gate_id] else [0, 1, "replan"] for gate_id in gate_ids
    }
