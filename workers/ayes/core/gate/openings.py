"""Decodes the events of the echoes topic, with the special handling that an opening needs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ayes.core.gate.inputs import FIRST_EDITION, GateTerms, terms_of
from ayes_schemas import BadEvent, GateOpened, tracing
from ayes_schemas.comparing import is_text
from ayes_schemas.decoding import BadOpening, Cause, decode_echo
from ayes_schemas.echoes import EchoEvent


@dataclass(frozen=True, slots=True)
class InvalidOpening:
    """An opening that failed validation. It still goes to its gate, so that its planner gets a refusal."""

    gate_id: str
    cause: Cause
    reason: str


GateEvent = EchoEvent | InvalidOpening


def decode(raw: bytes | None) -> GateEvent:
    try:
        return decode_echo(raw)
    except BadOpening as fault:
        return InvalidOpening(fault.gate_id, fault.cause, str(fault))


def with_headers(event: GateEvent, headers: Iterable[tuple[str, bytes | None]]) -> GateEvent:
    """Gives an opening the trace from its record's headers, unless it has a traceparent of its own."""
    if not isinstance(event, GateOpened) or event.traceparent:
        return event
    trace = tracing.from_headers(headers)
    return event.model_copy(update=trace) if trace else event


def legacy_terms(opening: GateOpened, defaults: GateTerms) -> GateTerms:
    """Gives the terms for a legacy gate, whose echoes are stored only as sets of text. Raises BadEvent."""
    plain = decode_echo(opening.model_dump_json(exclude={"compare"}).encode())
    assert isinstance(plain, GateOpened)
    if not all(map(is_text, (plain.expected or {}).values())):
        raise BadEvent("invalid_field", "expected: a gate that an earlier release began holds only strings")
    return replace(terms_of(plain, defaults), edition=FIRST_EDITION)
