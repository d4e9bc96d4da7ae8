"""What runs inside a worker's process: the real worker, and the orders that place a fault exactly."""

import asyncio
import itertools
import os
import signal
import threading
import time
from contextlib import suppress

import structlog
from aiokafka.consumer.group_coordinator import GroupCoordinator

from ayes.core.threads.processor import ThreadProcessor
from ayes.runtime import lane, partition, scheduler
from ayes.runtime.faust.consumer import Consumer
from ayes.runtime.faust.store import Store
from ayes.runtime.node import Node
from ayes.runtime.ownership import Ownership
from ayes.runtime.pacing import Pace
from ayes.runtime.writer import Writer
from ayes.settings import Settings
from ayes.worker import run_worker
from tests.support.faulty_worker import GUARDS, die_after

log = structlog.get_logger()

TRICKLE_RECORDS = 20
SLICES_BEFORE_A_FAULT = 3
STEPS_IN_A_SHORT_TURN = 4
MOST_EVENTS_WAITING, CATCH_UP_SECONDS = 6, 3
STALL_SECONDS = 2.5  # offsets are committed once a second


def freeze_before(step, topic):
    """SIGSTOP, once, with a slice in hand that has outputs and facts. `step` is a method of Writer."""
    original = getattr(Writer, step)

    async def frozen(self, *arguments):
        changes = arguments[0]
        if self._topic.value == topic and changes.outputs and changes.facts:
            setattr(Writer, step, original)
            os.kill(os.getpid(), signal.SIGSTOP)
        return await original(self, *arguments)

    setattr(Writer, step, frozen)


def trickle_recovery():
    """Makes the first recovery as long as that of a large changelog, until a rebalance interrupts it."""
    usual = lane.POLL_RECORDS, lane._STEP_RECORDS, Consumer._poll, Consumer.revoked, Store._recover
    poll, revoked, recover = usual[2:]
    recovered = 0

    async def slow_poll(self, source):
        if source is self.changelogs and not self.app.ownership.settled:
            await asyncio.sleep(min(0.01 * recovered, 1))
        return await poll(self, source)

    def counted_recover(self, piece):
        nonlocal recovered
        recover(self, piece)
        self.shards.get(piece.tp.partition)._db.flush()  # so that a kill leaves half a recovery on disk
        recovered += 1
        if recovered == SLICES_BEFORE_A_FAULT:
            log.info("Recovering slowly")

    async def noted_revoked(self, partitions):
        if recovered >= SLICES_BEFORE_A_FAULT:
            log.info("Recovery had ended" if self.app.ownership.settled else "Recovery was interrupted")
            install(*usual)
        await revoked(self, partitions)

    def install(*parts):
        lane.POLL_RECORDS, lane._STEP_RECORDS = parts[:2]
        Consumer._poll, Consumer.revoked, Store._recover = parts[2:]

    install(TRICKLE_RECORDS, TRICKLE_RECORDS, slow_poll, noted_revoked, counted_recover)


def slow_down(seconds):
    """Each comment holds the event loop this long, as on a machine that is short of CPU."""
    apply = ThreadProcessor.apply

    def slow_apply(self, *arguments):
        time.sleep(seconds)
        return apply(self, *arguments)

    ThreadProcessor.apply = slow_apply


class ShortPace(Pace):
    usual_until = 0

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._steps = itertools.count(1)

    def is_spent(self):
        if time.monotonic() < self.usual_until:
            return super().is_spent()
        return next(self._steps) % STEPS_IN_A_SHORT_TURN == 0


def shorten_turns():
    """Work on a small thread becomes a task, as that on a large one does.

    Not while tasks pile up, which they would for good where a commit is slow.
    """
    resume = scheduler.Scheduler.resume

    async def watched_resume(self):
        if sum(1 + len(task.queue) for task in self.tasks.values()) > MOST_EVENTS_WAITING:
            ShortPace.usual_until = time.monotonic() + CATCH_UP_SECONDS
        await resume(self)

    scheduler.Pace = partition.Pace = ShortPace
    scheduler.Scheduler.resume = watched_resume


def die_in_a_task():
    """Tasks stand still while slices go on and offsets are committed. Then SIGKILL."""
    die_at = None

    async def stall(self):
        nonlocal die_at
        await asyncio.sleep(0.01)
        if any(task.offset is not None for task in self.tasks.values()):
            die_at = die_at or time.monotonic() + STALL_SECONDS
        if die_at and time.monotonic() > die_at:
            os.kill(os.getpid(), signal.SIGKILL)

    shorten_turns()
    scheduler.Scheduler.resume = stall


def quit_late():
    """A worker that has stopped its partitions is still leaving the group when SIGTERM comes."""
    told, leave_group, leave = asyncio.Event(), GroupCoordinator._maybe_leave_group, Node.leave

    async def late_leave_group(self):
        await told.wait()
        await leave_group(self)

    async def noted_leave(self):
        told.set()
        await leave(self)

    GroupCoordinator._maybe_leave_group, Node.leave = late_leave_group, noted_leave


def stop_in_a_rebalance():
    """A fault of the topics is acted on only when a rebalance is waiting for a slice that came after it."""
    publishing, releasing = asyncio.Event(), asyncio.Event()
    publish, release = Writer.publish, Ownership.release

    async def noted_publish(self, changes, batches):
        if changes.outputs:
            publishing.set()
        await publish(self, changes, batches)

    async def noted_release(self):
        releasing.set()
        await release(self)

    async def late_watch(self):
        fault = await self._ownership.topic_monitor.first_fault()
        Writer.publish, Ownership.release = noted_publish, noted_release
        log.info("A fault is held back")
        await publishing.wait()
        self._app.consumer.rejoin("of an order")
        await releasing.wait()
        self._ownership.stop_all(fault)

    Node._watch = late_watch


ORDERS = {
    "stop-in-a-rebalance": stop_in_a_rebalance,
    "quit-late": quit_late,
    "shorten-turns": shorten_turns,
    "die-in-a-task": die_in_a_task,
    "slow-down": slow_down,
    "die-after": die_after,
    "freeze-before": freeze_before,
    "trickle-recovery": trickle_recovery,
    "without": lambda guard: GUARDS[guard](),
}


def work(settings, log_file, first_orders, line):
    """The process's whole life. Later orders come down `line`, and it ends when that is closed."""
    with log_file.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    for name in [name for name in os.environ if name.startswith("AYES_")]:
        del os.environ[name]
    for name, *arguments in first_orders:
        ORDERS[name](*arguments)
    threading.Thread(target=_obey, args=[line], daemon=True).start()
    run_worker(Settings(**settings))


def _obey(line):
    with suppress(EOFError):
        while True:
            name, *arguments = line.recv()
            ORDERS[name](*arguments)
            log.info("Order taken")
    os._exit(1)
