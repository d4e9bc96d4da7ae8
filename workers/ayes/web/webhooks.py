"""Handles POST /v1/webhooks/github and POST /v1/webhooks/discourse."""

import hmac
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple, Protocol

import orjson
import structlog
from aiohttp import web
from pydantic import SecretStr, ValidationError

from ayes.client.check import checked_record, notices_of
from ayes.connectors import discourse
from ayes.connectors.bodies import CUT, shortened
from ayes.connectors.github import webhooks as github_hooks
from ayes.connectors.policies import Policies
from ayes.connectors.terms import DefaultRule, opening_update, parse_term
from ayes.errors import SetupError
from ayes.kafka.records import Outgoing
from ayes.settings import Settings
from ayes.web.publishing import Publishing, body_of
from ayes.web.replies import Refused
from ayes_schemas import BadEvent
from ayes_schemas.decoding import explain

log = structlog.get_logger()


class Platform(Protocol):
    """What the module of a platform in ayes.connectors provides, to turn its deliveries into events."""

    SIGNATURE_HEADER: str
    IS_READ_AGAIN: bool  # by the notifier, so that a deadline can wait for what no delivery brought

    def events_of(self, headers: Mapping[str, str], body: bytes) -> list[dict[str, Any]]: ...

    def opened_at(self, headers: Mapping[str, str], body: bytes) -> datetime | None: ...

    def readable_part(self, headers: Mapping[str, str], body: bytes) -> dict[str, Any] | None: ...


class Delivery(NamedTuple):
    """What one delivery gave: the records to send, and why some of it was refused, if it was."""

    records: list[Outgoing]  # with a notice in place of each event that is refused
    fault: str | None


class Hook:
    """Checks and reads one platform's deliveries. Both platforms sign the body with HMAC-SHA256."""

    def __init__(
        self, name: str, secret: SecretStr | None, rule: str | None, platform: Platform, policies: Policies
    ) -> None:
        """Raises SetupError if the secret is blank or the rule is invalid."""
        self._setting, self._header = f"AYES_{name.upper()}_SECRET", platform.SIGNATURE_HEADER
        self._secret = None if secret is None else secret.get_secret_value().strip().encode()
        if self._secret == b"":
            raise SetupError(f"{self._setting} is blank, so anyone could sign a delivery.")
        parts = parse_term("rule", rule, f"AYES_{name.upper()}_RULE") if rule else None
        if parts and parts.early:
            log.warning(
                f"AYES_{name.upper()}_RULE decides no vote early. Give that rule in a policy in ayes.toml."
            )
        self._rule = DefaultRule(parts) if parts else None
        self._platform, self._policies = platform, policies

    async def receive(self, request: web.Request) -> Delivery:
        """Checks a request's signature, and reads it. Raises Refused."""
        return self.read(request.headers, await self._signed_body(request))

    def read(self, headers: Mapping[str, str], body: bytes) -> Delivery:
        """Turns a delivery into records, with a notice in place of each event that is refused."""
        try:
            events = self._platform.events_of(headers, body)
            terms = self._terms_for(events[0], headers, body) if events else []
        except (ValueError, OverflowError) as error:
            part = self._platform.readable_part(headers, body)
            notices = notices_of(orjson.dumps(part and self._policies.renamed(part)))
            return Delivery(notices, explain(error) if isinstance(error, ValidationError) else str(error))
        records, fault = [], None
        for event in (*terms, *map(self._policies.renamed, events)):
            if shorter := shortened(event):
                log.warning(CUT, thread_id=event["thread_id"], comment_id=event["comment_id"])
            raw = orjson.dumps(shorter or event)
            try:
                records.append(checked_record(raw))
            except BadEvent as error:
                records += notices_of(raw)
                fault = fault or str(error)
        return Delivery(records, fault)

    def _terms_for(
        self, first: dict[str, Any], headers: Mapping[str, str], body: bytes
    ) -> list[dict[str, Any]]:
        """Returns the update from the thread's policy or, if it has none, from the default rule."""
        thread = first["thread_id"]
        if not (policy := self._policies.find(thread, first.get("title"))):
            return [self._rule.update(thread)] if self._rule else []
        # Only the notifier can ask who is in a team, so it starts such a vote.
        if policy.starts != "opened" or policy.teams or not (time := self._platform.opened_at(headers, body)):
            return []
        terms = self._policies.terms_of(policy, {})
        return [opening_update(thread, time, terms, policy, guarded=self._platform.IS_READ_AGAIN)]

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
    """Returns the hooks for GitHub and for Discourse. Raises SetupError."""
    policies = Policies()
    return (
        Hook("github", settings.github_secret, settings.github_rule, github_hooks, policies),
        Hook("discourse", settings.discourse_secret, settings.discourse_rule, discourse, policies),
    )


class Webhooks:
    def __init__(self, settings: Settings, publishing: Publishing) -> None:
        self._github, self._discourse = hooks_of(settings)
        self._publishing = publishing

    async def github(self, request: web.Request) -> web.Response:
        return await self._publish(await self._github.receive(request))

    async def discourse(self, request: web.Request) -> web.Response:
        return await self._publish(await self._discourse.receive(request))

    async def _publish(self, delivery: Delivery) -> web.Response:
        accepted = await self._publishing.accept(delivery.records)
        if delivery.fault:
            outcome = (
                "An event was refused, and its vote was told." if delivery.records else "No event was sent."
            )
            raise Refused(422, f"{outcome} {delivery.fault}")
        return accepted
