"""Opens an admin client, and describes topics and consumer groups with it."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiokafka import TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment

from ayes.errors import SetupError
from ayes.kafka.connection import Connection
from ayes.kafka.patches.clients import patch_admin
from ayes.kafka.patches.groups import commits, describe_group
from ayes.kafka.patches.login import check_login
from ayes.kafka.patches.topic_ids import topic_metadata


class Described(NamedTuple):
    id: str  # the same for all topics, where the broker has no ids
    partitions: int
    replicas: int = 0  # of the partition that has fewest
    rights: int = 0  # Kafka's bits for what the client may do, if it was asked


class Member(NamedTuple):
    host: str
    partitions: list[int]


@asynccontextmanager
async def administering(connection: Connection) -> AsyncIterator[AIOKafkaAdminClient]:
    """Gives a started admin client. Raises LoginFailed if that is why it cannot connect."""
    admin = AIOKafkaAdminClient(**connection.client_options(), client_id="ayes-admin")
    patch_admin(admin)
    try:
        try:
            await admin.start()
        except errors.KafkaConnectionError:
            await check_login(connection.client_options())
            raise
        yield admin
    finally:
        await admin.close()


async def committed_offsets(
    admin: AIOKafkaAdminClient, group: str, partitions: Collection[TopicPartition]
) -> dict[TopicPartition, int]:
    """Gives the group's committed offset for each partition, or 0 where it has none."""
    return {tp: max(commit.offset, 0) for tp, commit in (await commits(admin, group, partitions)).items()}


async def has_commits(admin: AIOKafkaAdminClient, group: str, partitions: Collection[TopicPartition]) -> bool:
    return any(commit.offset >= 0 for commit in (await commits(admin, group, partitions)).values())


async def members(admin: AIOKafkaAdminClient, group: str) -> list[Member]:
    """Gives the group's members, in the order of their partitions."""
    described = await describe_group(admin, group)
    found = [
        Member(member["client_host"].lstrip("/"), _partitions_in(member["member_assignment"]))
        for member in described["members"]
    ]
    return sorted(found, key=lambda member: member.partitions)


async def group_protocol(admin: AIOKafkaAdminClient, group: str) -> str:
    return str((await describe_group(admin, group))["protocol"])


def _partitions_in(assignment: bytes) -> list[int]:
    if not assignment:  # during a rebalance
        return []
    return sorted({tp.partition for tp in ConsumerProtocolMemberAssignment.decode(assignment).partitions()})


async def describe_topics(
    admin: AIOKafkaAdminClient, names: Collection[str], *, with_rights: bool = False
) -> dict[str, Described]:
    """Describes those of the topics that exist. Asking does not create any."""
    found = {}
    for topic in await topic_metadata(admin, names, with_rights):
        if topic["error_code"] != errors.UnknownTopicOrPartitionError.errno:
            check(topic["error_code"], f"Cannot describe topic {topic['topic']}")
            found[topic["topic"]] = Described(
                topic["id"],
                len(topic["partitions"]),
                min((len(each["replicas"]) for each in topic["partitions"]), default=0),
                topic.get("topic_authorized_operations", 0),
            )
    return found


def check(code: int, failure: str) -> None:
    """Raises for an error code: Kafka's own error if a retry may succeed, and otherwise SetupError."""
    if code:
        error = errors.for_code(code)
        if error is errors.TopicAuthorizationFailedError:
            raise SetupError(f"{failure.rstrip('.')}. Grant the rights that docs/kafka.md lists.")
        raise error(failure) if error.retriable else SetupError(f"{failure} ({error.__name__})")
