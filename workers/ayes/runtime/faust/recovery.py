"""Faust's recovery of the changelogs, with three faults mended.

Stock Faust ends recovery for good after one slow step, can miss the signal that it has ended, and counts a
failed write as recovered. Here no step times out, the signal stays set, and the store's own checkpoint says
what is recovered. health.py restarts a recovery that stalls all the same.
"""

import asyncio
from collections import Counter
from collections.abc import Set
from typing import Any, cast

from faust.tables import manager, recovery
from faust.types import TP

from ayes.runtime.faust.store import Store, Table


class _Latch(asyncio.Event):
    """An event that stays set. Faust clears its signal at once, so a late waiter would wait for ever."""

    def clear(self) -> None:
        pass


class Recovery(recovery.Recovery):
    _to_recover: Set[TP] = frozenset()

    def _set_recovery_started(self) -> None:
        super()._set_recovery_started()
        self._signal_recovery_end = _Latch()

    async def _wait(self, coro: Any, timeout: Any = None) -> None:
        # With its timeout, a step that Kafka's absence holds up would end the recovery task for good.
        await super()._wait(coro)
        if self._generation_id != self.app.consumer_generation_id:
            raise recovery.RebalanceAgain

    async def _build_offsets(self, consumer: Any, tps: set[TP], destination: Counter[TP], title: str) -> None:
        """Finds each changelog's last recovered offset. That of a stopped partition counts as fully read."""
        if tps:  # It is asked about standbys too, of which there are none.
            self._to_recover = await cast(Any, self.app).ownership.check_changelogs()
        for tp in tps:
            is_sound = tp in self._to_recover
            destination[tp] = self._store(tp).persisted_offset(tp) if is_sound else self.active_highwaters[tp]

    async def _seek_offsets(self, consumer: Any, tps: set[TP], offsets: Counter[TP], title: str) -> None:
        await consumer.seek_wait({tp: offsets[tp] + 1 for tp in tps & self._to_recover})

    async def on_recovery_completed(self, generation_id: int = 0) -> None:
        await super().on_recovery_completed(generation_id)
        # Faust does not tell a worker that was given nothing, which would then never be ready.
        if generation_id == self.app.consumer_generation_id and not self.app.consumer.assignment():
            await self.app.consumer.perform_seek()

    def has_recovered(self, tp: TP) -> bool:
        """Tells whether the store's own checkpoint has reached the end of the changelog."""
        return tp in self.active_tps and self._store(tp).persisted_offset(tp) >= self.active_highwaters[tp]

    def _store(self, tp: TP) -> Store:
        return cast(Table, self.tp_to_table[tp]).store


class TableManager(manager.TableManager):
    @property
    def recovery(self) -> Recovery:
        if not isinstance(self._recovery, Recovery):
            self._recovery = Recovery(self.app, self, beacon=self.beacon, loop=self.loop)
        return self._recovery

    async def on_start(self) -> None:
        """Starts as Faust's does, without its second of sleep."""
        await self._update_channels()
        await self.recovery.start()
