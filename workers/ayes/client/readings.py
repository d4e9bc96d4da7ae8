"""From a call of a user's function to an echo, whatever the function does."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pydantic import BaseModel

from ayes.client.encoding import encode
from ayes.kafka.records import Outgoing
from ayes_schemas import BadEvent, ExecutorEchoed, GateAsked
from ayes_schemas.decoding import decode_echo

Reading = Mapping[str, Any] | BaseModel
Read = Callable[[GateAsked], Awaitable[Reading]]

logger = logging.getLogger("ayes.client")

ERROR_CHARACTERS = 250


async def echo_of(read: Read, request: GateAsked, executor_id: str) -> Outgoing:
    """The echo of the function's reading, or else one with an `error` that says why there is none."""
    envelope = {
        "type": "executor.echoed",
        "gate_id": request.gate_id,
        "executor_id": executor_id,
        "round": request.round,
    }
    try:
        reading = await read(request)
        if isinstance(reading, BaseModel):
            reading = reading.model_dump(mode="json")
        if not isinstance(reading, Mapping):
            raise TypeError(f"a reading is a dict or a pydantic model, not {type(reading).__name__}")
        return _checked(encode({**reading, **envelope}), request)
    except (Exception, asyncio.CancelledError) as error:
        # A cancellation that leaks from something that the function awaited is a failure like any other.
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError from error
        logger.exception("%r has no reading for gate %r", executor_id, request.gate_id)
        kind = "invalid reading" if isinstance(error, BadEvent) else type(error).__name__
        reason = f"{kind}: {error}".removesuffix(": ")[:ERROR_CHARACTERS]
        return encode({**envelope, "error": reason.encode(errors="replace").decode()})


def _checked(record: Outgoing, request: GateAsked) -> Outgoing:
    """The gate would count a value of another type as absent, and could not say why."""
    echo = decode_echo(record.value)
    assert isinstance(echo, ExecutorEchoed)
    given, usable = echo.model_extra or {}, echo.reading()
    for key in request.keys:
        if given.get(key) is not None and key not in usable:
            raise BadEvent("invalid_field", f"{key} must be a string or a list of strings")
    return record
