"""Takes the place of Faust's consumer: joins the group, and hands each slice to Faust as one event.

The group's member fetches only the changelogs, and commits. Each input topic has a lane outside the group,
which reads the partitions that the member was given.

    Stock Faust                                           Here
    Starts several tasks for each message, and fetches    One event is a whole slice, and all runs on the
    on a second thread.                                   main loop.
    Empties its queues after it resumes fetching, and     No input is read until recovery has ended.
    then commits over the records that were in them.
    Can go on reading its changelog into its live store.  It reads the changelogs or the inputs, never both.
    Commits past failed sends and agents that raised,     It commits the end of the last finished slice.
    and stalls on transaction markers.
    Reads aborted records, and resets offsets silently.   It reads committed records, and never resets.
    Fails over in 60 seconds.                             The session timeout is a setting.
"""

import asyncio
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import structlog
from aiokafka import ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import InconsistentGroupProtocolError, KafkaError, OffsetOutOfRangeError
from faust.transport import consumer as base
from faust.types import TP, Message

from ayes.kafka.consumer import Consumer as KafkaConsumer
from ayes.kafka.patches.groups import leave_group, own_commits, request_rejoin
from ayes.kafka.retry import RETRY_SECONDS, is_transient, retrying
from ayes.kafka.topics import CHANGELOGS
from ayes.runtime.admission import Admission
from ayes.runtime.checks import Commit, Extent
from ayes.runtime.halting import halt_on_error
from ayes.runtime.identity import CommitMetadata
from ayes.runtime.lane import Lane, Slice
from ayes.runtime.ownership import Ownership
from ayes.settings import Settings

log = structlog.get_logger()

COMMIT_TIMEOUT_SECONDS = 5
QUIT_TIMEOUT_SECONDS = 5
_FETCHING: dict[str, Any] = {
    "bare": True,
    "auto_offset_reset": "none",  # a reset would skip records in silence
    "max_partition_fetch_bytes": 1536 * 1024,  # A larger slice merges more, and its write holds up gates.
    "fetch_max_wait_ms": 100,  # a resumed partition waits for the fetch in flight
}


class Consumer(base.Consumer):
    """The GroupMember of engine.py, in the form that Faust expects of a consumer."""

    def __init__(self, settings: Settings, owner: Ownership, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._owner = owner
        self._admission = Admission(settings)
        self._last_commit: dict[TP, Commit] = {}
        self._must_quit = asyncio.Event()
        session_ms = int(settings.session_timeout_seconds * 1000)
        self.kafka = KafkaConsumer(
            settings,
            "ayes-worker",
            group_id=settings.worker_group,
            partition_assignment_strategy=[self.app.assignor],
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 4, 1000),
            rebalance_timeout_ms=30_000,
            **_FETCHING,
        )
        self.changelogs = Lane(self.kafka)
        self.inputs = {
            settings.topic(topic): Lane(KafkaConsumer(settings, "ayes-worker", **_FETCHING))
            for topic in CHANGELOGS
        }
        self.lanes = [self.changelogs, *self.inputs.values()]

    async def on_start(self) -> None:
        await asyncio.gather(*(retrying(lane.kafka.start) for lane in self.lanes))

    async def subscribe(self, topics: Iterable[str]) -> None:
        self.kafka.subscribe(list(topics), listener=_Listener(self))
        await self.app._fetcher.maybe_start()  # type: ignore[attr-defined]

    # Fetching

    async def _drain_messages(self, fetcher: Any) -> None:
        await asyncio.gather(*map(self._drain, self.lanes))

    async def _drain(self, lane: Lane) -> None:
        with halt_on_error("fetching"):
            while not self.should_stop:
                lane.slices = await self._poll(lane)
                if lane.slices:
                    lane.polls += 1
                    await self._hand_out(lane.slices)
                    lane.slices = []

    async def _poll(self, lane: Lane) -> list[Slice]:
        try:
            return await lane.next_slices()
        except OffsetOutOfRangeError as error:
            self.rejoin(f"the log no longer holds {error.args[0]}")
        except InconsistentGroupProtocolError:
            await self._admission.wait_or_give_up()
        except KafkaError as error:
            if not is_transient(error):
                raise
            self.rejoin(f"a fetch failed: {error}")  # it may have taken records with it
            await asyncio.sleep(RETRY_SECONDS)
        return []

    async def _hand_out(self, slices: list[Slice]) -> None:
        """Gives the slices to Faust, and waits until each is finished or abandoned."""
        # Faust empties its queues just before it resumes the flow, so nothing may enter them until then.
        while not self.flow_active:
            await self.can_resume_flow.wait()
        for piece in slices:
            if not piece.abandoned:
                await self.callback(_as_message(piece, self.app.consumer_generation_id))
        await asyncio.wait([piece.outcome for piece in slices])

    def read_inputs(self, offsets: Mapping[TP, int]) -> None:
        for topic, lane in self.inputs.items():
            if own := {tp: offset for tp, offset in offsets.items() if tp.topic == topic}:
                lane.kafka.assign([TopicPartition(*tp) for tp in own])
                lane.read_from(own)

    def stop_reading(self) -> None:
        """Abandons all slices. Whatever is read next starts from a checkpoint or a committed offset."""
        self.stop_flow()
        for lane in self.lanes:
            lane.read_nothing()

    # Rebalancing

    def rejoin(self, reason: str) -> None:
        """Starts a rebalance, after which the worker recovers and resumes at the committed offsets."""
        log.warning("Rejoining the group", reason=reason)
        self.stop_reading()
        request_rejoin(self.kafka)

    async def revoked(self, partitions: set[TP]) -> None:
        # Counted here, since Kafka's own generation stays the same when one member rejoins.
        self.app.consumer_generation_id += 1
        self.app.on_rebalance_start()
        self.stop_reading()
        # An unfinished slice may be waiting for a topic that is gone, and would hold up the whole group.
        giving_up = asyncio.create_task(self._give_up(partitions))
        must_quit = asyncio.create_task(self._must_quit.wait())
        done, pending = await asyncio.wait([giving_up, must_quit], return_when=asyncio.FIRST_COMPLETED)
        for task in pending:
            task.cancel()
        if giving_up in done:
            giving_up.result()

    async def _give_up(self, partitions: set[TP]) -> None:
        await self._owner.release()
        await self.on_partitions_revoked(partitions)

    async def assigned(self, partitions: set[TP]) -> None:
        self.changelogs.read_from(dict.fromkeys(partitions, 0))  # or aiokafka looks for positions by itself
        self.stop_reading()
        self._last_commit = {}
        self._admission.admitted()
        await self.on_partitions_assigned(partitions, self.app.consumer_generation_id)

    async def leave(self) -> None:
        """Finishes and commits the current slices, and then leaves the group."""
        await self.revoked(self.assignment())
        await leave_group(self.kafka)

    def quit(self) -> None:
        """Starts to leave the group at once, since a slice may be waiting for a topic that is gone."""
        self.stop_reading()
        self._must_quit.set()
        self._quitting = asyncio.create_task(leave_group(self.kafka))

    async def finish_quitting(self) -> None:
        """Waits a little for `quit` to end, since a repair is refused while the group has a member."""
        await asyncio.wait([self._quitting], timeout=QUIT_TIMEOUT_SECONDS)

    async def seek_wait(self, partitions: Mapping[TP, int]) -> None:
        """Starts reading the changelogs and nothing else. Faust calls it when a recovery begins."""
        self.stop_reading()
        self.changelogs.read_from(partitions)

    async def perform_seek(self) -> None:
        """Starts reading the inputs and nothing else. Faust calls it when a recovery is over."""
        self.stop_reading()
        await self._owner.start_partitions()

    # Offsets

    async def commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        """Commits the offsets of finished slices. If that fails, some are only read again later."""
        offsets = self._owner.finished_offsets()
        if not offsets or offsets == self._last_commit:
            return False
        try:
            async with asyncio.timeout(COMMIT_TIMEOUT_SECONDS):
                await self.kafka.commit(
                    {
                        TopicPartition(*tp): (offset, str(metadata))
                        for tp, (offset, metadata) in offsets.items()
                    }
                )
        except (KafkaError, TimeoutError) as error:
            log.warning("Offsets were not committed", error=type(error).__name__)
            return False
        self._last_commit = offsets
        return True

    async def commits(self, partitions: Collection[TP]) -> dict[TP, Commit]:
        """Gives the group's last commit for each partition."""
        asked = [TopicPartition(*tp) for tp in partitions]
        found = await retrying(lambda: own_commits(self.kafka, asked))
        made = {tp: Commit(each.offset, CommitMetadata.read(each.metadata)) for tp, each in found.items()}
        return {tp: made.get(tp, Commit()) for tp in partitions}

    async def extents(self, partitions: Iterable[TP]) -> dict[TP, Extent]:
        if not (asked := [*partitions]):
            return {}
        starts, ends = await asyncio.gather(self.earliest_offsets(*asked), self.highwaters(*asked))
        return {tp: Extent(starts[tp], ends[tp]) for tp in asked}

    async def earliest_offsets(self, *partitions: TP) -> Mapping[TP, int]:
        return await _ask_offsets(self.kafka.beginning_offsets, partitions)

    async def highwaters(self, *partitions: TP) -> Mapping[TP, int]:
        return await _ask_offsets(self.kafka.end_offsets, partitions)

    def assignment(self) -> set[TP]:
        return {TP(*partition) for partition in self.kafka.assignment()}


# The rest of Faust's interface serves its message-at-a-time path, transactions and topic creation.
Consumer.__abstractmethods__ = frozenset()


def _as_message(piece: Slice, generation: int) -> Message:
    """Wraps a slice as one Faust message, which has the offset of the slice's last record."""
    value: Any = piece
    topic, partition = tp = TP(*piece.tp)
    return Message(
        topic, partition, piece.end - 1, 0, 0, None, None, value, None, 0, 0, tp, generation_id=generation
    )


async def _ask_offsets(ask: Any, partitions: Iterable[TP]) -> Mapping[TP, int]:
    offsets = await retrying(lambda: ask([TopicPartition(*tp) for tp in partitions]))
    return {TP(*partition): offset for partition, offset in offsets.items()}


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    """Passes rebalances on, and halts if one fails. aiokafka would only log the error, and carry on."""

    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer

    async def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        with halt_on_error("giving up partitions"):
            await self._consumer.revoked({TP(*partition) for partition in revoked})

    async def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        with halt_on_error("taking partitions"):
            await self._consumer.assigned({TP(*partition) for partition in assigned})
