"""Finds free TCP ports."""

import random
import socket

from ayes.errors import SetupError

LOOPBACK = "127.0.0.1"

# Below the ports that the system gives to outgoing connections, so none is taken before its server starts.
SPARE_PORTS = range(10_000, 19_000)


def is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


def spare_port() -> int:
    return next(filter(is_free, random.SystemRandom().sample(SPARE_PORTS, len(SPARE_PORTS))))


def require_free(port: int, flag: str) -> None:
    if not is_free(port):
        raise SetupError(f"Port {port} is in use or not allowed. Choose another with {flag}.")
