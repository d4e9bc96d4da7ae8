"""Kafka takes a header whose name is not UTF-8. aiokafka then raises on that record, at every try.

Its compiled parser has no hook, so a batch on which it fails is read again by its twin in Python.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.record.default_records import DefaultRecordBatch, _DefaultRecordBatchPy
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
        self._fetched, self._end = fetched, 0
        self.has_next, self.size_in_bytes = self._batches.has_next, self._batches.size_in_bytes

    def next_batch(self) -> Any:
        batch, start = self._batches.next_batch(), self._end
        self._end += _BATCH_START.size + _BATCH_START.unpack_from(self._fetched, start)[1]
        has_headers = isinstance(batch, DefaultRecordBatch) and not batch.is_control_batch
        return _Batch(batch, self._fetched, start, self._end) if has_headers else batch


class _Batch:
    is_control_batch = False

    def __init__(self, batch: Any, fetched: bytes, start: int, end: int) -> None:
        self._batch, self._fetched, self._start, self._end = batch, fetched, start, end
        # All that the fetcher asks of a batch. __getattr__ would double the time to read a small one.
        self.base_offset, self.next_offset = batch.base_offset, batch.next_offset
        self.producer_id, self.is_transactional = batch.producer_id, batch.is_transactional
        self.validate_crc = batch.validate_crc

    def __iter__(self) -> Iterator[Any]:
        try:
            return iter(list(self._batch))
        except UnicodeDecodeError:
            batch = _DefaultRecordBatchPy(self._fetched[self._start : self._end])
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
