"""Which records are events, where each one counts, and what must have become of the others."""

import json
from collections import Counter, defaultdict

from aiokafka.partitioner import murmur2

from tests.chaos.checker.log import INPUTS, Violation
from tests.chaos.checker.votes import TERMS, are_good_terms

_COMMENT = {"thread_id", "comment_id", "author_id", "created_at"}
# By topic, the fields that each type needs. The first type is the default.
REQUIRED = {
    "comments": {
        "comment.posted": _COMMENT,
        "comment.edited": _COMMENT,
        "comment.deleted": {"thread_id", "comment_id"},
        "comment.refused": _COMMENT,
        "comment.ruled": {"thread_id", "comment_id", "stance", "updated_at", "by"},
        "comment.resumed": {"thread_id", "comment_id", "logged_at_ms"},
        "terms.refused": {"thread_id", "fields"},
        "thread.updated": {"thread_id"},
        "thread.closed": {"thread_id"},
        "thread.ticked": {"thread_id", "timer"},
        "thread.deleted": {"thread_id"},
        "thread.refresh": {"thread_id"},
        "author.deleted": {"author_id"},
        "author.erased": {"author_hash"},
    },
    "echoes": {
        "executor.echoed": {"gate_id", "executor_id"},
        "gate.opened": {"gate_id"},
        "gate.cancelled": {"gate_id"},
        "clock.started": {"gate_id", "round"},
        "clock.ticked": {"gate_id"},
    },
}
SUBJECT = {"comments": "thread_id", "echoes": "gate_id"}
STANCES = (None, "support", "oppose", "neutral", "block", "withdraw")
ID_BYTES = 256
_NOTICED = ("thread_id", "comment_id", "author_id", "stance", "weight", "group", "binding")


class Inputs:
    def __init__(self, log):
        self.at_home = {topic: defaultdict(list) for topic in INPUTS}  # by subject: (record, event)
        self.misplaced = []  # (record, event)
        self.bad = []
        self.erased = set()  # the authors who asked for it
        self.erasure_steps = []  # the records that workers appended for that: (record, event)
        for topic in INPUTS:
            for record in log.topics[topic]:
                self._sort(record, parse(record), log.partitions_for(record))
        # A step that names no thread is for all those on its partition.
        steps = [(record, step) for record, step in self.erasure_steps if "thread_id" not in step]
        for thread_id, history in self.at_home["comments"].items():
            homes = {count: home_of(thread_id, count) for count in {log.partitions_for(r) for r, _ in steps}}
            history += (s for s in steps if s[0].partition == homes[log.partitions_for(s[0])])
        for subjects in self.at_home.values():
            for history in subjects.values():
                history.sort(key=lambda entry: entry[0].revision)

    def _sort(self, record, event, partitions):
        if event is None:
            self.bad.append(record)
            if (event := notice_of(record)) is None:
                return
        if event["type"] == "author.deleted":
            self.erased.add(event["author_id"])
        elif event["type"] == "author.erased":
            self.erasure_steps.append((record, event))
        if (subject := event.get(SUBJECT[record.topic])) is None:
            return
        if record.partition == home_of(subject, partitions):
            self.at_home[record.topic][subject].append((record, event))
        else:
            self.misplaced.append((record, event))


def home_of(subject, partitions):
    return (murmur2(subject.encode()) & 0x7FFFFFFF) % partitions


def parse(record):
    """The record's event, or None if it is a bad one. An opening's terms are left to its gate."""
    try:
        event = json.loads(record.value or b"")
    except ValueError:
        return None
    if not isinstance(event, dict):
        return None
    types = REQUIRED[record.topic]
    kind = event.setdefault("type", next(iter(types)))
    is_good = (
        kind in types
        and types[kind] <= event.keys()
        and len(event.get(SUBJECT[record.topic], "").encode()) <= ID_BYTES
        and (kind != "author.deleted" or "thread_id" not in event)
        and (kind == "comment.ruled" or event.get("stance") in STANCES)
        and 0 <= (event.get("weight") or 0) <= 1000
        and (kind not in ("comment.edited", "thread.updated") or "version" in event or "updated_at" in event)
        and (kind != "thread.updated" or are_good_terms(event))
    )
    return event if is_good else None


def notice_of(record):
    """What a bad event tells its thread's vote, if anything. Knows only the faults that the load makes."""
    try:
        text = (record.value or b"").decode()
        event = json.loads(text if text.endswith("}") else text + "}")
    except ValueError:
        return None
    if record.topic != "comments" or not 0 < len(event.get("thread_id", "").encode()) <= ID_BYTES:
        return None
    if event.get("type") == "thread.updated":
        fields = TERMS & {name.replace("close_at", "closes_at") for name in event}
        return {"type": "terms.refused", "thread_id": event["thread_id"], "fields": sorted(fields)}
    if "body" not in event:
        return None
    event["stance"] = event.get("stance") if event.get("stance") in STANCES else "block"
    event["weight"] = event.get("weight") if event.get("weight", 1) >= 0 else None
    notice = {"type": "comment.refused", "edited": event.get("type") == "comment.edited"}
    return notice | {name: event.get(name) for name in _NOTICED} | {"created_at": event["created_at"]}


def _gist(record, event):
    """What forwarding must keep. A worker has its own way of writing a notice."""
    if record.topic != "comments":
        return record.value
    if event["type"].endswith(".refused"):
        return record.first_logged_ms, *(
            str(event.get(name)) for name in ("edited", "fields", "comment_id", "author_id")
        )
    return record.first_logged_ms, record.value


def check_forwarding(inputs):
    arrived = Counter(
        _gist(record, event)
        for subjects in inputs.at_home.values()
        for history in subjects.values()
        for record, event in history
    )
    for record, event in inputs.misplaced:
        arrived[gist := _gist(record, event)] -= 1
        if arrived[gist] < 0:
            yield Violation("forwarding", f"{record.place} never reached its own partition")


def check_dead_letters(log, bad):
    owed = {record.place: record for record in bad}
    delivered = set()
    for letter in log.topics["dead-letters"]:
        topic, partition, offset = (
            letter.headers[name].decode() for name in ("topic", "partition", "offset")
        )
        place = f"{topic.removeprefix(log.prefix)}/{partition}@{offset}"
        delivered.add(place)
        if place not in owed:
            yield Violation("dead letter", f"{place} is no bad event, but was refused: {letter.headers}")
        elif (letter.key, letter.value) != (owed[place].key, owed[place].value):
            yield Violation("dead letter", f"{letter.place} does not have the bytes of {place}")
        elif not letter.headers.get("reason"):
            yield Violation("dead letter", f"{letter.place} gives no reason")
    for place in sorted(owed.keys() - delivered):
        yield Violation("dead letter", f"{place} is bad, and has none")


def check_aborted(log):
    """Forwarding would make an aborted event a committed one, which the recomputation would then accept."""
    aborted = {record.value: record for record in log.aborted}
    for topic in (*INPUTS, "dead-letters"):
        for record in log.topics[topic]:
            if source := aborted.get(record.value):
                yield Violation("aborted", f"{source.place} was aborted, and turned up at {record.place}")
