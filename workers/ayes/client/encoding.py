"""From what users publish to records, refusing whatever a worker would."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_json

from ayes.client.errors import InvalidEvent
from ayes.ingest.check import check, checked_record, notices_of
from ayes.kafka.records import Outgoing
from ayes_schemas import (
    AuthorDeleted,
    BadEvent,
    CommentDeleted,
    CommentEdited,
    CommentPosted,
    ExecutorEchoed,
    GateCancelled,
    GateOpened,
    ThreadClosed,
    ThreadDeleted,
    ThreadUpdated,
    Topic,
    limits,
)
from ayes_schemas.comparing import HOLDS
from ayes_schemas.decoding import decode_echo

_ThreadEvent = CommentPosted | CommentEdited | CommentDeleted | ThreadUpdated | ThreadClosed | ThreadDeleted
Event = _ThreadEvent | AuthorDeleted | GateOpened | ExecutorEchoed | GateCancelled | Mapping[str, Any]

_FAULTS_SHOWN = 5


def encode(event: Event) -> Outgoing:
    """Gives an event's record. Raises BadEvent."""
    try:
        raw = to_json(dict(event) if isinstance(event, Mapping) else event, exclude_none=True)
    except PydanticSerializationError as error:
        raise BadEvent("not_json", f"not JSON: {error}") from None
    if isinstance(event, _ThreadEvent) and len(raw) <= limits.EVENT_BYTES:
        # Such a model was validated when it was made, in all but its size.
        check(event)
        return Outgoing(Topic.COMMENTS, event.thread_id, raw)
    return checked_record(raw)


def notices_for(events: Iterable[Event]) -> list[Outgoing]:
    """Gives what tells their votes of these invalid events."""
    fields = (dict(event) for event in events if isinstance(event, Mapping | BaseModel))
    return [notice for each in fields for notice in notices_of(to_json(each, serialize_unknown=True))]


def encode_opening(gate_id: str, terms: Mapping[str, Any]) -> Outgoing:
    """A planner is told of a `compare` that a worker would only ignore. Raises InvalidEvent."""
    (record,) = encode_all({"type": "gate.opened", "gate_id": gate_id, **terms})
    opening = decode_echo(record.value)
    assert isinstance(opening, GateOpened)
    if ignored := opening.ignored_fields():
        raise InvalidEvent(f"{ignored[0]}: compare must map the gate's keys to one of {', '.join(HOLDS)}")
    return record


def encode_all(events: Event | Iterable[Event]) -> list[Outgoing]:
    """Every event's record, or InvalidEvent with every fault."""
    is_one = isinstance(events, Mapping | BaseModel)
    if isinstance(events, str | bytes) or not isinstance(events, Iterable):
        raise InvalidEvent("an event is a model or a dict: read JSON with ayes_schemas.decode_event")
    listed: Any = [events] if is_one else events
    records, faults = [], {}
    for index, event in enumerate(listed):
        try:
            records.append(encode(event))
        except BadEvent as fault:
            faults[index] = str(fault)
    if not faults:
        return records
    if is_one:
        raise InvalidEvent(faults[0])
    shown = "; ".join(f"event {index}: {why}" for index, why in list(faults.items())[:_FAULTS_SHOWN])
    total = len(records) + len(faults)
    raise InvalidEvent(f"{len(faults):,} of {total:,} events are invalid, so none was sent: {shown}", faults)
