"""Short-lived stand-ins for the read token, since EventSource can send no header."""

import hmac
import time
from base64 import urlsafe_b64encode
from collections.abc import Callable

from aiohttp import web

from ayes.web.models import Followed, Ticket
from ayes.web.replies import Refused, parameters_of, reply

LIFE_SECONDS = 60
SIGNATURE_BYTES = 15


class Tickets:
    """Issues and checks tickets, which any worker that has the read token can do.

    A ticket is its expiry, a signature of that, and a signature for each thread and gate that it opens.
    """

    def __init__(self, read_token: str, clock: Callable[[], float] = time.time) -> None:
        self._key = hmac.digest(read_token.encode(), b"ayes stream ticket", "sha256")
        self._clock = clock

    async def ticket(self, request: web.Request) -> web.Response:
        return reply(
            Ticket(ticket=self.issue(parameters_of(request, Followed)), expires_in_seconds=LIFE_SECONDS)
        )

    def issue(self, followed: Followed) -> str:
        """Gives a ticket for these threads and gates. Raises Refused."""
        if not (names := _names(followed)):
            raise Refused(400, "Name what the ticket opens, with thread_id or gate_id.")
        expiry = str(int(self._clock()) + LIFE_SECONDS).encode()
        return b".".join([expiry, *(self._signature(expiry, name) for name in ("", *names))]).decode()

    def check(self, ticket: str, followed: Followed) -> None:
        """Raises Refused unless the ticket opens all that is followed."""
        expiry, *signatures = ticket.encode(errors="replace").split(b".")

        def signs(name: str) -> bool:
            right = self._signature(expiry, name)
            return any(hmac.compare_digest(right, signature) for signature in signatures)

        if not (expiry.isdigit() and signs("")) or int(expiry) < self._clock():
            raise Refused(401, "The ticket is wrong or has expired. POST /v1/stream/tickets gives another.")
        if not (names := _names(followed)) or not all(map(signs, names)):
            raise Refused(403, "Follow only the thread_id and gate_id that the ticket was asked for.")

    def _signature(self, expiry: bytes, name: str) -> bytes:
        digest = hmac.digest(self._key, b"%b.%b" % (expiry, name.encode()), "sha256")
        return urlsafe_b64encode(digest[:SIGNATURE_BYTES])


def _names(followed: Followed) -> list[str]:
    return [f"thread {name}" for name in followed.thread_id] + [f"gate {name}" for name in followed.gate_id]
