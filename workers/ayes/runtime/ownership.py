"""Starts work on the partitions that the group gives this worker, and stops it when they are taken away.

A rebalance goes through three calls: `release`, `check_changelogs` before the recovery, and
`start_partitions` after it. A partition that fails a check is stopped, and the others go on.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import structlog
from aiokafka import TopicPartition

from ayes.core.state.job import Job
from ayes.kafka.producer import Producer
from ayes.kafka.topics import CHANGELOGS, MAIN_OUTPUTS, Cluster, changelog_of
from ayes.runtime import metrics
from ayes.runtime.checks import Commit, PartitionChecks
from ayes.runtime.clock import Barrier
from ayes.runtime.engine import Engine
from ayes.runtime.errors import Damaged
from ayes.runtime.identity import Identity, Stopped
from ayes.runtime.partition import Partition
from ayes.runtime.shard import DAMAGED, FOREIGN, Shard, Shards
from ayes.runtime.topic_monitor import TopicMonitor
from ayes.runtime.writer import Writer
from ayes.settings import Settings

log = structlog.get_logger()


class Ownership:
    """The partitions that this worker has recovered and is working on.

    Every rebalance releases all of them, so no state in memory outlives the assignment that it was for.
    """

    def __init__(self, settings: Settings, engine: Engine) -> None:
        self.settings, self._engine = settings, engine
        # One producer for each input. With a shared one, a verdict would queue behind scores and facts.
        self.senders = {topic: Producer(settings) for topic in CHANGELOGS}
        self.jobs: dict[str, Job[Any, Any]] = {}
        self.partitions: dict[TopicPartition, Partition[Any, Any]] = {}
        self._barriers: dict[str, Barrier] = {}
        self.settled = False  # whether a recovery has ended since the last rebalance
        self.stopped: dict[TopicPartition, str] = {}  # each with the reason
        self.fault: str | None = None  # what is wrong with the topics, if that has stopped all

    def use_cluster(self, cluster: Cluster) -> None:
        """Takes note of the topics as they were found at the start. It must come before any recovery."""
        self._cluster = cluster
        self.topic_monitor = TopicMonitor(self.settings, cluster)

    @property
    def is_ready(self) -> bool:
        """Whether the worker is at work on every partition that it was given."""
        is_closing = any(partition.closed for partition in self.partitions.values())
        return self.settled and not self.stopped and not is_closing

    def add_job(self, job: Job[Any, Any]) -> None:
        name = self.settings.topic(job.topic)
        self.jobs[name] = job
        self._barriers[name] = Barrier(self.settings, job.topic, self._read_offsets)

    def _read_offsets(self) -> dict[TopicPartition, int]:
        return {tp: partition.read_to for tp, partition in self.partitions.items()}

    async def check_changelogs(self) -> set[TopicPartition]:
        """Checks each partition's store against its changelog, and gives the changelogs that may be read."""
        engine, consumer = self._engine, self._engine.consumer
        generation, inputs = engine.consumer_generation_id, self._inputs()
        if fault := await self.topic_monitor.fault():
            self.stop_all(fault)
            return set()
        # Partition 0 is asked about too, since a partition that was added has no commit of its own.
        firsts = [TopicPartition(name, 0) for name in self.jobs]
        commits = await consumer.commits({*inputs, *firsts})
        held = await consumer.extents(map(self._changelog, inputs))
        if generation != engine.consumer_generation_id:
            return set()
        self.stopped = {}
        for tp in inputs:
            with self._stopping(tp):
                shards, checks = self._shards(tp), self._checks(tp)
                for first in firsts:
                    checks.check_partitions(commits[first].metadata)
                if shards.get(tp.partition).damaged:
                    shards.set_aside(tp.partition, DAMAGED)
                elif checks.is_foreign(shards.get(tp.partition), commits[tp]):
                    self._set_aside(tp)
                shard, metadata = shards.get(tp.partition), commits[tp].metadata
                if metadata and shard.checkpoint < 0:
                    shard.begin(metadata.repairs, metadata.start)
                checks.check_changelog(shard, commits[tp], held[self._changelog(tp)])
                shard.set_origin(checks.origin)
        return {self._changelog(tp) for tp in inputs if tp not in self.stopped}

    async def start_partitions(self) -> None:
        """Checks each recovered partition, and starts reading those that pass."""
        engine, consumer = self._engine, self._engine.consumer
        generation = engine.consumer_generation_id
        inputs = [tp for tp in self._inputs() if tp not in self.stopped]
        commits, held = await consumer.commits(inputs), await consumer.extents(inputs)
        unused = [self._output(tp) for tp in inputs if self._shard(tp).checkpoint < 0]
        published = {tp for tp, extent in (await consumer.extents(unused)).items() if extent.end}
        if generation != engine.consumer_generation_id or self.fault:
            return
        if not all(engine.has_recovered(self._changelog(tp)) for tp in inputs):
            consumer.rejoin("a changelog was not read to its end")
            return
        for tp in inputs:
            with self._stopping(tp):
                shard, checks = self._shard(tp), self._checks(tp)
                identity = checks.identity(shard, self._output(tp) in published)
                if identity.repairs > shard.repairs:  # No commit said so before the recovery.
                    self._set_aside(tp)
                    self._shard(tp).begin(identity.repairs, identity.start)
                    consumer.rejoin("a store is from before a repair")
                    return
                self._open(tp, checks.start(shard, tp.partition, commits[tp], held[tp]), identity)
        if any(self._shard(tp).damaged for tp in inputs):
            return  # It has asked to rejoin.
        self.settled = True
        if not self.stopped:
            engine.delete_outdated_rows()
        consumer.read_inputs(self._read_offsets())
        metrics.REBALANCES.inc()
        log.info("Working", partitions=sorted({tp.partition for tp in self.partitions}))

    def stop_all(self, fault: str) -> None:
        """Stops every partition for good, and leaves the group. The process stays up to say why.

        Nothing is waited for, and nothing is committed.
        """
        if self.fault:
            return
        log.critical("All partitions are stopped", reason=fault)
        self.fault, self.settled = fault, False
        for partition in self.partitions.values():
            partition.closed = True
        self.partitions = {}
        self._engine.consumer.quit()

    def reason_for(self, tp: TopicPartition) -> str | None:
        """Gives the reason why a partition is stopped, or None if it is not."""
        return self.fault or self.stopped.get(tp)

    @contextmanager
    def _stopping(self, tp: TopicPartition) -> Iterator[None]:
        """Marks the partition as stopped if the block raises Stopped."""
        try:
            with suppress(Damaged):
                yield
        except Stopped as reason:
            self.stopped[tp] = str(reason)
            log.critical("A partition is stopped", topic=tp.topic, partition=tp.partition, reason=str(reason))

    def _set_aside(self, tp: TopicPartition) -> None:
        folder = self._shards(tp).set_aside(tp.partition, FOREIGN)
        log.warning("A store of other topics, or from before a repair, is set aside", folder=str(folder))

    def _open(self, tp: TopicPartition, start: int, identity: Identity) -> None:
        job = self.jobs[tp.topic]
        writer = Writer(self.settings, self.senders[job.topic], job, tp.partition, self._shard(tp))
        limit, barrier = self._cluster.max_message_bytes[tp.topic], self._barriers[tp.topic]
        self.partitions[tp] = Partition(
            job, self.settings, writer, start, limit, self._on_late_writer, barrier, identity
        )
        self._shards(tp).delete_damaged(tp.partition)

    def _inputs(self) -> list[TopicPartition]:
        return [tp for tp in self._engine.consumer.assignment() if tp.topic in self.jobs]

    def _shards(self, tp: TopicPartition) -> Shards:
        return self._engine.shards(self.jobs[tp.topic].topic)

    def _shard(self, tp: TopicPartition) -> Shard:
        return self._shards(tp).get(tp.partition)

    def _checks(self, tp: TopicPartition) -> PartitionChecks:
        return PartitionChecks(self.settings, self._cluster, self.jobs[tp.topic].topic)

    def _output(self, tp: TopicPartition) -> TopicPartition:
        return TopicPartition(self.settings.topic(MAIN_OUTPUTS[self.jobs[tp.topic].topic]), tp.partition)

    def _changelog(self, tp: TopicPartition) -> TopicPartition:
        return TopicPartition(changelog_of(self.settings, self.jobs[tp.topic].topic), tp.partition)

    def _on_late_writer(self) -> None:
        metrics.LATE_WRITERS.inc()
        self._engine.consumer.rejoin("another worker has written to a changelog")

    async def release(self) -> None:
        """Closes every partition, and commits the offsets of the slices that were finished."""
        self.settled = False
        await asyncio.gather(*(partition.close() for partition in self.partitions.values()))
        await self._engine.consumer.commit()
        self.partitions, self.stopped = {}, {}

    def finished_offsets(self) -> dict[TopicPartition, Commit]:
        """Gives the offsets that may be committed now."""
        return {
            tp: Commit(
                owned.position,
                owned.identity.commit_metadata(self._checks(tp).changelog_id, owned.writer.shard.checkpoint),
            )
            for tp, owned in self.partitions.items()
            if owned.is_marked
        }
