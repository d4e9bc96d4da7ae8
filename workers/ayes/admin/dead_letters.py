"""Reads dead letters from their topic or from an exported file, and sends them again."""

from base64 import b64decode, b64encode
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterator
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from pydantic import AwareDatetime, BaseModel, ValidationError, field_validator, model_validator
from pydantic_core import from_json

from ayes.client.check import check
from ayes.client.kafka.cluster import Cluster
from ayes.client.kafka.log import KafkaLog
from ayes.errors import AyesError, SetupError
from ayes.kafka.connection import Connection
from ayes.kafka.consumer import scan
from ayes.kafka.records import Outgoing, Record
from ayes_schemas import BadEvent, Topic, limits
from ayes_schemas.decoding import INTERNAL_EVENTS, decode_comment, decode_echo, destination, explain

_DECODERS = {Topic.COMMENTS: decode_comment, Topic.ECHOES: decode_echo}


class Letter(BaseModel):
    """Bytes that are UTF-8 are kept as text, which is easy to mend. Any others are kept as Base64."""

    id: str
    time: AwareDatetime
    cause: str | None
    reason: str | None
    truncated: bool = False
    key: str | None = None
    key_base64: str | None = None
    value: str | None = None
    value_base64: str | None = None

    @field_validator("key_base64", "value_base64")
    @classmethod
    def _is_base64(cls, text: str | None) -> str | None:
        b64decode(text or "", validate=True)
        return text

    @model_validator(mode="after")
    def _has_one_value(self) -> Self:
        if self.value is not None and self.value_base64 is not None:
            raise ValueError("give value or value_base64, not both")
        return self

    @classmethod
    def of(cls, record: Record, place: str) -> Self:
        """Reads a letter from its record. `place` is its id if the record has none of Ayes's headers."""
        headers = {name: (text or b"").decode(errors="replace") for name, text in record.headers}
        origin = [headers.get(name, "") for name in ("topic", "partition", "offset")]
        return cls.model_validate(
            {
                "id": ":".join(origin) if all(origin) else place,
                "time": datetime.fromtimestamp(record.timestamp / 1000, UTC),
                "cause": headers.get("cause"),
                "reason": headers.get("reason"),
                "truncated": "truncated" in headers,
                **_spelt("key", record.key),
                **_spelt("value", record.value),
            }
        )

    @property
    def raw(self) -> bytes | None:
        if self.value_base64 is not None:
            return b64decode(self.value_base64)
        return None if self.value is None else self.value.encode()

    @property
    def subject(self) -> dict[str, str]:
        """The gate_id or the thread_id that its event names, if that can be read."""
        with suppress(ValueError):
            if isinstance(fields := from_json(self.raw or b"", allow_partial=True), dict):
                for name in ("gate_id", "thread_id"):
                    if isinstance(fields.get(name), str | int):
                        return {name: str(fields[name])[: limits.ID_BYTES]}
        return {}

    def outgoing(self) -> Outgoing:
        """Gives the event to send back to its input topic. Raises BadEvent if it would be refused again."""
        origin, raw = self.id.partition(":")[0], self.raw
        decode = next((decode for topic, decode in _DECODERS.items() if origin.endswith(topic.value)), None)
        if decode is None:
            raise BadEvent("unknown_type", "it did not come from an input topic")
        if self.truncated and len(raw or b"") == limits.EVENT_BYTES:
            raise BadEvent("too_large", "only the first 1 MiB of it was kept")
        event = decode(raw)
        if isinstance(event, INTERNAL_EVENTS):
            raise BadEvent("unknown_type", f"type: {event.type} is internal to Ayes")
        check(event)
        return Outgoing(*destination(event), raw or b"")


def _spelt(name: str, raw: bytes | None) -> dict[str, str | None]:
    """Gives bytes as the field `name` if they are UTF-8, and otherwise as its Base64 field."""
    try:
        return {name: None if raw is None else raw.decode()}
    except UnicodeDecodeError:
        return {f"{name}_base64": b64encode(raw or b"").decode()}


def read_export(path: Path) -> Iterator[Letter]:
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if line.strip():
                        yield Letter.model_validate_json(line)
                except ValidationError as error:
                    raise AyesError(f"{path}, line {number}: {explain(error)}") from None
    except UnicodeDecodeError:
        raise AyesError(f"{path} is not UTF-8. Save it as that.") from None
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}") from None


async def read_letters(connection: Connection, timeout: float) -> AsyncGenerator[Letter]:
    """Gives the letters up to the topic's present end. One that a crash made a worker repeat comes once."""
    cluster, seen = Cluster(connection, timeout), set()
    partitions = await cluster.partitions(Topic.DEAD_LETTERS)
    async with aclosing(scan(connection, Topic.DEAD_LETTERS, *range(partitions))) as batches:
        while True:
            async with cluster.deadline():
                batch = await anext(batches, None)
            if batch is None:
                return
            for record in batch:
                letter = Letter.of(record, f"{record.topic}:{record.partition}:{record.offset}")
                if (mark := (letter.id, hash(record.value))) not in seen:
                    seen.add(mark)
                    yield letter


async def resend_letters(
    letters: AsyncIterable[Letter],
    connection: Connection,
    timeout: float,
    on_refusal: Callable[[Letter, BadEvent], None],
) -> tuple[int, int]:
    """Sends the valid letters again. Gives how many were sent, and how many are still invalid.

    It reads all before it sends any, so a mistake sends nothing, and no letter can go round in a loop.
    """
    valid: list[Outgoing] = []
    refused = 0
    async for letter in letters:
        try:
            valid.append(letter.outgoing())
        except BadEvent as fault:
            refused += 1
            on_refusal(letter, fault)
    log = KafkaLog(connection, timeout)
    try:
        if valid:
            await log.append(valid)
    finally:
        await log.close()
    return len(valid), refused
