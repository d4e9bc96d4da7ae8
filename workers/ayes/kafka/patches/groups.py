"""Works round aiokafka's faults and gaps in what concerns a consumer group."""

from collections.abc import Collection
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import GroupLoadInProgressError, for_code
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.structs import OffsetAndMetadata


def raise_group_errors(client: AIOKafkaClient) -> None:
    """Makes a request for committed offsets raise the error that the broker answers with.

    Upstream fault: aiokafka takes "I am not the coordinator" for "nothing is committed", and never asks
    another broker.
    """
    send = client.send

    async def checked(node: int, request: Any, **options: Any) -> Any:
        response = await send(node, request, **options)
        if isinstance(request, OffsetFetchRequest) and (code := getattr(response, "error_code", 0)):
            raise for_code(code)()
        return response

    client.send = checked


async def commits(
    admin: AIOKafkaAdminClient, group: str, partitions: Collection[TopicPartition]
) -> dict[TopicPartition, OffsetAndMetadata]:
    """Gives a group's commit for each partition. The offset is -1 where the group has none.

    Upstream fault: the admin client drops the error of a broker that is still loading the group, and gives
    an empty answer.
    """
    found = await admin.list_consumer_group_offsets(group, partitions=list(partitions))
    if len(found) < len(partitions):
        raise GroupLoadInProgressError(group)
    return {partition: found[partition] for partition in partitions}


async def describe_group(admin: AIOKafkaAdminClient, group: str, *, with_rights: bool = False) -> Any:
    """Gives Kafka's description of a group, as a dictionary.

    Upstream fault, with no workaround here: aiokafka reads the answer by an older version's schema, and so
    drops the rights that it was asked for. They appear as "authorized_operations" once that is mended.
    """
    [response] = await admin.describe_consumer_groups([group], include_authorized_operations=with_rights)
    [described] = response.to_object()["groups"]
    if described["error_code"]:
        raise for_code(described["error_code"])(group)
    return described


async def own_commits(
    consumer: AIOKafkaConsumer, partitions: list[TopicPartition]
) -> dict[TopicPartition, OffsetAndMetadata]:
    """Gives the commits that the consumer's own group has made for these partitions.

    Upstream gap: `committed` leaves out a commit's metadata.
    """
    return dict(await consumer._coordinator.fetch_committed_offsets(partitions))


def request_rejoin(consumer: AIOKafkaConsumer) -> None:
    """Starts a rebalance. Upstream gap: there is nothing like Java's `enforceRebalance`."""
    consumer._coordinator.request_rejoin()


async def leave_group(consumer: AIOKafkaConsumer) -> None:
    """Leaves the group for good. Upstream gap: only `stop` does so, and it ends the fetches too."""
    await consumer._coordinator.close()
