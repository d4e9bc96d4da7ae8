"""Handles GET /v1/stream, GET /v1/meter and GET /v1/executors/{id}/requests."""

import asyncio
import resource
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import structlog
from aiohttp import web

from ayes.runtime import metrics
from ayes.runtime.node import Node
from ayes.web.access import Access
from ayes.web.models import MeterParameters, StreamParameters, StreamReady, SubjectParameters
from ayes.web.owners import Owners
from ayes.web.replies import Refused, parameters_of
from ayes.web.stream.feed import Feed
from ayes.web.stream.meter import Meters
from ayes.web.stream.requests import Frames, RequestStream
from ayes.web.stream.state import current_state
from ayes.web.stream.updates import Backlog, labels_of, update_of
from ayes.web.stream.writing import HEADERS, frame_of, wait_until_ping, write

log = structlog.get_logger()

MOST_READERS = 10_000
ANONYMOUS_SHARE = 0.9  # of them, so that a crowd cannot shut out executors and subscribers
# A reader rests this long for each reader there is, so writing takes a bounded share of the worker's time.
REST_SECONDS = 0.0003


class Streaming:
    """Serves a worker's streams, which share one Feed."""

    def __init__(self, node: Node, owners: Owners, access: Access) -> None:
        self._node = node
        self._owners = owners
        self._access = access
        self._meters = Meters(owners)
        self._feed: Feed | None = None
        self._most_readers = _room_for_readers()

    async def stream(self, request: web.Request) -> web.StreamResponse:
        query = parameters_of(request, StreamParameters)
        backlog = Backlog(labels_of(query))
        return await self._serve(request, backlog, lambda feed: self._updates(feed, backlog, query))

    async def meter(self, request: web.Request) -> web.StreamResponse:
        thread_id = parameters_of(request, MeterParameters).thread_id
        scores = Backlog({("scores", "thread", thread_id)})

        async def paced(feed: Feed) -> Frames:
            async for frames in self._meters.frames(thread_id, scores):
                yield frames
                await asyncio.sleep(REST_SECONDS * len(feed.readers))

        return await self._serve(request, scores, paced, ANONYMOUS_SHARE)

    async def requests(self, request: web.Request) -> web.StreamResponse:
        executor_id = parameters_of(request, SubjectParameters).id
        await self._access.check_executor(request, executor_id)
        requests = RequestStream(self._owners, self._node.settings.partitions, executor_id)

        async def while_allowed(_: Feed) -> Frames:
            with suppress(Refused):  # The executor learns why when it connects again.
                async for frames in requests.frames():
                    await self._access.check_executor(request, executor_id)
                    yield frames

        return await self._serve(request, requests.backlog, while_allowed)

    async def _serve(
        self, request: web.Request, backlog: Backlog, source: Callable[[Feed], Frames], share: float = 1
    ) -> web.StreamResponse:
        """Subscribes the backlog to the feed, and writes the source's frames until the reader leaves or
        stalls.
        """
        if self._feed and len(self._feed.readers) >= share * self._most_readers:
            raise Refused(503, f"This worker has its {self._most_readers:,} readers. Try another.")
        response = web.StreamResponse(headers=HEADERS)

        def cut_off() -> None:
            backlog.filled.set()
            if request.transport:
                request.transport.abort()  # Closing would wait for the reader to take what is buffered.

        try:
            with self._subscribed(backlog, cut_off) as feed, suppress(ConnectionError):
                await response.prepare(request)
                # A browser's EventSource gives up for good on a 503, so the stream waits for the worker.
                await write(response, [b"retry: 1000\n\n"])
                while not await wait_until_ping(feed.following):
                    await write(response, [])
                # The backlog is filling before the state is read, so nothing can fall between the two.
                async for frames in source(feed):
                    await write(response, frames)
        except TimeoutError:
            metrics.STREAM_DROPS.inc()
        finally:
            cut_off()
        return response

    async def _updates(self, feed: Feed, backlog: Backlog, query: StreamParameters) -> Frames:
        """Yields the current state, then stream.ready, and then each update."""
        if query.start == "current":
            async for page in current_state(self._owners, self._node.settings.partitions, query):
                updates = [feed.cache.newest(update) for update in map(update_of, page) if update]
                for update in updates:
                    backlog.withdraw(update.key)
                yield [*backlog.take(), *(update.frame for update in updates)]
        yield [frame_of(StreamReady().model_dump())]
        while True:
            await wait_until_ping(backlog.filled)
            yield backlog.take()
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


def _room_for_readers() -> int:
    """Raises the limit of open files, and returns how many readers fit.

    Half the files are left for the store.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MOST_READERS if hard == resource.RLIM_INFINITY else min(hard, 2 * MOST_READERS)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        except (ValueError, OSError):  # macOS and some sandboxes allow less than their hard limit says.
            log.warning("The limit of open files could not be raised", limit=soft, most_readers=soft // 2)
            return soft // 2
    return wanted // 2
