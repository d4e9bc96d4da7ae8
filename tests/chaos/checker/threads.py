"""Holds every published score and citation row against the thread as it stood at that revision."""

import json
from collections import defaultdict

from tests.chaos.checker.history import Thread
from tests.chaos.checker.inputs import home_of
from tests.chaos.checker.log import Violation, compare


def check_threads(log, histories):
    published = defaultdict(lambda: defaultdict(list))  # by thread, then by source or None
    last = defaultdict(lambda: defaultdict(dict))  # the same, then by partition. No tombstones.
    for record in log.deleted_scores:
        if record.value is not None:
            published[record.key.decode()][None].append(record)
    for record in (*log.topics["scores"], *log.topics["citations"]):
        thread_id, source = (
            (record.key.decode(), None) if record.topic == "scores" else json.loads(record.key)
        )
        if record.value is not None:
            published[thread_id][source].append(record)
            last[thread_id][source][record.partition] = record
        elif log.growth and record.partition != home_of(thread_id, log.partitions):
            last[thread_id][source].pop(record.partition, None)  # The thread has moved.
        elif source is None or not _was_deleted(histories.get(thread_id, ()), record.time_ms):
            yield Violation("tombstone", f"{record.place} buries a row of {thread_id}, which was live")
    for thread_id in sorted(published.keys() | histories.keys()):
        history = histories.get(thread_id, ())
        yield from _check_thread(Thread(thread_id), history, published[thread_id], last[thread_id])


def _was_deleted(history, time_ms):
    return any(event["type"] == "thread.deleted" and record.time_ms <= time_ms for record, event in history)


def _check_thread(thread, history, published, last):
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
        thread.take(event, record)
        for source, output in unchecked.pop(thread.revision, {}).items():
            yield from compare("payload", output, thread.output(source))
    for revision, outputs in unchecked.items():
        for output in outputs.values():
            yield Violation("payload", f"{output.place}: nothing changed {thread.id} at offset {revision}")

    if thread.is_known():
        for source in {None, *thread.sources(), *published}:
            yield from _check_final(thread, source, newest.get(source), [*last[source].values()])


def _check_final(thread, source, newest, last):
    right = thread.output(source)
    if source is not None:
        del right["revision"]  # a row keeps the one at which it was last published
    if newest is None:
        yield Violation("highest revision", f"{thread.id}: {source or 'its score'} was never published")
        return
    yield from compare("highest revision", newest, right)
    for record in last:
        yield from compare("last record", record, right)
    if len(last) > 1:
        yield Violation("last record", f"{newest.key} is on several partitions, so no record of it is last")
    if not last and not (source and thread.deleted):
        yield Violation("last record", f"{newest.key} has gone from its topic, and was not published again")
