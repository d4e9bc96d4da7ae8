"""Calls GitHub's REST API for the notifier, within GitHub's rate limits."""

import time
from collections import deque
from collections.abc import AsyncGenerator, Mapping
from http import HTTPStatus
from typing import Annotated, Any, TypeVar

import aiohttp
from pydantic import Field, HttpUrl, TypeAdapter, field_validator
from yarl import URL

from ayes.connectors.notify.receiver import (
    DeliveryFailed,
    DeliveryRefused,
    Listed,
    TargetSettings,
    Throttle,
    answered,
    calling,
    retry_after,
)
from ayes_schemas import limits

T = TypeVar("T")

ANSWER_BYTES = 32 * limits.MIB  # a page of the longest comments
PAGE_SIZE = 100
MOST_PAGES = 100

# These keep below the secondary limits: 900 points and 80 writes a minute, and 500 writes an hour.
READ_GAP_SECONDS = 0.1
WRITE_GAP_SECONDS = 1
WRITES_AN_HOUR = 500
# For a secondary limit that names no time. It doubles for as long as the limit holds.
FIRST_WAIT_SECONDS = 60


Repository = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+/[A-Za-z0-9._-]+$")]


class GitHubTarget(TargetSettings):
    """The settings of a target that keeps status comments on GitHub."""

    url: HttpUrl = Field(HttpUrl("https://api.github.com"), repr=False)
    token: str = Field(pattern=r"^[!-~]+$", repr=False)
    repositories: Annotated[tuple[Repository, ...], Listed] = Field(min_length=1)
    merge_seconds: float = Field(5, ge=0, le=3600)

    @field_validator("url")
    @classmethod
    def _is_bare(cls, url: HttpUrl) -> HttpUrl:
        if url.username or url.password or url.query:
            raise ValueError("must have no login and no query")
        return url


class Missing(DeliveryRefused):
    """The thing asked for is deleted, or the token may not see it."""


class GitHubApi:
    """Calls the API, and raises DeliveryFailed if that fails. Make one request at a time, as GitHub asks."""

    def __init__(self, target: GitHubTarget, session: aiohttp.ClientSession) -> None:
        self._session, self._url = session, URL(str(target.url))
        self._headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {target.token}",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        self.throttle, self._write_throttle = Throttle(), Throttle()
        self._writes: deque[float] = deque(maxlen=WRITES_AN_HOUR)
        self._next_wait = FIRST_WAIT_SECONDS

    async def get(self, path: str, kind: TypeAdapter[T]) -> T:
        return (await self._request("GET", self._url / path, kind))[0]

    async def items(self, path: str, kind: TypeAdapter[list[T]]) -> AsyncGenerator[T]:
        """Yields the items of every page of a list."""
        url = (self._url / path).with_query(per_page=PAGE_SIZE)
        for _ in range(MOST_PAGES):
            page, following = await self._request("GET", url, kind)
            for item in page:
                yield item
            if following is None:
                return
            if not str(url := following).startswith(f"{self._url.origin()}/"):
                raise DeliveryRefused("its next page is on another host, which must not get the token")
        raise DeliveryRefused(f"it has more than {MOST_PAGES * PAGE_SIZE:,} comments")

    async def write(self, method: str, path: str, kind: TypeAdapter[T], **fields: str) -> T:
        await self._write_throttle.wait()
        try:
            return (await self._request(method, self._url / path, kind, json=fields))[0]
        finally:
            self._writes.append(now := time.monotonic())
            self._write_throttle.pause(WRITE_GAP_SECONDS)
            if len(self._writes) == WRITES_AN_HOUR:
                self.throttle.pause(self._writes[0] + 3600 - now)

    async def _request(
        self, method: str, url: URL, kind: TypeAdapter[T], **options: Any
    ) -> tuple[T, URL | None]:
        await self.throttle.wait()
        try:
            async with calling(self._session, method, url, headers=self._headers, **options) as response:
                body = await _read(response)
        finally:
            self.throttle.pause(READ_GAP_SECONDS)
        self._check(response.status, response.headers, body)
        try:
            following = response.links.get("next")
            return kind.validate_json(body), URL(following["url"]) if following else None
        except ValueError:
            raise DeliveryFailed(f"{answered(response.status)}, and not as GitHub does") from None

    def _check(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        """Raises the error for a failed answer, and pauses later requests if a rate limit calls for it."""
        waits = [wait for wait in (retry_after(headers), _until_reset(headers)) if wait is not None]
        self.throttle.pause(max(waits, default=0))  # The last request of an allowance succeeds.
        if status // 100 == 2:
            self._next_wait = FIRST_WAIT_SECONDS
            return
        is_limit = status == HTTPStatus.TOO_MANY_REQUESTS or (
            status == HTTPStatus.FORBIDDEN and (waits or b"rate limit" in body.lower())
        )
        # GitHub also locks out a client that keeps sending a bad token.
        if (is_limit and not waits) or status == HTTPStatus.UNAUTHORIZED:
            self.throttle.pause(self._next_wait)
            self._next_wait *= 2
        if is_limit:
            raise DeliveryFailed(f"{answered(status)}, for its rate limit")
        if status == HTTPStatus.UNAUTHORIZED:
            raise DeliveryFailed(f"{answered(status)}: check the token")
        if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
            raise Missing(f"{answered(status)}: it is deleted, or the token may not see it")
        raise (DeliveryFailed if status >= HTTPStatus.INTERNAL_SERVER_ERROR else DeliveryRefused)(
            answered(status)
        )


def _until_reset(headers: Mapping[str, str]) -> float | None:
    reset = headers.get("X-RateLimit-Reset", "")
    if headers.get("X-RateLimit-Remaining") != "0" or not reset.isdecimal():
        return None
    return max(0, float(reset) - time.time()) + 1  # "after" a time that is in whole seconds


async def _read(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > ANSWER_BYTES:
            raise DeliveryFailed(f"its answer is over {ANSWER_BYTES // limits.MIB} MiB")
    return bytes(body)
