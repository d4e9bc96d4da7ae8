"""Turns the events that users publish into Kafka records, and refuses any that a worker would refuse."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_json

from ayes.client.check import check, checked_record, notices_of
from ayes.client.errors import InvalidEvent
from ayes_schemas import (
    AuthorDeleted,
    BadEvent,
    CommentDeleted,
    CommentEdited,
    CommentPosted,
    CommentRuled,
    ExecutorEchoed,
    GateCancelled,
    GateOpened,
    GateReviewed,
    ThreadClosed,
    ThreadDeleted,
    ThreadUpdated,
    Topic,
    limits,
)
from ayes_schemas.topics import Outgoing

_CommentEvent = CommentPosted | CommentEdited | CommentDeleted | CommentRuled
_ThreadEvent = _CommentEvent | ThreadUpdated | ThreadClosed | ThreadDeleted
_GateEvent = GateOpened | ExecutorEchoed | GateCancelled | GateReviewed
Event = _ThreadEvent | AuthorDeleted | _GateEvent | Mapping[str, Any]

_FAULTS_SHOWN = 5


def encode(event: Event) -> Outgoing:
    """Checks one event and returns its record. Raises BadEvent."""
    try:
        raw = to_json(dict(event) if isinstance(event, Mapping) else event, exclude_none=True)
    except PydanticSerializationError as error:
        raise BadEvent("not_json", f"not JSON: {error}") from None
    if isinstance(event, _ThreadEvent) and len(raw) <= limits.EVENT_BYTES:
        # Such a model was validated when it was made, in all but its size.
        check(event)
        return Outgoing(Topic.COMMENTS, event.thread_id, raw)
    return checked_record(raw)


def encode_opening(gate_id: str, terms: Mapping[str, Any]) -> Outgoing:
    """Returns the record that opens a gate with these terms. Raises InvalidEvent."""
    return encode_all({"type": "gate.opened", "gate_id": gate_id, **terms})[0]


def encode_all(events: Event | Iterable[Event]) -> list[Outgoing]:
    """Returns a record for each event. If any is invalid, it raises one InvalidEvent with all the faults."""
    is_one = isinstance(events, Mapping | BaseModel)
    if isinstance(events, str | bytes) or not isinstance(events, Iterable):
        raise InvalidEvent("an event is a model or a dict: read JSON with ayes_schemas.decode_event")
    listed: Any = [events] if is_one else events
    records, faults, notices = [], {}, []
    for index, event in enumerate(listed):
        try:
            records.append(encode(event))
        except BadEvent as fault:
            faults[index] = str(fault)
            notices += _notices_for(event)
    if not faults:
        return records
    if is_one:
        raise InvalidEvent(faults[0], faults, notices)
    # The valid events are not sent either, so their votes must be told too.
    notices += (notice for record in records for notice in notices_of(record.value))
    shown = "; ".join(f"event {index}: {why}" for index, why in list(faults.items())[:_FAULTS_SHOWN])
    total = len(records) + len(faults)
    raise InvalidEvent(
        f"{len(faults):,} of {total:,} events are invalid, so none was sent: {shown}", faults, notices
    )


def _notices_for(event: Event) -> list[Outgoing]:
    """Returns the notice that tells a vote of an invalid event, even if some field of it is not JSON."""
    fields = dict(event) if isinstance(event, Mapping | BaseModel) else {}
    members = (b"%b:%b" % (_json(str(name), b'""'), _json(value, b"[]")) for name, value in fields.items())
    return notices_of(b"{%b}" % b",".join(members))


def _json(value: object, stand_in: bytes) -> bytes:
    try:
        return to_json(value)
    except PydanticSerializationError:
        return stand_in
