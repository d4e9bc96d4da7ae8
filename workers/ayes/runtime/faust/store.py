"""Faust's table and store, made of shards. The changelog can always rebuild them."""

import shutil
from collections.abc import Iterable
from typing import Any, cast

import faust
from faust.stores import rocksdb
from faust.types import TP, CollectionT, EventT

from ayes.runtime.halting import halt_on_error
from ayes.runtime.inbox import row_key
from ayes.runtime.shard import Shard, open_database
from ayes.runtime.slices import Slice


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
        shard.write(((row_key(record.key), record.value) for record in piece.records), piece.end - 1)
        piece.finish()

    def revoke_partitions(self, table: CollectionT, tps: set[TP]) -> None:
        for tp in tps:
            if tp.topic == table.changelog_topic.get_topic_name():
                self._close(tp.partition)

    def wipe(self, partition: int) -> None:
        self._close(partition)
        shutil.rmtree(self.partition_path(partition))

    def wipe_any_of(self, partitions: Iterable[int]) -> None:
        for partition in partitions:
            if self.partition_path(partition).exists():
                self.wipe(partition)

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
