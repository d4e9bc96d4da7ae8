"""What all kinds of target share: their interface, common settings, errors and HTTP calls."""

import asyncio
import math
import os
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from importlib.metadata import version
from typing import Any, Literal, NamedTuple, Protocol

import aiohttp
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from yarl import URL

from ayes.kafka.records import Record
from ayes_schemas import Topic

LONGEST_WAIT_SECONDS = 60 * 60


class Notification(NamedTuple):
    """An event that a target is to hear of."""

    id: str  # the same for every try and repeat
    type: str
    subject: str  # the thread's or gate's id
    value: bytes


class DeliveryFailed(Exception):
    """One try failed.

    The message is logged and stored, so it must hold no secret and nothing that a receiver wrote.
    """


class DeliveryRefused(DeliveryFailed):
    """The delivery failed in a way that trying again cannot mend."""


Listed = BeforeValidator(lambda text: text.replace(",", " ").split())


class TargetSettings(BaseModel):
    """The settings that every kind of target has."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False)

    start: Literal["now", "earliest"] = "now"
    timeout_seconds: float = Field(15, gt=0, le=300)
    give_up_seconds: float = Field(24 * 60 * 60, ge=0)


class Receiver(Protocol):
    """Delivers to one target. Webhook and GitHubConnector implement it."""

    topics: set[Topic]
    # If set, only a subject's latest notification matters, and a burst has this long to end.
    merge_seconds: float | None

    def notification(self, topic: Topic, record: Record) -> Notification | None:
        """Returns the notification for a record, or None if the target has no use for it."""

    async def deliver(self, notification: Notification) -> None:
        """Tries once to deliver a notification. Raises DeliveryFailed."""


class Throttle:
    """Pauses all requests to one target."""

    def __init__(self) -> None:
        self._until = -math.inf

    @property
    def seconds_left(self) -> float:
        return max(0, self._until - time.monotonic())

    def pause(self, seconds: float) -> None:
        self._until = max(self._until, time.monotonic() + min(seconds, LONGEST_WAIT_SECONDS))

    async def wait(self) -> None:
        while seconds := self.seconds_left:  # noqa: ASYNC110 - the pause may have grown
            await asyncio.sleep(seconds)


def new_session(timeout_seconds: float) -> aiohttp.ClientSession:
    """Returns an HTTP session. Each target has its own, so that none can use up another's connections."""
    return aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(timeout_seconds),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": f"ayes/{version('ayes')}"},
    )


@asynccontextmanager
async def calling(
    session: aiohttp.ClientSession, method: str, url: URL, **options: Any
) -> AsyncIterator[aiohttp.ClientResponse]:
    """Makes a request, and follows no redirect.

    It raises DeliveryFailed in its own words, since aiohttp's may quote the URL.
    """
    try:
        async with session.request(method, url, allow_redirects=False, **options) as response:
            yield response
    except TimeoutError:
        raise DeliveryFailed(f"no answer within {session.timeout.total:g} s") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise DeliveryFailed(f"no answer: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return "its certificate is not trusted"
        case aiohttp.ClientSSLError():
            return "TLS failed"
        case aiohttp.ClientConnectorDNSError():
            return "its host name is not known"
        case OSError(errno=int(number)):
            return os.strerror(number)
    return type(error).__name__


def answered(status: int) -> str:
    return f"answered {status}" + (", and redirects are not followed" if status // 100 == 3 else "")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Returns the Retry-After header in seconds, whether it came as seconds or as a date."""
    text = headers.get("Retry-After", "").strip()
    if text.isdecimal():
        return float(text)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(text):
            return max(0, mktime_tz(date) - time.time())
    return None
