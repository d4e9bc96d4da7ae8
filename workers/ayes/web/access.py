"""Who may read and who may publish."""

import ipaddress
import re
from hmac import compare_digest
from typing import get_args

from aiohttp import web
from yarl import URL

from ayes.errors import SetupError
from ayes.settings import Settings
from ayes.web.cors import Cors
from ayes.web.replies import Refused
from ayes.web.routes import Right
from ayes.web.tickets import Tickets

RIGHTS: tuple[Right, ...] = get_args(Right)


def token_of(settings: Settings, right: Right) -> str | None:
    """Without the line break that a secret saved in a file ends with."""
    secret = settings.read_token if right == "read" else settings.publish_token
    return None if secret is None else secret.get_secret_value().strip()


def check_settings(settings: Settings) -> None:
    """Raises SetupError if they would leave the worker more open than the operator can have meant."""
    tokens = {f"AYES_{right.upper()}_TOKEN": token_of(settings, right) for right in RIGHTS}
    for name, token in tokens.items():
        if token is not None and not re.fullmatch(r"[!-~]+", token):
            raise SetupError(f"{name} must be printable ASCII with no spaces, to fit in an HTTP header.")
    missing = [name for name, token in tokens.items() if token is None]
    if not missing and len(set(tokens.values())) == 1:
        raise SetupError(f"{' and '.join(tokens)} must differ, or every reader could publish.")
    if missing and not (_is_loopback(settings.host) or settings.allow_anonymous):
        raise SetupError(
            f"Other machines can reach {settings.host}. "
            f"Set {' and '.join(missing)}, or pass --allow-anonymous to let anyone in."
        )


class Access:
    def __init__(self, settings: Settings) -> None:
        check_settings(settings)
        self._tokens = {right: token for right in RIGHTS if (token := token_of(settings, right))}
        self.cors, self.tickets = Cors(settings), Tickets(self._tokens.get("read", ""))
        self._is_local = _is_loopback(settings.host)
        self._own_names = {"localhost", URL(settings.advertised_url or "").host}

    def check(self, request: web.Request, right: Right, *, takes_ticket: bool = False) -> None:
        """Raises Refused."""
        if right not in self._tokens:
            self._check_origin(request)
        elif takes_ticket and "ticket" in request.query:
            self.tickets.check(request.query["ticket"])
        else:
            self._check_token(request, right)

    def _check_token(self, request: web.Request, right: Right) -> None:
        scheme, _, sent = request.headers.get("Authorization", "").partition(" ")
        offered = sent.strip().encode(errors="replace") if scheme.lower() == "bearer" else b""
        held = [name for name, token in self._tokens.items() if compare_digest(offered, token.encode())]
        if not held:
            raise Refused(401, f"Send the {right} token as `Authorization: Bearer <token>`.")
        if right not in held:
            raise Refused(403, f"This needs the {right} token, not the {held[0]} token.")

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
