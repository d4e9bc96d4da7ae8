"""Notices a slice or a recovery that is stuck, and keeps the worker's gauges up to date."""

import time
from collections import defaultdict

from ayes.runtime import metrics
from ayes.runtime.engine import Engine
from ayes.runtime.lane import Lane
from ayes.runtime.ownership import Ownership

STUCK_AFTER_SECONDS = 60


class _Progress:
    """Tracks how long a value has stayed the same. The value is one that any progress would change."""

    def __init__(self) -> None:
        self._last_seen: object = None
        self._still_since = time.monotonic()

    def note(self, seen: object, is_excused: bool) -> None:
        if seen != self._last_seen or is_excused:
            self._last_seen, self._still_since = seen, time.monotonic()

    def has_stalled(self) -> bool:
        return self._last_seen is not None and time.monotonic() - self._still_since > STUCK_AFTER_SECONDS


class Health:
    """Judges the worker's progress. Each lane is judged alone, or a busy one would hide a stuck one."""

    def __init__(self, engine: Engine, ownership: Ownership) -> None:
        self._engine, self._ownership = engine, ownership
        self._progress: defaultdict[Lane, _Progress] = defaultdict(_Progress)

    def problem(self) -> str | None:
        """Gives a fault that a restart would cure, or None. Waiting for Kafka is no such fault."""
        if agent := self._engine.stopped_agent():
            return f"the {agent} agent has stopped"
        if self._ownership.fault:
            return None
        if any(lane.slices and progress.has_stalled() for lane, progress in self._progress.items()):
            return f"a slice has made no progress for {STUCK_AFTER_SECONDS} seconds"
        return None

    def check(self) -> None:
        """Notes each lane's progress, and restarts a recovery that has stalled. Call it once a second."""
        ownership, consumer = self._ownership, self._engine.consumer
        generation = self._engine.consumer_generation_id
        for name, job in ownership.jobs.items():
            lane, is_waiting = consumer.inputs[name], ownership.senders[job.topic].waiting > 0
            commits = sum(owned.commits for tp, owned in ownership.partitions.items() if tp.topic == name)
            self._progress[lane].note((generation, lane.polls, commits), is_waiting or not lane.slices)
        recovery = self._progress[consumer.changelogs]
        is_waiting = any(sender.waiting for sender in ownership.senders.values())
        recovery.note((generation, consumer.changelogs.polls), is_waiting or ownership.settled)
        if recovery.has_stalled() and consumer.assignment() and not (ownership.settled or ownership.fault):
            del self._progress[consumer.changelogs]
            consumer.rejoin("recovery has stalled")
        self._set_gauges()

    def _set_gauges(self) -> None:
        ownership, lanes, now_ms = self._ownership, self._engine.consumer.inputs, time.time() * 1000
        owned = ownership.partitions if ownership.settled else {}
        for name, job in ownership.jobs.items():
            kafka = lanes[name].kafka
            ends = {tp: kafka.last_stable_offset(tp) for tp in owned if tp.topic == name}
            lag = sum(max(0, (end or 0) - owned[tp].position) for tp, end in ends.items())
            times = [piece.records[0].timestamp for piece in lanes[name].slices if piece.records]
            metrics.LAG_RECORDS.labels(job.topic.value).set(lag)
            metrics.LAG_SECONDS.labels(job.topic.value).set(
                max(0, now_ms - min(times, default=now_ms)) / 1000
            )
            open_, overdue = metrics.GAUGES[job.topic]
            open_.set(sum(owned[tp].clock.last.open for tp in ends))
            overdue.set(sum(owned[tp].clock.last.overdue for tp in ends))
        answered = [lanes[tp.topic].kafka.last_poll_timestamp(tp) or now_ms for tp in owned]
        metrics.FETCH_AGE.set(max(0, now_ms - min(answered, default=now_ms)) / 1000)
        metrics.PARTITIONS.set(len({tp.partition for tp in owned}))
        metrics.RECOVERY_REMAINING.set(0 if owned else self._engine.records_to_recover())
        stopped = {tp.partition for tp in ownership.stopped}
        metrics.STOPPED.set(ownership.settings.partitions if ownership.fault else len(stopped))
        metrics.READY.set(ownership.is_ready)
