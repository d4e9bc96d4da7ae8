"""Short-lived stand-ins for the read token, since EventSource can send no header."""

import hmac
import time
from collections.abc import Callable

from aiohttp import web

from ayes.web.models import Ticket
from ayes.web.replies import Refused, reply

LIFE_SECONDS = 60


class Tickets:
    """A ticket is its expiry and a signature, so any worker that has the read token can check it."""

    def __init__(self, read_token: str, clock: Callable[[], float] = time.time) -> None:
        self._key = hmac.digest(read_token.encode(), b"ayes stream ticket", "sha256")
        self._clock = clock

    async def ticket(self, _: web.Request) -> web.Response:
        return reply(Ticket(ticket=self.issue(), expires_in_seconds=LIFE_SECONDS))

    def issue(self) -> str:
        return self._signed(str(int(self._clock()) + LIFE_SECONDS).encode()).decode()

    def check(self, ticket: str) -> None:
        """Raises Refused."""
        sent = ticket.encode(errors="replace")
        expiry = sent.partition(b".")[0]
        if not hmac.compare_digest(sent, self._signed(expiry)) or int(expiry) < self._clock():
            raise Refused(401, "The ticket is wrong or has expired. POST /v1/stream/tickets gives another.")

    def _signed(self, expiry: bytes) -> bytes:
        return b"%b.%b" % (expiry, hmac.digest(self._key, expiry, "sha256").hex().encode())
