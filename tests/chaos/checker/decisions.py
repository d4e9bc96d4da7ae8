"""Holds the decisions topic against what each thread's records bring about."""

import json

from tests.chaos.checker.log import Violation, compare


def check_decisions(log, threads):
    decided, changed = {}, {}  # the first record of each thread, and of each id
    for record in log.topics["decisions"]:
        event = json.loads(record.value)
        if event["type"] == "thread.decided":
            rule, first = "one decision", decided.setdefault(record.key.decode(), record)
        else:
            rule, first = "change", changed.setdefault(event["id"], record)
        if (first.key, first.value) != (record.key, record.value):
            yield Violation(rule, f"{event['thread_id']}: {record.place} is no repeat of {first.place}")

    decisions = {thread.id: thread.decision for thread in threads.values() if thread.decision}
    changes = {change["id"]: change for thread in threads.values() for change in thread.changes}
    yield from _match("decision", decided, decisions)
    yield from _match("change", changed, changes)

    ended_ms = max((record.time_ms for record in log.topics["comments"]), default=0)
    for thread in threads.values():
        if thread.is_due(ended_ms):
            yield Violation("deadline", f"{thread.id} is past its deadline, and no tick has ended it")


def _match(rule, published, owed):
    for name in sorted(published.keys() | owed.keys()):
        if name not in published:
            yield Violation(rule, f"{name} was never published: {owed[name]}")
        elif name not in owed:
            yield Violation(rule, f"{published[name].place}: nothing in the log brings about {name}")
        else:
            yield from compare(rule, published[name], owed[name])
