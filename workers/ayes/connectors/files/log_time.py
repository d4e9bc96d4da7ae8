"""Reads an event's `log_time`, which stands in for the broker's time in a replay."""

from pydantic import ValidationError

from ayes_schemas import BadEvent, decode_event, limits
from ayes_schemas.decoding import explain
from ayes_schemas.fields import Model, Time


class _Stamp(Model):
    log_time: Time | None = None


def log_time_ms(raw: bytes) -> int | None:
    """Returns the event's `log_time` in milliseconds, or None if it has none. Raises BadEvent."""
    if b'"log_time"' not in raw or len(raw) > limits.EVENT_BYTES:
        return None
    try:
        time = _Stamp.model_validate_json(raw).log_time
    except ValidationError as error:
        decode_event(raw)  # If the line is not even JSON, this says so better.
        raise BadEvent("invalid_field", explain(error)) from None
    return None if time is None else round(time.timestamp() * 1000)
