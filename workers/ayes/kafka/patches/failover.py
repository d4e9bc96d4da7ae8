"""Makes a client leave a frozen broker as soon as the cluster has dropped it.

Upstream fault: a frozen broker keeps its connections open, and aiokafka waits 40 seconds for each answer. It
also has one lock for all handshakes, and tries its first addresses one after another with that timeout.

A shorter timeout would also end requests that are rightly slow, such as a JoinGroup. So once a broker has
been silent for a second, the client asks the others whether they still list it. When they do not, it closes
those connections, and the requests are retried as if the broker had been killed.

The stall is then Kafka's `broker.session.timeout.ms`, 9 seconds by default, and a few more if a controller
must be elected. The 40 seconds still apply to a broker that only this client cannot reach.
"""

import asyncio
import logging
import random
import time
from collections import defaultdict
from contextlib import nullcontext, suppress
from typing import Any

from aiokafka import AIOKafkaClient
from aiokafka.client import ConnectionGroup
from aiokafka.conn import CloseReason
from aiokafka.errors import KafkaConnectionError, KafkaError
from aiokafka.protocol.metadata import MetadataRequest

logger = logging.getLogger("ayes.kafka")

LOOK_SECONDS = 0.5
SILENT_SECONDS = 0.9  # longer than a fetch waits for records
ANSWER_SECONDS = 2


class Failover:
    """Patches a client that has not started yet, and watches its requests until it closes."""

    def __init__(self, client: AIOKafkaClient) -> None:
        self._client, self._addresses = client, client._bootstrap_servers
        self._bootstrap, client.bootstrap = client.bootstrap, self._start
        self._get_conn, self._synchronize = client._get_conn, client._md_synchronizer
        client._get_conn, client._md_synchronizer = self._connection, self._run
        # With aiokafka's one lock, a handshake with a frozen broker holds up those with all others.
        client._get_conn_lock_value = nullcontext()
        self._locks: defaultdict[tuple[int, int], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._handshakes: dict[asyncio.Timeout, int] = {}

    async def _start(self) -> None:
        """Bootstraps the client, giving each address 2 seconds before it waits for any in full."""
        for address in random.sample(self._addresses, len(self._addresses)) if self._addresses[1:] else ():
            self._client._bootstrap_servers = [address]
            with suppress(KafkaConnectionError, TimeoutError):
                async with asyncio.timeout(ANSWER_SECONDS):
                    await self._bootstrap()
                return
        self._client._bootstrap_servers = self._addresses
        await self._bootstrap()

    async def _connection(self, node: int, *, group: int = ConnectionGroup.DEFAULT) -> Any:
        """Gives a connection to a broker, or None if the broker is left during the handshake."""
        if (connection := self._client._conns.get((node, group))) and connection.connected():
            return connection
        try:
            async with self._locks[node, group], asyncio.timeout(None) as handshake:
                self._handshakes[handshake] = node
                try:
                    return await self._get_conn(node, group=group)
                finally:
                    self._handshakes.pop(handshake, None)
        except TimeoutError:
            return None

    async def _run(self) -> None:
        watching = asyncio.create_task(self._watch())
        try:
            await self._synchronize()
        finally:
            watching.cancel()

    async def _watch(self) -> None:
        since: dict[object, float] = {}
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            now, awaited = time.monotonic(), self._awaited()
            since = {answer: since.get(answer, now) for answer in awaited}
            if silent := {node for answer, node in awaited.items() if now - since[answer] > SILENT_SECONDS}:
                for node in await self._dropped(silent):
                    self._leave(node)

    def _awaited(self) -> dict[object, int]:
        """Gives each handshake and each connection's oldest request, with the broker that owes the answer."""
        connections = self._client._conns.items()
        oldest = {each._requests[0][-1]: node for (node, _), each in connections if each._requests}
        return {**oldest, **self._handshakes}

    async def _dropped(self, silent: set[int]) -> set[int]:
        """Asks another broker, and gives those of the silent ones that it no longer lists."""
        if not (others := [b.nodeId for b in self._client.cluster.brokers() if b.nodeId not in silent]):
            return set()
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                metadata = await self._client.send(random.choice(others), MetadataRequest([]))
        except (KafkaError, TimeoutError):
            return set()
        listed = {node for node, *_ in metadata.brokers}
        return silent - listed if listed else set()

    def _leave(self, node: int) -> None:
        logger.warning("Leaving a silent broker, which the cluster has dropped", extra={"broker": node})
        self._client.cluster._brokers.pop(node, None)  # or it might be the one that is asked for metadata
        for handshake in [each for each, other in self._handshakes.items() if other == node]:
            del self._handshakes[handshake]
            handshake.reschedule(0)
        for (other, _), connection in self._client._conns.items():
            if other == node:
                connection.close(reason=CloseReason.CONNECTION_TIMEOUT)
        self._client.force_metadata_update()
