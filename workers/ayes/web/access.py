"""Decides who may read, who may publish and who may echo, and which web pages may call the API."""

import ipaddress
import re
from contextlib import suppress
from hmac import compare_digest
from itertools import combinations
from typing import Literal, NamedTuple

from aiohttp import web
from yarl import URL

from ayes.errors import SetupError
from ayes.kafka.records import Outgoing
from ayes.runtime.pacing import Pace
from ayes.settings import Settings
from ayes.web.models import MeterParameters, StreamParameters
from ayes.web.replies import Refused, parameters_of
from ayes.web.tokens import ExecutorTokens, Tickets
from ayes_schemas import ExecutorEchoed, Topic
from ayes_schemas.decoding import decode_echo

Right = Literal["read", "publish", "worker", "executor"]
# What a route accepts in place of the token that it needs.
Alternative = Literal["ticket", "meter ticket", "executor"]

_IN_SETTINGS: tuple[Right, ...] = ("read", "publish", "worker")
_NAMES = {right: f"the {right} token" for right in _IN_SETTINGS} | {"executor": "an executor's token"}

METER_PATH = "/v1/meter"

_PREFLIGHT_SECONDS = 600


class _TokenHolder(NamedTuple):
    """Says whose a token is."""

    right: Right
    executor_id: str | None = None


def token_of(settings: Settings, right: Right) -> str | None:
    """Returns the token that the settings give for a right, without the line break that a saved secret ends
    with.
    """
    secret = {
        "read": settings.read_token,
        "publish": settings.publish_token,
        "worker": settings.worker_token,
    }[right]
    return None if secret is None else secret.get_secret_value().strip()


def check_settings(settings: Settings) -> None:
    """Raises SetupError if the settings would leave the worker more open than the operator can have meant."""
    tokens = {f"AYES_{right.upper()}_TOKEN": token_of(settings, right) for right in _IN_SETTINGS}
    for name, token in tokens.items():
        if token is not None and not re.fullmatch(r"[!-~]+", token):
            raise SetupError(f"{name} must be printable ASCII with no spaces, to fit in an HTTP header.")
    for one, other in combinations(tokens, 2):
        if tokens[one] is not None and tokens[one] == tokens[other]:
            raise SetupError(f"{one} and {other} must differ, or each could do the other's job.")
    missing = [name for name, token in tokens.items() if token is None]
    if missing and settings.require_executor_tokens:
        raise SetupError(f"--require-executor-tokens would stop nobody without {' and '.join(missing)}.")
    missing = [name for name in missing if name != "AYES_WORKER_TOKEN"]
    if missing and not (_is_loopback(settings.host) or settings.allow_anonymous):
        raise SetupError(
            f"Other machines can reach {settings.host}. "
            f"Set {' and '.join(missing)}, or pass --allow-anonymous to let anyone in."
        )


class Access:
    """Checks requests against the worker's tokens. Each check raises Refused if it fails."""

    def __init__(self, settings: Settings) -> None:
        check_settings(settings)
        self._tokens = {right: token for right in _IN_SETTINGS if (token := token_of(settings, right))}
        self._executors = ExecutorTokens(settings) if settings.require_executor_tokens else None
        self.cors, self.tickets = Cors(settings), Tickets(self._tokens.get("read", ""))
        self._is_local = _is_loopback(settings.host)
        self._own_names = {"localhost", URL(settings.advertised_url or "").host}

    async def check(self, request: web.Request, right: Right | None, also: Alternative | None = None) -> None:
        """Checks that a request has the right that its route needs, or the alternative that the route
        accepts.
        """
        if right is None:
            return
        if right in ("worker", "executor") and not self._has_tokens_for(right):
            right = "read"
        if not self._has_tokens_for(right):
            self._check_origin(request)
        elif also == "ticket" and "ticket" in request.query:
            self.tickets.check(request.query["ticket"], parameters_of(request, StreamParameters))
        elif also == "meter ticket" and "ticket" in request.query:
            self.tickets.check_meter(
                request.query["ticket"], parameters_of(request, MeterParameters).thread_id
            )
        elif (held := (await self._holder(request, right)).right) not in (right, also):
            raise Refused(403, f"This needs {_NAMES[right]}, not {_NAMES[held]}.")

    async def check_executor(self, request: web.Request, executor_id: str) -> None:
        """Checks that the request's token is this executor's, and has not been revoked."""
        if self._executors and (held := (await self._holder(request, "executor")).executor_id) != executor_id:
            raise Refused(403, f"This token is that of {held}, not of {executor_id}.")

    async def may_publish_comments(self, request: web.Request) -> bool:
        """Tells whether a request to publish has the publish token, and not just an executor's."""
        return not self._executors or (await self._holder(request, "publish")).right == "publish"

    async def check_records(self, request: web.Request, records: list[Outgoing]) -> None:
        """Checks that an executor sends only its own echoes, and that nobody else sends any.

        The records are decoded as the gate will decode them, so that no envelope can disguise one.
        """
        if not self._executors:
            return
        held, pace = (await self._holder(request, "publish")).executor_id, Pace()
        for index, record in enumerate(records):
            event = decode_echo(record.value) if record.topic is Topic.ECHOES else None
            echoer = event.executor_id if isinstance(event, ExecutorEchoed) else None
            if echoer != held:
                rule = f"This token sends only echoes of {held}" if held else "The publish token cannot echo"
                kind = "no echo" if echoer is None else f"an echo of {echoer}"
                raise Refused(403, f"No event was sent. {rule}, and event {index} is {kind}.")
            if pace.is_spent():
                await pace.rest()

    def _has_tokens_for(self, right: Right) -> bool:
        return bool(self._executors) if right == "executor" else right in self._tokens

    async def _holder(self, request: web.Request, wanted: Right) -> _TokenHolder:
        scheme, _, sent = request.headers.get("Authorization", "").partition(" ")
        offered = sent.strip().encode(errors="replace") if scheme.lower() == "bearer" else b""
        for right, token in self._tokens.items():
            if compare_digest(offered, token.encode()):
                return _TokenHolder(right)
        if self._executors and (executor_id := await self._executors.holder_of(offered)):
            return _TokenHolder("executor", executor_id)
        unknown = "This token is wrong or revoked. " if offered else ""
        raise Refused(401, f"{unknown}Send {_NAMES[wanted]} as `Authorization: Bearer <token>`.")

    def _check_origin(self, request: web.Request) -> None:
        """Refuses a request that a foreign web page may have sent through the operator's browser.

        It is for routes that have no token, where nothing else shows who is calling.
        """
        origin = request.headers.get("Origin")
        if (
            origin is not None
            and origin.partition("://")[2] != request.host
            and not self.cors.allows(request)
        ):
            raise Refused(403, "With no token, a page from another origin must be in AYES_CORS_ORIGINS.")
        # A page can pass for our own by pointing its DNS name at this machine, but must then send that name.
        if (self._is_local or origin is not None) and not self._is_own(request.headers.get("Host", "")):
            raise Refused(
                403,
                "With no token, a worker answers only to localhost, an IP address or its --advertised-url.",
            )

    def _is_own(self, authority: str) -> bool:
        """Tells whether a Host header names this worker in a way that no foreign page could."""
        host = re.sub(r":\d+$", "", authority.lower()).strip("[]")
        return not host or host in self._own_names or _address(host) is not None


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host.lower() == "localhost"


class Cors:
    """Lets the pages of the origins in AYES_CORS_ORIGINS use /v1/ from a browser."""

    def __init__(self, settings: Settings) -> None:
        """Raises SetupError."""
        self._origins = {_origin(text) for text in (settings.cors_origins or "").replace(",", " ").split()}
        self._has_tickets = settings.read_token is not None

    def allows(self, request: web.Request) -> bool:
        return request.headers.get("Origin") in self._origins and request.path.startswith("/v1/")

    def preflight(self, request: web.Request) -> web.Response | None:
        """Answers an allowed page's preflight request, which has no token.

        Returns None for any other request.
        """
        if request.method != "OPTIONS" or not self.allows(request):
            return None
        headers = {
            "Access-Control-Allow-Methods": "GET, POST",
            # The star covers a CloudEvent's headers, but never Authorization.
            "Access-Control-Allow-Headers": "Authorization, *",
            "Access-Control-Max-Age": str(_PREFLIGHT_SECONDS),
        }
        return web.Response(status=204, headers=headers)

    async def add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        if self._origins:
            response.headers.add("Vary", "Origin")
        if self.allows(request):
            response.headers["Access-Control-Allow-Origin"] = request.headers["Origin"]
            response.headers["Access-Control-Expose-Headers"] = "Retry-After"
        elif self._has_tickets and request.path == METER_PATH:  # Whoever has the ticket may see it.
            response.headers["Access-Control-Allow-Origin"] = "*"


def _origin(text: str) -> str:
    """Spells an origin as a browser does: in lower case and ASCII, with no default port.

    Raises SetupError.
    """
    with suppress(ValueError):
        url = URL(text)
        if url.scheme in ("http", "https") and url.path == "/" and "*" not in text:
            return str(url.origin())
    raise SetupError(f"AYES_CORS_ORIGINS: {text!r} is not an origin such as https://forum.example.")
