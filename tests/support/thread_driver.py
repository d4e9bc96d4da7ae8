"""A thread processor over memory rows, fed through real serialisation."""

from itertools import groupby

import orjson

from ayes.core.rules import Rules
from ayes.core.state.encoding import UNFOLDED, split_prefixed
from ayes.core.state.job import NotReady, PartlyRefused
from ayes.core.state.rows import MemoryRows
from ayes.core.threads.processor import THREADS, ThreadProcessor
from ayes_schemas import Topic


class ThreadDriver:
    """`interrupt` says whether to commit between two steps of long work, as the runtime may."""

    def __init__(self, rules=None, interrupt=lambda: False, rows=None):
        self.rows = rows or MemoryRows()
        self.processor = ThreadProcessor(self.rows, rules or Rules())
        self.queries = self.processor.queries
        self.interrupt = interrupt
        self.outputs = []  # scores and citation rows
        self.decisions = []
        self.changelog = []
        self.appended = []  # to the input, and not yet read
        self.offset = 0
        self.now_ms = 0

    def feed(self, *events):
        """One slice. Gives the scores and citation rows that it published."""
        start = len(self.outputs)
        for event in events:
            self.apply(event)
        self.commit()
        return self.outputs[start:]

    def settle(self):
        """Reads what it has appended, until nothing more comes."""
        while self.appended:
            events, self.appended = self.appended, []
            self.feed(*events)

    def ask(self, query, *arguments):
        """As the runtime does, building what the query needs."""
        try:
            return query(*arguments)
        except NotReady as missing:
            self._finish(missing.steps)
        self.commit()
        return query(*arguments)

    def apply(self, event):
        self.offset += 1
        prepared, _ = self.processor.prepare(THREADS.decode(orjson.dumps(event)))
        try:
            self._finish(self.processor.apply(prepared, self.offset - 1, self.now_ms))
        except PartlyRefused as fault:
            self._finish(fault.steps)
            raise

    def ticks(self, now_ms):
        """Moves the clock, and gives the records that the timers would append."""
        self.now_ms = now_ms
        return [orjson.loads(value) for _, value in self.processor.tick(now_ms).records]

    def recover(self, changelog):
        """Takes in what compaction leaves of these changelog writes."""
        compacted = dict(changelog)
        self.rows.write({key: value for key, value in compacted.items() if key.startswith(UNFOLDED)})
        facts = sorted(
            (key, value) for key, value in compacted.items() if value and not key.startswith(UNFOLDED)
        )
        for thread_id, group in groupby(facts, lambda fact: split_prefixed(fact[0])[0]):
            self._finish(self.processor.restore(thread_id, group))
        self.commit()

    def score(self, thread_id="t"):
        return self.queries.score(thread_id)

    def voices(self, thread_id="t", field="stance"):
        return {voice["author_id"]: voice[field] for voice in self.queries.voices(thread_id)}

    def _finish(self, steps):
        for _ in steps or ():
            if self.interrupt():
                self.commit()

    def commit(self):
        changes = self.processor.drain()
        for topic, records in changes.outputs.items():
            kept = self.decisions if topic is Topic.DECISIONS else self.outputs
            kept += [orjson.loads(value) for _, value in records]
        self.appended += [orjson.loads(value) for _, value in changes.broadcasts + changes.appends]
        self.store(changes)

    def store(self, changes):
        self.changelog += changes.facts
        self.rows.write(changes.rows)


class Crash(Exception):
    pass


class Mortal(ThreadDriver):
    """It may die with its outputs delivered, and any first part of its facts."""

    def __init__(self, rng, kafka, disk):
        super().__init__(interrupt=lambda: rng.random() < 0.1, rows=disk)
        self.outputs, self.decisions, self.changelog = kafka.outputs, kafka.decisions, kafka.changelog
        self.appended, self.rng = kafka.appended, rng

    def store(self, changes):
        if changes.facts and self.rng.random() < 0.25:
            self.changelog += changes.facts[: self.rng.randint(0, len(changes.facts))]
            raise Crash
        super().store(changes)


def in_slices(rng, events):
    while events:
        size = rng.choice([1, 2, 7, 50])
        yield events[:size]
        events = events[size:]
