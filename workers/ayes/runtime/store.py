"""The local store: one RocksDB per table and partition. The changelog can always rebuild it."""

import shutil
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, cast

import faust
import rocksdict
from faust.stores import rocksdb
from faust.types import TP, CollectionT, EventT

from ayes.runtime.halting import halt_on_error
from ayes.runtime.pacing import Pace
from ayes.runtime.slices import Slice
from ayes.state import Record
from ayes_schemas.limits import MIB

CHECKPOINT = b"\x00checkpoint"  # the changelog offset up to which every row is in this store
INBOX = b"\x01"  # recovered facts that the job has yet to take in

BLOCK_CACHE_BYTES = 12 * MIB  # for scans alone: a row that is read is mostly written next, into a buffer
WRITE_BUFFER_BYTES = 24 * MIB
ALL_WRITE_BUFFERS_BYTES = 192 * MIB
KEYS_PER_READ = 32  # RocksDB takes no more at once
READ_AHEAD_BYTES = 4 * MIB


class _ReadAhead(dict[bytes, bytes | None]):
    """The rows that were read ahead. Any other is read when it is asked for."""

    def __init__(self, db: rocksdict.Rdict) -> None:
        self._read: Any = db.get

    def __missing__(self, key: bytes) -> Any:
        return self._read(key)


class Shard:
    """One partition's rows."""

    def __init__(self, db: rocksdict.Rdict) -> None:
        self._db = db
        self._ahead = _ReadAhead(db)
        self.get: Any = self._ahead.__getitem__
        self.checkpoint = int(db.get(CHECKPOINT) or -1)

    async def read_ahead(self, waves: Iterable[list[bytes]]) -> None:
        """Rows on disk cost far less when read together and in order. They are held until the next write."""
        self._ahead.clear()
        pace, size = Pace(), 0
        for wave in waves:
            keys: list[Any] = sorted(set(wave).difference(self._ahead))
            for start in range(0, len(keys), KEYS_PER_READ):
                batch = keys[start : start + KEYS_PER_READ]
                rows = self._db.get(batch) or []
                self._ahead.update(zip(batch, rows, strict=True))
                size += sum(map(len, filter(None, rows)))
                if size > READ_AHEAD_BYTES:
                    return
                if pace.is_spent():
                    await pace.rest()

    def scan(self, prefix: bytes, start: bytes = b"", /) -> Iterator[Record]:
        stem = prefix.rstrip(b"\xff")
        bound = rocksdict.ReadOptions()
        bound.set_iterate_upper_bound(stem[:-1] + bytes([stem[-1] + 1]))
        yield from self._db.items(from_key=prefix + start, read_opt=bound)

    def write(self, rows: Iterable[tuple[bytes, bytes | None]], checkpoint: int) -> None:
        """Rows and checkpoint land together, so the store is never ahead of what it claims."""
        self._ahead.clear()
        batch = rocksdict.WriteBatch(raw_mode=True)
        put, delete = batch.put, batch.delete
        for key, value in rows:
            if value is None:
                delete(key)
            else:
                put(key, value)
        put(CHECKPOINT, b"%d" % checkpoint)
        self._db.write(batch)
        self.checkpoint = checkpoint

    def delete_range(self, start: bytes, end: bytes) -> None:
        self._ahead.clear()
        self._db.delete_range(start, end)

    def close(self) -> None:
        self._db.close()


class Store(rocksdb.Store):
    """Faust's store, recovering slices and with bounded memory."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._shards: dict[int, Shard] = {}

    def shard(self, partition: int) -> Shard:
        if partition not in self._shards:
            self._shards[partition] = Shard(self._db_for_partition(partition))
        return self._shards[partition]

    def persisted_offset(self, tp: TP) -> int:
        return self.shard(tp.partition).checkpoint

    def apply_changelog_batch(self, batch: Iterable[EventT[Any]], *_: Any, **__: Any) -> None:
        for event in batch:
            # Faust would log an error here and count the slice as recovered.
            with halt_on_error("recovering"):
                self._recover(event.value)  # type: ignore[arg-type]

    def _recover(self, piece: Slice) -> None:
        if piece.abandoned:
            return
        shard = self.shard(piece.tp.partition)
        if piece.start != shard.checkpoint + 1:
            raise RuntimeError(f"{piece.tp}: a slice starts at {piece.start}, after {shard.checkpoint}")
        shard.write(((INBOX + record.key, record.value) for record in piece.records), piece.end - 1)
        piece.finish()

    def revoke_partitions(self, table: CollectionT, tps: set[TP]) -> None:
        for tp in tps:
            if tp.topic == table.changelog_topic.get_topic_name():
                self._close(tp.partition)

    def wipe(self, partition: int) -> None:
        self._close(partition)
        shutil.rmtree(self.partition_path(partition))

    def close(self) -> None:
        for partition in list(self._shards):
            self._close(partition)

    def _close(self, partition: int) -> None:
        self._dbs.pop(partition, None)
        if shard := self._shards.pop(partition, None):
            shard.close()

    def _open_for_partition(self, partition: int) -> Any:
        return open_database(self.partition_path(partition))


class Table(faust.Table[bytes, bytes]):
    """A Faust table, kept in the store above."""

    @property
    def store(self) -> Store:
        return cast(Store, self.data)

    def _new_store(self) -> Store:
        return Store("rocksdb://", self.app, self, table_name=self.name, loop=self.loop)


@cache
def _shared_memory() -> tuple[rocksdict.Cache, rocksdict.WriteBufferManager]:
    """One budget for the process. Faust's default is a cache of 2 GiB for each partition."""
    return rocksdict.Cache(BLOCK_CACHE_BYTES), rocksdict.WriteBufferManager(ALL_WRITE_BUFFERS_BYTES, False)


def open_database(path: Path) -> rocksdict.Rdict:
    block_cache, write_buffers = _shared_memory()
    blocks = rocksdict.BlockBasedOptions()
    blocks.set_block_cache(block_cache)
    blocks.set_bloom_filter(12, False)  # most reads ask for a comment or an author that is new
    options = rocksdict.Options(raw_mode=True)
    options.create_if_missing(True)
    options.set_block_based_table_factory(blocks)
    options.set_write_buffer_size(WRITE_BUFFER_BYTES)
    options.set_write_buffer_manager(write_buffers)
    # Keys are scattered, so each compaction rewrites most of the store. Let files gather first.
    options.set_level_zero_file_num_compaction_trigger(8)
    options.set_memtable_prefix_bloom_ratio(0.02)
    options.set_memtable_whole_key_filtering(True)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_advise_random_on_open(False)  # rows are read in order, so the system's read-ahead helps
    options.set_keep_log_file_num(2)
    # Unless the column family is named, a store that is opened again has no filters and a cache of its own.
    db = rocksdict.Rdict(str(path), options, {"default": options})
    # The changelog is the write-ahead log. A crash loses the last writes whole, checkpoint and all.
    writes = rocksdict.WriteOptions()
    writes.disable_wal = True  # type: ignore[method-assign, assignment]
    db.set_write_options(writes)
    reads = rocksdict.ReadOptions()
    reads.fill_cache(False)  # type: ignore[call-arg]
    db.set_read_options(reads)
    return db
