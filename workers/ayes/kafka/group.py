"""Reads the workers' group from the broker: its members, its offsets and how far it lags."""

from collections.abc import Iterable
from dataclasses import dataclass

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.structs import OffsetAndMetadata

from ayes.kafka.admin import Member, members
from ayes.kafka.consumer import Consumer
from ayes.kafka.patches.groups import commits
from ayes.kafka.retry import retrying


@dataclass(frozen=True)
class GroupState:
    workers: list[Member]
    commits: dict[TopicPartition, OffsetAndMetadata]
    firsts: dict[TopicPartition, int]
    ends: dict[TopicPartition, int]

    def committed(self, tp: TopicPartition) -> int:
        return max(int(self.commits[tp].offset), 0)

    def start(self, tp: TopicPartition) -> int:
        """Gives the group's offset or, if the log does not hold that, the offset of the first record."""
        committed = self.committed(tp)
        return committed if self.firsts[tp] <= committed <= self.ends[tp] else self.firsts[tp]

    def lag(self, tp: TopicPartition) -> int:
        return self.ends[tp] - self.start(tp)

    def held(self, partitions: Iterable[TopicPartition]) -> int:
        """Counts the offsets that Kafka holds on these partitions."""
        return sum(self.ends[tp] - self.firsts[tp] for tp in partitions)

    @property
    def unowned(self) -> list[int]:
        owned = {number for worker in self.workers for number in worker.partitions}
        return sorted({tp.partition for tp in self.commits} - owned)


async def read_group_state(
    admin: AIOKafkaAdminClient,
    consumer: Consumer,
    group: str,
    inputs: list[TopicPartition],
    others: list[TopicPartition],
) -> GroupState:
    """Reads the group's commits on `inputs`, and the first and end offsets of those and of `others`.

    It never joins the group. The topics must exist, or a broker may create them.
    """
    # In this order, no commit can seem to lie outside the log.
    firsts = await consumer.beginning_offsets(inputs + others)
    committed = await retrying(lambda: commits(admin, group, inputs), report=None)
    ends = await consumer.end_offsets(inputs + others)
    return GroupState(await retrying(lambda: members(admin, group), report=None), committed, firsts, ends)


def partitions_of(names: Iterable[str], count: int) -> list[TopicPartition]:
    return [TopicPartition(name, number) for name in names for number in range(count)]
