"""What the runtime asks of the code that gives one input topic its meaning."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Protocol

from ayes.rules import Rules
from ayes.state.changes import Changes
from ayes.state.rows import Record, Rows
from ayes_schemas import Topic


class Job(Protocol):
    """One partition's share of the work. A subject is a thread or a gate."""

    topic: ClassVar[Topic]
    # A job with deadlines takes in all recovered facts before any event, since any of them may hold one.
    has_deadlines: ClassVar[bool]

    def __init__(self, rows: Rows, rules: Rules) -> None: ...

    @property
    def processor(self) -> Any:
        """What readers are shown."""

    @property
    def decode(self) -> Callable[[bytes | None], Any]:
        """From a record's value to an event. Raises BadEvent."""

    @property
    def subject_of(self) -> Callable[[Any], str]:
        """From an event, prepared or not, to its subject's id."""

    def prepare(self, event: Any) -> tuple[Any, int]:
        """Does the work that needs no row. Gives the event as `apply` takes it, and the bytes that this made.

        Raises BadEvent.
        """

    def prefetch_keys(self, events: Iterable[Any]) -> Iterable[list[bytes]]:
        """The keys of rows that prepared events may need, in waves. One is read before the next is made."""

    def apply(self, event: Any, offset: int, log_time_ms: int) -> None:
        """Raises BadEvent, having changed nothing, if the event is a dead letter."""

    def restore(self, subject: str, facts: list[Record]) -> None:
        """Takes in facts recovered from the changelog."""

    def is_full(self) -> bool:
        """Whether so much has come about that it should be drained now."""

    def drain(self) -> Changes:
        """All that the calls since the last one have brought about."""

    def refreshes(self, published: Changes) -> list[Record]:
        """Input records that make the partition's owner publish these outputs anew."""

    def ring(self, now_ms: int) -> tuple[list[Record], int | None]:
        """The clock records that are due, and when the next will be."""

    def census(self, now_ms: int) -> tuple[int, int]:
        """How many deadlines are running, and how many of them are overdue."""
