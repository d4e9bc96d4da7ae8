"""GET /v1/stream"""

import asyncio
import resource
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import structlog
from aiohttp import web

from ayes.runtime import metrics
from ayes.runtime.faust.node import Node
from ayes.web.models import StreamParameters, StreamReady
from ayes.web.owners import Owners
from ayes.web.replies import Refused, parameters_of
from ayes.web.stream.backlog import Backlog
from ayes.web.stream.feed import Feed
from ayes.web.stream.state import current_state
from ayes.web.stream.updates import frame_of, update_of
from ayes_schemas import limits

log = structlog.get_logger()

MOST_READERS = 10_000
PING_SECONDS = 5  # A write is also the only way to learn that a reader has left.
STALL_SECONDS = 30
WRITE_BYTES = 64 * limits.KIB
# A reader rests this long for each reader there is, so writing takes a bounded share of the worker's time.
REST_SECONDS = 0.0003

_HEADERS = {"Content-Type": "text/event-stream; charset=utf-8", "X-Accel-Buffering": "no"}
_PING = b":\n\n"


class Streaming:
    def __init__(self, node: Node, owners: Owners) -> None:
        self._node = node
        self._owners = owners
        self._feed: Feed | None = None
        self._most_readers = _room_for_readers()

    async def stream(self, request: web.Request) -> web.StreamResponse:
        query = parameters_of(request, StreamParameters)
        if self._feed and len(self._feed.readers) >= self._most_readers:
            raise Refused(503, f"This worker has its {self._most_readers:,} readers. Try another.")
        response, backlog = web.StreamResponse(headers=_HEADERS), Backlog(query)

        def cut_off() -> None:
            backlog.filled.set()
            if request.transport:
                request.transport.abort()  # Closing would wait for the reader to take what is buffered.

        try:
            with self._subscribed(backlog, cut_off) as feed, suppress(ConnectionError):
                await response.prepare(request)
                await self._serve(response, feed, backlog, query)
        except TimeoutError:
            metrics.STREAM_DROPS.inc()
        finally:
            cut_off()
        return response

    async def _serve(
        self, response: web.StreamResponse, feed: Feed, backlog: Backlog, query: StreamParameters
    ) -> None:
        # A browser's EventSource gives up for good on a 503, so the stream waits for the worker instead.
        await _write(response, [b"retry: 1000\n\n"])
        while not await _comes(feed.following):
            await _write(response, [])
        # The backlog is filling before the state is read, so nothing can fall between the two.
        if query.start == "current":
            async for page in current_state(self._owners, self._node.settings.partitions, query):
                updates = [feed.cache.newest(update) for update in map(update_of, page) if update]
                for update in updates:
                    backlog.withdraw(update.key)
                await _write(response, [*backlog.take(), *(update.frame for update in updates)])
        await _write(response, [frame_of(StreamReady().model_dump())])
        while True:
            await _comes(backlog.filled)
            await _write(response, backlog.take())
            await asyncio.sleep(REST_SECONDS * len(feed.readers))

    @contextmanager
    def _subscribed(self, backlog: Backlog, cut_off: Callable[[], None]) -> Iterator[Feed]:
        if not (self._feed and self._feed.readers):
            self._feed = Feed(self._node)
        feed = self._feed
        feed.readers[backlog] = cut_off
        try:
            with metrics.STREAM_READERS.track_inprogress():
                yield feed
        finally:
            feed.readers.pop(backlog, None)
            if not feed.readers:
                feed.stop()
                if self._feed is feed:
                    self._feed = None


async def _comes(event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(PING_SECONDS):
            await event.wait()
    return event.is_set()


async def _write(response: web.StreamResponse, frames: list[bytes]) -> None:
    """Writes a little at a time, so that a stalled reader has little of its own in memory."""
    frames = frames or [_PING]
    step = max(1, WRITE_BYTES // max(map(len, frames)))
    for start in range(0, len(frames), step):
        async with asyncio.timeout(STALL_SECONDS):
            await response.write(b"".join(frames[start : start + step]))


def _room_for_readers() -> int:
    """Takes all the files that the system allows, and keeps half of them from readers for the store."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MOST_READERS if hard == resource.RLIM_INFINITY else min(hard, 2 * MOST_READERS)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        except (ValueError, OSError):  # macOS and some sandboxes allow less than their hard limit says.
            log.warning("The limit of open files could not be raised", limit=soft, most_readers=soft // 2)
            return soft // 2
    return wanted // 2
