"""Kafka takes a header whose name is not UTF-8. aiokafka then raises on that record, at every try.

Its compiled parser has no hook, so a batch on which it fails is read again by its twin in Python.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords

_BATCH_START = struct.Struct(">qi")  # its first offset, and how many bytes follow
_lenient = ContextVar("lenient", default=False)


@contextmanager
def any_header_name() -> Iterator[None]:
    """A consumer started in this block reads a stray byte as U+FFFD. No other in the process changes."""
    fetcher.MemoryRecords = _batches_in
    token = _lenient.set(True)
    try:
        yield
    finally:
        _lenient.reset(token)


def _batches_in(fetched: bytes) -> Any:
    return _Batches(fetched) if _lenient.get() else MemoryRecords(fetched)


class _Batches:
    def __init__(self, fetched: bytes) -> None:
        self._batches = MemoryRecords(fetched)
        self._rest = memoryview(fetched)
        self.has_next, self.size_in_bytes = self._batches.has_next, self._batches.size_in_bytes

    def next_batch(self) -> Any:
        size = _BATCH_START.size + _BATCH_START.unpack_from(self._rest)[1]
        raw, self._rest = self._rest[:size], self._rest[size:]
        batch = self._batches.next_batch()
        return batch if batch.is_control_batch else _Batch(batch, raw)


class _Batch:
    def __init__(self, batch: Any, raw: memoryview) -> None:
        self._batch, self._raw = batch, raw

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator[Any]:
        try:
            return iter(list(self._batch))
        except UnicodeDecodeError:
            batch = _DefaultRecordBatchPy(self._raw)
            batch._maybe_uncompress()
            batch._buffer = _LenientBytes(batch._buffer)
            return iter(list(batch))


class _LenientBytes(bytearray):
    """The parser decodes nothing but header names, each as a slice of its buffer."""

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return _LenientBytes(part) if isinstance(index, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
