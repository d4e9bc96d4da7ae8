"""Follows the output topics for each target, repeats a delivery that fails, and in the end gives up."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from functools import partial
from itertools import count

from ayes.client.http import HttpTransport
from ayes.client.kafka.interface import Log, Selection
from ayes.client.kafka.log import KafkaLog
from ayes.client.transport import Transport
from ayes.connectors.github.connector import GitHubConnector
from ayes.connectors.github.status_comment import VoteRows
from ayes.connectors.notify import metrics
from ayes.connectors.notify.queues import Entry, SubjectQueues
from ayes.connectors.notify.receiver import DeliveryFailed, DeliveryRefused, Receiver, new_session
from ayes.connectors.notify.targets import Target, WebhookTarget
from ayes.connectors.notify.undelivered import GivenUp, Undelivered
from ayes.connectors.notify.webhook import Webhook
from ayes.connectors.policies import Policies
from ayes.kafka.connection import Connection
from ayes_schemas import Topic

logger = logging.getLogger("ayes.notify")

FEWEST_TRIES = 3  # An event may be old only because the notifier was away.
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 600


class Notifier:
    def __init__(
        self,
        targets: Mapping[str, Target],
        undelivered: Undelivered,
        worker: HttpTransport,
        sender: Transport,
        vote_rows: VoteRows,
    ) -> None:
        self._targets, self._undelivered = targets, undelivered
        self._worker, self._sender, self._vote_rows = worker, sender, vote_rows
        self._policies = Policies()
        self._started_ms = int(time.time() * 1000)

    async def run(self, connection: Connection, timeout: float) -> None:
        """Notifies every target, until it is cancelled."""
        log = KafkaLog(connection, timeout)
        try:
            async with self._receivers() as receivers, asyncio.TaskGroup() as tasks:
                for name, receiver in receivers.items():
                    for topic in receiver.topics:
                        tasks.create_task(self._follow(log, topic, name, receiver))
                    if isinstance(receiver, GitHubConnector):
                        tasks.create_task(receiver.run())
                logger.info("Notifying %s.", ", ".join(receivers))
        finally:
            await log.close()

    async def resend(self, entries: Iterable[GivenUp]) -> list[GivenUp]:
        """Tries each entry once, in order. Returns those that are still undelivered, with the new reason."""
        left: list[GivenUp] = []
        stuck: set[tuple[str, str]] = set()
        async with self._receivers() as receivers:
            for entry in entries:
                queue = entry.target, entry.notification.subject
                try:
                    if entry.target not in receivers:
                        raise DeliveryRefused("no target has this name")
                    if queue in stuck:
                        raise DeliveryRefused("not sent, since an earlier event of its thread or gate failed")
                    await receivers[entry.target].deliver(entry.notification)
                except DeliveryFailed as failure:
                    stuck.add(queue)
                    left.append(entry._replace(reason=str(failure)))
                else:
                    await self._undelivered.remove(entry)
        return left

    @asynccontextmanager
    async def _receivers(self) -> AsyncIterator[dict[str, Receiver]]:
        receivers: dict[str, Receiver] = {}
        async with AsyncExitStack() as sessions:
            for name, target in self._targets.items():
                session = await sessions.enter_async_context(new_session(target.timeout_seconds))
                if isinstance(target, WebhookTarget):
                    receivers[name] = Webhook(target, session)
                else:
                    receivers[name] = GitHubConnector(
                        target, session, self._worker, self._sender, self._policies, self._vote_rows
                    )
            yield receivers

    async def _follow(self, log: Log, topic: Topic, name: str, receiver: Receiver) -> None:
        # By time, or a new group would miss what is published while it joins.
        since_ms = self._started_ms if self._targets[name].start == "now" else None
        selection = Selection(topic, "earliest", f"notify.{name}.{topic.value}", since_ms=since_ms)
        async with aclosing(await log.read(selection, await_topic=True)) as reader:
            deliver = partial(self._deliver, name, receiver)
            await SubjectQueues(
                reader, partial(receiver.notification, topic), deliver, receiver.merge_seconds
            ).run()

    async def _deliver(self, name: str, receiver: Receiver, entry: Entry) -> None:
        """Tries a delivery until it succeeds or is given up.

        The time allowed counts from the event's time in Kafka, so a restart does not renew it and a backlog
        shares it.
        """
        notification, pause = entry.notification, FIRST_PAUSE_SECONDS
        give_up_at = entry.logged_at + self._targets[name].give_up_seconds
        what = f"{name}: {notification.type} of {notification.subject!r}"
        for tries in count(1):
            try:
                await receiver.deliver(notification)
                metrics.TRIES.labels(name, "delivered").inc()
                return
            except DeliveryFailed as failure:
                if isinstance(failure, DeliveryRefused) or (
                    tries >= FEWEST_TRIES and time.time() >= give_up_at
                ):
                    await self._undelivered.add(name, notification, str(failure))
                    metrics.TRIES.labels(name, "given_up").inc()
                    logger.error("%s: %s. Gave up: see `ayes notify --undelivered`.", what, failure)
                    return
                metrics.TRIES.labels(name, "failed").inc()
                logger.warning("%s: %s. Will try again.", what, failure)
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
