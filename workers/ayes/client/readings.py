"""Calls an executor's function, and makes an echo of whatever it returns or raises."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pydantic import BaseModel

from ayes.client import tracing
from ayes.client.encoding import encode
from ayes_schemas import BadEvent, ExecutorEchoed, GateAsked
from ayes_schemas.comparing import HOLDS, held
from ayes_schemas.decoding import decode_echo
from ayes_schemas.topics import Outgoing

Reading = Mapping[str, Any] | BaseModel
Read = Callable[[GateAsked], Awaitable[Reading]]

logger = logging.getLogger("ayes.client")

ERROR_CHARACTERS = 250
# After `read` raises, doubling with each round.
FIRST_BACKOFF_SECONDS = 2
LONGEST_BACKOFF_SECONDS = 16


async def echo_of(read: Read, request: GateAsked, executor_id: str, *, backs_off: bool = True) -> Outgoing:
    """Calls `read` and returns the echo of its reading.

    If that fails, the echo has an `error` that says why.
    """
    envelope = {
        "type": "executor.echoed",
        "gate_id": request.gate_id,
        "executor_id": executor_id,
        "round": request.round,
    }
    has_returned = False
    try:
        with tracing.reading(request, executor_id):
            reading = await read(request)
        has_returned = True
        if isinstance(reading, BaseModel):
            reading = reading.model_dump(mode="json")
        if not isinstance(reading, Mapping):
            raise TypeError(f"a reading is a dict or a pydantic model, not {type(reading).__name__}")
        return _checked({**reading, **envelope}, request)
    except (Exception, asyncio.CancelledError) as error:
        # A cancellation that leaks from something that the function awaited is a failure like any other.
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError from error
        logger.exception("%r has no reading for gate %r", executor_id, request.gate_id)
        kind = "invalid reading" if isinstance(error, BadEvent) else type(error).__name__
        reason = f"{kind}: {error}".removesuffix(": ")[:ERROR_CHARACTERS]
        echo = {**envelope, "error": reason.encode(errors="replace").decode()}
        if backs_off and not has_returned:
            echo["retry_after_seconds"] = backoff_seconds(request)
        return encode(echo)


def backoff_seconds(request: GateAsked) -> float:
    """Gives how long the next round should wait, after an executor could not answer this request."""
    return min(FIRST_BACKOFF_SECONDS * 2.0**request.round, LONGEST_BACKOFF_SECONDS)


def _checked(fields: dict[str, Any], request: GateAsked) -> Outgoing:
    """Encodes an echo.

    If a key's value has the wrong type, it adds an error that says which type is right.
    """
    echo = decode_echo((record := encode(fields)).value)
    assert isinstance(echo, ExecutorEchoed)
    given = echo.given()
    for key in request.keys:
        how = request.compare.get(key, "exact")
        if key in given and held(given[key], how) is None and not echo.error:
            error = f"invalid reading: {key} must be {HOLDS[how]}"
            logger.error("%r has no reading for gate %r: %s", echo.executor_id, request.gate_id, error)
            return encode(fields | {"error": error[:ERROR_CHARACTERS]})
    return record
