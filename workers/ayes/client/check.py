"""Checks an event before it is sent, for each fault that a worker would refuse whatever its state."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from ayes_schemas import GateOpened, decode_event
from ayes_schemas.comments import Comment, CommentEvent
from ayes_schemas.decoding import destination
from ayes_schemas.echoes import EchoEvent
from ayes_schemas.refusals import notice_of
from ayes_schemas.topics import Outgoing

if TYPE_CHECKING:
    from ayes.core.rules import Rules

# ayes-client without its extras cannot import the core, and leaves these checks to the worker.
HAS_CORE = all(map(find_spec, ("ada_url", "pyromark", "pydantic_settings")))

Event = CommentEvent | EchoEvent


def check(event: Event, rules: "Rules | None" = None) -> None:
    """Raises BadEvent for a fault that the event's schema cannot see.

    `rules` are the workers', if the caller knows them.
    """
    if isinstance(event, Comment) and event.cites and HAS_CORE:
        from ayes.core.text.comment import read_comment  # It is slow to load, and most clients never need it.

        read_comment({"cites": event.cites}, stance_from_text=False)
    elif rules and isinstance(event, GateOpened):
        from ayes.core.gate.inputs import check_keys

        check_keys(event, event.keys or list(rules.gate_keys))


def checked_record(raw: bytes, rules: "Rules | None" = None) -> Outgoing:
    """Checks an event's JSON, and returns those same bytes with their topic and key. Raises BadEvent."""
    event = decode_event(raw)
    check(event, rules)
    return Outgoing(*destination(event), raw)


def notices_of(raw: bytes) -> list[Outgoing]:
    """Returns the notice to publish in place of a refused event, if it belongs to a thread.

    The notice tells the thread's vote that someone spoke, so that the vote is not decided without them.
    """
    notice = notice_of(raw)
    value = notice.model_dump_json(exclude_none=True).encode() if notice else b""
    return [Outgoing(*destination(notice), value)] if notice else []
