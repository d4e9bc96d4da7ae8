"""The client's transport over a worker's HTTP API."""

from ayes.client.http.transport import (
    DEFAULT_URL,
    HttpTransport,
    Json,
    Tokens,
    bearer,
    headers_for,
    worker_url,
)

__all__ = ["DEFAULT_URL", "HttpTransport", "Json", "Tokens", "bearer", "headers_for", "worker_url"]
