"""Starts and stops a worker's runtime, and answers the HTTP routes' questions about it."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import structlog
from aiohttp import web
from aiokafka import TopicPartition

from ayes.core.state.job import Job
from ayes.errors import SetupError
from ayes.kafka.admin import administering
from ayes.kafka.patches.login import LoginRefused
from ayes.kafka.retry import retrying
from ayes.kafka.rights import check_group
from ayes.kafka.topics import Cluster, ensure_topics
from ayes.runtime import metrics
from ayes.runtime.cleanup import Cleanup, Partitions
from ayes.runtime.errors import Unavailable
from ayes.runtime.faust.app import App
from ayes.runtime.folders import delete_retired_stores
from ayes.runtime.group_monitor import GroupMonitor
from ayes.runtime.halting import halt, halt_on_error, start_guarded
from ayes.runtime.health import Health
from ayes.settings import Settings
from ayes_schemas import Topic

T = TypeVar("T")
log = structlog.get_logger()


class Node:
    """A worker as the rest of Ayes sees it. It must be made inside the running event loop."""

    def __init__(
        self, settings: Settings, jobs: Iterable[Job[Any, Any]], listeners: Sequence[int] = ()
    ) -> None:
        """Given `listeners`, the descriptors of sockets, it serves HTTP on those and binds nothing."""
        self.settings, self._listeners = settings, listeners
        self._app = App(settings)
        self._ownership = self._app.ownership
        self._health = Health(self._app, self._ownership)
        for job in jobs:
            self._app.add_agent(job)
        metrics.start_series(settings)
        self.group_monitor = GroupMonitor(settings)
        self.group_monitor.export()

    @property
    def web_app(self) -> web.Application:
        """The web application, which has no routes of its own. Add them before `run`."""
        return self._app.web_app

    @property
    def ready(self) -> bool:
        """Whether the worker has joined its group, has recovered, and is at work on all its partitions."""
        return self._ownership.is_ready

    @property
    def stopped(self) -> list[str]:
        """Why some partitions are stopped, and what to do."""
        ownership = self._ownership
        return [ownership.fault] if ownership.fault else sorted(set(ownership.stopped.values()))

    def problem(self) -> str | None:
        """Gives the reason why the worker should be restarted, or None."""
        return self._health.problem()

    def owners(self) -> dict[int, str | None]:
        """Gives the URL of each partition's worker, or None where that is this one. Raises Unavailable."""
        if not self._ownership.settled:
            raise Unavailable(*self.stopped[:1])
        name = self.settings.topic(Topic.COMMENTS)  # a partition's number has one owner on all topics
        own = self._app.consumer.assignment()
        return {
            number: None if TopicPartition(name, number) in own else url
            for url, topics in self._app.assignor.external_topics_metadata().items()
            for number in topics.get(name, ())
        }

    async def read(
        self, topic: Topic, number: int, subject: str | None, query: Callable[[Any], T], seconds: float
    ) -> T:
        """Runs a query on a partition of this worker's, between two slices. Raises Unavailable.

        The processor is up to date for the one thread or gate named or, given None, for all.
        """
        partition = self._ownership.partitions.get(tp := TopicPartition(self.settings.topic(topic), number))
        if partition is None:
            raise Unavailable(self._ownership.reason_for(tp) or "")
        try:
            async with asyncio.timeout(seconds):
                return await partition.read(subject, query)
        except TimeoutError:
            raise Unavailable("A partition is busy, recovering or waiting for Kafka.") from None

    async def run(self) -> None:
        """Works until it is cancelled. Raises SetupError. Any other fault ends the process."""
        app = self._app
        try:
            await app.serve(self._listeners)
        except OSError as error:
            raise self.settings.cannot_serve(error) from None
        app.use_cluster(cluster := await retrying(self._prepare))
        for warning in cluster.warnings:
            log.warning("Kafka's setup is at risk", reason=warning)
        self._tasks = [
            start_guarded("asking Kafka about the group", self.group_monitor.run),
            # It returns only after the first recovery, which the health check must already cover.
            start_guarded("starting", app.start),
            start_guarded("cleaning up", self._clean),
            start_guarded("watching over the topics", self._watch),
        ]
        with halt_on_error("watching over the agents"):
            while not app.crashed:
                await asyncio.sleep(1)
                self._health.check()
        halt("a service of Faust's crashed", app.crash_reason)

    async def _prepare(self) -> Cluster:
        """Checks the login and its rights, and creates any topic that is missing."""
        try:
            async with administering(self.settings) as admin:
                await check_group(admin, self.settings.worker_group)
        except LoginRefused as refusal:
            raise SetupError(str(refusal)) from None
        return await ensure_topics(self.settings)

    async def _watch(self) -> None:
        self._ownership.stop_all(await self._ownership.topic_monitor.first_fault())

    async def _clean(self) -> None:
        sender = self._ownership.senders[Topic.COMMENTS]
        await Cleanup(self.settings, sender, self._owned, self._delete_unowned).run()

    def _owned(self, topic: Topic) -> Partitions:
        ownership, name = self._ownership, self.settings.topic(topic)
        if not ownership.settled:
            raise Unavailable
        return {tp.partition: partition for tp, partition in ownership.partitions.items() if tp.topic == name}

    def _delete_unowned(self) -> None:
        """Deletes the stores of partitions that have moved, which no later purge would reach."""
        if self.stopped:  # They may be all that is left.
            return
        for job in self._ownership.jobs.values():
            moved = set(range(self.settings.partitions)).difference(self._owned(job.topic))
            self._app.shards(job.topic).delete(moved)
        delete_retired_stores(self.settings.data_dir, self.settings.processes, self._app.conf.tabledir.name)

    async def leave(self) -> None:
        """Finishes and commits the current slices, and hands the partitions to the other workers at once."""
        if self._app.tables.started:
            if not self._ownership.fault:
                await self._app.consumer.leave()
            if self._ownership.fault:  # It may have been found meanwhile.
                await self._app.consumer.finish_quitting()
            with halt_on_error("saving the stores"):
                for job in self._ownership.jobs.values():
                    self._app.shards(job.topic).close_all()
