"""Kafka takes a header whose name is not UTF-8. aiokafka then raises on that record, at every try."""

import codecs
from functools import cache
from typing import Any

from aiokafka.consumer.fetcher import FetchResult


@cache
def tolerate_any_header_name() -> None:
    """aiokafka decodes the names in compiled code, whose only hook is the handler for strict decoding."""
    unpack = FetchResult.getall

    def unpack_leniently(result: FetchResult, max_records: int | None = None) -> Any:
        # Nothing else in this call is decoded, and no other task can run during it.
        codecs.register_error("strict", codecs.replace_errors)
        try:
            return unpack(result, max_records)
        finally:
            codecs.register_error("strict", codecs.strict_errors)

    FetchResult.getall = unpack_leniently
