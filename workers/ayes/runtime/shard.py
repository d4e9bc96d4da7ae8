"""The local stores. Each partition keeps its rows in a RocksDB database of its own, called a shard.

The changelog can rebuild a shard, so a shard has no write-ahead log. One that fails a checksum is set aside
and rebuilt. The damaged copy is deleted only once the changelog is known to be whole.
"""

import asyncio
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import rocksdict
import structlog

from ayes.core.state.rows import KeyValue
from ayes.runtime import metrics
from ayes.runtime.errors import Damaged
from ayes.runtime.pacing import Pace
from ayes_schemas.limits import MIB

log = structlog.get_logger()

CHECKPOINT = b"\x00checkpoint"  # the changelog offset up to which every row is in this store
ORIGIN = b"\x00origin"  # the ids of the input and the changelog that it was built from
REPAIRS = b"\x00repairs"  # the partition's number of repairs when this store was begun
INBOX = b"\x01"  # recovered facts that the job has yet to take in

BLOCK_CACHE_BYTES = 12 * MIB  # Reading ahead passes it by: those rows are written next, into a buffer.
WRITE_BUFFER_BYTES = 18 * MIB
ALL_WRITE_BUFFERS_BYTES = 144 * MIB
KEYS_PER_READ = 32  # RocksDB takes no more at once
PREFETCH_BYTES = 4 * MIB

# Why a store was set aside.
DAMAGED, FOREIGN = "damaged", "foreign"

_LOST_BYTES = ("No such file or directory", "Input/output error")
_CACHED = rocksdict.ReadOptions()
_compactor = ThreadPoolExecutor(1)


def is_damage(error: Exception) -> bool:
    """Tells whether an error means that stored bytes are wrong or gone, which a rebuild would mend.

    It goes by the message, since rocksdict has one class for all errors, a full disk among them.
    """
    return str(error).startswith("Corruption") or any(text in str(error) for text in _LOST_BYTES)


class _Prefetched(dict[bytes, bytes | None]):
    """The rows that were read ahead. Any other is read when it is asked for."""

    def __init__(self, db: rocksdict.Rdict, failure: Callable[[Exception], Exception]) -> None:
        self._read: Any = db.get
        self._failure = failure

    def read(self, keys: bytes | list[bytes], options: rocksdict.ReadOptions | None = _CACHED) -> Any:
        try:
            return self._read(keys, None, options)
        except Exception as error:
            raise self._failure(error) from None

    __missing__ = read


class Shard:
    """One partition's rows. Any read or write may raise Damaged, and the first to do so calls `on_damage`."""

    def __init__(self, db: rocksdict.Rdict, on_damage: Callable[[str], None] = lambda cause: None) -> None:
        self.damaged = False
        self._db, self._on_damage = db, on_damage
        self._ahead = _Prefetched(db, self._failure)
        self.get: Any = self._ahead.__getitem__
        self._had_files = False
        self._compaction: Future[None] | None = None
        try:
            self.checkpoint = int(db.get(CHECKPOINT) or -1)
            self.origin: list[str] = (db.get(ORIGIN) or b"").decode().split()
            self.repairs = int(db.get(REPAIRS) or 0)
        except Exception:
            self.close()  # or its lock would keep another from taking its place
            raise

    def begin(self, repairs: int, changelog_start: int) -> None:
        """Notes in an empty store how many repairs there have been, and where its changelog starts."""
        self.write([(REPAIRS, b"%d" % repairs)], changelog_start - 1)
        self.repairs = repairs

    def set_origin(self, ids: list[str]) -> None:
        self.write([(ORIGIN, " ".join(ids).encode())], self.checkpoint)
        self.origin = ids

    async def prefetch(self, waves: Iterable[list[bytes]], pace: Pace) -> None:
        """Reads rows ahead, and holds them until the next write.

        Rows on disk cost far less when they are read together and in order.
        """
        self._ahead.clear()
        if not self._has_files():
            return
        size = 0
        for keys in waves:
            for start in range(0, len(keys), KEYS_PER_READ):
                batch = keys[start : start + KEYS_PER_READ]
                rows = self._ahead.read(batch, options=None)
                self._ahead.update(zip(batch, rows, strict=True))
                size += sum(map(len, filter(None, rows)))
                if size > PREFETCH_BYTES:
                    return
                if pace.is_spent():
                    await pace.rest()

    def _has_files(self) -> bool:
        self._had_files = self._had_files or bool(self._db.property_int_value("rocksdb.live-sst-files-size"))
        return self._had_files

    def scan(self, prefix: bytes, start: bytes = b"", /) -> Iterator[KeyValue]:
        stem = prefix.rstrip(b"\xff")
        bound = rocksdict.ReadOptions()  # It must outlive the iterator, so this module cannot be compiled.
        bound.set_iterate_upper_bound(stem[:-1] + bytes([stem[-1] + 1]))
        # `items` would end at a damaged block as if nothing came after it.
        rows: Any = self._db.iter(bound)
        rows.seek(prefix + start)
        while rows.valid():
            yield rows.key(), rows.value()
            rows.next()
        with self._noticing_damage():
            rows.status()

    def write(self, rows: Iterable[tuple[bytes, bytes | None]], checkpoint: int) -> None:
        """Writes rows and the checkpoint in one batch, so that the checkpoint always describes the rows."""
        self._ahead.clear()
        batch = rocksdict.WriteBatch(raw_mode=True)
        put, delete = batch.put, batch.delete
        for key, value in rows:
            if value is None:
                delete(key)
            else:
                put(key, value)
        put(CHECKPOINT, b"%d" % checkpoint)
        with self._noticing_damage():  # which RocksDB may have found by itself, in a compaction
            self._db.write(batch)
        self.checkpoint = checkpoint

    def delete_range(self, start: bytes, end: bytes) -> None:
        self._ahead.clear()
        with self._noticing_damage():
            self._db.delete_range(start, end)

    def start_compaction(self) -> asyncio.Future[None]:
        """Rewrites every file on another thread, so that none holds a deleted row."""
        options = rocksdict.CompactOptions()
        options.set_bottommost_level_compaction(rocksdict.BottommostLevelCompaction.force_optimized())
        self._compaction = _compactor.submit(self._db.compact_range, None, None, options)
        return asyncio.wrap_future(self._compaction)

    def close(self) -> None:
        with suppress(Damaged), self._noticing_damage():
            self._close()

    @contextmanager
    def _noticing_damage(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> Exception:
        if not is_damage(error):
            return error
        if not self.damaged:
            self.damaged = True
            self._on_damage(str(error))
        return Damaged("A damaged store is being rebuilt.")

    def _close(self) -> None:
        if not self._compaction or self._compaction.done():
            self._db.close()
            return
        self._db.flush()
        self._db.cancel_all_background(True)
        wait([self._compaction])
        with suppress(Exception):  # It closes, and then complains that it could no longer flush.
            self._db.close()


class Shards:
    """The stores of one input topic's partitions: opens, closes, sets aside and deletes them."""

    def __init__(self, path_of: Callable[[int], Path], on_damage: Callable[[], None]) -> None:
        self._path_of, self._on_damage = path_of, on_damage
        self._shards: dict[int, Shard] = {}

    def get(self, partition: int) -> Shard:
        """Gives a partition's shard. If it is too damaged to open, it is set aside for an empty one."""
        if partition not in self._shards:
            try:
                self._open(partition)
            except Exception as error:
                if not is_damage(error):
                    raise
                self._report_damage(partition, str(error))
                self.set_aside(partition, DAMAGED)
                self._open(partition)
        return self._shards[partition]

    def set_aside(self, partition: int, why: str) -> Path:
        """Renames a shard's folder. It is not deleted, since it may hold the last copy of something."""
        self.close(partition)
        path = self._path_of(partition)
        return path.rename(path.with_suffix(f".{time.time_ns()}.{why}"))

    def delete_damaged(self, partition: int) -> None:
        """Deletes a partition's damaged shards. Call it only once its changelog is known to be whole."""
        path = self._path_of(partition)
        for damaged in path.parent.glob(f"{path.stem}.*.{DAMAGED}"):
            shutil.rmtree(damaged)

    def delete(self, partitions: Iterable[int]) -> None:
        for partition in partitions:
            if self._path_of(partition).exists():
                self.close(partition)
                shutil.rmtree(self._path_of(partition))
            self.delete_damaged(partition)

    def close_all(self) -> None:
        for partition in list(self._shards):
            self.close(partition)

    def close(self, partition: int) -> None:
        if shard := self._shards.pop(partition, None):
            shard.close()

    def _open(self, partition: int) -> None:
        def rebuild(cause: str) -> None:
            self._report_damage(partition, cause)
            self._on_damage()

        self._shards[partition] = Shard(open_database(self._path_of(partition)), rebuild)

    def _report_damage(self, partition: int, cause: str) -> None:
        metrics.DAMAGED_STORES.inc()
        log.error("A store is damaged, and is rebuilt", folder=str(self._path_of(partition)), cause=cause)


@cache
def _shared_memory() -> tuple[rocksdict.Cache, rocksdict.WriteBufferManager]:
    """Gives the cache and the write buffers that all shards share. Faust would give each shard 2 GiB."""
    return rocksdict.Cache(BLOCK_CACHE_BYTES), rocksdict.WriteBufferManager(ALL_WRITE_BUFFERS_BYTES, False)


def open_database(path: Path) -> rocksdict.Rdict:
    block_cache, write_buffers = _shared_memory()
    blocks = rocksdict.BlockBasedOptions()
    blocks.set_block_cache(block_cache)
    blocks.set_bloom_filter(12, False)  # half of all reads ask for a row that is new
    options = rocksdict.Options(raw_mode=True)
    options.create_if_missing(True)
    options.set_block_based_table_factory(blocks)
    options.set_write_buffer_size(WRITE_BUFFER_BYTES)
    options.set_write_buffer_manager(write_buffers)
    # Keys are scattered, so each leveled compaction would rewrite most of the store.
    options.set_compaction_style(rocksdict.DBCompactionStyle.universal())
    options.set_level_zero_file_num_compaction_trigger(8)
    options.set_memtable_prefix_bloom_ratio(0.02)
    options.set_memtable_whole_key_filtering(True)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_advise_random_on_open(False)  # rows are read in order, so the system's read-ahead helps
    options.set_max_manifest_file_size(1)  # or it would name the first and last key of every former file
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
