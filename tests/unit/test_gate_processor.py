"""The processor as the runtime uses it: slices, timers, recovery and lists."""

import json

import pytest

from ayes.core.gate import store
from ayes.core.gate.processor import GateProcessor
from ayes.core.rules import Rules
from ayes.core.state import timers
from ayes.core.state.catalog import by_id
from ayes.core.state.encoding import FORMAT, UnknownFormat, length_prefixed
from ayes.core.state.rows import MemoryRows
from ayes.core.state.timers import TICKS_AT_ONCE
from ayes_schemas import BadEvent, Topic
from tests.support.gates import ROSTER, cancel, decoded, echo, echoes, opening, story


class CountingRows(MemoryRows):
    scans = 0

    def scan(self, prefix, start=b"", /):
        self.scans += 1
        return super().scan(prefix, start)


class Partition:
    def __init__(self, **rules):
        self.rows, self.offset = CountingRows(), 0
        self.restart(**rules)

    def restart(self, **rules):
        self.processor = GateProcessor(self.rows, Rules(**rules))

    def slice(self, time_ms, *events):
        for event in events:
            self.processor.apply(decoded(event), self.offset, time_ms)
            self.offset += 1
        return self.drain()

    def drain(self):
        changes = self.processor.drain()
        self.rows.write(changes.rows)
        return changes

    def ring(self, now_ms):
        return [json.loads(value) for _, value in self.processor.ring(now_ms)]


def started(number=0):
    return {"type": "clock.started", "gate_id": "g", "round": number}


def published(changes):
    return [json.loads(value) for _, value in changes.outputs.get(Topic.GATES, [])]


@pytest.fixture
def partition():
    return Partition()


def test_the_clock_starts_at_the_first_start_record_and_echoes_before_it_count(partition):
    [(key, value)] = partition.slice(0, opening()).appends
    assert (key, json.loads(value)) == (b"g", started())
    partition.slice(90_000, *echoes(ROSTER[:3]), started(1))
    assert partition.processor.next_due() is None
    partition.slice(100_000, started())
    partition.slice(110_000, started())
    assert partition.processor.next_due() == 130_001
    assert story(published(partition.slice(130_000, echo("mft_exec")))) == ["pass"]


def test_a_gate_keeps_its_terms_and_deadline_when_the_settings_change(partition):
    partition.slice(0, opening(), started(), echo("vol_exec", gate_id="implied"))
    before = [partition.processor.view(gate_id) for gate_id in ("g", "implied")]
    partition.restart(gate_executors="x", gate_timeout_seconds=1, require_opening=True)
    assert [partition.processor.view(gate_id) for gate_id in ("g", "implied")] == before
    assert partition.processor.next_due() == 30_001
    assert published(partition.slice(1, opening())) == []


def test_echoes_still_wait_after_an_invalid_opening_and_a_restart_until_the_retention_ends(partition):
    partition.slice(0, echo("vol_exec"))
    for _ in range(2):
        with pytest.raises(BadEvent):
            partition.slice(1, opening(expected={"k": "x"}))
        partition.offset += 1
    assert len(partition.drain().facts) == 1
    partition.restart(gate_retention_seconds=100)
    assert published(partition.slice(2, *echoes())) == []
    assert partition.processor.next_due() == 100_000
    assert story(published(partition.slice(100_000, *partition.ring(100_000)))) == ["cancelled"]


def test_a_tick_is_given_once_and_again_if_the_broker_is_behind(partition):
    partition.slice(0, opening(), started())
    assert partition.ring(30_000) == []
    [tick] = partition.ring(30_001)
    assert (partition.ring(30_005), partition.processor.next_due()) == ([], None)
    assert partition.slice(29_001, tick).facts == []
    assert partition.processor.next_due() == 31_005
    assert story(published(partition.slice(30_005, *partition.ring(31_005)))) == [1]
    assert partition.processor.next_due() is None


def test_a_stale_tick_does_not_multiply(partition):
    partition.slice(0, opening(), started())
    partition.slice(10, {"type": "clock.ticked", "gate_id": "g"}, {"type": "clock.ticked", "gate_id": "who"})
    assert len(partition.ring(10**9) + partition.ring(10**9)) == 1
    assert partition.processor.view("who") is None


@pytest.mark.parametrize("restarted", [False, True])
def test_more_timers_than_fit_in_memory_all_ring_once_in_order(partition, monkeypatch, restarted):
    monkeypatch.setattr(timers, "WINDOW", 50)
    assert partition.processor.next_due() is None
    times = [n * 7919 % 1200 for n in range(1200)]
    for time_ms in times:
        partition.slice(time_ms, echo("vol_exec", gate_id=time_ms))
    if restarted:
        partition.restart()
    partition.rows.scans = 0
    first, second = partition.ring(10**6), partition.ring(10**6)
    assert len(first) == TICKS_AT_ONCE
    assert [int(tick["gate_id"]) for tick in first + second] == sorted(times)
    assert partition.rows.scans <= 1200 / 50 + 2


def test_gates_that_come_and_go_never_rescan_the_timers(partition):
    partition.processor.next_due()
    partition.rows.scans = 0
    for number in range(20):
        for event in echoes(gate_id=number):
            partition.slice(number, event)
            partition.processor.next_due()
    assert partition.rows.scans == 21  # one look for each new gate, and one for the catalog


def test_deadlines_ring_before_a_backlog_of_purges():
    partition = Partition(gate_retention_seconds=1)
    partition.slice(0, *map(cancel, range(TICKS_AT_ONCE)), opening(), started())
    assert partition.ring(10**6)[0]["gate_id"] == "g"


def test_a_gate_outlives_its_place_in_the_cache(partition, monkeypatch):
    monkeypatch.setattr(store, "CACHE_BYTES", 1)
    for executor in ROSTER[:3]:
        partition.slice(0, *(echo(executor, gate_id=number) for number in range(5)))
    partition.rows.scans = 0
    last = partition.slice(0, *(echo("mft_exec", gate_id=number) for number in range(5)))
    assert (story(published(last)), partition.rows.scans) == (["pass"] * 5, 5)


def test_pages_and_the_count_of_open_gates(partition):
    partition.slice(0, *echoes(gate_id="zz"), cancel("b"), opening("aaa"), echo("vol_exec", gate_id="c"))
    partition.slice(1000, echo("vol_exec", gate_id="a"))

    def ids(after=None, status=None):
        return [
            name
            for _, name in partition.processor.lists.places(by_id(after) if after else "", status=status)[0]
        ]

    assert (ids(), ids("b"), ids("a", "open")) == (
        ["a", "b", "c", "zz", "aaa"],
        ["c", "zz", "aaa"],
        ["c", "aaa"],
    )
    assert (ids(status="pass"), ids(status="cancelled"), ids(status="replan")) == (["zz"], ["b"], [])
    assert [partition.processor.count_open(now) for now in (0, 35_500, 36_500)] == [(3, 0), (3, 1), (3, 2)]
    partition.ring(36_500)
    partition.slice(0, cancel("c"), cancel("a"), echo("vol_exec", gate_id="backlog"))
    partition.rows.scans = 0
    assert (partition.processor.count_open(36_600), partition.rows.scans) == ((2, 1), 0)
    partition.restart()
    assert partition.processor.count_open(36_500) == (2, 1)


def test_a_purge_writes_its_marker_first_and_late_rows_are_swept():
    partition = Partition(gate_retention_seconds=1)
    records = partition.slice(0, opening(plan="private"), *echoes()).facts
    marker, *tombstones = partition.slice(1000, *partition.ring(1000)).facts
    assert tombstones == [(key, None) for key, _ in records]
    assert min(marker, *records) == marker
    assert all(
        key.startswith(length_prefixed("g")) and value[:1] == FORMAT for key, value in [marker, *records]
    )

    list(partition.processor.restore("g", records[:2]))
    changes = partition.drain()
    assert (changes.facts, changes.outputs, changes.appends) == (tombstones[:2], {}, [])
    assert not any(b"private" in value for _, value in partition.rows.scan(b""))
    assert (partition.processor.view("g")["status"], partition.processor.next_due()) == ("pass", None)


def test_facts_of_a_later_release_are_not_guessed_at(partition):
    [(key, value)] = partition.slice(0, opening()).facts
    with pytest.raises(UnknownFormat):
        list(Partition().processor.restore("g", [(key, bytes([FORMAT[0] + 1]) + value[1:])]))


def test_the_first_stored_format_still_reads(partition):
    terms = b'"executors":["a"],"keys":["k"],"timeout_ms":100,"max_clarify_iterations":0,"expected":{}'
    terms += b',"plan":null,"thread_id":null,"hash":"h"'
    values = [b'[5,"open",{%s},null]' % terms, b'[6,"start",{"round":0},null]']
    keys = [b"\x00\x01g\x01" + offset.to_bytes(8) for offset in range(2)]
    list(
        partition.processor.restore(
            "g", [(key, b"\x01" + value) for key, value in zip(keys, values, strict=True)]
        )
    )
    partition.drain()
    assert (partition.processor.view("g")["awaiting"], partition.processor.next_due()) == (["a"], 107)
