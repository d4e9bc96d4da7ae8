"""Connects to Kafka within a timeout, and turns Kafka's failures into the client's errors."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from aiokafka import errors
from aiokafka.protocol.metadata import MetadataRequest

from ayes.client.errors import Unavailable
from ayes.client.retry import Deadline
from ayes.client.transport import Lifetime
from ayes.errors import AyesError, SetupError
from ayes.kafka.connection import Connection
from ayes.kafka.patches.login import SASL_REFUSALS, LoginFailed, LoginRefused, bare_connection
from ayes.kafka.patches.shutdown import Step, take_steps
from ayes.kafka.retry import RETRY_SECONDS
from ayes_schemas import Topic

logger = logging.getLogger("ayes.client")

CLIENT_ID = "ayes-client"

# Trying again cannot mend these.
REFUSALS = (
    ssl.SSLError,
    *SASL_REFUSALS,
    LoginRefused,
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.MessageSizeTooLargeError,
)
FAILURES = (errors.KafkaError, OSError)


def is_outage(error: Exception) -> bool:
    """Tells whether an error may pass, so that trying again makes sense."""
    return isinstance(error, FAILURES) and not isinstance(error, REFUSALS)


class Cluster(Lifetime):
    """Holds what a client's readers and writer share: the connection's settings, the timeout and the topics'
    sizes.
    """

    def __init__(self, connection: Connection, timeout: float) -> None:
        self.connection, self.timeout = connection, timeout
        self._partitions: dict[Topic, int] = {}
        self._shutdowns: set[asyncio.Task[None]] = set()

    def explain(self, error: BaseException) -> AyesError:
        """Returns the client's error for one of aiokafka's."""
        where = f"Kafka at {self.connection.broker}"
        if isinstance(error, LoginFailed):
            return (SetupError if isinstance(error, LoginRefused) else Unavailable)(str(error))
        if isinstance(error, REFUSALS):
            return SetupError(f"{where} refused the client: {error}")
        if isinstance(error, TimeoutError):
            return Unavailable(f"{where} did not answer within {self.timeout:g} s")
        if isinstance(error, errors.KafkaConnectionError):
            return Unavailable(f"{where} hung up. If it is running, check the TLS and SASL settings")
        return Unavailable(f"{where} is unavailable: {error}")

    @asynccontextmanager
    async def deadline(self) -> AsyncIterator[asyncio.Timeout]:
        """Bounds a wait, and turns Kafka's failures into the client's."""
        self.check_open()
        try:
            async with asyncio.timeout(self.timeout) as timeout:
                yield timeout
        except FAILURES as error:
            raise self.explain(error) from error

    async def partitions(self, topic: Topic, *, await_topic: bool = False) -> int:
        """Returns the topic's partition count.

        Call it before any other use of a topic, since aiokafka would have the broker create a missing one.
        With `await_topic`, it waits for a missing topic for as long as Kafka answers.
        """
        if topic not in self._partitions:
            self._partitions[topic] = await self._look_up(self.connection.topic(topic), await_topic)
        return self._partitions[topic]

    async def _look_up(self, name: str, await_topic: bool) -> int:
        deadline = Deadline(self.timeout, f"Kafka at {self.connection.broker}")
        missing = Unavailable(f"topic {name} does not exist: start Ayes, or check the prefix")

        async def ask() -> int:
            self.check_open()
            try:
                if count := await self._count_partitions(name):
                    return count
            except TimeoutError:
                raise deadline.last_error from None  # An earlier attempt may have had a better reason.
            except FAILURES as error:
                raise self.explain(error) from error
            if await_topic:
                if deadline.last_error is not missing:
                    logger.warning("Waiting for Ayes to create topic %s", name)
                deadline.renew(RETRY_SECONDS)
            raise missing.with_traceback(None)

        return await deadline.retry(ask)

    async def _count_partitions(self, name: str) -> int:
        connection = await bare_connection(self.connection.client_options(), CLIENT_ID, self.timeout)
        try:
            reply = await connection.send(MetadataRequest([name], allow_auto_topic_creation=False))
        finally:
            connection.close()
        code, *_, partitions = reply.topics[0]
        if issubclass(refusal := errors.for_code(code), REFUSALS):
            raise refusal(name)
        return len(partitions)

    def shut_down(self, steps: Iterator[Step]) -> asyncio.Task[None]:
        """Disconnects in a task of its own, so that a dead broker delays nobody and a cancellation leaks
        nothing.
        """
        task = asyncio.create_task(take_steps(steps))
        self._shutdowns.add(task)
        task.add_done_callback(self._shutdowns.discard)
        return task

    async def close(self) -> None:
        self.closed = True
        if self._shutdowns:
            await asyncio.wait(self._shutdowns)
