"""Reads gates from the topics of a real broker."""

import json
import time

from tests.support.cluster import until


def history(tail, gate_id="g"):
    """The gate's messages in order, less the repeats, which must have the same bytes."""
    first = {}
    for record, event in zip(tail.records, tail.events, strict=True):
        if event["gate_id"] == gate_id:
            assert first.setdefault(event["id"], record.value) == record.value
    return [json.loads(value) for value in first.values()]


def verdicts(tail):
    return {event["gate_id"]: event for event in tail.events if "route" in event}


async def decided(cluster, *gate_ids):
    """The gates topic, read until these gates have their verdicts."""
    tail = await cluster.tail("gates")
    await tail.until(lambda tail: verdicts(tail).keys() >= set(gate_ids))
    return tail


def logged_at(tail, **fields):
    """The timestamps of the records that have these fields."""
    return [record.timestamp for record in tail.records if json.loads(record.value).items() >= fields.items()]


async def clock_starts(cluster, gate_id="g"):
    return logged_at(await cluster.read("echoes"), type="clock.started", gate_id=gate_id, round=0)


def now_ms():
    return time.time() * 1000


async def past(time_ms):
    await until(lambda: now_ms() > time_ms)
