"""The wire contract of Ayes: its events, topics and limits. Needs only pydantic."""

from ayes_schemas.comments import AuthorDeleted, CommentDeleted, CommentEdited, CommentPosted, ThreadDeleted
from ayes_schemas.decoding import BadEvent, decode_event
from ayes_schemas.echoes import ExecutorEchoed, GateCancelled, GateOpened, GateReviewed
from ayes_schemas.gates import GateAsked, GateDecided, GateRefused, terms_hash
from ayes_schemas.rulings import CommentRuled
from ayes_schemas.scores import SourceCited, ThreadScored
from ayes_schemas.terms import ThreadClosed, ThreadUpdated
from ayes_schemas.topics import Topic
from ayes_schemas.votes import ThreadChanged, ThreadDecided

__all__ = [
    "AuthorDeleted",
    "BadEvent",
    "CommentDeleted",
    "CommentEdited",
    "CommentPosted",
    "CommentRuled",
    "ExecutorEchoed",
    "GateAsked",
    "GateCancelled",
    "GateDecided",
    "GateOpened",
    "GateRefused",
    "GateReviewed",
    "SourceCited",
    "ThreadChanged",
    "ThreadClosed",
    "ThreadDecided",
    "ThreadDeleted",
    "ThreadScored",
    "ThreadUpdated",
    "Topic",
    "decode_event",
    "terms_hash",
]
