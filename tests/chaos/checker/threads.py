"""Holds every published score and citation row against the thread as it stood at that revision."""

import json
import math
from collections import defaultdict
from datetime import datetime

from tests.chaos.checker.log import Violation
from tests.chaos.checker.scoring import comment_of, row_of, score_of


class Thread:
    def __init__(self, thread_id):
        self.id = thread_id
        self.revision = None
        self.deleted = False
        self._ranks = {}
        self._live = {}

    def take(self, event, offset):
        if self.deleted or event["type"] == "thread.refresh":
            return
        if event["type"] == "thread.deleted":
            self.revision, self.deleted, self._live = offset, True, {}
        elif (rank := _rank(event)) > self._ranks.get(comment_id := event["comment_id"], ()):
            self.revision, self._ranks[comment_id] = offset, rank
            self._live[comment_id] = None if event["type"] == "comment.deleted" else comment_of(event)

    def sources(self):
        return {source for comment in filter(None, self._live.values()) for source in comment.sources}

    def output(self, source):
        """That source's row or, given None, the score."""
        comments = sorted(filter(None, self._live.values()))
        fields = score_of(comments, self.deleted) if source is None else row_of(comments, source)
        return fields | {"thread_id": self.id, "revision": self.revision}


def _rank(event):
    if event["type"] == "comment.deleted":
        return event.get("version", math.inf), True
    changed_at = datetime.fromisoformat(event.get("updated_at", event["created_at"]))
    return event.get("version", 0), False, changed_at, event["type"] == "comment.edited"


def check_threads(log, histories):
    published = defaultdict(lambda: defaultdict(list))  # by thread, then by source or None
    for record in log.topics["scores"]:
        published[record.key.decode()][None].append(record)
    for record in log.topics["citations"]:
        thread_id, source = json.loads(record.key)
        published[thread_id][source].append(record)
    for thread_id in sorted(published.keys() | histories.keys()):
        yield from _check_thread(Thread(thread_id), histories.get(thread_id, ()), published[thread_id])


def _check_thread(thread, history, published):
    unchecked = defaultdict(dict)  # by revision, then by source or None: the first such record
    highest = {}
    for source, records in published.items():
        for record in records:
            revision = json.loads(record.value)["revision"]
            first = unchecked[revision].setdefault(source, record)
            highest[source] = max(revision, highest.get(source, revision))
            if first.value != record.value:
                yield Violation("one payload", f"{first.place} and {record.place} differ at one revision")
    newest = {source: unchecked[revision][source] for source, revision in highest.items()}

    for record, event in history:
        thread.take(event, record.offset)
        for source, output in unchecked.pop(thread.revision, {}).items():
            yield from _compare("payload", output, thread.output(source))
    for revision, outputs in unchecked.items():
        for output in outputs.values():
            yield Violation("payload", f"{output.place}: nothing changed {thread.id} at offset {revision}")

    if thread.revision is not None:
        for source in {None, *thread.sources(), *published}:
            yield from _check_final(thread, source, newest.get(source), published.get(source))


def _check_final(thread, source, newest, records):
    right = thread.output(source)
    if source is not None:
        del right["revision"]  # a row keeps the one at which it was last published
    if newest is None:
        yield Violation("highest revision", f"{thread.id}: {source or 'its score'} was never published")
        return
    yield from _compare("highest revision", newest, right)
    yield from _compare("last record", records[-1], right)
    if len({record.partition for record in records}) > 1:
        yield Violation("last record", f"{newest.key} is on several partitions, so no record of it is last")


def _compare(rule, record, right):
    payload = json.loads(record.value)
    wrong = [
        f"{name} is {payload.get(name)}, not {value}"
        for name, value in right.items()
        if payload.get(name, ...) != value
    ]
    if wrong:
        yield Violation(rule, f"{record.place} {record.key.decode()}: {'; '.join(wrong)}")
