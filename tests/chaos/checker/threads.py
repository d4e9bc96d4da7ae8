"""Holds every published score and citation row against the thread as it stood at that revision."""

import json
from collections import defaultdict

from tests.chaos.checker.history import Thread
from tests.chaos.checker.log import Violation, compare


def check_threads(log, histories):
    published = defaultdict(lambda: defaultdict(list))  # by thread, then by source or None
    for record in log.topics["scores"]:
        published[record.key.decode()][None].append(record)
    for record in log.topics["citations"]:
        thread_id, source = json.loads(record.key)
        if record.value is not None:
            published[thread_id][source].append(record)
        elif not _was_deleted(histories.get(thread_id, ()), record.time_ms):
            yield Violation("tombstone", f"{record.place} buries a row of {thread_id}, which was live")
    for thread_id in sorted(published.keys() | histories.keys()):
        yield from _check_thread(Thread(thread_id), histories.get(thread_id, ()), published[thread_id])


def _was_deleted(history, time_ms):
    return any(event["type"] == "thread.deleted" and record.time_ms <= time_ms for record, event in history)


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
        thread.take(event, record)
        for source, output in unchecked.pop(thread.revision, {}).items():
            yield from compare("payload", output, thread.output(source))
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
    yield from compare("highest revision", newest, right)
    yield from compare("last record", records[-1], right)
    if len({record.partition for record in records}) > 1:
        yield Violation("last record", f"{newest.key} is on several partitions, so no record of it is last")
