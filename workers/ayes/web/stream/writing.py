"""Encodes and writes server-sent events."""

import asyncio
from contextlib import suppress
from typing import Any

import orjson
from aiohttp import web

from ayes_schemas import limits

PING_SECONDS = 5  # A write is also the only way to learn that a reader has left.
STALL_SECONDS = 30
WRITE_BYTES = 64 * limits.KIB

HEADERS = {"Content-Type": "text/event-stream; charset=utf-8", "X-Accel-Buffering": "no"}
_PING = b":\n\n"


async def wait_until_ping(event: asyncio.Event) -> bool:
    """Waits until the event is set or a ping is due, and tells whether it is set."""
    with suppress(TimeoutError):
        async with asyncio.timeout(PING_SECONDS):
            await event.wait()
    return event.is_set()


async def write(response: web.StreamResponse, frames: list[bytes]) -> None:
    """Writes the frames, or a ping if there are none.

    It writes a little at a time, so that a stalled reader holds little memory.
    """
    frames = frames or [_PING]
    step = max(1, WRITE_BYTES // max(map(len, frames)))
    for start in range(0, len(frames), step):
        async with asyncio.timeout(STALL_SECONDS):
            await response.write(b"".join(frames[start : start + step]))


def frame_of(event: dict[str, Any]) -> bytes:
    """Encodes an event as one server-sent event."""
    return b"event: %b\ndata: %b\n\n" % (event["type"].encode(), orjson.dumps(event))
