"""Reads threads for a client on Kafka. No topic says who stands where, so it asks a worker over HTTP."""

import random
from collections.abc import Mapping

from aiokafka.coordinator.protocol import ConsumerProtocolMemberMetadata
from pydantic_core import from_json
from yarl import URL

from ayes.client.errors import Unavailable
from ayes.client.http import HttpTransport
from ayes.client.kafka.cluster import Cluster
from ayes.errors import AyesError
from ayes.kafka.admin import administering
from ayes.kafka.connection import Connection
from ayes.kafka.patches.groups import describe_group

_ADVICE = "If that address is not for clients, give one that is as url (AYES_URL)"


class FoundWorker(HttpTransport):
    """Implements Reads on the worker at `url` or, with none, on one that the workers' group names."""

    def __init__(
        self, connection: Connection, timeout: float, url: URL | None, headers: Mapping[str, dict[str, str]]
    ) -> None:
        super().__init__(url or URL(), timeout, headers)
        self._cluster, self._is_given = Cluster(connection, timeout), url is not None
        self._is_known = self._is_given

    @property
    def _where(self) -> str:
        return super()._where if self._url.is_absolute() else "a worker"

    async def _address(self) -> URL:
        if not self._is_known:
            self._url, self._is_known = await self._look_up(), True
        return self._url

    def _no_answer(self, error: Exception) -> AyesError:
        self._is_known = self._is_given  # The next attempt may find another.
        fault = super()._no_answer(error)
        return fault if self._is_given else type(fault)(f"{fault}. {_ADVICE}")

    async def _look_up(self) -> URL:
        connection = self._cluster.connection
        async with self._cluster.deadline(), administering(connection) as admin:
            members = (await describe_group(admin, connection.worker_group))["members"]
        if not (described := [member["member_metadata"] for member in members if member["member_metadata"]]):
            raise Unavailable(f"no worker is in the group {connection.worker_group}: start Ayes")
        url = from_json(ConsumerProtocolMemberMetadata.decode(random.choice(described)).user_data)["url"]
        return URL(url.partition("/internal/")[0])  # What follows names one of the worker's processes.
