"""An opening on its way in: its decoding, and the trace that its headers give it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ayes.core.gate.inputs import FIRST_EDITION, Terms, terms_of
from ayes_schemas import BadEvent, GateOpened, tracing
from ayes_schemas.comparing import is_text
from ayes_schemas.decoding import BadOpening, Cause, decode_echo
from ayes_schemas.echoes import EchoEvent


@dataclass(frozen=True, slots=True)
class InvalidOpening:
    """It goes to its gate's partition like any event, since that is where its planner awaits an answer."""

    gate_id: str
    cause: Cause
    reason: str


Arrival = EchoEvent | InvalidOpening


def decode(raw: bytes | None) -> Arrival:
    try:
        return decode_echo(raw)
    except BadOpening as fault:
        return InvalidOpening(fault.gate_id, fault.cause, str(fault))


def with_headers(event: Arrival, headers: Iterable[tuple[str, bytes | None]]) -> Arrival:
    """An opening's own traceparent beats that of a header."""
    if not isinstance(event, GateOpened) or event.traceparent:
        return event
    trace = tracing.from_headers(headers)
    return event.model_copy(update=trace) if trace else event


def legacy_terms(opening: GateOpened, defaults: Terms) -> Terms:
    """Gives the terms for a legacy gate, whose echoes are stored only as sets of text. Raises BadEvent."""
    plain = decode_echo(opening.model_dump_json(exclude={"compare"}).encode())
    assert isinstance(plain, GateOpened)
    if not all(map(is_text, (plain.expected or {}).values())):
        raise BadEvent("invalid_field", "expected: a gate that an earlier release began holds only strings")
    return replace(terms_of(plain, defaults), edition=FIRST_EDITION)
