"""Asks Kafka for the ids of topics, which tell a topic from an earlier one of the same name.

Upstream gap: aiokafka stops at version 5 of the Metadata request. The ids came with version 10, in Kafka 2.8.
"""

from collections.abc import Collection
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest_v4
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Int64,
    Schema,
    TaggedFields,
)

_TEXT, _NUMBERS, _TAGS = CompactString("utf-8"), CompactArray(Int32), ("tags", TaggedFields)
_ID = ("id_high", Int64), ("id_low", Int64)


class _Response(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        (
            "brokers",
            CompactArray(("node_id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), _TAGS),
        ),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        (
            "topics",
            CompactArray(
                ("error_code", Int16),
                ("topic", _TEXT),
                *_ID,
                ("is_internal", Boolean),
                (
                    "partitions",
                    CompactArray(
                        ("error_code", Int16),
                        *((name, Int32) for name in ("partition", "leader", "leader_epoch")),
                        *((name, _NUMBERS) for name in ("replicas", "isr", "offline_replicas")),
                        _TAGS,
                    ),
                ),
                ("topic_authorized_operations", Int32),
                _TAGS,
            ),
        ),
        ("cluster_authorized_operations", Int32),
        _TAGS,
    )


class _WithIds(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, FLEXIBLE_VERSION, RESPONSE_TYPE = 3, 10, True, _Response
    SCHEMA = Schema(
        ("topics", CompactArray(*_ID, ("name", _TEXT), _TAGS)),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_authorized_operations", Boolean),
        ("include_topic_authorized_operations", Boolean),
        _TAGS,
    )


class _Metadata(Request[MetadataRequest_v4 | _WithIds]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, names: Collection[str], with_rights: bool) -> None:
        self._names, self._with_rights = [*names], with_rights

    def build(self, version: Any) -> Any:
        if version is _WithIds:
            return _WithIds([(0, 0, name, {}) for name in self._names], False, False, self._with_rights, {})
        return version(self._names, False)


async def topic_metadata(
    admin: AIOKafkaAdminClient, names: Collection[str], with_rights: bool
) -> list[dict[str, Any]]:
    """Gives Kafka's answer for each topic, with its id in hex under "id". An older broker's ids are zero."""
    topics = (await admin._send_request(_Metadata(names, with_rights))).to_object()["topics"]
    return [
        topic | {"id": b"".join(topic.get(half, 0).to_bytes(8, signed=True) for half, _ in _ID).hex()}
        for topic in topics
    ]
