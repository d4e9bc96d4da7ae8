"""Asks a broker for its metadata, with no event loop."""

import socket
import struct

from ayes.cli.ports import LOOPBACK

# Metadata (API 3) version 1, correlation id 0, no client id, no topics.
REQUEST = struct.pack(">ihhihi", 14, 3, 1, 0, -1, 0)
# The reply's size, its correlation id, and how many brokers it lists.
REPLY_START = struct.Struct(">iii")


def lists_a_broker(port: int) -> bool:
    """Kafka accepts connections well before it can lead a partition. By this reply, it can."""
    try:
        with socket.create_connection((LOOPBACK, port), timeout=1) as connection:
            connection.sendall(REQUEST)
            _, _, brokers = REPLY_START.unpack(connection.recv(REPLY_START.size, socket.MSG_WAITALL))
    except (OSError, struct.error):
        return False
    return bool(brokers)
