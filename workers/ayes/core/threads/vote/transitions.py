"""Takes a vote from state to state, as this package's first page shows.

An event may store several facts, and a crash may keep only the first few. The event is then read again, at
the thread's own revision, and each function here finishes what is left of its work. Nothing is changed before
the last of an event's long steps, since a score may be published between any two.
"""

from typing import Any

from ayes.core.state.job import PartlyRefused, Steps
from ayes.core.threads import layout
from ayes.core.threads.effects import Effects
from ayes.core.threads.layout import (
    Entry,
    Terms,
)
from ayes.core.threads.record import archive
from ayes.core.threads.thread import Thread
from ayes.core.threads.vote import decision, terms, timers
from ayes.core.threads.vote.deferral import resume_deferred
from ayes.core.threads.vote.storing import adopt, log_update, set_own_terms, store_decision, take_own
from ayes.core.threads.vote.terms import LABELS, Update
from ayes_schemas import BadEvent, ThreadClosed, limits
from ayes_schemas.terms import ThreadTicked
from ayes_schemas.votes import Ending

_DECISIVE = {"rule", "voters", "binding_groups", "opens_at", "closes_at"}
_NOT_RECORDED = LABELS | {"hold", "work_in_progress"}


def on_update(effects: Effects, thread: Thread, update: Update, offset: int, now_ms: int) -> Steps:
    """Takes a thread.updated. Raises BadEvent if it is too late, and PartlyRefused for a conflict."""
    space, present, vote = thread.space, thread.terms, thread.vote
    update = terms.with_draft_since(present, update, _now_us(thread, now_ms))
    changed = terms.fields_changed(space, present, terms.fields_won(present, update))
    if latest := thread.decision(thread.head.decisions):
        _check_after_a_decision(thread, update, changed, latest, now_ms)
    is_late = vote is not None and timers.is_late(present, now_ms)
    awaits_terms = vote and (present.refused is not None or vote.lacks_list) and not present.closed
    if is_late and not awaits_terms and (too_late := [name for name in changed if name not in LABELS]):
        if not update.routine or "opens_at" in too_late:
            raise BadEvent("conflict", f"{', '.join(too_late)}: the vote had ended when this was logged")
        labels = {name: value for name, value in update.fields.items() if name in LABELS}
        update, changed = update._replace(fields=labels), []
    clashing = terms.conflicts(space, present, update)
    steps = _take_update(effects, thread, update, changed, [] if is_late else clashing, offset, now_ms)
    if clashing:
        reason = "another update with the same version and updated_at has another value. Raise the version."
        raise PartlyRefused("conflict", f"{', '.join(clashing)}: {reason}", steps)
    return steps


def _check_after_a_decision(
    thread: Thread, update: Update, changed: list[str], latest: dict[str, Any], now_ms: int
) -> None:
    """Raises BadEvent if an update would change a decided vote, and does not start the next."""
    number = thread.head.decisions
    opens_at = update.fields["opens_at"] if "opens_at" in changed else thread.terms.opens_at
    if decision.opens_after(opens_at, latest):
        if number == limits.VOTES_PER_THREAD:
            raise BadEvent("conflict", f"opens_at: a thread may have at most {number:,} votes")
        closes_at, is_held = thread.terms.closes_at, update.fields.get("hold", thread.terms.hold)
        inherits = thread.head.decided and "closes_at" not in update.fields and not is_held
        if inherits and closes_at and (opens_at or 0) <= closes_at < now_ms * 1000:
            raise BadEvent(
                "conflict", "closes_at: the last vote's deadline has passed. Give the next its own."
            )
    elif not (update.routine and thread.head.decided) and (names := sorted(_DECISIVE.intersection(changed))):
        advice = "To vote again, send an opens_at that is later than that vote's, with the new terms."
        raise BadEvent("conflict", f"{', '.join(names)}: vote {number} is decided. {advice}")


def _now_us(thread: Thread, now_ms: int) -> int:
    """Gives the broker's time or, while earlier events are imported, the time that they have reached."""
    if now_ms and not thread.terms.hold:
        return now_ms * 1000
    return layout.time_in(thread.head.timeline[-1]) + 1 if thread.head.timeline else 0


def _take_update(
    effects: Effects,
    thread: Thread,
    update: Update,
    changed: list[str],
    clashing: list[str],
    offset: int,
    now_ms: int,
) -> Steps:
    before, is_repeat, was_decided = thread.terms, offset == thread.head.revision, thread.head.decided
    if won := terms.fields_won(before, update):
        is_timed_anew = not thread.vote or not {"opens_at", "closes_at", "hold"}.isdisjoint(changed)
        yield from adopt(effects, thread, update, offset, now_ms if is_timed_anew else before.timed_at_ms)
    if recorded := {name: won[name] for name in changed if name not in _NOT_RECORDED}:
        version, time_us = terms.stamp_in(update.rank)
        # The winner of a tie gets a later time, so that it wins again when the record is read.
        updates = [[version, time_us + bool(clashing) * thread.head.changes, recorded]]
        archive.keep_change(
            effects, thread, archive.new_entry(thread, offset, updates, update.by, update.reason)
        )
    if was_decided and not thread.head.decided:
        take_own(effects, thread, terms.fresh_start(thread.id, offset), offset)
    # This fact goes first: once the update's own is stored, the conflict can no longer be seen.
    if refused := [name for name in clashing if name not in LABELS and thread.vote]:
        set_own_terms(effects, thread, offset, refused=refused)
    if won:
        log_update(effects, thread, update.rank, before)
    is_taken = won or (is_repeat and update.rank in before.owners)
    if is_taken and before.refused is not None and not refused and _makes_good(update, thread.terms, offset):
        set_own_terms(effects, thread, offset, refused=None)
    if thread.terms is not before:
        effects.announce(thread, quietly=is_repeat)
        resume_deferred(effects, thread)
    settle(effects, thread, before, offset, now_ms)


def _makes_good(update: Update, present: Terms, offset: int) -> bool:
    """Says whether an update stands in for a refused one. A connector's routine update does not."""
    if terms.stamp_in(terms.owner_of(present, "refused") or "")[0] == offset:
        return False  # It is the update that was refused.
    sets_the_same = not update.fields.keys().isdisjoint(present.refused or _DECISIVE)
    return not update.routine and (terms.stamp_in(update.rank)[0] > 0 or sets_the_same)


def on_refused_update(effects: Effects, thread: Thread, fields: list[str], offset: int, now_ms: int) -> None:
    """Holds an open vote, since the update may have moved its deadline or changed its voters."""
    before, is_repeat = thread.terms, offset == thread.head.revision
    if thread.vote and not timers.is_late(before, now_ms) and not (fields and LABELS.issuperset(fields)):
        set_own_terms(effects, thread, offset, refused=sorted({*fields, *(before.refused or ())} - LABELS))
        effects.announce(thread, quietly=is_repeat)
        settle(effects, thread, before, offset, now_ms)


def on_held(effects: Effects, thread: Thread, offset: int, now_ms: int) -> None:
    """Puts a vote on hold, whatever its terms say, until an update with a higher stamp lifts that."""
    before = thread.terms
    if thread.head.decided:
        return
    if not before.hold:
        take_own(effects, thread, terms.overriding(before, thread.id, "hold", True), offset)
    if before.closed:
        set_own_terms(effects, thread, offset, closed=None)
    resume_deferred(effects, thread)
    settle(effects, thread, before, offset, now_ms)


def on_close(effects: Effects, thread: Thread, event: ThreadClosed, offset: int, now_ms: int) -> Steps | None:
    """Ends the vote. It is decided once every partition has been read up to this moment."""
    before, head, cancelled = thread.terms, thread.head, bool(event.cancelled)
    number = head.decisions + (not head.decided) if event.number is None else event.number
    if 0 < number <= head.decisions:
        return None
    if not before.rule:
        raise BadEvent("conflict", "thread_id: the thread has no rule, and so no vote to close")
    if not thread.vote or number != head.decisions + 1:
        raise BadEvent("conflict", f"number: vote {number} has not been opened")
    closing = archive.new_entry(thread, offset, [], event.by, event.reason)
    # No other partition is awaited with no broker, or by a record. No voice can change a cancellation.
    if not now_ms or event.cause or (cancelled and not timers.is_late(before, now_ms)):
        closing = archive.renamed(closing, effects.shown_at(offset))
        steps = _decide(effects, thread, offset, event.cause or "closed", cancelled, closing)
        if event.result not in (None, result := decision.result_of(thread.vote, cancelled)):
            reason = f"result: the record says {event.result}, but its events give {result}"
            raise PartlyRefused("conflict", reason, steps)
        return steps
    if not before.closed:
        entry = archive.keep_change(effects, thread, closing) if event.by or event.reason else 0
        set_own_terms(effects, thread, offset, closed=[now_ms, cancelled, entry])
    settle(effects, thread, before, offset, now_ms)
    return None


def on_tick(effects: Effects, thread: Thread, tick: ThreadTicked, offset: int, now_ms: int) -> Steps | None:
    """Decides the vote, if the timer that rang is still its own."""
    vote, rung = thread.vote, effects.timers.key_behind(tick)
    if vote and offset >= thread.head.revision:
        settle(effects, thread, thread.terms, offset, now_ms)  # A stored vote may not know its state yet.
    present = thread.terms
    own = effects.timers.key_of(thread.id, present) if vote else None
    if not vote or rung != own:
        effects.timers.replace(rung, own, effects.changes)
    elif offset <= thread.head.revision or now_ms < (timers.due_ms(present) or 0):
        effects.timers.timers.snooze(rung, now_ms)  # The broker's clock is behind this worker's.
    else:
        deadline, since = timers.deadline_ms(present), present.state[1] if present.state else None
        deadline_came_first = since is None or (deadline is not None and since > deadline)
        if deadline_came_first and not vote.is_in_doubt(vote.unmet()):
            return _decide(effects, thread, offset, "deadline")
        if present.closed:
            closing = archive.entry_at(thread, layout.change_key(present.closed[2]))
            return _decide(effects, thread, offset, "closed", present.closed[1], closing)
        return _decide(effects, thread, offset, "early")
    return None


def settle(effects: Effects, thread: Thread, before: Terms, offset: int, now_ms: int) -> None:
    """Stores the state that an event has left the vote in, and gives the vote that state's timer."""
    state = thread.vote.state() if thread.vote else "open"
    if not thread.head.decided and state != (thread.terms.state or ["open"])[0]:
        set_own_terms(effects, thread, offset, state=None if state == "open" else [state, now_ms])
        if state == "waiting":
            resume_deferred(effects, thread)
    if not thread.head.decided and (thread.terms is not before or thread.terms.offset == offset):
        old, new = (effects.timers.key_of(thread.id, each) for each in (before, thread.terms))
        effects.timers.replace(old, new, effects.changes)


def _decide(
    effects: Effects,
    thread: Thread,
    offset: int,
    cause: Ending,
    cancelled: bool = False,
    closing: Entry | None = None,
) -> Steps:
    assert thread.vote, "only an open vote is decided"
    roll_call, timer = decision.RollCall(thread, thread.vote), effects.timers.key_of(thread.id, thread.terms)
    yield from roll_call.steps()
    archive.keep_terms(effects, thread, offset)
    decided = decision.decided(roll_call, offset, cause, decision.result_of(thread.vote, cancelled), closing)
    erased = set(map(bytes.fromhex, thread.terms.erasing or ()))
    store_decision(effects, thread, decision.without(decided, erased), offset)
    effects.timers.replace(timer, None, effects.changes)
    effects.changes.counts["decisions", decided["result"], cause] += 1
    resume_deferred(effects, thread)
