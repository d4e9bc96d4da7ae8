"""POST /v1/webhooks/github and /v1/webhooks/discourse"""

import hmac
from collections.abc import Callable, Mapping
from typing import Any

import orjson
from aiohttp import web
from pydantic import SecretStr, ValidationError

from ayes.errors import SetupError
from ayes.ingest import discourse, github_hooks
from ayes.ingest.check import checked_record
from ayes.ingest.terms import DefaultRule, parse_term
from ayes.kafka.records import Outgoing
from ayes.settings import Settings
from ayes.web.publishing import Publishing, body_of
from ayes.web.replies import Refused
from ayes.web.routes import PUBLIC
from ayes_schemas.decoding import explain

Reader = Callable[[Mapping[str, str], bytes], list[dict[str, Any]]]


class Hook:
    """One platform's deliveries. Both platforms sign the body with HMAC-SHA256."""

    def __init__(self, name: str, secret: SecretStr | None, rule: str | None, events_of: Reader) -> None:
        """Raises SetupError."""
        self._setting, self._header = f"AYES_{name.upper()}_SECRET", str(PUBLIC[name].signature)
        self._secret = None if secret is None else secret.get_secret_value().strip().encode()
        if self._secret == b"":
            raise SetupError(f"{self._setting} is blank, so anyone could sign a delivery.")
        self._rule = DefaultRule(parse_term("rule", rule, f"AYES_{name.upper()}_RULE")) if rule else None
        self._events_of = events_of

    async def records_of(self, request: web.Request) -> list[Outgoing]:
        """Raises Refused."""
        body = await self._signed_body(request)
        try:
            events = self._events_of(request.headers, body)
            if events and self._rule:
                events = [self._rule.update(events[0]["thread_id"]), *events]
            return [checked_record(orjson.dumps(event)) for event in events]
        except (ValueError, OverflowError) as fault:
            reason = explain(fault) if isinstance(fault, ValidationError) else fault
            raise Refused(422, f"No event was sent. {reason}") from None

    async def _signed_body(self, request: web.Request) -> bytes:
        if self._secret is None:
            raise Refused(404, f"This webhook is off. Set {self._setting} to turn it on.")
        if self._header not in request.headers:
            raise Refused(403, f"{self._header} is missing. Give the webhook the secret in {self._setting}.")
        body = await body_of(request)
        expected = f"sha256={hmac.digest(self._secret, body, 'sha256').hex()}"
        if not hmac.compare_digest(request.headers[self._header].encode(errors="replace"), expected.encode()):
            raise Refused(403, f"{self._header} does not match the body and {self._setting}.")
        return body


def hooks_of(settings: Settings) -> tuple[Hook, Hook]:
    """Raises SetupError."""
    return (
        Hook("github", settings.github_secret, settings.github_rule, github_hooks.events_of),
        Hook("discourse", settings.discourse_secret, settings.discourse_rule, discourse.events_of),
    )


class Webhooks:
    def __init__(self, settings: Settings, publishing: Publishing) -> None:
        self._github, self._discourse = hooks_of(settings)
        self._publishing = publishing

    async def github(self, request: web.Request) -> web.Response:
        return await self._publishing.accept(await self._github.records_of(request))

    async def discourse(self, request: web.Request) -> web.Response:
        return await self._publishing.accept(await self._discourse.records_of(request))
