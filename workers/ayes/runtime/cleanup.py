"""Makes what was deleted go from every place that would otherwise keep it.

Kafka compacts only the segments that it has closed, and closes one only when a record is appended. RocksDB
keeps a deleted row until a compaction happens to reach it. A quiet partition would see neither.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import structlog
from aiokafka.errors import KafkaError

from ayes.kafka.producer import Producer
from ayes.runtime.errors import Unavailable
from ayes.runtime.partition import Partition
from ayes.runtime.tombstones import close_segments, sweep_citations
from ayes.settings import Settings
from ayes_schemas import Topic

log = structlog.get_logger()

POLL_SECONDS = 1.0
REST_PER_SECOND_OF_SWEEP = 100  # so that sweeps take a small share of the worker's time

Partitions = Mapping[int, Partition[Any, Any]]


class Cleanup:
    def __init__(
        self,
        settings: Settings,
        producer: Producer,
        owned: Callable[[Topic], Partitions],
        delete_unowned: Callable[[], None],
    ) -> None:
        """Both functions raise Unavailable while partitions move."""
        self._settings, self._producer = settings, producer
        self._owned, self._delete_unowned = owned, delete_unowned
        self._swept: WeakKeyDictionary[Partition[Any, Any], int] = WeakKeyDictionary()  # up to which purge
        self._rest_until = 0.0
        # Its age is that of the last cleanup, so that a worker which restarts often still has one.
        self._stamp = settings.data_dir / "cleaned"
        if not self._stamp.exists():
            self._stamp.touch()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                with suppress(Unavailable):
                    if (
                        abs(time.time() - self._stamp.stat().st_mtime)
                        > self._settings.cleanup_interval_seconds
                    ):
                        await self._clean_all()
                    if time.monotonic() > self._rest_until:
                        await self._sweep()
            except KafkaError as error:  # No result depends on it.
                log.error("Deleted threads were not cleaned up", error=str(error))
                await asyncio.sleep(self._settings.cleanup_interval_seconds)

    async def _clean_all(self) -> None:
        self._delete_unowned()
        for topic in (Topic.COMMENTS, Topic.ECHOES):
            for partition in self._owned(topic).values():
                await partition.compact()
        for partition in self._owned(Topic.COMMENTS).values():
            await close_segments(self._settings, self._producer, partition)
        self._swept.clear()  # A late writer may have died before it could ask for a refresh.
        self._rest_until = 0
        self._stamp.touch()

    async def _sweep(self) -> None:
        began = time.monotonic()
        for partition in self._owned(Topic.COMMENTS).values():
            purges = await partition.read(None, lambda processor: processor.queries.totals().purges)
            if purges != self._swept.get(partition, 0):
                await sweep_citations(self._settings, self._producer, partition)
                self._swept[partition] = purges
                self._rest_until = began + REST_PER_SECOND_OF_SWEEP * (time.monotonic() - began)
