"""Issues and revokes executors' tokens. Kafka keeps only each token's hash, with the id of its executor."""

import hashlib
import secrets
from datetime import UTC, datetime
from typing import NamedTuple

from ayes.client.kafka.table import Table
from ayes.kafka.connection import Connection

TOPIC = "tokens"
PREFIX = "ayes_"  # by which a worker, or a scanner for leaked secrets, knows one
ID_DIGITS = 12


class Issued(NamedTuple):
    hash: str
    executor_id: str
    time: datetime

    @property
    def id(self) -> str:
        return self.hash[:ID_DIGITS]


def hash_of(token: bytes) -> str:
    """Hashes a token. It is 256 random bits, so it needs no salt and no slow hash."""
    return hashlib.sha256(token).hexdigest()


class TokenTable(Table):
    def __init__(self, connection: Connection, timeout: float) -> None:
        super().__init__(connection, TOPIC, timeout)

    async def issue(self, executor_id: str) -> str:
        token = PREFIX + secrets.token_hex(32)
        async with self._cluster.deadline():
            await self._put(hash_of(token.encode()).encode(), executor_id.encode(), [])
        return token

    async def revoke(self, *tokens: Issued) -> None:
        await self._delete(token.hash.encode() for token in tokens)

    async def read(self) -> list[Issued]:
        """Gives the tokens that are in force, oldest first."""
        return [
            Issued(_text(key), _text(row.value), datetime.fromtimestamp(row.timestamp / 1000, UTC))
            for key, row in (await self._rows()).items()
        ]


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")
