"""Publish events, follow results, open gates and answer them. See docs/client.md."""

from ayes.client.blocking import BlockingClient
from ayes.client.client import Client
from ayes.client.criteria import criteria_hash
from ayes.client.errors import InvalidEvent, TermsConflict, ThreadGone, Unavailable
from ayes.client.typed import Verdict
from ayes.errors import AyesError, SetupError
from ayes.kafka.connection import Connection
from ayes_schemas import GateAsked, GateDecided, SourceCited, ThreadChanged, ThreadDecided, ThreadScored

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
