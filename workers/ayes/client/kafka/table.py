"""Keeps a small table in a compacted topic."""

from collections.abc import Iterable
from contextlib import aclosing
from typing import Self

from ayes.client.kafka.cluster import Cluster
from ayes.kafka.admin import administering
from ayes.kafka.connection import Connection
from ayes.kafka.consumer import scan
from ayes.kafka.patches.login import check_login
from ayes.kafka.patches.shutdown import take_steps
from ayes.kafka.producer import Producer, ProducerBatch
from ayes.kafka.records import Headers, Record
from ayes.kafka.retry import retrying
from ayes.kafka.topics import ensure_table


class Table:
    """The base of such a table.

    Use it in `async with` to write. It uses only partition 0, which keeps the rows in order.
    """

    kept_days: int | None = None  # None: until it is deleted

    def __init__(self, connection: Connection, name: str, timeout: float) -> None:
        self.topic = connection.prefix + name
        self._connection, self._cluster = connection, Cluster(connection, timeout)
        self._producer = Producer(connection, f"ayes-{name}")

    async def __aenter__(self) -> Self:
        try:
            async with self._cluster.deadline():
                await check_login(self._connection.client_options())
                await self._producer.start(quiet=True)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await take_steps(self._producer.aborting())

    async def create(self, replication: int | None) -> None:
        async with self._cluster.deadline():
            await retrying(
                lambda: ensure_table(self._connection, self.topic, replication, self.kept_days), report=None
            )

    async def _put(self, key: bytes, value: bytes, headers: Headers) -> None:
        """Writes a row, and returns once Kafka has it, however long that takes."""
        await self._producer.deliver(ProducerBatch(self.topic, 0, [(key, value)], [headers]))

    async def _delete(self, keys: Iterable[bytes]) -> None:
        if tombstones := [(key, None) for key in keys]:
            async with self._cluster.deadline():
                await self._producer.deliver(ProducerBatch(self.topic, 0, tombstones))

    async def _rows(self) -> dict[bytes, Record]:
        """Returns all rows, in the order in which their keys were first written."""
        async with self._cluster.deadline(), administering(self._connection) as admin:
            if self.topic not in await admin.list_topics():
                return {}
        rows: dict[bytes, Record] = {}
        async with aclosing(scan(self._connection, self.topic, 0)) as batches:
            while True:
                async with self._cluster.deadline():
                    batch = await anext(batches, None)
                if batch is None:
                    return rows
                for record in batch:
                    if record.value is None:
                        rows.pop(record.key, None)
                    else:
                        rows[record.key] = record
