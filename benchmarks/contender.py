"""One program under measurement, with topics of its own."""

import asyncio
import os
import secrets
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import psutil
from aiokafka import AIOKafkaProducer

from ayes.kafka.partitioning import partition_of
from tests.support.cluster import ROOT, Cluster
from tests.support.releases import LAST_RELEASE, unpack_release

PARTITIONS = 8
SOURCE = os.pathsep.join(str(ROOT / folder) for folder in ("workers", "schemas"))
QUIX_PYTHON = ROOT / ".venv-quix/bin/python"
PEERS = {
    "quix": [QUIX_PYTHON, "-m", "benchmarks.peers.on_quix"],
    "stock_faust": [sys.executable, "-m", "benchmarks.peers.on_faust"],
    "unpaced": [sys.executable, "-m", "benchmarks.peers.unpaced"],
    "floor": [sys.executable, "-m", "benchmarks.peers.bare", "floor"],
    "relay": [sys.executable, "-m", "benchmarks.peers.bare", "relay"],
}
WARM_UP, WARM_UP_EVENTS = "warm-up", 2


class Effort(NamedTuple):
    events: int
    cpu_seconds: float
    seconds: float

    @property
    def rate(self):
        return self.events / self.cpu_seconds


class Contender:
    def __init__(self, name, cluster):
        self.name = name
        self.cluster = cluster
        self.worker = cluster.worker()
        self.offsets = [0] * PARTITIONS  # the end of each partition of the comments topic

    async def start(self):
        """Returns once it has worked on an event, so that no start-up cost is measured."""
        await self.cluster.create_topics()
        if self.name == "ayes":
            await self.worker.start()
        elif self.name in ("source", "release"):
            folder = self.worker.data_dir.parent
            path = SOURCE if self.name == "source" else unpack_release(LAST_RELEASE, folder)
            with patch.dict(os.environ, PYTHONPATH=path):
                await self.worker.start()
        else:
            self._spawn_peer(self.command())
        event = b'{"thread_id":"%s","comment_id":1,"author_id":1,"created_at":1}' % WARM_UP.encode()
        await self.load([(WARM_UP, event)] * WARM_UP_EVENTS)
        await self.await_commit()

    def command(self):
        return PEERS[self.name]

    def _spawn_peer(self, command):
        variables = {f"AYES_{name.upper()}": str(value) for name, value in self.worker.settings.items()}
        if self.name == "quix":  # Its environment has no Ayes.
            variables["PYTHONPATH"] = SOURCE
        with self.worker.log_file.open("ab") as log:
            self.worker.process = subprocess.Popen(
                command, env=os.environ | variables, cwd=ROOT, stdout=log, stderr=log
            )

    async def work_through(self, events, count):
        """The CPU time, of all its threads, from a full backlog until it has committed the last offset."""
        self.worker.freeze()
        await self.load(islice(events, count))
        cpu, began = self.cpu_seconds(), time.monotonic()
        self.worker.thaw()
        await self.await_commit()
        return Effort(count, self.cpu_seconds() - cpu, time.monotonic() - began)

    async def load(self, events, topic="comments"):
        topic = self.cluster.prefix + topic
        options = {"compression_type": "lz4", "max_batch_size": 256 * 1024, "enable_idempotence": True}
        async with AIOKafkaProducer(bootstrap_servers=self.cluster.address, **options) as producer:
            batches = [producer.create_batch() for _ in range(PARTITIONS)]
            for thread_id, value in events:
                number = partition_of(thread_id, PARTITIONS)
                self.offsets[number] += 1
                while batches[number].append(timestamp=None, key=thread_id.encode(), value=value) is None:
                    await producer.send_batch(batches[number], topic, partition=number)
                    batches[number] = producer.create_batch()
            for number, batch in enumerate(batches):
                await producer.send_batch(batch, topic, partition=number)

    async def await_commit(self):
        admin = await self.cluster.admin()
        partitions = self.cluster.partitions("comments")
        while True:
            assert self.worker.running, f"{self.name} has stopped:\n{self.worker.log[-3000:]}"
            done = await admin.list_consumer_group_offsets(
                self.cluster.prefix + "workers", partitions=partitions
            )
            if all(max(done[tp].offset, 0) >= self.offsets[tp.partition] for tp in partitions):
                return
            await asyncio.sleep(0.1)

    def cpu_seconds(self):
        times = psutil.Process(self.worker.process.pid).cpu_times()
        return times.user + times.system

    def peak_megabytes(self):
        status = Path(f"/proc/{self.worker.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


@asynccontextmanager
async def running(name, address, folder, kind=Contender, **settings):
    prefix = f"b{secrets.token_hex(4)}."
    cluster = Cluster(address, prefix, folder / prefix, forked=False)
    # The long session lets a contender stay frozen while its backlog is loaded.
    cluster.settings |= {"partitions": PARTITIONS, "session_timeout_seconds": 300, **settings}
    contender = kind(name, cluster)
    try:
        await contender.start()
        yield contender
    finally:
        await cluster.close()
