"""Sets up the Faust app, with the runtime's parts in place of Faust's own.

Stock Faust lets some 85 unprefixed variables beat its arguments, creates topics without checking those that
exist, produces without idempotence, and serves its tables to anyone on every address. All that is off here.
"""

import asyncio
import shutil
import socket
from collections.abc import AsyncIterable, Sequence
from pathlib import Path
from typing import Any, cast

import faust
import structlog
from aiohttp import web
from faust.assignor import PartitionAssignor
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message
from faust.web.drivers.aiohttp import Web

from ayes.core.state.job import Job
from ayes.kafka.topics import Cluster, changelog_of
from ayes.runtime.admission import protocol_of
from ayes.runtime.faust.consumer import Consumer
from ayes.runtime.faust.recovery import TableManager
from ayes.runtime.faust.store import Table
from ayes.runtime.folders import LAYOUT_VERSION
from ayes.runtime.halting import halt_on_error
from ayes.runtime.lane import Slice
from ayes.runtime.ownership import Ownership
from ayes.runtime.shard import Shards
from ayes.settings import Settings
from ayes_schemas import Topic

log = structlog.get_logger()

MOST_SLICES_AT_ONCE = 16


class SliceSchema(faust.Schema[None, Slice]):
    """Passes a slice through Faust as it is, with no decoding."""

    def loads_key(self, app: Any, message: Message, **_: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class Assignor(PartitionAssignor):
    """Faust's assignor, under a name that spells out the worker's rules. See admission.py."""

    @property
    def name(self) -> str:
        return protocol_of(cast(Any, self.app).settings)


class _NoProducer(driver.Producer):
    """Takes the place of Faust's producer, which nothing writes through, and starts the worker's own."""

    async def on_start(self) -> None:
        senders = cast(App, self.app).ownership.senders.values()
        await asyncio.gather(*(sender.start() for sender in senders))
        self._producer = next(iter(senders))._producer


class App(faust.App):
    """The Engine of engine.py, on Faust."""

    consumer: Consumer
    tables: TableManager
    assignor: PartitionAssignor

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.ownership = Ownership(settings, self)
        super().__init__(
            settings.worker_group,
            version=LAYOUT_VERSION,
            env={},  # or some 85 variables, such as APP_VERSION and WEB_BIND, would beat these
            PartitionAssignor=Assignor,
            Table=Table,
            TableManager=TableManager,
            datadir=settings.data_dir,
            broker_commit_interval=1.0,
            stream_buffer_maxsize=4 * settings.partitions,  # in slices, more than one poll can bring
            stream_recovery_delay=0,
            stream_wait_empty=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            canonical_url=settings.url,
            web_bind=settings.host,
            web_port=settings.port,
            web_enabled=False,  # started by hand: before Kafka is reached, and without Faust's own pages
        )

    def add_agent(self, job: Job[Any, Any]) -> None:
        """Adds an agent that runs the job on each slice of its topic, and a table for its changelog."""
        name = self.settings.topic(job.topic)
        self.ownership.add_job(job)
        changelog = self.topic(changelog_of(self.settings, job.topic), schema=SliceSchema(), acks=False)
        self.Table(job.topic.value, changelog_topic=changelog, recovery_buffer_size=1)

        @self.agent(
            self.topic(name, schema=SliceSchema(), acks=False),
            name=job.topic.value,
            concurrency=min(self.settings.partitions, MOST_SLICES_AT_ONCE),
        )
        async def work(slices: AsyncIterable[Slice]) -> None:
            async for piece in slices:
                if not piece.abandoned:
                    with halt_on_error(f"working on {piece.tp}"):
                        await self.ownership.partitions[piece.tp].process(piece)
                    piece.finish()

    def use_cluster(self, cluster: Cluster) -> None:
        """Picks the folder for this cluster's stores. Rows from one cluster mean nothing on another."""
        self.ownership.use_cluster(cluster)
        self.conf.tabledir = self._folder_name = Path(f"{self.settings.prefix}{cluster.id}")

    def delete_outdated_rows(self) -> None:
        """Deletes an earlier release's stores, which no purge would reach. Call it after a recovery."""
        for layout in self.conf.find_old_versiondirs():
            if (outdated := layout / self._folder_name).exists():
                log.info("An earlier release's rows are rebuilt from the changelogs", folder=str(outdated))
                shutil.rmtree(outdated)

    def shards(self, topic: Topic) -> Shards:
        return cast(Table, self.tables[topic.value]).store.shards

    def has_recovered(self, changelog: TP) -> bool:
        return self.tables.recovery.has_recovered(changelog)

    def records_to_recover(self) -> int:
        return max(0, int(self.tables.recovery.active_remaining_total()))

    def stopped_agent(self) -> str | None:
        return next((each.name for each in self.agents.values() if each.crashed or each.should_stop), None)

    @property
    def web_app(self) -> web.Application:
        return cast(Web, self.web).web_app

    async def serve(self, listeners: Sequence[int]) -> None:
        """Serves HTTP on these inherited sockets or, given none, on the address in the settings."""
        server = cast(Web, self.web)
        if not listeners:
            await server.start_server()
            return
        await server._runner.setup()
        for listener in listeners:
            await web.SockSite(server._runner, socket.socket(fileno=listener)).start()

    def _init_fixups(self) -> list[Any]:
        return []  # The only one sets Django up, if a variable names its settings.

    def _new_producer(self) -> _NoProducer:
        return _NoProducer(self.transport, loop=self.loop, beacon=self.beacon)

    def _new_consumer(self) -> Consumer:
        return Consumer(  # type: ignore[abstract]
            self.settings,
            self.ownership,
            self.transport,
            callback=self.topics.on_message,
            on_partitions_revoked=self._on_partitions_revoked,
            on_partitions_assigned=self._on_partitions_assigned,
            loop=self.loop,
            beacon=self.beacon,
        )
