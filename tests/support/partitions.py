"""A partition of the runtime on a real store, with a list in place of Kafka."""

from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import orjson
from aiokafka import TopicPartition

from ayes.runtime.identity import IDENTITY, POSITION, Identity
from ayes.runtime.lane import Slice
from ayes.runtime.partition import Partition
from ayes.runtime.writer import PROBE, Writer
from ayes.settings import Settings


class PartitionDriver:
    def __init__(self, job, shard, position=0, partitions=1):
        settings = Settings(partitions=partitions)
        self.sent = []  # of topic, key and value
        self._shard, self._end, self._topic = shard, position, settings.topic(job.topic)
        writer = Writer(settings, SimpleNamespace(deliver=self._deliver), job, 0, shard)
        self.partition = Partition(
            job, settings, writer, position, 2**20, Mock(), AsyncMock(), Identity({}, partitions)
        )

    async def _deliver(self, *batches):
        self.sent += [(batch.topic, *record) for batch in batches for record in batch.records]
        return self._shard.checkpoint + len(batches[-1].records)

    def slice_of(self, *events):
        start, self._end = self._end, self._end + len(events)
        records = [
            SimpleNamespace(offset=offset, timestamp=0, key=None, value=value, headers=())
            for offset, value in enumerate(map(orjson.dumps, events), start)
        ]
        return Slice(TopicPartition(self._topic, 0), start, self._end, records)

    async def process(self, *events):
        await self.partition.process(self.slice_of(*events))

    def events_on(self, topic):
        return [orjson.loads(value) for name, _, value in self.sent if name == f"ayes.{topic}"]

    def changelog(self):
        return [
            (key, value)
            for name, key, value in self.sent
            if name.endswith("changelog") and key not in (PROBE[0], IDENTITY, POSITION)
        ]
