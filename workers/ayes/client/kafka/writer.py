"""The producer of all of a client's calls, each within the client's timeout."""

import asyncio
from collections.abc import Sequence
from typing import Any

from ayes.client.kafka.cluster import CLIENT_ID, Cluster
from ayes.errors import AyesError
from ayes.kafka.producer import EVENT_BATCH_BYTES, Producer
from ayes.kafka.records import Outgoing, Position


class Writer:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer: Producer | None = None
        self._starting = asyncio.Lock()

    async def write(self, records: Sequence[Outgoing]) -> Position:
        """Returns once Kafka has all the records, with the position of the last batch."""
        loop, producer, writing = asyncio.get_running_loop(), None, True
        give_up_at = loop.time() + self._cluster.timeout
        counts = {topic: await self._cluster.partitions(topic) for topic in {r.topic for r in records}}
        try:
            async with self._cluster.deadline() as deadline:
                deadline.reschedule(give_up_at)

                def extend() -> None:
                    """A large call may take any time, as long as it moves."""
                    if writing and not deadline.expired():
                        deadline.reschedule(loop.time() + self._cluster.timeout)

                try:
                    producer = await self._started()
                    return await producer.publish(records, counts, extend)
                finally:
                    writing = False
        except AyesError:
            # The producer would retry for ever, and once it has failed a batch its sequence has a hole.
            if producer is self._producer:
                self.close()
            raise

    async def _started(self) -> Producer:
        async with self._starting:
            if self._producer is None:
                options: dict[str, Any] = {"compression_type": "lz4", "max_batch_size": EVENT_BATCH_BYTES}
                producer = Producer(self._cluster.connection, CLIENT_ID, **options)
                try:
                    await producer.start(quiet=True)
                    self._cluster.check_open()
                except BaseException:
                    self._cluster.shut_down(producer.aborting())
                    raise
                self._producer = producer
            return self._producer

    def close(self) -> None:
        if self._producer:
            self._cluster.shut_down(self._producer.aborting())
            self._producer = None
