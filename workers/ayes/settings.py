"""A worker's settings."""

import socket
from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, model_validator

from ayes.core.rules import Rules
from ayes.errors import SetupError
from ayes.kafka.topics import TopicSettings


class Settings(TopicSettings, Rules):
    """Flags first, then AYES_* variables, then ayes.toml."""

    data_dir: Path = Field(Path("ayes-data"), description="Where state is kept. One folder per worker.")
    processes: int = Field(1, ge=1, description="How many share the work and the port. Each uses one core.")
    session_timeout_seconds: float = Field(
        10, ge=1, le=300, description="How long a silent worker keeps its partitions."
    )
    cleanup_interval_seconds: float = Field(
        6 * 60 * 60, ge=1, le=10**9, description="How often what was deleted is compacted away."
    )

    host: str = Field("127.0.0.1", description="The address to serve HTTP on. Any but loopback needs tokens.")
    port: int = Field(6066, ge=1, le=65535, description="The port to serve HTTP on.")
    advertised_url: str | None = Field(None, description="Where the other workers reach this one.")
    read_token: SecretStr | None = Field(None, description="The bearer token for reading over HTTP.")
    publish_token: SecretStr | None = Field(None, description="The bearer token for publishing over HTTP.")
    worker_token: SecretStr | None = Field(
        None, description="The bearer token that workers use with each other. Default: the read token."
    )
    require_executor_tokens: bool = Field(
        False, description="Take an echo over HTTP only with its executor's token."
    )
    allow_anonymous: bool = Field(False, description="Serve an address other than loopback with no tokens.")
    cors_origins: str | None = Field(None, description="Origins whose pages may call /v1/, with commas.")
    github_secret: SecretStr | None = Field(None, description="Turns on GitHub's webhook.")
    github_rule: str | None = Field(None, description="The rule for GitHub's threads that set none.")
    discourse_secret: SecretStr | None = Field(None, description="Turns on Discourse's webhook.")
    discourse_rule: str | None = Field(None, description="The rule for Discourse's threads that set none.")
    log_level: str = Field(
        "info", pattern="(?i)^(debug|info|warning|error)$", description="debug, info, warning or error."
    )

    @model_validator(mode="after")
    def _each_process_has_work(self) -> Self:
        if self.processes > self.partitions:
            raise ValueError(
                f"--processes (AYES_PROCESSES) is {self.processes}, but each needs a partition and "
                f"--partitions is {self.partitions}. Pass --processes {self.partitions} or fewer."
            )
        return self

    def cannot_serve(self, error: OSError) -> SetupError:
        address = f"{self.host}:{self.port}"
        return SetupError(f"Cannot serve HTTP on {address}: {error.strerror}. Pass another --port.")

    @property
    def url(self) -> str:
        """Where this worker's HTTP server is reached."""
        host = socket.getfqdn() if self.host in ("0.0.0.0", "::") else self.host
        return self.advertised_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}"
