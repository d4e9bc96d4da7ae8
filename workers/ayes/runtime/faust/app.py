"""The Faust app, with the runtime's parts in place of its own."""

import shutil
from collections.abc import AsyncIterable
from pathlib import Path
from typing import Any, cast

import faust
import structlog
from faust.assignor import PartitionAssignor

from ayes.core.state.job import Job
from ayes.kafka.producer import Producer
from ayes.kafka.topics import CHANGELOGS, Cluster, changelog_of
from ayes.runtime.faust.assignor import Assignor
from ayes.runtime.faust.consumer import Consumer
from ayes.runtime.faust.ownership import Ownership
from ayes.runtime.faust.producer import ProducerService
from ayes.runtime.faust.recovery import TableManager
from ayes.runtime.faust.schema import SliceSchema
from ayes.runtime.faust.store import Store, Table
from ayes.runtime.folders import LAYOUT_VERSION
from ayes.runtime.halting import halt_on_error
from ayes.runtime.slices import Slice
from ayes.runtime.watch import TopicWatch
from ayes.settings import Settings
from ayes_schemas import Topic

log = structlog.get_logger()

MOST_SLICES_AT_ONCE = 16


class App(faust.App):
    consumer: Consumer
    tables: TableManager
    assignor: PartitionAssignor
    cluster: Cluster

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        # A producer has one request in flight to a broker, so a verdict would queue behind scores and facts.
        self.senders = {topic: Producer(settings) for topic in CHANGELOGS}
        self.ownership = Ownership(self)
        super().__init__(
            settings.worker_group,
            version=LAYOUT_VERSION,
            env={},  # or some 85 variables, such as APP_VERSION and WEB_BIND, would beat these
            PartitionAssignor=Assignor,
            Table=Table,
            TableManager=TableManager,
            datadir=settings.data_dir,
            broker_commit_interval=1.0,
            stream_buffer_maxsize=4 * settings.partitions,  # in slices, of which one round is never so many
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
        """A Faust agent that runs this job on each of its topic's partitions, and the job's table."""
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
        """Rows built from one Kafka's changelog mean nothing to another's, so each has its own folder."""
        self.cluster = cluster
        self.watch = TopicWatch(self.settings, cluster)
        self.conf.tabledir = self._folder_name = Path(f"{self.settings.prefix}{cluster.id}")

    def delete_outdated_rows(self) -> None:
        """Once the changelogs have taken their place. They would outlast the purge of what they hold."""
        for layout in self.conf.find_old_versiondirs():
            if (outdated := layout / self._folder_name).exists():
                log.info("An earlier release's rows are rebuilt from the changelogs", folder=str(outdated))
                shutil.rmtree(outdated)

    def store(self, topic: Topic) -> Store:
        return cast(Table, self.tables[topic.value]).store

    def _init_fixups(self) -> list[Any]:
        return []  # The only one sets Django up, if a variable names its settings.

    def _new_producer(self) -> ProducerService:
        return ProducerService([*self.senders.values()], self.transport, loop=self.loop, beacon=self.beacon)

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
