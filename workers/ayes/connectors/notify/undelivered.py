"""Keeps the notifications that were given up in a topic, until each is delivered, discarded or too old."""

from datetime import UTC, datetime
from typing import NamedTuple

from ayes.client.kafka.table import Table
from ayes.connectors.notify.receiver import Notification
from ayes.kafka.connection import Connection
from ayes.kafka.records import Record

TOPIC = "undelivered"


class GivenUp(NamedTuple):
    target: str
    notification: Notification
    reason: str
    time: datetime


class Undelivered(Table):
    kept_days = 14  # An event may name a thread or an author that has since been deleted.

    def __init__(self, connection: Connection, timeout: float) -> None:
        super().__init__(connection, TOPIC, timeout)

    async def add(self, target: str, notification: Notification, reason: str) -> None:
        """Stores a notification, and returns once Kafka has it, however long that takes."""
        fields = {"type": notification.type, "subject": notification.subject, "reason": reason}
        headers = [(name, text.encode()) for name, text in fields.items()]
        await self._put(_key(target, notification), notification.value, headers)

    async def remove(self, *entries: GivenUp) -> None:
        await self._delete(_key(entry.target, entry.notification) for entry in entries)

    async def read(self) -> list[GivenUp]:
        """Returns all entries, in the order in which they were first given up."""
        return [_given_up(key, record) for key, record in (await self._rows()).items()]


def _key(target: str, notification: Notification) -> bytes:
    return f"{target}/{notification.id}".encode()


def _given_up(key: bytes, record: Record) -> GivenUp:
    target, _, name = key.decode().partition("/")
    fields = {header: text.decode() for header, text in record.headers}
    notification = Notification(name, fields["type"], fields["subject"], record.value or b"")
    return GivenUp(
        target, notification, fields["reason"], datetime.fromtimestamp(record.timestamp / 1000, UTC)
    )
