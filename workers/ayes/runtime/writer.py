"""Commits a slice's changes, in the order that makes a crash safe. `Writer.commit` has the steps.

While Kafka is away, a step waits. If one fails for good, the worker stops without committing its offsets.

A worker that wakes from a freeze may finish a slice of a partition that has since moved. It is then a late
writer. Its facts are harmless, since they repeat the log, but its scores may land after newer ones. So every
writer checks that its facts landed right after its checkpoint. If they did not, it stores nothing, appends
records that ask the owner to publish those rows again, and rejoins the group.

There is one limit. If a late writer dies between its outputs and those records, its stale row stays the last
of its key until that key next changes. A reader that keeps the highest `revision` is not affected.
"""

from collections.abc import Sequence
from typing import Any

from ayes.core.state.changes import Changes
from ayes.core.state.encoding import UNFOLDED
from ayes.core.state.job import Job
from ayes.core.state.rows import KeyValue, Write
from ayes.kafka.producer import Producer, ProducerBatch
from ayes.kafka.topics import changelog_of
from ayes.runtime.pacing import Pace
from ayes.runtime.shard import Shard
from ayes.settings import Settings

# A tombstone for a key that no fact has. It shows where the changelog ends.
PROBE: Write = (UNFOLDED, None)
ROWS_WITHIN_A_TURN = 2000


class LateWriter(Exception):
    """The changelog has records that this worker neither wrote nor recovered: it or another was frozen."""


class Writer:
    """Writes one partition's changes to Kafka and to the local store."""

    def __init__(
        self, settings: Settings, producer: Producer, job: Job[Any, Any], partition: int, shard: Shard
    ) -> None:
        self._settings = settings
        self._producer = producer
        self._job, self._topic = job, job.topic
        self.partition = partition
        self.shard = shard

    async def commit(self, changes: Changes, batches: Sequence[ProducerBatch] = ()) -> None:
        """Carries out the changes. A crash between any two steps repeats outputs, and never loses one."""
        # 1. Outputs. A stored fact is then proof that its outputs were delivered.
        await self.publish(changes, batches)
        # 2. Records for the input. A gate's clock thus starts only once its request is out.
        await self.append(changes.appends)
        await self.append(changes.broadcasts, range(self._settings.partitions))
        # 3. Facts, each key's in log order, so that whatever part is stored is a prefix of its history.
        checkpoint = await self.log(changes)
        # 4. The local store, which is therefore never ahead of Kafka.
        if len(changes.rows) > ROWS_WITHIN_A_TURN:
            await Pace().rest()  # or the writes of partitions that were acknowledged together would add up
        self.store(changes, checkpoint)
        # 5. The offset, which the caller may move only now.

    async def probe(self) -> None:
        """Appends a record that means nothing to the changelog. Raises LateWriter."""
        await self.commit(Changes(facts=[PROBE]))

    async def publish(self, changes: Changes, batches: Sequence[ProducerBatch]) -> None:
        outputs = [
            ProducerBatch(
                self._settings.topic(topic), self.partition, records, changes.headers.get(topic, ())
            )
            for topic, records in changes.outputs.items()
        ]
        if outputs or batches:
            await self._producer.deliver(*outputs, *batches)

    async def append(self, records: list[KeyValue], partitions: Sequence[int] = ()) -> None:
        """Appends records to the input topic: to these partitions, or else to the writer's own."""
        if records:
            topic = self._settings.topic(self._topic)
            await self._producer.deliver(
                *(ProducerBatch(topic, n, records) for n in partitions or [self.partition])
            )

    async def log(self, changes: Changes) -> int:
        """Writes the facts to the changelog, and gives the new checkpoint. Raises LateWriter.

        If there are compacted outputs and no facts, it writes a probe, so that a late writer still finds out.
        """
        facts = changes.facts or [PROBE for topic in changes.outputs if topic.compacted][:1]
        if not facts:
            return self.shard.checkpoint
        last = await self._producer.deliver(
            ProducerBatch(changelog_of(self._settings, self._topic), self.partition, facts)
        )
        if not self.follows_checkpoint(last - len(facts) + 1):
            # What was just published may have hidden newer rows, so the owner must publish those again.
            await self.append(self._job.refreshes(changes))
            raise LateWriter
        return last

    def follows_checkpoint(self, offset: int) -> bool:
        return offset == self.shard.checkpoint + 1

    def store(self, changes: Changes, checkpoint: int) -> None:
        if changes.rows or checkpoint != self.shard.checkpoint:
            self.shard.write(changes.rows.items(), checkpoint)
