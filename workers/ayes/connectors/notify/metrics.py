"""The notifier's metrics. All their labels come from the operator's settings, so their number is bounded."""

from collections.abc import Iterable
from itertools import product

from prometheus_client import CollectorRegistry, Counter, disable_created_metrics, start_http_server

from ayes.errors import SetupError

disable_created_metrics()  # type: ignore[no-untyped-call]

_REGISTRY = CollectorRegistry()
TRIES = Counter("ayes_notify_tries_total", "Tries to deliver.", ["target", "outcome"], registry=_REGISTRY)


def serve(host: str, port: int, targets: Iterable[str]) -> None:
    """Serves the metrics, or raises SetupError.

    Each series starts at 0, so that Prometheus sees its first rise.
    """
    for labels in product(targets, ("delivered", "failed", "given_up")):
        TRIES.labels(*labels)
    try:
        start_http_server(port, host, _REGISTRY)
    except OSError as error:
        raise SetupError(f"Cannot serve metrics on {host}:{port}: {error.strerror}.") from None
