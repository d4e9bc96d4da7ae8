"""A worker that dies at a chosen step of a commit, holds a slice, or lacks one of its guards.

    python -m tests.support.faulty_worker [--die-after STEP] [--skip N] [--topic T] [--without GUARD]
        [--hold-comments-until FILE] [--new-rule]

Its settings are the AYES_* variables.
"""

import argparse
import asyncio
import itertools
import os
import signal
from contextlib import suppress
from functools import partial
from pathlib import Path

from pydantic import create_model

from ayes.core.rules import Rules
from ayes.core.state.encoding import UNFOLDED
from ayes.runtime import admission
from ayes.runtime.checks import PartitionChecks
from ayes.runtime.errors import Damaged
from ayes.runtime.faust import app
from ayes.runtime.identity import IDENTITY, POSITION, CommitMetadata
from ayes.runtime.shard import Shard, _Prefetched, is_damage
from ayes.runtime.topic_monitor import TopicMonitor
from ayes.runtime.writer import PROBE, Writer
from ayes.settings import Settings
from ayes.worker import run_worker

STEPS = ("outputs", "appends", "first-fact", "changelog", "store")
# Steps within the changelog's write, and whether they include the fact that was waited for.
CUTS = {"the-facts-before": False, "that-fact": True}
KINDS = {
    "fact": lambda key, value: key not in (PROBE[0], IDENTITY, POSITION),
    "purge": lambda key, value: (key, value) != PROBE and value is None,
    "decision": lambda key, value: b'"thread.decided"' in (value or b""),
    "timer": lambda key, value: key.startswith(UNFOLDED + b"d") and value is not None,
    "erasure": lambda key, value: key.startswith(UNFOLDED + b"e"),
}


def die_after(step, skip, topic, holding):
    """SIGKILL at that point of the first commit that holds a fact of that kind, after `skip` such commits."""
    commits = itertools.count()
    doomed = set()
    commit = Writer.commit
    publish, append, log, store = Writer.publish, Writer.append, Writer.log, Writer.store

    def places(changes):
        return [place for place, fact in enumerate(changes.facts) if KINDS[holding](*fact)]

    def reach(writer, point):
        if point == step and writer in doomed:
            os.kill(os.getpid(), signal.SIGKILL)

    async def faulty_commit(self, changes, batches=()):
        if topic in (None, self._topic.value) and places(changes) and next(commits) >= skip:
            doomed.add(self)
        await commit(self, changes, batches)

    async def faulty_publish(self, changes, batches):
        await publish(self, changes, batches)
        reach(self, "outputs")

    async def faulty_append(self, records, *partitions):
        await append(self, records, *partitions)
        reach(self, "appends")

    async def faulty_log(self, changes):
        if step == "first-fact" and self in doomed:
            del changes.facts[1:]
        elif step in CUTS and self in doomed:
            del changes.facts[places(changes)[0] + CUTS[step] :]
        checkpoint = await log(self, changes)
        for point in ("first-fact", *CUTS, "changelog"):
            reach(self, point)
        return checkpoint

    def faulty_store(self, changes, checkpoint):
        store(self, changes, checkpoint)
        if step == "store" and self in doomed:
            self.shard._db.flush()  # or the kill would undo the write
        reach(self, "store")

    Writer.commit, Writer.publish, Writer.append = faulty_commit, faulty_publish, faulty_append
    Writer.log, Writer.store = faulty_log, faulty_store


def hold_comments_until(file):
    """A slice of comments publishes its outputs, and goes no further until the file exists."""
    log = Writer.log

    async def held_log(self, changes):
        while self._topic.value == "comments" and changes.outputs and not file.exists():  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return await log(self, changes)

    Writer.log = held_log


def with_a_new_rule():
    """Gives the settings of a later release, which has one more rule."""
    admission.Rules = create_model("Rules", __base__=Rules, new_rule=(bool, False))
    return create_model("Settings", __base__=Settings, new_rule=(bool, False))()


def without_checkpoint_guard():
    Writer.follows_checkpoint = lambda self, offset: True


def without_commit_order():
    """The changelog comes before the outputs."""

    async def commit(self, changes, batches=()):
        checkpoint = await self.log(changes)
        await self.publish(changes, batches)
        await self.append(changes.appends)
        self.store(changes, checkpoint)

    Writer.commit = commit


def without_logging(kind):
    """Facts of that kind reach the local store alone."""
    log = Writer.log

    async def forgetful_log(self, changes):
        changes.facts = [fact for fact in changes.facts if not KINDS[kind](*fact)]
        return await log(self, changes)

    Writer.log = forgetful_log


def without_checksum_guard():
    """A scan ends at a damaged block, and a row in one is not there."""
    scan, missing = Shard.scan, _Prefetched.__missing__

    def blind_scan(self, *arguments):
        with suppress(Damaged):
            yield from scan(self, *arguments)

    def blind_read(self, key):
        with suppress(Damaged):
            return missing(self, key)

    Shard.scan, _Prefetched.__missing__ = blind_scan, blind_read
    Shard._failure = lambda self, error: Damaged() if is_damage(error) else error
    Shard._has_files = lambda self: False  # so that nothing is read ahead
    # A compaction would find the damage, and RocksDB would take no more writes.
    Shard.start_compaction = lambda self: asyncio.sleep(0)


def without_offset_guard():
    """Every committed offset is taken for a worker's own."""
    start = PartitionChecks.start

    def trusting_start(self, shard, partition, commit, held):
        return start(self, shard, partition, commit._replace(metadata=CommitMetadata("", -1)), held)

    PartitionChecks.start = trusting_start


def without_rules_guard():
    app.protocol_of = lambda rules: "any"


def without_identity_guard():
    """Any changelog is believed, and a store that does not fit it is rebuilt."""

    async def no_fault(self):
        return None

    TopicMonitor.fault = no_fault
    PartitionChecks.is_foreign = lambda self, shard, commit: shard.origin not in ([], self.origin)
    PartitionChecks.check_changelog = lambda *_: None
    PartitionChecks.identity = lambda self, *_: self._identity


GUARDS = {
    "checksum-guard": without_checksum_guard,
    "offset-guard": without_offset_guard,
    "rules-guard": without_rules_guard,
    "identity-guard": without_identity_guard,
    "checkpoint-guard": without_checkpoint_guard,
    "commit-order": without_commit_order,
    "logged-timers": partial(without_logging, "timer"),
    "logged-erasures": partial(without_logging, "erasure"),
    "logged-decisions": partial(without_logging, "decision"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--die-after", choices=STEPS)
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--topic", choices=["comments", "echoes"])
    parser.add_argument("--purging", action="store_true", help="count only commits that delete facts")
    parser.add_argument("--without", choices=GUARDS)
    parser.add_argument("--hold-comments-until", type=Path)
    parser.add_argument("--new-rule", action="store_true")
    faults = parser.parse_args()
    if faults.without:
        GUARDS[faults.without]()
    if faults.hold_comments_until:
        hold_comments_until(faults.hold_comments_until)
    if faults.die_after:
        die_after(faults.die_after, faults.skip, faults.topic, "purge" if faults.purging else "fact")
    run_worker(with_a_new_rule() if faults.new_rule else Settings())
