"""Outputs are a pure function of the log, however it is sliced and wherever workers die or freeze."""

import copy
import json
from collections import Counter
from itertools import groupby
from random import Random

import pytest

from ayes.core.gate import lists, store
from ayes.core.gate.processor import GateProcessor
from ayes.core.rules import Rules
from ayes.core.state import timers
from ayes.core.state.encoding import length_prefixed, split_prefixed
from ayes.core.state.rows import MemoryRows
from ayes_schemas import BadEvent, Topic
from ayes_schemas.decoding import decode_echo
from tests.support.gates import messy_event


class Kafka:
    def __init__(self):
        self.now, self.committed = 0, 0
        self.log, self.outputs, self.changelog = [], [], []

    def append(self, value):
        self.log.append((value, self.now))

    def compact(self):
        last = {row[0]: index for index, row in enumerate(self.changelog) if row}
        self.changelog = [row if row and last[row[0]] == n else None for n, row in enumerate(self.changelog)]


class Disk(MemoryRows):
    checkpoint = 0


class Worker:
    """The runtime's commit order. `steps` yields wherever a process could stop."""

    def __init__(self, kafka, disk, rules, random):
        self.kafka, self.disk, self.rules, self.random = kafka, disk, rules, random
        self.processor, self.position = None, kafka.committed
        self.steps = self._run()

    def is_idle(self):
        return self.processor and self.position == len(self.kafka.log) and self.processor.next_due() is None

    def _run(self):
        yield from self._recover()
        self.processor = GateProcessor(self.disk, self.rules)
        while True:
            for _, tick in self.processor.ring(self.kafka.now + self.random.choice([0, 0, 300, -300])):
                yield
                self.kafka.append(tick)
            self.processor.count_open(self.kafka.now + 5500)
            end = min(self.position + self.random.choice([1, 2, 5, 50]), len(self.kafka.log))
            dead_letters = apply(self.processor, self.kafka.log, range(self.position, end))
            yield from self._carry_out(self.processor.drain(), dead_letters)
            self.position = end
            if self.random.random() < 0.2:
                self.kafka.committed = end
            yield "between slices"

    def _recover(self):
        end = len(self.kafka.changelog)
        rows = dict(filter(None, self.kafka.changelog[self.disk.checkpoint :]))
        facts = sorted((key, value) for key, value in rows.items() if value is not None)
        processor, size = GateProcessor(self.disk, self.rules), self.random.choice([1, 3, 100])
        for gate_id, group in groupby(facts, lambda fact: split_prefixed(fact[0])[0]):
            group = list(group)
            for start in range(0, len(group), size):
                list(processor.restore(gate_id, group[start : start + size]))
                changes = processor.drain()
                assert not changes.outputs and not changes.appends
                yield from self._carry_out(changes, [])
        self.disk.checkpoint = end

    def _carry_out(self, changes, dead_letters):
        for output in changes.outputs.get(Topic.GATES, []) + dead_letters:
            yield
            self.kafka.outputs.append(output)
        for _, value in changes.appends:
            yield
            self.kafka.append(value)
        checkpoint = self.disk.checkpoint
        for fact in changes.facts:
            yield
            checkpoint += checkpoint == len(self.kafka.changelog)
            self.kafka.changelog.append(fact)
        yield
        self.disk.write(changes.rows)
        self.disk.checkpoint = checkpoint
        yield


def apply(processor, log, offsets):
    dead_letters = []
    for offset in offsets:
        try:
            processor.apply(decode_echo(log[offset][0]), offset, log[offset][1])
        except BadEvent as refusal:
            dead_letters.append((offset, str(refusal)))
    return dead_letters


def run_with_faults(random, rules):
    kafka = Kafka()
    worker, frozen = Worker(kafka, Disk(), rules, random), []
    for step in range(1500):
        luck = random.random()
        if luck < 0.1:
            gate_id = step // 300 + random.choice([0, 0, 0, 0, 1, -1, -2])
            kafka.append(json.dumps(messy_event(random, gate_id)).encode())
        elif luck < 0.2:
            kafka.now += random.choice([1, 20, 300])
        elif luck < 0.215:
            frozen = [worker, *frozen[:2]]
            disks = [Disk(), copy.deepcopy(worker.disk), copy.deepcopy(frozen[-1].disk)]
            worker = Worker(kafka, random.choice(disks), rules, random)
        elif luck < 0.22:
            kafka.compact()
        elif luck < 0.25 and frozen:
            next(random.choice(frozen).steps)
        else:
            next(worker.steps)
    for _ in range(10_000):
        if next(worker.steps) == "between slices":
            if worker.is_idle():
                return kafka, worker
            kafka.now += 200
    raise AssertionError("the gates never came to rest")


def state(processor):
    summaries = [processor.lists.summary(name) for _, name in processor.lists.places(sort="newest")[0]]
    views = [processor.view(gate["gate_id"]) for gate in summaries]
    return (
        summaries,
        views,
        processor.count_open(10**9),
        processor.tally().report(),
        processor.lists.places()[1],
    )


@pytest.mark.parametrize("seed", range(30))
def test_faults_repeat_outputs_but_never_lose_or_contradict_one(seed, monkeypatch):
    monkeypatch.setattr(timers, "WINDOW", 1 if seed % 2 else 100)
    monkeypatch.setattr(store, "CACHE_BYTES", 1 if seed % 3 else 10**6)
    monkeypatch.setattr(lists, "RECENT", 1 if seed % 4 else 100)
    random = Random(seed)
    rules = Rules(gate_timeout_seconds=1, gate_retention_seconds=2, require_opening=seed % 5 == 0)
    kafka, survivor = run_with_faults(random, rules)

    rows = MemoryRows()
    undisturbed = GateProcessor(rows, rules)
    dead_letters = apply(undisturbed, kafka.log, range(len(kafka.log)))
    changes = undisturbed.drain()
    rows.write(changes.rows)
    due = Counter(changes.outputs[Topic.GATES] + dead_letters)
    assert set(kafka.outputs) == set(due)
    assert Counter(kafka.outputs) >= due
    assert state(survivor.processor) == state(undisturbed)

    written = {row for row in kafka.changelog if row and row[1]}
    assert len(written) == len(dict(written)), "two facts share a key"

    from_nothing = Worker(kafka, Disk(), rules, random)
    while next(from_nothing.steps) != "between slices" or not from_nothing.is_idle():
        pass
    assert state(from_nothing.processor) == state(undisturbed)
    live = [key for key, value in dict(filter(None, kafka.changelog)).items() if value]
    for view in state(undisturbed)[1]:
        assert view["purged"]
        assert sum(key.startswith(length_prefixed(view["gate_id"])) for key in live) == 1
