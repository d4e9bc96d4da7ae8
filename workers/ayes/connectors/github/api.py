"""Calls GitHub's REST API for the notifier, within GitHub's rate limits."""

import asyncio
import re
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self, TypeVar

import aiohttp
from pydantic import BaseModel, Field, HttpUrl, TypeAdapter, field_validator, model_validator
from yarl import URL

from ayes.connectors.github.app import AppKey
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
RESERVE = 0.2  # the share of the hour's requests that the rounds leave for deadlines and commands
CACHE_BYTES = 64 * limits.MIB
RENEW_SECONDS = 300  # before an installation's token expires

# GitHub answers 422 both for a bad request and when "the endpoint has been spammed".
_THROTTLED = re.compile(rb"rate limit|too quickly|abuse|spam", re.IGNORECASE)

Repository = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+/[A-Za-z0-9._-]+$")]


class GitHubTarget(TargetSettings):
    """The settings of a target that runs votes on GitHub."""

    url: HttpUrl = Field(HttpUrl("https://api.github.com"), repr=False)
    token: str | None = Field(None, pattern=r"^[!-~]+$", repr=False)
    app_id: str | None = Field(None, description="In place of a token: a GitHub App's ID or client ID.")
    private_key: Path | None = Field(None, description="The file with that app's private key.")
    repositories: Annotated[tuple[Repository, ...], Listed] = Field(min_length=1)
    merge_seconds: float = Field(5, ge=0, le=3600)
    reread_seconds: float = Field(300, ge=1, le=86_400, description="How often each open vote is read again.")
    read_votes: bool = Field(
        True, description="If false, it only keeps the status comment, and publishes nothing."
    )

    @field_validator("url")
    @classmethod
    def _is_bare(cls, url: HttpUrl) -> HttpUrl:
        if url.username or url.password or url.query:
            raise ValueError("must have no login and no query")
        return url

    @model_validator(mode="after")
    def _has_one_login(self) -> Self:
        if bool(self.token) == bool(self.app_id) or bool(self.app_id) != bool(self.private_key):
            raise ValueError("give either a token, or an app_id and a private_key")
        self.app_key()
        return self

    def app_key(self) -> AppKey | None:
        return AppKey(self.app_id, self.private_key) if self.app_id and self.private_key else None

    def spelling_of(self, repository: str) -> str | None:
        """Gives a repository's name as this target has it, if it is one of its own."""
        return next((name for name in self.repositories if name.lower() == repository.lower()), None)


class Missing(DeliveryRefused):
    """The thing asked for is deleted, or the token may not see it."""


class _Account(BaseModel):
    id: int
    login: str = ""  # of a user
    slug: str = ""  # of an app


class _Token(BaseModel):
    token: str = Field(pattern=r"^[!-~]+$", repr=False)
    expires_at: datetime


class _Answer(NamedTuple):
    etag: str | None
    body: bytes
    following: URL | None


_ACCOUNT, _TOKEN = TypeAdapter(_Account), TypeAdapter(_Token)


class GitHubApi:
    """Calls the API one request at a time, as GitHub asks. It raises DeliveryFailed if a call fails."""

    def __init__(self, target: GitHubTarget, session: aiohttp.ClientSession) -> None:
        self._session, self._url = session, URL(str(target.url))
        self._token, self._app = target.token, target.app_key()
        self._installations: dict[str, _Token] = {}  # by the account that the app is installed on
        self._login: str | None = None
        self.clock = datetime.now(UTC)  # GitHub's, at its last answer
        self.throttle, self._write_throttle, self._reserve = Throttle(), Throttle(), Throttle()
        self._requesting, self._writing = asyncio.Lock(), asyncio.Lock()
        self._writes: deque[float] = deque(maxlen=WRITES_AN_HOUR)
        self._next_wait = FIRST_WAIT_SECONDS
        # Asking whether one of these has changed is free if it has not. The last used comes last.
        self._cache: dict[URL, _Answer] = {}
        self._cache_bytes = 0

    async def login(self) -> str:
        """Gives the login under which it writes."""
        if self._login is None and self._app:
            self._login = f"{(await self._call('GET', 'app', _ACCOUNT, self._app.jwt())).slug}[bot]"
        elif self._login is None:
            self._login = (await self.get("user", _ACCOUNT)).login
        return self._login

    async def spare(self) -> None:
        """Waits until the hour's allowance has room for work that is not urgent."""
        await self._reserve.wait()

    async def get(self, path: str, kind: TypeAdapter[T]) -> T:
        return await self._call("GET", path, kind, await self._token_for(path))

    async def items(self, path: str, kind: TypeAdapter[list[T]], **query: str) -> list[T]:
        """Gives the items of every page of a list. Some may come twice, and then the later is the newer."""
        pages = await self._pages(path, kind, query)
        if len(pages) > 1:  # An item that is deleted between two pages pushes another out of both.
            pages += await self._pages(path, kind, query)
        return [item for page in pages for item in page]

    async def write(self, method: str, path: str, kind: TypeAdapter[T], **fields: str) -> T:
        async with self._writing:
            await self._write_throttle.wait()
            try:
                return await self._call(method, path, kind, await self._token_for(path), json=fields)
            finally:
                self._writes.append(now := time.monotonic())
                self._write_throttle.pause(WRITE_GAP_SECONDS)
                if len(self._writes) == WRITES_AN_HOUR:
                    self.throttle.pause(self._writes[0] + 3600 - now)

    async def _pages(self, path: str, kind: TypeAdapter[list[T]], query: Mapping[str, str]) -> list[list[T]]:
        url, pages = (self._url / path).with_query(**query, per_page=PAGE_SIZE), []
        for _ in range(MOST_PAGES):
            answer = await self._request("GET", url, await self._token_for(path))
            pages.append(_parsed(answer, kind))
            if answer.following is None:
                if len(pages[-1]) >= PAGE_SIZE or "since" in query:
                    self._forget(url)  # A full page stays the same when a next one begins.
                return pages
            if not str(url := answer.following).startswith(f"{self._url.origin()}/"):
                raise DeliveryRefused("its next page is on another host, which must not get the token")
        raise DeliveryRefused(f"it lists more than {MOST_PAGES * PAGE_SIZE:,} items")

    async def _token_for(self, path: str) -> str:
        """Gives the token for a path under repos/OWNER/REPO or orgs/OWNER. An app has one for each owner."""
        await self.throttle.wait()  # first, since a token may expire in that time
        if not self._app:
            return self._token or ""
        kind, owner, repository = path.split("/")[:3]
        token = self._installations.get(owner.lower())
        if token is None or token.expires_at.timestamp() - time.time() < RENEW_SECONDS:
            subject = f"repos/{owner}/{repository}" if kind == "repos" else f"orgs/{owner}"
            try:
                installed = await self._call("GET", f"{subject}/installation", _ACCOUNT, self._app.jwt())
            except Missing:
                raise DeliveryRefused(f"the GitHub App is not installed on {subject}") from None
            token = await self._call(
                "POST", f"app/installations/{installed.id}/access_tokens", _TOKEN, self._app.jwt()
            )
            self._installations[owner.lower()] = token
        return token.token

    async def _call(self, method: str, path: str, kind: TypeAdapter[T], token: str, **options: Any) -> T:
        return _parsed(await self._request(method, self._url / path, token, **options), kind)

    async def _request(self, method: str, url: URL, token: str, **options: Any) -> _Answer:
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {token}",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        async with self._requesting:
            await self.throttle.wait()
            if (cached := self._forget(url)) and cached.etag and method == "GET":
                headers["If-None-Match"] = cached.etag
            try:
                async with calling(self._session, method, url, headers=headers, **options) as response:
                    body = await _read(response)
            finally:
                self.throttle.pause(READ_GAP_SECONDS)
            self.clock = datetime.now(UTC)
            with suppress(ValueError, KeyError):
                self.clock = parsedate_to_datetime(response.headers["Date"]).astimezone(UTC)
            is_same = response.status == HTTPStatus.NOT_MODIFIED and "If-None-Match" in headers
            self._check(HTTPStatus.OK if is_same else response.status, response.headers, body)
            answer = (
                cached
                if is_same and cached
                else _Answer(response.headers.get("ETag"), body, _next_page(response))
            )
            if answer.etag and method == "GET":
                self._remember(url, answer)
            return answer

    def _remember(self, url: URL, answer: _Answer) -> None:
        self._cache[url] = answer
        self._cache_bytes += len(answer.body) + limits.KIB
        while self._cache_bytes > CACHE_BYTES:
            self._forget(next(iter(self._cache)))

    def _forget(self, url: URL) -> _Answer | None:
        if answer := self._cache.pop(url, None):
            self._cache_bytes -= len(answer.body) + limits.KIB
        return answer

    def _check(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        """Raises the error for a failed answer, and pauses later requests if a rate limit calls for it."""
        waits = [wait for wait in (retry_after(headers), _until_reset(headers)) if wait is not None]
        self.throttle.pause(max(waits, default=0))  # The last request of an allowance succeeds.
        self._reserve.pause(_until_reset(headers, RESERVE) or 0)
        if status // 100 == 2:
            self._next_wait = FIRST_WAIT_SECONDS
            return
        is_limit = status == HTTPStatus.TOO_MANY_REQUESTS or (
            status in (HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)
            and (waits or _THROTTLED.search(body))
        )
        if status == HTTPStatus.UNAUTHORIZED:
            self._installations.clear()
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
        may_pass = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.UNPROCESSABLE_ENTITY
        raise (DeliveryFailed if may_pass else DeliveryRefused)(answered(status))


def _parsed(answer: _Answer, kind: TypeAdapter[T]) -> T:
    try:
        return kind.validate_json(answer.body)
    except ValueError:
        raise DeliveryFailed("answered, but not as GitHub does") from None


def _next_page(response: aiohttp.ClientResponse) -> URL | None:
    try:
        return URL(link["url"]) if (link := response.links.get("next")) else None
    except ValueError:
        raise DeliveryFailed("answered, but not as GitHub does") from None


def _until_reset(headers: Mapping[str, str], share: float = 0) -> float | None:
    """Gives the seconds until the allowance is renewed, if no more than this share of it is left."""
    left, whole, reset = (headers.get(f"X-RateLimit-{name}", "") for name in ("Remaining", "Limit", "Reset"))
    if not (left.isdecimal() and reset.isdecimal()) or int(left) > share * (
        int(whole) if whole.isdecimal() else 0
    ):
        return None
    return max(0, float(reset) - time.time()) + 1  # "after" a time that is in whole seconds


async def _read(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > ANSWER_BYTES:
            raise DeliveryFailed(f"its answer is over {ANSWER_BYTES // limits.MIB} MiB")
    return bytes(body)
