"""Where Kafka is, and how to log in to it."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, SecretStr, model_validator
from pydantic_settings import SettingsConfigDict

from ayes.errors import SetupError
from ayes.kafka.file_settings import FileSettings
from ayes_schemas import Topic, limits
from ayes_schemas.topics import DEFAULT_PREFIX

# With these, a record that Kafka acknowledged is stored once, in the order in which it was sent.
PRODUCER_OPTIONS: dict[str, Any] = {
    "acks": "all",
    "enable_idempotence": True,
    "max_request_size": limits.RECORD_BYTES,
}


class Connection(FileSettings):
    """The settings for reaching Kafka. Each comes from an argument, its AYES_* variable or ayes.toml."""

    model_config = SettingsConfigDict(env_prefix="AYES_", env_ignore_empty=True, hide_input_in_errors=True)

    broker: str = Field("127.0.0.1:9092", description="Kafka's host:port. Separate several with commas.")
    prefix: str = Field(
        DEFAULT_PREFIX,
        pattern=r"^[A-Za-z0-9._-]{1,200}$",
        description="Starts every topic's and group's name.",
    )
    tls: bool = Field(False, description="Encrypt the connection to Kafka.")
    tls_ca: Path | None = Field(None, description="The certificates to trust, if not the system's.")
    tls_cert: Path | None = Field(None, description="A client certificate.")
    tls_key: Path | None = Field(None, description="The client certificate's key.")
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = Field(
        None, description="How to log in to Kafka."
    )
    sasl_username: str | None = Field(None, description="The name to log in with, or OAuth's client id.")
    sasl_password: SecretStr | None = Field(
        None, description="Or OAuth's client secret. Best given as AYES_SASL_PASSWORD."
    )
    oauth_token_url: str | None = Field(
        None, pattern=r"^https?://[^@/\s]+(/\S*)?$", description="For OAUTHBEARER: an OIDC token endpoint."
    )
    oauth_scope: str | None = Field(None, description="The scope to ask that endpoint for.")
    oauth_token_source: str | None = Field(
        None, description="For OAUTHBEARER, in place of an endpoint: a module:function that returns a token."
    )
    oauth_extensions: str | None = Field(
        None,
        pattern=r"^[A-Za-z]+=[!-+\--~]+(,[A-Za-z]+=[!-+\--~]+)*$",
        description="SASL extensions to send with the token, as name=value,name=value.",
    )
    compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] | None = Field(
        None, description="Of what is sent to Kafka. Default: lz4 for a client's events, and otherwise none."
    )

    @model_validator(mode="after")
    def _login_is_whole(self) -> Self:
        if self.tls_key and not self.tls_cert:
            raise ValueError("--tls-key (AYES_TLS_KEY) needs its certificate: give --tls-cert too")
        given = [part is not None for part in (self.sasl_mechanism, self.sasl_username, self.sasl_password)]
        if self.sasl_mechanism != "OAUTHBEARER":
            if self.oauth_token_url or self.oauth_scope or self.oauth_token_source or self.oauth_extensions:
                raise ValueError("the oauth settings need sasl_mechanism OAUTHBEARER")
        elif bool(self.oauth_token_url) == bool(self.oauth_token_source):
            raise ValueError("OAUTHBEARER needs either oauth_token_url or oauth_token_source")
        if self.oauth_token_source:
            if any(given[1:]) or self.oauth_scope:
                raise ValueError("oauth_token_source takes no sasl_username, sasl_password or oauth_scope")
        elif any(given) and not all(given):
            raise ValueError("sasl_mechanism, sasl_username and sasl_password go together")
        return self

    def topic(self, topic: Topic) -> str:
        """Gives a topic's full name in Kafka."""
        return topic.named(self.prefix)

    @property
    def is_http(self) -> bool:
        """Whether `broker` is a worker's address, which serves a publisher, a planner or an executor."""
        return self.broker.lower().startswith(("http://", "https://"))

    @property
    def servers(self) -> list[str]:
        """The brokers' addresses. Raises SetupError if `broker` is a worker's URL."""
        if self.is_http:
            raise SetupError("--broker (AYES_BROKER): this needs Kafka's host:port, not a worker's address")
        return [server.strip().removeprefix("kafka://") for server in self.broker.split(",")]

    @property
    def worker_group(self) -> str:
        """The workers' consumer group."""
        return f"{self.prefix}workers"

    def ssl_context(self) -> ssl.SSLContext | None:
        """Gives the TLS context, or None without TLS. Raises SetupError.

        Naming any certificate turns TLS on, so that none is silently ignored.
        """
        if not (self.tls or self.tls_ca or self.tls_cert):
            return None
        with self._loading("tls_ca"):
            context = ssl.create_default_context(cafile=self.tls_ca)
        if self.tls_cert:
            with self._loading("tls_cert", "tls_key"):
                context.load_cert_chain(self.tls_cert, self.tls_key)
        return context

    @contextmanager
    def _loading(self, *names: str) -> Iterator[None]:
        """Turns a failure to load these settings' files into a SetupError. OpenSSL's errors name no file."""
        files = {f"{name} ({path})": path for name in names if (path := getattr(self, name))}
        for label, path in files.items():
            try:
                path.open("rb").close()
            except OSError as error:
                raise SetupError(f"cannot load {label}: {error.strerror}") from None
        try:
            yield
        except OSError as error:
            advice = "Certificates and keys must be PEM, and a key must be its certificate's own"
            raise SetupError(f"cannot load {' with '.join(files)}: {error}. {advice}.") from None

    def client_options(self) -> dict[str, Any]:
        """Gives the arguments that every aiokafka client takes."""
        # This loads aiokafka, which a command that only asks a worker has no need of.
        from ayes.kafka.oauth import ClientCredentials, Function, TokenSource, provider_of

        context = self.ssl_context()
        transport = "SSL" if context else "PLAINTEXT"
        options = {"bootstrap_servers": self.servers, "ssl_context": context, "security_protocol": transport}
        if self.sasl_mechanism is None:
            return options
        options |= {"security_protocol": f"SASL_{transport}", "sasl_mechanism": self.sasl_mechanism}
        name, secret = self.sasl_username or "", (self.sasl_password or SecretStr("")).get_secret_value()
        source: TokenSource
        if self.oauth_token_source:
            source = Function.named(self.oauth_token_source)
        elif self.oauth_token_url:
            source = ClientCredentials(self.oauth_token_url, name, secret, self.oauth_scope)
        else:
            return options | {"sasl_plain_username": name, "sasl_plain_password": secret}
        return options | {"sasl_oauth_token_provider": provider_of(source, self.oauth_extensions)}
