"""The partitions that this worker has recovered and is working on."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import structlog
from faust.types import TP

from ayes.core.state.job import Job
from ayes.kafka.topics import changelog_of
from ayes.runtime import metrics
from ayes.runtime.barrier import Barrier
from ayes.runtime.errors import Damaged
from ayes.runtime.faust.store import DAMAGED, FOREIGN
from ayes.runtime.identity import Identity, Stopped
from ayes.runtime.partition import Partition
from ayes.runtime.shard import Shard
from ayes.runtime.vetting import Commit, Vetting
from ayes.runtime.writer import Writer
from ayes_schemas import Topic

if TYPE_CHECKING:
    from ayes.runtime.faust.app import App

log = structlog.get_logger()


class Ownership:
    """Every rebalance releases all of them, so no state in memory outlives the assignment that it was for."""

    def __init__(self, app: "App") -> None:
        self._app = app
        self.jobs: dict[str, Job[Any, Any]] = {}
        self.partitions: dict[TP, Partition[Any, Any]] = {}
        self._barriers: dict[str, Barrier] = {}
        self.settled = False  # whether a recovery has ended since the last rebalance
        self.stopped: dict[TP, str] = {}  # and why
        self.fault: str | None = None  # of the topics, which stops all

    def add_job(self, job: Job[Any, Any]) -> None:
        name = self._app.settings.topic(job.topic)
        self.jobs[name] = job
        self._barriers[name] = Barrier(self._app.settings, job.topic, self._read_offsets)

    def _read_offsets(self) -> dict[TP, int]:
        return {tp: partition.read_to for tp, partition in self.partitions.items()}

    async def vet_changelogs(self) -> set[TP]:
        """Before a recovery. Gives those that may be recovered."""
        app, consumer = self._app, self._app.consumer
        generation, inputs = app.consumer_generation_id, self._inputs()
        if fault := await app.watch.fault():
            self.stop_all(fault)
            return set()
        firsts = [TP(name, 0) for name in self.jobs]  # A partition that was added has no record of its own.
        commits = await consumer.commits({*inputs, *firsts})
        held = await consumer.extents(map(self._changelog, inputs))
        if generation != app.consumer_generation_id:
            return set()
        self.stopped = {}
        for tp in inputs:
            with self._stopping(tp):
                store, vetting = app.store(self.jobs[tp.topic].topic), self._vetting(tp)
                for first in firsts:
                    vetting.check_partitions(commits[first].voucher)
                if store.shard(tp.partition).damaged:
                    store.set_aside(tp.partition, DAMAGED)
                elif vetting.is_foreign(store.shard(tp.partition), commits[tp]):
                    self._set_aside(tp)
                shard, voucher = store.shard(tp.partition), commits[tp].voucher
                if voucher and shard.checkpoint < 0:
                    shard.begin(voucher.repairs, voucher.start)
                vetting.check_changelog(shard, commits[tp], held[self._changelog(tp)])
                shard.set_origin(vetting.origin)
        return {self._changelog(tp) for tp in inputs if tp not in self.stopped}

    async def take_up(self) -> None:
        app, consumer = self._app, self._app.consumer
        generation, inputs = (
            app.consumer_generation_id,
            [tp for tp in self._inputs() if tp not in self.stopped],
        )
        commits, held = await consumer.commits(inputs), await consumer.extents(inputs)
        unused = [self._output(tp) for tp in inputs if self._shard(tp).checkpoint < 0]
        published = {tp for tp, extent in (await consumer.extents(unused)).items() if extent.end}
        if generation != app.consumer_generation_id or self.fault:
            return
        if not all(app.tables.recovery.has_recovered(self._changelog(tp)) for tp in inputs):
            consumer.rejoin("a changelog was not read to its end")
            return
        for tp in inputs:
            with self._stopping(tp):
                shard, vetting = self._shard(tp), self._vetting(tp)
                identity = vetting.identity(shard, self._output(tp) in published)
                if identity.repairs > shard.repairs:  # No commit said so before the recovery.
                    self._set_aside(tp)
                    self._shard(tp).begin(identity.repairs, identity.start)
                    consumer.rejoin("a store is from before a repair")
                    return
                self._open(tp, vetting.start(shard, tp.partition, commits[tp], held[tp]), identity)
        if any(self._shard(tp).damaged for tp in inputs):
            return  # It has asked to rejoin.
        self.settled = True
        if not self.stopped:
            app.delete_outdated_rows()
        consumer.read_inputs(self._read_offsets())
        metrics.REBALANCES.inc()
        log.info("Working", partitions=sorted({tp.partition for tp in self.partitions}))

    def stop_all(self, fault: str) -> None:
        """For good. The process stays to say why. Nothing is waited for, and nothing is committed."""
        if self.fault:
            return
        log.critical("All partitions are stopped", reason=fault)
        self.fault, self.settled = fault, False
        for partition in self.partitions.values():
            partition.closed = True
        self.partitions = {}
        self._app.consumer.quit()

    def reason_for(self, tp: TP) -> str | None:
        """Why it is stopped, if it is."""
        return self.fault or self.stopped.get(tp)

    @contextmanager
    def _stopping(self, tp: TP) -> Iterator[None]:
        try:
            with suppress(Damaged):
                yield
        except Stopped as reason:
            self.stopped[tp] = str(reason)
            log.critical("A partition is stopped", topic=tp.topic, partition=tp.partition, reason=str(reason))

    def _set_aside(self, tp: TP) -> None:
        folder = self._app.store(self.jobs[tp.topic].topic).set_aside(tp.partition, FOREIGN)
        log.warning("A store of other topics, or from before a repair, is set aside", folder=str(folder))

    def _open(self, tp: TP, start: int, identity: Identity) -> None:
        app, job = self._app, self.jobs[tp.topic]
        writer = Writer(app.settings, app.senders[job.topic], job, tp.partition, self._shard(tp))
        limit, barrier = app.cluster.max_message_bytes[tp.topic], self._barriers[tp.topic]
        self.partitions[tp] = Partition(
            job, app.settings, writer, start, limit, self._on_late_writer, barrier, identity
        )
        app.store(job.topic).delete_damaged(tp.partition)

    def _inputs(self) -> list[TP]:
        return [tp for tp in self._app.consumer.assignment() if tp.topic in self.jobs]

    def _shard(self, tp: TP) -> Shard:
        return self._app.store(self.jobs[tp.topic].topic).shard(tp.partition)

    def _vetting(self, tp: TP) -> Vetting:
        return Vetting(self._app.settings, self._app.cluster, self.jobs[tp.topic].topic)

    def _output(self, tp: TP) -> TP:
        is_gates = self.jobs[tp.topic].topic is Topic.ECHOES
        return TP(self._app.settings.topic(Topic.GATES if is_gates else Topic.SCORES), tp.partition)

    def _changelog(self, tp: TP) -> TP:
        return TP(changelog_of(self._app.settings, self.jobs[tp.topic].topic), tp.partition)

    def _on_late_writer(self) -> None:
        metrics.LATE_WRITERS.inc()
        self._app.consumer.rejoin("another worker has written to a changelog")

    async def release(self) -> None:
        self.settled = False
        await asyncio.gather(*(partition.close() for partition in self.partitions.values()))
        await self._app.consumer.commit()
        self.partitions, self.stopped = {}, {}

    def finished_offsets(self) -> dict[TP, Commit]:
        return {
            tp: Commit(
                owned.position,
                owned.identity.voucher(self._vetting(tp).changelog_id, owned.writer.shard.checkpoint),
            )
            for tp, owned in self.partitions.items()
            if owned.is_marked
        }
