"""Checks that a login has the rights that a worker needs. Kafka lists them, so nothing has to be tried."""

from collections.abc import Iterator
from enum import IntFlag

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient

from ayes.errors import SetupError
from ayes.kafka.patches.groups import describe_group


class Right(IntFlag):
    """The bits are Kafka's codes for its ACL operations."""

    Read = 1 << 3
    Write = 1 << 4
    DescribeConfigs = 1 << 10


def lacks(resource: str, name: str, granted: int, needed: Right) -> Iterator[str]:
    """Gives advice for each needed right that is not granted, or none if the broker did not list rights."""
    for right in needed:
        if granted > 0 and not granted & right:
            yield _advice(resource, name, right)


async def check_group(admin: AIOKafkaAdminClient, group: str) -> None:
    """Raises SetupError if the login may not use the group.

    It raises a transient error until the cluster has enough brokers to keep offsets. A login that may
    describe the group but not read it passes for now: see `describe_group`.
    """
    try:
        granted = (await describe_group(admin, group, with_rights=True)).get("authorized_operations", 0)
    except errors.GroupAuthorizationFailedError:
        raise SetupError(_advice("group", group, Right.Read)) from None
    if fault := next(lacks("group", group, granted, Right.Read), None):
        raise SetupError(fault)


def _advice(resource: str, name: str, right: Right) -> str:
    return (
        f"This login lacks {right.name} on {resource} {name}. Run: kafka-acls.sh --bootstrap-server BROKER "
        f"--add --allow-principal User:NAME --operation {right.name} --{resource} {name}"
    )
