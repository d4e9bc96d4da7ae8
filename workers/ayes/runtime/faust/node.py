"""A worker as the rest of Ayes sees it, with nothing of Faust showing."""

import asyncio
import socket
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, cast

import structlog
from aiohttp import web
from faust.types import TP
from faust.web.drivers.aiohttp import Web

from ayes.core.state.job import Job
from ayes.errors import SetupError
from ayes.kafka.admin import administering
from ayes.kafka.login import LoginRefused
from ayes.kafka.retry import retrying
from ayes.kafka.rights import check_group
from ayes.kafka.topics import Cluster, ensure_topics
from ayes.runtime import metrics
from ayes.runtime.cleanup import Cleanup, Partitions
from ayes.runtime.errors import Unavailable
from ayes.runtime.faust.app import App
from ayes.runtime.faust.health import Health, is_ready
from ayes.runtime.folders import delete_retired_stores
from ayes.runtime.halting import halt, halt_on_error
from ayes.runtime.lookout import Lookout
from ayes.settings import Settings
from ayes_schemas import Topic

T = TypeVar("T")
log = structlog.get_logger()


class Node:
    """Must be made inside the running event loop."""

    def __init__(
        self, settings: Settings, jobs: Iterable[Job[Any, Any]], listeners: Sequence[int] = ()
    ) -> None:
        """Given `listeners`, the descriptors of sockets, it serves HTTP on those and binds nothing."""
        self.settings, self._listeners = settings, listeners
        self._app = App(settings)
        self._health = Health(self._app)
        self._web = cast(Web, self._app.web)
        for job in jobs:
            self._app.add_agent(job)
        metrics.start_series(settings)
        self.lookout = Lookout(settings)
        self.lookout.export()

    @property
    def web_app(self) -> web.Application:
        """Faust's web application, with no routes. Add them before `run`."""
        return self._web.web_app

    @property
    def ready(self) -> bool:
        """Joined and recovered."""
        return is_ready(self._app)

    @property
    def stopped(self) -> list[str]:
        """Why some partitions are stopped, and what to do."""
        ownership = self._app.ownership
        return [ownership.fault] if ownership.fault else sorted(set(ownership.stopped.values()))

    def problem(self) -> str | None:
        """Why the worker should be restarted, if it should."""
        return self._health.problem()

    def owners(self) -> dict[int, str | None]:
        """For each partition, the URL of its worker, or None if it is this one. Raises Unavailable."""
        if not self._app.ownership.settled:
            raise Unavailable(*self.stopped[:1])
        name = self.settings.topic(Topic.COMMENTS)  # a partition's number has one owner on all topics
        own = self._app.consumer.assignment()
        return {
            number: None if TP(name, number) in own else url
            for url, topics in self._app.assignor.external_topics_metadata().items()
            for number in topics.get(name, ())
        }

    async def read(
        self, topic: Topic, number: int, subject: str | None, query: Callable[[Any], T], seconds: float
    ) -> T:
        """Runs a query on a partition of this worker's, between two slices. Raises Unavailable.

        The processor is up to date for the one thread or gate named or, given None, for all.
        """
        partition = self._app.ownership.partitions.get(tp := TP(self.settings.topic(topic), number))
        if partition is None:
            raise Unavailable(self._app.ownership.reason_for(tp) or "")
        try:
            async with asyncio.timeout(seconds):
                return await partition.read(subject, query)
        except TimeoutError:
            raise Unavailable("A partition is busy, recovering or waiting for Kafka.") from None

    async def run(self) -> None:
        """Works until it is cancelled. Raises SetupError. Any other fault ends the process."""
        app = self._app
        try:
            await self._serve()
        except OSError as error:
            raise self.settings.cannot_serve(error) from None
        app.use_cluster(await retrying(self._prepare))
        for warning in app.cluster.warnings:
            log.warning("Kafka's setup is at risk", reason=warning)
        self._looking = asyncio.create_task(self._look_out())
        self._starting = asyncio.create_task(self._start())
        self._cleaning = asyncio.create_task(self._clean())
        self._watching = asyncio.create_task(self._watch())
        with halt_on_error("watching over the agents"):
            while not app.crashed:
                await asyncio.sleep(1)
                self._health.check()
        halt("a service of Faust's crashed", app.crash_reason)

    async def _serve(self) -> None:
        if not self._listeners:
            await self._web.start_server()
            return
        await self._web._runner.setup()
        for listener in self._listeners:
            await web.SockSite(self._web._runner, socket.socket(fileno=listener)).start()

    async def _prepare(self) -> Cluster:
        try:
            async with administering(self.settings) as admin:
                await check_group(admin, self.settings.worker_group)
        except LoginRefused as refusal:
            raise SetupError(str(refusal)) from None
        return await ensure_topics(self.settings)

    async def _look_out(self) -> None:
        with halt_on_error("asking Kafka about the group"):
            await self.lookout.run()

    async def _start(self) -> None:
        """Ends with the first recovery, which the watchdog must already cover."""
        with halt_on_error("starting"):
            await self._app.start()

    async def _watch(self) -> None:
        with halt_on_error("watching over the topics"):
            self._app.ownership.stop_all(await self._app.watch.first_fault())

    async def _clean(self) -> None:
        sender = self._app.senders[Topic.COMMENTS]
        with halt_on_error("cleaning up"):
            await Cleanup(self.settings, sender, self._owned, self._delete_unowned).run()

    def _owned(self, topic: Topic) -> Partitions:
        ownership, name = self._app.ownership, self.settings.topic(topic)
        if not ownership.settled:
            raise Unavailable
        return {tp.partition: partition for tp, partition in ownership.partitions.items() if tp.topic == name}

    def _delete_unowned(self) -> None:
        """The rows of a partition that has moved would outlast the purge of what they hold."""
        if self.stopped:  # They may be all that is left.
            return
        for job in self._app.ownership.jobs.values():
            moved = set(range(self.settings.partitions)).difference(self._owned(job.topic))
            self._app.store(job.topic).wipe_any_of(moved)
        delete_retired_stores(self.settings.data_dir, self.settings.processes, self._app.conf.tabledir.name)

    async def leave(self) -> None:
        """Finishes the slices in hand, commits them, and hands the partitions to the others at once."""
        if self._app.tables.started:
            if not self._app.ownership.fault:
                await self._app.consumer.leave()
            if self._app.ownership.fault:  # It may have been found meanwhile.
                await self._app.consumer.finish_quitting()
            with halt_on_error("saving the stores"):
                for job in self._app.ownership.jobs.values():
                    self._app.store(job.topic).close()
