"""Reading the dead letters, and sending them again."""

from collections.abc import AsyncGenerator, AsyncIterable, Callable
from contextlib import aclosing

from ayes.admin.letters import Letter
from ayes.client.kafka.cluster import Cluster
from ayes.client.kafka.log import KafkaLog
from ayes.kafka.connection import Connection
from ayes.kafka.consumer import scan
from ayes.kafka.records import Outgoing
from ayes_schemas import BadEvent, Topic


async def read_letters(connection: Connection, timeout: float) -> AsyncGenerator[Letter]:
    """Up to where the topic ends now. A letter that a crash made a worker repeat comes once."""
    cluster, seen = Cluster(connection, timeout), set()
    partitions = await cluster.partitions(Topic.DEAD_LETTERS)
    async with aclosing(scan(connection, Topic.DEAD_LETTERS, *range(partitions))) as batches:
        while True:
            async with cluster.deadline():
                batch = await anext(batches, None)
            if batch is None:
                return
            for record in batch:
                letter = Letter.of(record, f"{record.topic}:{record.partition}:{record.offset}")
                if (mark := (letter.id, hash(record.value))) not in seen:
                    seen.add(mark)
                    yield letter


async def resend_letters(
    letters: AsyncIterable[Letter],
    connection: Connection,
    timeout: float,
    on_refusal: Callable[[Letter, BadEvent], None],
) -> tuple[int, int]:
    """How many were sent, and how many are still invalid.

    Reads all before it sends any: a mistake then sends nothing, and no letter can go round and round.
    """
    valid: list[Outgoing] = []
    refused = 0
    async for letter in letters:
        try:
            valid.append(letter.outgoing())
        except BadEvent as fault:
            refused += 1
            on_refusal(letter, fault)
    log = KafkaLog(connection, timeout)
    try:
        if valid:
            await log.append(valid)
    finally:
        await log.close()
    return len(valid), refused
