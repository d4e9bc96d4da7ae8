"""The topics, and what each carries."""

from enum import Enum
from typing import NamedTuple

DEFAULT_PREFIX = "ayes."


class Topic(Enum):
    """A public topic. Its value is its name after the prefix."""

    COMMENTS = "comments"
    ECHOES = "echoes"
    SCORES = "scores"
    CITATIONS = "citations"
    DECISIONS = "decisions"
    GATES = "gates"
    DEAD_LETTERS = "dead-letters"

    def named(self, prefix: str = DEFAULT_PREFIX) -> str:
        """Gives the topic's name in Kafka."""
        return prefix + self.value

    @property
    def compacted(self) -> bool:
        """Tells whether Kafka keeps only the last record of each key."""
        return self in (Topic.SCORES, Topic.CITATIONS)


class Outgoing(NamedTuple):
    """An encoded event to publish. Its key decides its partition."""

    topic: Topic
    key: str
    value: bytes
