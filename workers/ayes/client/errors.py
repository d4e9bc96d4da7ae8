"""The errors that the client raises."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from ayes.errors import AyesError, SetupError
from ayes_schemas.topics import Outgoing


class Unavailable(AyesError):
    """Kafka or the workers did not answer in time. The call may have taken effect, and is safe to repeat."""


class TermsConflict(AyesError):
    """The gate id is already in use with other terms. A new plan needs a new id."""


class NotFound(AyesError):
    """The worker has no such thread, vote or gate."""


class ThreadGone(AyesError):
    """The thread is deleted, so it has no decision and never will."""


class InvalidEvent(AyesError, ValueError):
    """Ayes refuses an event. `faults` gives the reason for each bad one, by its index in the call."""

    def __init__(
        self, message: str, faults: Mapping[int, str] | None = None, notices: Sequence[Outgoing] = ()
    ) -> None:
        super().__init__(message)
        self.faults = dict(faults or {0: message})
        self.notices = notices  # for the client to publish, so that their votes learn of the bad events


@contextmanager
def needing_kafka(what: str) -> Iterator[None]:
    """Turns a failed import of the Kafka code, whose packages are an extra of ayes-client, into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SetupError(f"{what} needs the `kafka` extra: install ayes-client[kafka]") from error
