"""Passes a request's trace on to the openings in it."""

import orjson
from aiohttp import web

from ayes.kafka.records import Outgoing
from ayes_schemas import GateOpened, Topic, limits, tracing
from ayes_schemas.decoding import decode_echo


def traced(record: Outgoing, request: web.Request) -> Outgoing:
    """Gives a checked record, in the request's trace if it is an opening that has none."""
    if record.topic is not Topic.ECHOES or not (trace := tracing.from_headers(request.headers.items())):
        return record
    if not isinstance(opening := decode_echo(record.value), GateOpened) or opening.traceparent:
        return record
    # At the end, where a field beats an earlier one of its name. The sender's own bytes stay.
    value = record.value.rstrip().removesuffix(b"}") + b"," + orjson.dumps(trace).removeprefix(b"{")
    return record._replace(value=value) if len(value) <= limits.EVENT_BYTES else record
