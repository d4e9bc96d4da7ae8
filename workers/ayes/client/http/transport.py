"""Calls a worker's HTTP API, and turns its failures into the client's errors."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from functools import partial
from http import HTTPStatus
from io import BytesIO
from itertools import groupby
from ssl import SSLContext
from typing import Any, Literal, TypedDict, TypeVar

import aiohttp
from pydantic_core import from_json
from yarl import URL

from ayes.client.decisions import ThreadEvents
from ayes.client.errors import InvalidEvent, NotFound, TermsConflict, Unavailable
from ayes.client.http.executor import HttpExecutor
from ayes.client.http.subscriber import follow, thread_events
from ayes.client.readings import Read
from ayes.client.retry import Deadline, retry_forever
from ayes.client.transport import Lifetime, Part, Subscription
from ayes.config import ConfigFile
from ayes.errors import AyesError, SetupError
from ayes_schemas import ExecutorEchoed, GateDecided, Topic, limits
from ayes_schemas.decoding import decode_echo
from ayes_schemas.topics import Outgoing

T = TypeVar("T")
Json = dict[str, Any]
Right = Literal["read", "publish", "executor"]
Consumer = Callable[[AsyncIterator[Json]], Awaitable[T]]

DEFAULT_URL = "http://127.0.0.1:6066"
PAGE_SIZE = 200
PING_SECONDS = 5  # the longest that a worker's stream is silent
RECONNECT_SECONDS = 0.5
# Well within a worker's limit, and within the 1 MiB that proxies tend to allow.
REQUEST_BYTES = 512 * limits.KIB

_PING = {"type": "ping"}  # stands for any line of a stream that holds no event
_ERRORS: dict[int, type[AyesError]] = {404: NotFound, 409: TermsConflict, 503: Unavailable}
_PROXY_OUTAGES = (408, 429, 502, 503, 504)


class Tokens(TypedDict, total=False):
    """The tokens for a worker. One that is left out comes from its variable, such as AYES_PUBLISH_TOKEN."""

    read_token: str | None
    publish_token: str | None
    executor_token: str | None


class HttpTransport(Lifetime):
    """Reaches Ayes through any one worker. `headers` has the Authorization header for each right."""

    def __init__(
        self, url: URL, timeout: float, headers: Mapping[str, dict[str, str]], tls: SSLContext | None = None
    ) -> None:
        self.timeout = timeout
        self._url, self._headers, self._tls = url, headers, tls
        self._session: aiohttp.ClientSession | None = None
        self._deadlines: set[Deadline] = set()  # of the calls that are waiting

    @property
    def _where(self) -> str:
        return f"the worker at {self._url.origin()}"

    async def _address(self) -> URL:
        return self._url

    async def append(self, records: Sequence[Outgoing]) -> None:
        sent = 0
        for right, values in self._batches(records):
            try:
                await self._call(right, "v1/events", b"[%b]" % b",\n".join(values))
            except InvalidEvent as error:
                faults = {sent + index: reason for index, reason in error.faults.items()}
                if len(records) == 1:
                    raise
                done = f"the first {sent:,} were" if sent else "none was"
                message = f"the worker refused event {min(faults)}, so {done} sent: {error}"
                raise InvalidEvent(message, faults) from None
            sent += len(values)

    async def open_gate(self, opening: Outgoing) -> GateDecided:
        async def verdict(events: AsyncIterator[Json]) -> Json:
            while (event := await anext(events)) is _PING:
                pass
            return event

        ending = await self._stream("publish", "v1/gates", verdict, opening.value)
        if ending["type"] == "stream.failed":
            raise _error_of(ending)
        return GateDecided.model_validate(ending)

    async def serve(self, executor_id: str, read: Read, concurrency: int) -> None:
        follow = partial(self.follow_requests, executor_id)
        await HttpExecutor(executor_id, read, concurrency, follow, self.append).run()

    def follow(self, subscription: Subscription) -> AsyncGenerator[Any]:
        if subscription.group:
            raise SetupError("group needs Kafka's host:port, since Kafka keeps a group's position")
        return follow(self._listen, subscription)

    def thread_events(self, thread_id: str) -> ThreadEvents:
        return thread_events(self._listen, thread_id)

    async def read(self, part: Part, thread_id: str) -> Any:
        path = "v1/threads/-" if part == "score" else f"v1/threads/-/{part}"
        with suppress(NotFound):
            if part in ("score", "vote"):
                return await self.get(path, id=thread_id)
            return (await self.get_list(path, id=thread_id))["items"]
        return None

    async def meter_ticket(self, thread_id: str, days: int) -> str:
        return str(
            (await self._call("read", "v1/meter/tickets", b"", thread_id=thread_id, days=days))["ticket"]
        )

    async def close(self) -> None:
        self.closed = True
        for deadline in self._deadlines:  # aiohttp would leave the reader of a stream waiting.
            deadline.expire()
        if self._session:
            await self._session.close()

    async def get(self, path: str, **query: Any) -> Json:
        """Reads one route of the API. Parameters that are empty are left out."""
        return await self._call("read", path, **{name: value for name, value in query.items() if value})

    async def get_list(self, path: str, most: int | None = None, **query: Any) -> Json:
        """Reads a list page by page, up to `most` items, and returns them as one page."""
        items: list[Json] = []
        while True:
            limit = PAGE_SIZE if most is None else min(most - len(items), PAGE_SIZE)
            page = await self.get(path, **query, limit=limit)
            items += page["items"]
            if len(items) == most or not page["next"]:
                return page | {"items": items}
            query["cursor"] = page["next"]

    async def copy_record(self, thread_id: str, write: Callable[[bytes], object]) -> None:
        """Writes a thread's record line by line. If it breaks off it starts again: a repeat does no harm."""

        async def attempt(deadline: Deadline) -> None:
            request = self._request(
                "read", "v1/threads/-/record", None, {"id": thread_id}, "application/jsonl"
            )
            async with request as response:
                async for line in response.content:
                    write(line)
                    deadline.renew(0)

        await self._retry(attempt)

    async def follow_requests(self, executor_id: str, consume: Consumer[T]) -> T:
        """Runs `consume` on an executor's stream of requests, and again on a new stream if that breaks."""
        return await self._stream(
            self._as_executor("read"), "v1/executors/-/requests", consume, id=executor_id
        )

    def _batches(self, records: Sequence[Outgoing]) -> Iterator[tuple[Right, list[bytes]]]:
        """Splits records into the bodies of requests, in order, each with the right that it needs."""
        for right, run in groupby(records, self._right_for):
            values: list[bytes] = []
            size = 0
            for record in run:
                if (size := size + len(record.value)) > REQUEST_BYTES and values:
                    yield right, values
                    values, size = [], len(record.value)
                values.append(record.value)
            yield right, values

    def _right_for(self, record: Outgoing) -> Right:
        is_echo = record.topic is Topic.ECHOES and isinstance(decode_echo(record.value), ExecutorEchoed)
        return self._as_executor("publish") if is_echo else "publish"

    def _as_executor(self, otherwise: Right) -> Right:
        """Returns the executor's right if there is a token for it, and `otherwise` if not."""
        return "executor" if self._headers.get("executor") else otherwise

    async def _call(self, right: Right, path: str, body: bytes | None = None, **query: Any) -> Json:
        """Makes a GET, or a POST of the body, and returns the answer."""

        async def attempt(_: Deadline) -> Json:
            async with self._request(right, path, body, query, "application/json") as response:
                return dict(from_json(await response.read()))

        return await self._retry(attempt)

    async def _stream(
        self, right: Right, path: str, consume: Consumer[T], body: bytes | None = None, **query: str
    ) -> T:
        """Runs `consume` on a stream of server-sent events. Each line that arrives renews the deadline."""

        async def events(deadline: Deadline) -> AsyncGenerator[Json]:
            async with self._request(right, path, body, query, "text/event-stream") as response:
                async for line in response.content:
                    self.check_open()
                    deadline.renew(PING_SECONDS)
                    is_event = line.startswith(b"data: ") and line.endswith(b"\n")
                    yield from_json(line.removeprefix(b"data: ")) if is_event else _PING
            raise Unavailable(f"{self._where} hung up")

        async def attempt(deadline: Deadline) -> T:
            async with aclosing(events(deadline)) as stream:
                return await consume(stream)

        return await self._retry(attempt)

    async def _listen(self, query: Json) -> AsyncGenerator[Json]:
        """Yields the events of /v1/stream. Once it has connected, it connects again through any outage."""
        has_connected = False
        while True:
            try:
                async with AsyncExitStack() as stack:
                    connect = partial(self._open_stream, stack, query)
                    lines = await (retry_forever(connect) if has_connected else connect())
                    has_connected = True
                    while line := await self._next_line(lines):
                        if line.startswith(b"data: ") and line.endswith(b"\n"):
                            yield from_json(line.removeprefix(b"data: "))
            except Unavailable:
                if not has_connected:
                    raise
            await asyncio.sleep(RECONNECT_SECONDS)
            yield {"type": "stream.lost"}

    async def _open_stream(self, stack: AsyncExitStack, query: Json) -> aiohttp.StreamReader:
        request = partial(self._request, "read", "v1/stream", None, query, "text/event-stream")
        return (await self._retry(lambda _: stack.enter_async_context(request()))).content

    async def _next_line(self, lines: aiohttp.StreamReader) -> bytes:
        self.check_open()
        return await self._retry(lambda _: lines.readline(), PING_SECONDS)

    async def _retry(self, attempt: Callable[[Deadline], Awaitable[T]], extra_seconds: float = 0) -> T:
        self._deadlines.add(deadline := Deadline(self.timeout + extra_seconds, self._where))
        try:
            return await deadline.retry(partial(attempt, deadline))
        except Unavailable:
            self.check_open()
            raise
        finally:
            self._deadlines.discard(deadline)

    @asynccontextmanager
    async def _request(
        self, right: Right, path: str, body: bytes | None, query: Json, media_type: str
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = (await self._address() / path).with_query(query)
        self.check_open()
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls or True),  # Each waiting planner has one.
            timeout=aiohttp.ClientTimeout(),
            read_bufsize=limits.RECORD_BYTES,  # which bounds a line
        )
        method = "GET" if body is None else "POST"
        headers = self._headers[right] | ({} if body is None else {"Content-Type": "application/json"})
        try:
            async with self._session.request(
                method, url, data=body and BytesIO(body), headers=headers, allow_redirects=False
            ) as response:
                if response.status >= HTTPStatus.MULTIPLE_CHOICES or response.content_type != media_type:
                    is_problem = response.content_type == "application/problem+json"
                    problem = from_json(await response.read()) if is_problem else None
                    raise self._bad_answer(response.status, problem, right)
                yield response
        except aiohttp.ClientError as error:  # Its repr would show the token.
            raise self._no_answer(error) from None

    def _no_answer(self, error: Exception) -> AyesError:
        """Returns the error for a connection that failed."""
        if isinstance(error, aiohttp.ClientSSLError):
            return SetupError(f"no secure connection to {self._where}: {error}")
        return Unavailable(f"{self._where} is unavailable: {error}")

    def _bad_answer(self, status: int, problem: Json | None, right: str) -> AyesError:
        """Returns the error for an unwanted answer. `problem` is None if that did not come from Ayes."""
        if problem is None:
            kind = Unavailable if status in _PROXY_OUTAGES else SetupError
            return kind(f"{self._url.origin()} answered {status}, and not as Ayes does")
        if status == HTTPStatus.UNAUTHORIZED:
            sent = "refused" if self._headers[right] else "was not given"
            return SetupError(f"{self._where} {sent} AYES_{right.upper()}_TOKEN. {problem['detail']}")
        return _error_of(problem)


def worker_url(text: str, setting: str) -> URL:
    """Parses a worker's address. Raises a SetupError that names `setting`."""
    with suppress(ValueError):
        url = URL(text if "://" in text else f"http://{text}")
        if url.scheme in ("http", "https") and url.raw_host and url.port:
            return url
    raise SetupError(f"{setting}: must be like {DEFAULT_URL}")


def bearer(token: str | None, setting: str) -> dict[str, str]:
    """Returns the Authorization header for a token.

    It strips the line break that a saved token may end with.
    """
    token = (token or "").strip()
    if not (token.isascii() and token.isprintable()):
        raise SetupError(f"{setting}: must be printable ASCII")
    return {"Authorization": f"Bearer {token}"} if token else {}


def headers_for(tokens: Tokens) -> dict[str, dict[str, str]]:
    """Returns the Authorization header for each right, from the given token or else from its setting."""
    headers, settings = {}, ConfigFile().variables()
    for name in Tokens.__optional_keys__:
        variable = f"AYES_{name.upper()}"
        token = str(tokens.get(name) or settings.get(variable, ""))
        headers[name.removesuffix("_token")] = bearer(token, f"{name} ({variable})")
    return headers


def _error_of(problem: Json) -> AyesError:
    """Returns the client's error for a problem that a worker has answered with."""
    if problem["status"] == HTTPStatus.UNPROCESSABLE_ENTITY:
        faults = {fault["index"]: fault["reason"] for fault in problem.get("errors", ())}
        return InvalidEvent(next(iter(faults.values()), problem["detail"]), faults)
    return _ERRORS.get(problem["status"], SetupError)(problem["detail"])
