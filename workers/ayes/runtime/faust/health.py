"""Whether the worker is getting on, for probes and gauges."""

import time

from aiokafka import TopicPartition

from ayes.runtime import metrics
from ayes.runtime.faust.app import App

STUCK_AFTER_SECONDS = 60


def is_ready(app: App) -> bool:
    ownership = app.ownership
    return ownership.settled and not any(partition.closed for partition in ownership.partitions.values())


class Health:
    """Looks the app over, once a second."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._still_since = time.monotonic()
        self._last_seen: object = None

    def problem(self) -> str | None:
        """What a restart would cure. Waiting for Kafka is not that."""
        for agent in self._app.agents.values():
            if agent.crashed or agent.should_stop:
                return f"the {agent.name} agent has stopped"
        if self._is_still() and self._app.consumer.round:
            return f"a slice has made no progress for {STUCK_AFTER_SECONDS} seconds"
        return None

    def check(self) -> None:
        app, consumer = self._app, self._app.consumer
        # Whatever goes well changes one of these, and idling or waiting for Kafka is no fault.
        commits = sum(partition.commits for partition in app.ownership.partitions.values())
        seen = (consumer.rounds, app.consumer_generation_id, commits)
        if seen != self._last_seen or app.sender.waiting or (app.ownership.settled and not consumer.round):
            self._last_seen, self._still_since = seen, time.monotonic()
        if self._is_still() and consumer.assignment() and not app.ownership.settled:
            self._still_since = time.monotonic()
            consumer.rejoin("recovery has stalled")
        self._set_gauges()

    def _is_still(self) -> bool:
        return self._last_seen is not None and time.monotonic() - self._still_since > STUCK_AFTER_SECONDS

    def _set_gauges(self) -> None:
        app, kafka, now_ms = self._app, self._app.consumer.kafka, time.time() * 1000
        owned = app.ownership.partitions if app.ownership.settled else {}
        for name, job in app.ownership.jobs.items():
            ends = {tp: kafka.last_stable_offset(TopicPartition(*tp)) for tp in owned if tp.topic == name}
            lag = sum(max(0, (end or 0) - owned[tp].position) for tp, end in ends.items())
            in_hand = [s.records[0].timestamp for s in app.consumer.round if s.tp.topic == name and s.records]
            metrics.LAG_RECORDS.labels(job.topic.value).set(lag)
            metrics.LAG_SECONDS.labels(job.topic.value).set(
                max(0, now_ms - min(in_hand, default=now_ms)) / 1000
            )
            open_, overdue = metrics.GAUGES[job.topic]
            open_.set(sum(owned[tp].clock.last.open for tp in ends))
            overdue.set(sum(owned[tp].clock.last.overdue for tp in ends))
        answered = [kafka.last_poll_timestamp(TopicPartition(*tp)) or now_ms for tp in owned]
        metrics.FETCH_AGE.set(max(0, now_ms - min(answered, default=now_ms)) / 1000)
        metrics.PARTITIONS.set(len({tp.partition for tp in owned}))
        metrics.RECOVERY_REMAINING.set(0 if owned else max(0, app.tables.recovery.active_remaining_total()))
        metrics.READY.set(is_ready(app))
