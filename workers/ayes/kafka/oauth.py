"""Gets the tokens for SASL OAUTHBEARER. All of a process's connections share one token.

A token source is a user's function or an OIDC endpoint. Its `fetch` blocks, and gives a token with its
lifetime in seconds, or 0 if that is unknown.
"""

import asyncio
import logging
import pkgutil
import re
import ssl
import threading
import time
import urllib.request
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cache
from http import HTTPStatus
from typing import Any, Self
from urllib.error import URLError
from urllib.parse import quote_plus, urlencode

import orjson

from ayes.errors import SetupError
from ayes.kafka.patches.login import (
    LoginFailed,
    LoginRefused,
    RejectableTokenProvider,
    notice_rejected_tokens,
)
from ayes_schemas import limits

logger = logging.getLogger("ayes.kafka")

PAUSE_SECONDS = 1  # after a failure, or a token of unknown life, so that retries do not flood the source
RENEW_AT, USABLE_UNTIL = 0.5, 0.9  # of a token's life

FETCH_SECONDS = 10
_PASSING = HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS


@dataclass(frozen=True)
class Function:
    """A token source that calls a user's function."""

    name: str
    call: Callable[[], object]

    @classmethod
    def named(cls, name: str) -> Self:
        """Imports the function that `module:function` names. Raises SetupError."""
        try:
            found = pkgutil.resolve_name(name)
        except Exception as error:  # An import runs the user's code.
            raise SetupError(f"cannot load oauth_token_source ({name}): {error}") from None
        if not callable(found):
            raise SetupError(f"oauth_token_source ({name}) is not a function")
        return cls(name, found)

    def __str__(self) -> str:
        return f"The token source {self.name}"

    def fetch(self) -> tuple[object, float]:
        return self.call(), 0


@dataclass(frozen=True)
class ClientCredentials:
    """A token source that asks an endpoint, by the client credentials grant of RFC 6749, section 4.4."""

    url: str
    client_id: str
    secret: str = field(repr=False)
    scope: str | None

    def __str__(self) -> str:
        return f"The token endpoint {self.url}"

    def fetch(self) -> tuple[object, float]:
        status, answer = self._post()
        if status == HTTPStatus.OK and "access_token" in answer:
            return answer["access_token"], max(float(answer.get("expires_in") or 0), 0)
        # Only the code is shown: a description might quote the request.
        code = re.fullmatch("[a-z_]{1,40}", str(answer.get("error")))
        kind = (
            LoginFailed if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _PASSING else LoginRefused
        )
        raise kind(f"{self} answered {status} with {code[0] if code else 'no access_token'}")

    def _post(self) -> tuple[int, dict[str, Any]]:
        form = {"grant_type": "client_credentials"} | ({"scope": self.scope} if self.scope else {})
        login = b64encode(f"{quote_plus(self.client_id)}:{quote_plus(self.secret)}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Accept": "application/json"}
        request = urllib.request.Request(self.url, urlencode(form).encode(), headers)
        try:
            with urllib.request.build_opener(_AnyStatus).open(request, timeout=FETCH_SECONDS) as response:
                status, body = response.status, response.read(limits.MIB)
        except URLError as error:
            kind = LoginRefused if isinstance(error.reason, ssl.SSLCertVerificationError) else LoginFailed
            raise kind(f"{self} cannot be reached: {error.reason}") from None
        try:
            return status, dict(orjson.loads(body))
        except (ValueError, TypeError):
            return status, {}


class _AnyStatus(urllib.request.HTTPErrorProcessor):
    """Returns every response as it is. Following a redirect would take the secret elsewhere."""

    def http_response(self, request: Any, response: Any) -> Any:
        return response

    https_response = http_response


TokenSource = Function | ClientCredentials


class TokenProvider(RejectableTokenProvider):
    """Keeps a source's token, and renews it when a connection needs one and it is half spent.

    It serves any number of event loops. The source runs in a daemon thread, so it cannot hold up an exit.
    """

    def __init__(self, source: TokenSource, extensions: str | None) -> None:
        self._source = source
        self._extensions = dict(pair.split("=", 1) for pair in extensions.split(",")) if extensions else {}
        self._lock = threading.Lock()
        self._latest: Future[str] = Future()
        self._last_good = ""
        self._asked_at = self._renew_at = self._usable_until = 0.0

    def extensions(self) -> dict[str, str]:
        return self._extensions

    async def token(self) -> str:
        """Gives a token: the last good one if a renewal fails and it is still valid. Raises LoginFailed."""
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                return await asyncio.wrap_future(self._current())
        except (LoginFailed, TimeoutError) as error:
            if time.time() < self._usable_until:
                return self._last_good
            if isinstance(error, LoginFailed):
                raise
            raise LoginFailed(f"{self._source} gave no token within {FETCH_SECONDS} s") from None

    def note_rejection(self) -> None:
        """Has the token renewed soon. One can be void before its time, as when its issuer changes keys."""
        self._usable_until = 0
        if self._latest.done():
            self._renew_at = min(self._renew_at, self._asked_at + PAUSE_SECONDS)

    def _current(self) -> Future[str]:
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                self._asked_at, self._renew_at, self._latest = now, now + FETCH_SECONDS, Future()
                self._latest.set_running_or_notify_cancel()  # Now no waiter can cancel it for the others.
                threading.Thread(target=self._renew, args=(self._latest, now), daemon=True).start()
            return self._latest

    def _renew(self, outcome: Future[str], asked_at: float) -> None:
        try:
            token, seconds = self._source.fetch()
            if not (isinstance(token, str) and re.fullmatch("[!-~]+", token := token.strip())):
                raise LoginRefused(f"{self._source} must give a token as one string, with no spaces")
        except Exception as error:  # A user's function may raise anything.
            cause = f"{self._source} failed: {type(error).__name__}: {error}"
            failure = error if isinstance(error, LoginFailed) else LoginFailed(cause)
            if self._last_good:  # Otherwise whoever is starting says so.
                logger.warning("The token for Kafka was not renewed", extra={"error": str(failure)})
            self._renew_at = time.time() + PAUSE_SECONDS
            outcome.set_exception(failure)
        else:
            self._last_good, self._usable_until = token, asked_at + seconds * USABLE_UNTIL
            self._renew_at = asked_at + seconds * RENEW_AT if seconds else time.time() + PAUSE_SECONDS
            outcome.set_result(token)


@cache
def provider_of(source: TokenSource, extensions: str | None) -> TokenProvider:
    notice_rejected_tokens()
    return TokenProvider(source, extensions)
