"""Asks a broker for its metadata, with no event loop."""

import socket
import struct

from ayes.local.ports import LOOPBACK

# Its size, then Metadata (API 3) version 2, correlation id 0, no client id, and no topics.
REQUEST = struct.pack(">ihhihi", 14, 3, 2, 0, -1, 0)
# A reply's size, its correlation id, and how many brokers it lists. They and the cluster's id follow.
REPLY_START = struct.Struct(">iii")


def is_ready(port: int, cluster_id: str) -> bool:
    """Kafka accepts connections before it can lead a partition, and another may have won the port."""
    try:
        with socket.create_connection((LOOPBACK, port), timeout=1) as connection:
            connection.sendall(REQUEST)
            reply = connection.recv(4096)
        _, _, brokers = REPLY_START.unpack_from(reply)
    except (OSError, struct.error):
        return False
    return brokers > 0 and cluster_id.encode() in reply
