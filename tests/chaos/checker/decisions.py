"""Holds the decisions topic against what each thread's records bring about."""

import json

from tests.chaos.checker.comments import Comments
from tests.chaos.checker.history import COMMENT_EVENTS
from tests.chaos.checker.log import Violation, compare
from tests.chaos.checker.votes import Vote


def check_decisions(log, histories, threads):
    decided, changed = {}, {}  # the first record of each copy of a decision, and of each id
    for record in log.topics["decisions"]:
        event = json.loads(record.value)
        if event["type"] == "thread.decided":
            copy = record.key.decode(), event["number"], event["erased"]
            rule, first = "one decision", decided.setdefault(copy, record)
        else:
            rule, first = "change", changed.setdefault(event["id"], record)
        if (first.key, first.value) != (record.key, record.value):
            yield Violation(rule, f"{event['thread_id']}: {record.place} is no repeat of {first.place}")

    decisions = {
        (thread.id, copy["number"], copy["erased"]): copy
        for thread in threads.values()
        for copies in thread.votes()
        for copy in copies
    }
    changes = {change["id"]: change for thread in threads.values() for change in thread.changes}
    yield from _match("decision", decided, decisions)
    yield from _match("change", changed, changes)

    ended_ms = max((record.time_ms for record in log.topics["comments"]), default=0)
    for thread in threads.values():
        if thread.is_due(ended_ms):
            yield Violation("deadline", f"{thread.id} is past its end, and no tick has decided it")
        if thread.decisions and thread.deferred():
            yield Violation("deferred", f"{thread.id} is decided, and never took {thread.deferred()}")
        if thread.end:
            yield from _recount(thread, histories[thread.id])


def _recount(thread, history):
    """Goes by the times at which events were first logged, and not by the order in which they came home."""
    decision, comments, arrived = thread.votes()[0][0], Comments(), set()
    for record, event in history:
        if event["type"] in COMMENT_EVENTS and (record.logged_ms, record.revision) < thread.end:
            if record.revision < decision["revision"]:
                arrived.add(record.value)
            elif record.value not in arrived and record.logged_ms < record.time_ms:
                yield Violation(
                    "recount", f"{thread.id} was decided before {record.place}, which was in time"
                )
            comments.take(*comments.version_in(event))
        if record.revision in thread.emptied:  # in its place, since a refused edit ranks by what is there
            comments.take(*thread.emptied[record.revision])
    if decision["cause"] == "early" or thread.took_late_events:
        return
    counted, right = decision["vote"], Vote(thread.terms_then, comments.words(), False).summary()
    if any(counted[part] != right[part] for part in ("binding", "advisory", "stale", "unclear", "awaited")):
        yield Violation("recount", f"{thread.id} counted {counted}, and the events in time give {right}")


def _match(rule, published, owed):
    for name in sorted(published.keys() | owed.keys()):
        if name not in published:
            yield Violation(rule, f"{name} was never published: {owed[name]}")
        elif name not in owed:
            yield Violation(rule, f"{published[name].place}: nothing in the log brings about {name}")
        else:
            yield from compare(rule, published[name], owed[name])
