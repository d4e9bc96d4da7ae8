"""Who may read, who may publish and who may echo."""

import ipaddress
import re
from hmac import compare_digest
from itertools import combinations
from typing import NamedTuple

from aiohttp import web
from yarl import URL

from ayes.errors import SetupError
from ayes.kafka.records import Outgoing
from ayes.runtime.pacing import Pace
from ayes.settings import Settings
from ayes.web.cors import Cors
from ayes.web.executors import Executors
from ayes.web.models import StreamParameters
from ayes.web.replies import Refused, parameters_of
from ayes.web.routes import Operation, Right
from ayes.web.tickets import Tickets
from ayes_schemas import ExecutorEchoed, Topic
from ayes_schemas.decoding import decode_echo

_IN_SETTINGS: tuple[Right, ...] = ("read", "publish", "worker")
_NAMES = {right: f"the {right} token" for right in _IN_SETTINGS} | {"executor": "an executor's token"}


class Holder(NamedTuple):
    """Of a token."""

    right: Right
    executor_id: str | None = None


def token_of(settings: Settings, right: Right) -> str | None:
    """Without the line break that a secret saved in a file ends with."""
    secret = getattr(settings, f"{right}_token")
    return None if secret is None else str(secret.get_secret_value().strip())


def check_settings(settings: Settings) -> None:
    """Raises SetupError if they would leave the worker more open than the operator can have meant."""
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
    """Every check raises Refused."""

    def __init__(self, settings: Settings) -> None:
        check_settings(settings)
        self._tokens = {right: token for right in _IN_SETTINGS if (token := token_of(settings, right))}
        self._executors = Executors(settings) if settings.require_executor_tokens else None
        self.cors, self.tickets = Cors(settings), Tickets(self._tokens.get("read", ""))
        self._is_local = _is_loopback(settings.host)
        self._own_names = {"localhost", URL(settings.advertised_url or "").host}

    async def check(self, request: web.Request, operation: Operation) -> None:
        """Whether the request may use the route at all."""
        if (right := operation.needs) is None:
            return
        if right in ("worker", "executor") and not self._has_tokens_for(right):
            right = "read"
        if not self._has_tokens_for(right):
            self._check_origin(request)
        elif operation.also == "ticket" and "ticket" in request.query:
            self.tickets.check(request.query["ticket"], parameters_of(request, StreamParameters))
        elif (held := (await self._holder(request, right)).right) not in (right, operation.also):
            raise Refused(403, f"This needs {_NAMES[right]}, not {_NAMES[held]}.")

    async def check_executor(self, request: web.Request, executor_id: str) -> None:
        """Whether it may see this executor's requests, now."""
        if self._executors and (held := (await self._holder(request, "executor")).executor_id) != executor_id:
            raise Refused(403, f"This token is that of {held}, not of {executor_id}.")

    async def may_publish_comments(self, request: web.Request) -> bool:
        """Tells whether a request that was let in to publish is more than an executor's."""
        return not self._executors or (await self._holder(request, "publish")).right == "publish"

    async def check_records(self, request: web.Request, records: list[Outgoing]) -> None:
        """Whether it may send these. They are read as the gate will read them, whatever their envelope."""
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

    async def _holder(self, request: web.Request, wanted: Right) -> Holder:
        scheme, _, sent = request.headers.get("Authorization", "").partition(" ")
        offered = sent.strip().encode(errors="replace") if scheme.lower() == "bearer" else b""
        for right, token in self._tokens.items():
            if compare_digest(offered, token.encode()):
                return Holder(right)
        if self._executors and (executor_id := await self._executors.holder_of(offered)):
            return Holder("executor", executor_id)
        unknown = "This token is wrong or revoked. " if offered else ""
        raise Refused(401, f"{unknown}Send {_NAMES[wanted]} as `Authorization: Bearer <token>`.")

    def _check_origin(self, request: web.Request) -> None:
        """With no token to prove it, a request might be a web page's, sent by the operator's own browser."""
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
