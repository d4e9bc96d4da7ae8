"""All that passes between the runtime and the code that gives an input topic its meaning."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from ayes.core.rules import Rules
from ayes.core.state.changes import Changes
from ayes.core.state.rows import Record, Rows
from ayes_schemas import BadEvent, Topic
from ayes_schemas.decoding import Cause

E = TypeVar("E")  # an event
E_contra = TypeVar("E_contra", contravariant=True)
P = TypeVar("P")  # the same, prepared

# Work that grows with its thread. Between two steps the caller may drain, and may apply events of other keys.
Steps = Iterator[None]


# The key of an event that concerns the whole partition that it is on. No id is empty.
NO_KEY = ""


class NotReady(Exception):
    """A query needs an index that is yet to be built. It can be put again once these steps are taken."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps


class PartlyRefused(BadEvent):
    """An event is a dead letter, and yet changes the state by these steps."""

    def __init__(self, cause: Cause, reason: str, steps: Steps) -> None:
        super().__init__(cause, reason)
        self.steps = steps


class Ticks(NamedTuple):
    records: list[Record]  # to append to the input now
    next_due_ms: int | None
    open: int  # gates or votes
    overdue: int
    # The records wait until all that any partition logged before this time has reached its own.
    after_ms: int | None = None


class Processor(Protocol[E_contra, P]):
    """One partition's threads or gates. The rows of each `drain` must be stored before the next call."""

    def prepare(self, event: E_contra) -> tuple[P, int]:
        """Does the work that needs no row, and gives the bytes that it made. Raises BadEvent."""

    def prefetch_keys(self, events: Iterable[P]) -> Iterable[list[bytes]]:
        """The rows that these events may need, in waves. Each is read in order before the next is made."""

    def apply(self, event: P, offset: int, log_time_ms: int) -> Steps | None:
        """Applies an event. Any steps that it gives must be taken before the key's next event.

        `log_time_ms` is when a broker first logged it, or 0 if none did. Raises BadEvent, having changed
        no state, or PartlyRefused.
        """

    def restore(self, key: str, facts: Iterable[Record]) -> Steps:
        """Takes in one key's facts from the changelog, sorted. They may repeat what is known."""

    def is_full(self) -> bool:
        """Whether so much has come about that it should be drained now."""

    def build_outputs(self) -> Steps:
        """Does the bulk of `drain` ahead of it, if the caller likes. No other call may come between."""

    def drain(self) -> Changes:
        """All that the calls since the last one have brought about."""

    def tick(self, now_ms: int) -> Ticks:
        """A timer decides nothing. It appends a record, which the broker stamps and `apply` is given."""


@dataclass(frozen=True)
class Job(Generic[E, P]):
    topic: Topic
    decode: Callable[[bytes | None], E]  # raises BadEvent
    key_of: Callable[[E], str]
    processor: Callable[[Rows, Rules], Processor[E, P]]
    # Input records that make the partition's owner publish these outputs anew, if a repeat can be stale.
    refreshes: Callable[[Changes], list[Record]] = lambda changes: []
    # An event with what its record's headers add to it, if they can add anything.
    with_headers: Callable[[P, Iterable[tuple[str, bytes | None]]], P] | None = None
    # Gives the event that tells the state of a refused record, if there is one.
    notice_of: Callable[[bytes | None], Any] = lambda value: None
