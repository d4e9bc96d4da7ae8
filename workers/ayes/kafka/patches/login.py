"""Finds out why a login to Kafka failed.

Upstream fault: aiokafka's clients say only that they could not connect, whether the broker is away or has
refused the password. A bare connection raises the real error.
"""

import ssl
from abc import abstractmethod
from contextlib import suppress
from typing import Any

from aiokafka import conn, errors
from aiokafka.abc import AbstractTokenProvider
from aiokafka.conn import AIOKafkaConnection, collect_hosts, create_conn

CHECK_SECONDS = 15
SASL_REFUSALS = (
    errors.SaslAuthenticationFailed,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
)


class LoginFailed(errors.KafkaConnectionError):  # type: ignore[misc]
    """A login failed, and may yet succeed.

    Its base is a class that aiokafka retries. An error of any other would end aiokafka's background tasks.
    """

    def __str__(self) -> str:
        return str(self.args[0])


class LoginRefused(LoginFailed):
    """A login will fail until someone mends it. A starting process gives up, and a running one waits."""


async def bare_connection(options: dict[str, Any], client_id: str, seconds: float) -> AIOKafkaConnection:
    """Connects to any one broker with a client's options. If none answers, it raises the last one's error."""
    options = options | {"client_id": client_id}
    *others, last = hosts = collect_hosts(options.pop("bootstrap_servers"))
    options["request_timeout_ms"] = seconds * 1000 / len(hosts)
    for host, port, _ in others:
        with suppress(errors.KafkaError, OSError):
            return await create_conn(host, port, **options)
    return await create_conn(*last[:2], **options)


async def check_login(options: dict[str, Any]) -> None:
    """Raises LoginFailed if the login is at fault. It returns if the login works, or if Kafka is away."""
    if options["security_protocol"] == "PLAINTEXT":
        return
    try:
        (await bare_connection(options, "ayes-login", CHECK_SECONDS)).close()
    except LoginFailed:
        raise
    except (ssl.SSLCertVerificationError, *SASL_REFUSALS) as error:
        raise LoginRefused(f"Cannot log in to Kafka: {error}") from None
    except (errors.KafkaError, OSError):
        return


class RejectableTokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """A provider of OAuth tokens that wants to know when a broker rejects one."""

    @abstractmethod
    def note_rejection(self) -> None: ...


class _Authenticator(conn.OAuthAuthenticator):  # type: ignore[misc]
    async def step(self, payload: bytes | None) -> Any:
        if payload and isinstance(provider := self._sasl_oauth_token_provider, RejectableTokenProvider):
            provider.note_rejection()
            raise LoginRefused(f"Kafka rejected the token: {payload.decode(errors='replace')}")
        return await super().step(payload)


def notice_rejected_tokens() -> None:
    """Makes a login fail if the broker rejects a RejectableTokenProvider's token.

    Upstream fault: a broker rejects a token with a challenge (RFC 7628), which aiokafka takes for success.
    """
    conn.OAuthAuthenticator = _Authenticator
