"""Which faults a seed gets, and in what order."""

import random
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tests.chaos import accidents, brokers, faults, processes
from tests.support.faulty_worker import CUTS, STEPS


class Fault(NamedTuple):
    kind: str
    name: str
    apply: Callable


def _one(name, apply, **arguments):
    return Fault(name, name, partial(apply, **arguments))


def _kill(kind, step, topic, holding="fact", label=None):
    apply = partial(faults.kill_after, step=step, topic=topic, holding=holding)
    return Fault(f"kill -9 in {kind}", f"kill -9 after {step} ({label or topic})", apply)


def _freeze(name, step=None, topic=None):
    return Fault("SIGSTOP", f"SIGSTOP {name}", partial(faults.freeze, step=step, topic=topic))


COMMIT_KILLS = [
    *(_kill("a commit", step, "echoes") for step in STEPS),
    *(_kill("a commit", step, "comments") for step in STEPS if step != "appends"),
    _kill("a commit", "first-fact", "echoes", "purge", "a purge"),
]
VOTE_KILLS = [
    *(
        _kill("a vote", step, "comments", holding, f"a {holding}")
        for step in ("outputs", *CUTS, "changelog", "store")
        for holding in ("decision", "timer")
    ),
    Fault("kill -9 in a vote", "kill -9 in a task", partial(faults.kill_by_order, order=("die-in-a-task",))),
]
ERASURE_KILLS = [_kill("an erasure", step, "comments", "erasure", "an erasure") for step in STEPS]
FREEZES = [
    _freeze("at random"),
    _freeze("before outputs (comments)", "publish", "comments"),
    _freeze("before outputs (echoes)", "publish", "echoes"),
    _freeze("before the changelog (echoes)", "log", "echoes"),
]
RECOVERIES = [
    Fault("an interrupted recovery", f"{by} during a recovery", partial(faults.interrupt_recovery, by=by))
    for by in ("join", "leave", "kill", "SIGTERM")
]
WIPE = _one("kill -9 and a wiped folder", faults.kill, wipe=True)
COMPACTION = _one("compaction, then a recovery from nothing", faults.compact_and_recover)
KAFKA_KILLED = _one("every broker killed", faults.kill_broker)
NOT_IN_A_SHORT_RUN = [
    _one("kill -9 at random", faults.kill),
    _one("SIGTERM, then a join", faults.leave_and_join),
    _one("every broker away for two minutes", faults.broker_away),
    _one("kill -9 of one of --processes", processes.supervise, kill="a process"),
    _one("kill -9 of the supervisor of --processes", processes.supervise, kill="the supervisor"),
]

LOST_BROKERS = [
    _one(f"{role} {how}", brokers.lose, is_controller=role == "the controller", frozen=how == "frozen")
    for role in ("the controller", "a leader")
    for how in ("killed", "frozen")
]
CUT_OFFS = [
    _one("a worker cut off from one broker", brokers.cut_off, brokers=1),
    _one("a worker cut off from two brokers", brokers.cut_off, brokers=2),
]
FULL_DISK = _one("a full disk", accidents.fill_disk)
# By the guard that each one tries.
GUARDED = {
    "checksum-guard": _one("flipped bytes", accidents.flip_bytes),
    "offset-guard": _one("offsets reset", accidents.reset_offsets),
    "rules-guard": _one("a worker with other rules", accidents.bring_other_rules),
    "identity-guard": _one("the threads' changelog made anew", accidents.recreate, topic="threads-changelog"),
}
FLIP, RESET, OTHER_RULES, NEW_CHANGELOG = GUARDED.values()
REPAIRS = [
    NEW_CHANGELOG,
    _one("the gates' changelog made anew", accidents.recreate, topic="gates-changelog"),
    _one("the scores deleted", accidents.delete_scores),
    _one("partitions added", accidents.add_partitions),
]

# A short run has one fault of each group.
GROUPS = [COMMIT_KILLS, VOTE_KILLS, ERASURE_KILLS, FREEZES, RECOVERIES, [WIPE], [COMPACTION], [KAFKA_KILLED]]
WIDE_GROUPS = [
    COMMIT_KILLS,
    VOTE_KILLS + ERASURE_KILLS,
    [*FREEZES, WIPE],
    [*RECOVERIES, COMPACTION],
    [*LOST_BROKERS, KAFKA_KILLED],
    [*CUT_OFFS, OTHER_RULES],
    [FULL_DISK, FLIP, RESET],
    REPAIRS,
]


def plan(seed, short=False, wide=False, only=(), without=None):
    """Short runs go round each group with the seed, so a range of seeds has its faults equally often."""
    groups = WIDE_GROUPS if wide else GROUPS
    chosen = [*(fault for group in groups for fault in group), *NOT_IN_A_SHORT_RUN]
    if only:
        chosen = [fault for fault in chosen if any(text in fault.name for text in only)]
    elif without in GUARDED:
        chosen = [fault for fault in chosen if fault is GUARDED[without]]
    elif short:
        chosen = [group[seed % len(group)] for group in groups]
    return random.Random(f"{seed}/plan").sample(chosen, len(chosen))
