"""Publish events, follow results, open gates and answer them. See docs/client.md."""

from typing import TYPE_CHECKING

from ayes.client.blocking import BlockingClient
from ayes.client.client import Client
from ayes.client.criteria import criteria_hash
from ayes.client.errors import InvalidEvent, TermsConflict, ThreadGone, Unavailable, needing_kafka
from ayes.client.typed import Verdict
from ayes.errors import AyesError, SetupError
from ayes_schemas import GateAsked, GateDecided, SourceCited, ThreadChanged, ThreadDecided, ThreadScored

if TYPE_CHECKING:
    from ayes.kafka.connection import Connection
else:

    def __getattr__(name: str) -> type:
        """Imports Connection on first use, since a client over HTTP loads nothing of Kafka."""
        if name != "Connection":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with needing_kafka("Connection"):
            from ayes.kafka.connection import Connection
        return Connection


__all__ = [
    "AyesError",
    "BlockingClient",
    "Client",
    "Connection",
    "GateAsked",
    "GateDecided",
    "InvalidEvent",
    "SetupError",
    "SourceCited",
    "TermsConflict",
    "ThreadChanged",
    "ThreadDecided",
    "ThreadGone",
    "ThreadScored",
    "Unavailable",
    "Verdict",
    "criteria_hash",
]
