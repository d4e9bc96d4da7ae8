"""Faust's table and store, which write each recovered slice of a changelog into its shard.

Only recovery goes through them. Stock Faust writes RocksDB before the changelog, and moves its checkpoint
over other writers' records, so all other writes are made by writer.py.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, cast

import faust
from faust.stores import rocksdb
from faust.types import TP, CollectionT, EventT

from ayes.runtime.errors import Damaged
from ayes.runtime.halting import halt_on_error
from ayes.runtime.inbox import row_key
from ayes.runtime.lane import Slice
from ayes.runtime.shard import Shards


class Store(rocksdb.Store):
    """Faust's RocksDB store, with the runtime's shards in place of its databases."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.shards = Shards(
            self.partition_path, lambda: cast(Any, self.app.consumer).rejoin("a store is damaged")
        )

    async def assign_partitions(self, *_: Any, **__: Any) -> None:
        """Does nothing, since each shard is opened when it is first needed."""

    def persisted_offset(self, tp: TP) -> int:
        return self.shards.get(tp.partition).checkpoint

    def apply_changelog_batch(self, batch: Iterable[EventT[Any]], *_: Any, **__: Any) -> None:
        for event in batch:
            # Faust would log an error here and count the slice as recovered.
            with halt_on_error("recovering"), suppress(Damaged):
                self._recover(event.value)  # type: ignore[arg-type]

    def _recover(self, piece: Slice) -> None:
        if piece.abandoned:
            return
        shard = self.shards.get(piece.tp.partition)
        if piece.start != shard.checkpoint + 1:
            raise RuntimeError(f"{piece.tp}: a slice starts at {piece.start}, after {shard.checkpoint}")
        shard.write(((row_key(record.key or b""), record.value) for record in piece.records), piece.end - 1)
        piece.finish()

    def revoke_partitions(self, table: CollectionT, tps: set[TP]) -> None:
        for tp in tps:
            if tp.topic == table.changelog_topic.get_topic_name():
                self.shards.close(tp.partition)


class Table(faust.Table[bytes, bytes]):
    """A Faust table, kept in the store above."""

    @property
    def store(self) -> Store:
        return cast(Store, self.data)

    def _new_store(self) -> Store:
        return Store("rocksdb://", self.app, self, table_name=self.name, loop=self.loop)
