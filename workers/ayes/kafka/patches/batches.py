"""Reads the record batches that Kafka accepts and aiokafka cannot read.

Upstream faults:

- aiokafka expands a compressed batch whole, and a small one can hold gigabytes. Here each fetch expands only
  a bounded part.
- aiokafka raises on a header whose name is not UTF-8, at every try. Its compiled parser has no hook for that,
  so such a batch is read again by its parser in Python, with U+FFFD for each stray byte.
"""

import gzip
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from io import SEEK_CUR, BytesIO
from typing import IO, Any

import cramjam
import lz4.frame
from aiokafka.codec import snappy_decode
from aiokafka.consumer import fetcher
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.record.default_records import DefaultRecordBatch, _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import decode_varint, encode_varint

from ayes.kafka.records import Record
from ayes_schemas import limits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

EXPANDED_BYTES_PER_FETCH = 8 * limits.MIB  # of one partition. What lies past it is fetched again.

_BATCH_START = struct.Struct(">qi")  # its first offset, and how many bytes follow
_CODEC_AT, _CODEC_BITS, _COUNT_AT, _RECORDS_AT = 22, 0b111, 57, 61
_USUAL_EXPANSION = 8
_BOUNDED_CODECS = {1: cramjam.gzip, 3: cramjam.lz4, 4: cramjam.zstd}
_OPENERS: dict[int, Callable[[BytesIO], Any]] = {
    1: gzip.open,
    2: lambda packed: BytesIO(snappy_decode(packed.read())),  # which cannot expand more than 22 times
    3: lz4.frame.open,
    4: zstd.open,
}
# The parts that are left of large batches, by each batch's header and the offset at which they go on.
_unfinished: dict[tuple[bytes, int], Iterator[list[Record]]] = {}
_MOST_UNFINISHED = 16
_lenient = ContextVar("lenient", default=False)
_bare = ContextVar("bare", default=False)


@contextmanager
def any_batch(*, bare: bool) -> Iterator[None]:
    """Applies the patches to any consumer that is started in this block, and to no other.

    A `bare` consumer gives each record as the parser made it, with no topic or partition. That saves a copy.
    """
    fetcher.MemoryRecords, fetcher.PartitionRecords = _batches_in, _records_in
    tokens = _lenient.set(True), _bare.set(bare)
    try:
        yield
    finally:
        for token in tokens:
            token.var.reset(token)


def _records_in(partition: Any, batches: Any, aborted: Any, offset: int, *options: Any) -> Any:
    if isinstance(batches, _Batches):
        batches.offset = offset
    return (_BareRecords if _bare.get() else PartitionRecords)(partition, batches, aborted, offset, *options)


class _BareRecords(PartitionRecords):  # type: ignore[misc]
    def __iter__(self) -> Any:
        return self._records_iterator  # which spares each record a call of `__next__`

    def _consumer_record(self, _: Any, record: Record) -> Record:
        return record


def _batches_in(fetched: bytes) -> Any:
    return _Batches(fetched) if _lenient.get() else MemoryRecords(fetched)


class _Batches:
    """The batches of one partition's fetch. It ends early once enough bytes have been expanded."""

    def __init__(self, fetched: bytes) -> None:
        self.offset = self.expanded = 0
        self._batches = MemoryRecords(fetched)
        self._fetched, self._end = memoryview(fetched), 0
        self.size_in_bytes = self._batches.size_in_bytes

    def has_next(self) -> bool:
        return self.expanded < EXPANDED_BYTES_PER_FETCH and self._batches.has_next()

    def next_batch(self) -> Any:
        batch, start = self._batches.next_batch(), self._end
        self._end += _BATCH_START.size + _BATCH_START.unpack_from(self._fetched, start)[1]
        is_usual = isinstance(batch, DefaultRecordBatch) and not batch.is_control_batch
        return _Batch(batch, self._fetched[start : self._end], self) if is_usual else batch


class _Batch:
    """One batch, of which a large one gives only its next part and leaves the rest for later fetches."""

    is_control_batch = False

    def __init__(self, batch: Any, raw: memoryview, fetch: _Batches) -> None:
        self._raw, self._fetch = raw, fetch
        # All that the fetcher asks of a batch. __getattr__ would double the time to read a small one.
        self.base_offset, self.next_offset = batch.base_offset, batch.next_offset
        self.producer_id, self.is_transactional = batch.producer_id, batch.is_transactional
        self.validate_crc = batch.validate_crc

    def __iter__(self) -> Iterator[Record]:
        raw = self._raw
        if not raw[_CODEC_AT] & _CODEC_BITS:
            return iter(_parse(raw))
        head = bytes(raw[:_RECORDS_AT])
        if (parts := _unfinished.pop((head, self._fetch.offset), None)) is None:
            if (plain := _expanded(raw)) is not None:
                self._fetch.expanded += len(plain)
                return iter(_parse(_uncompressed(head, plain)))
            parts = _parts_of(bytes(raw))
        self._fetch.expanded = EXPANDED_BYTES_PER_FETCH
        for records in parts:
            if records[-1].offset >= self._fetch.offset:
                if records[-1].offset + 1 < self.next_offset:
                    self.next_offset = records[-1].offset + 1
                    _unfinished[head, self.next_offset] = parts
                    if len(_unfinished) > _MOST_UNFINISHED:
                        del _unfinished[next(iter(_unfinished))]
                return iter(records)
        return iter(())


def _parse(plain: bytes | memoryview) -> list[Record]:
    try:
        return list(DefaultRecordBatch(plain))
    except UnicodeDecodeError:
        batch = _DefaultRecordBatchPy(plain)
        batch._buffer = _LenientBytes(batch._buffer)
        return list(batch)


def _expanded(raw: memoryview) -> bytes | None:
    """Gives a batch's records uncompressed, or None if they are more than one fetch may expand."""
    # Most batches fit this buffer, and for a small one a stream would take three times as long.
    room = bytearray(min(_USUAL_EXPANSION * len(raw), EXPANDED_BYTES_PER_FETCH))
    if codec := _BOUNDED_CODECS.get(raw[_CODEC_AT] & _CODEC_BITS):
        with suppress(cramjam.DecompressionError):
            return bytes(memoryview(room)[: codec.decompress_into(bytes(raw[_RECORDS_AT:]), room)])
    plain = _expanding(raw).read(EXPANDED_BYTES_PER_FETCH)
    return plain if len(plain) < EXPANDED_BYTES_PER_FETCH else None


def _expanding(raw: bytes | memoryview) -> IO[bytes]:
    stream: IO[bytes] = _OPENERS[raw[_CODEC_AT] & _CODEC_BITS](BytesIO(raw[_RECORDS_AT:]))
    return stream


def _uncompressed(head: bytes, *records: bytes) -> bytes:
    attributes = head[_CODEC_AT] & ~_CODEC_BITS
    return b"".join((head[:_CODEC_AT], attributes.to_bytes(), head[_CODEC_AT + 1 :], *records))


def _parts_of(raw: bytes) -> Iterator[list[Record]]:
    """Gives a large batch's records, as many at a time as one fetch may expand."""
    stream, left = _expanding(raw), int.from_bytes(raw[_COUNT_AT:_RECORDS_AT])
    while left:
        records: list[bytes] = []
        size = 0
        while left and size < EXPANDED_BYTES_PER_FETCH:
            records.append(_read_record(stream))
            size, left = size + len(records[-1]), left - 1
        yield _parse(_uncompressed(raw[:_COUNT_AT] + len(records).to_bytes(4), *records))


def _read_record(stream: IO[bytes]) -> bytes:
    """Reads one record. Of one that is too large for any event, it keeps only the start of the value."""
    prefix = bytearray(stream.read(1))
    while prefix[-1] & 0x80:
        prefix += stream.read(1)
    length = decode_varint(prefix)[0]
    body = stream.read(min(length, limits.RECORD_BYTES))
    if len(body) == length:
        return bytes(prefix) + body
    stream.seek(length - len(body), SEEK_CUR)
    # The key comes after the attributes, the time and the offset.
    key_at = decode_varint(body, decode_varint(body, 1)[1])[1]
    key_bytes, at = decode_varint(body, key_at)
    at += max(key_bytes, 0)
    value_bytes, at = decode_varint(body, at) if at < len(body) - 10 else (0, 0)
    value = body[at : at + max(value_bytes, 0)]
    cut = body[:key_at] + _varint(-1) + _varint(len(value)) + value + _varint(0)
    return _varint(len(cut)) + cut


def _varint(number: int) -> bytes:
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)


class _LenientBytes(bytearray):
    """Bytes whose slices decode without errors. The parser decodes nothing but header names."""

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return _LenientBytes(part) if isinstance(index, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
