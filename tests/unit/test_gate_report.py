"""The evidence: the report, and the metrics that count the same."""

import json
from datetime import date

import pytest
from prometheus_client import REGISTRY, generate_latest

from ayes.cli.app import main
from ayes.core.gate import stats
from ayes.core.gate.processor import GateProcessor
from ayes.core.rules import Rules
from ayes.core.state.rows import MemoryRows
from ayes.runtime import metrics
from tests.support.gate_driver import Driver
from tests.support.gates import cancel, decoded, opening, reply

DAY_MS = 24 * 60 * 60 * 1000
RIGHT = {"env": "staging", "steps": ["a"]}


def pair(gate_id, time):
    terms = {
        "executors": ["ann", "bo"],
        "keys": list(RIGHT),
        "expected": RIGHT,
        "timeout_seconds": 10,
        "max_clarify_iterations": 1,
    }
    return [opening(gate_id, **terms, log_time=time), reply("ann", 0, gate_id, **RIGHT)]


RECORDING = [
    *pair("at once", 0),
    reply("bo", 0, "at once", **RIGHT, log_time=1.234),
    *pair("clarified", 100),
    reply("bo", 0, "clarified", env="prod", steps=7),
    reply("ann", 1, "clarified", **RIGHT),
    reply("bo", 1, "clarified", **RIGHT, log_time=103),
    *pair("cancelled", 200),
    cancel("cancelled"),
    *pair("replanned", 300),
    reply("bo", 0, "replanned", error="429"),
    reply("bo", 1, "replanned", steps=["a"]),
    opening("replanned", executors=["cy"]),
]
ENV, STEPS = {"key": "env", "misreads": 2}, {"key": "steps", "misreads": 1}
REPORT = {
    "type": "gate.report",
    "open": 0,
    "passed": 2,
    "replanned": 1,
    "cancelled": 1,
    "pass_rate": 0.666667,
    "passed_after_clarify": 1,
    "reviewed_passes": 0,
    "false_passes": 0,
    "reviewed_replans": 0,
    "needless_replans": 0,
    "seconds_to_verdict": {"p50": 3, "p90": 10, "p99": 10, "max": 10},
    "executors": [
        {
            "executor_id": "bo",
            "rounds": 5,
            "contested": 0,
            "misreads": 2,
            "errors": 1,
            "silences": 0,
            "keys": [ENV, STEPS],
        },
        {
            "executor_id": "ann",
            "rounds": 5,
            "contested": 0,
            "misreads": 0,
            "errors": 0,
            "silences": 1,
            "keys": [],
        },
    ],
    "keys": [ENV, STEPS],
}


def replayed(tmp_path, capsys, events, *flags, code=0):
    (file := tmp_path / "echoes.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    with pytest.raises(SystemExit) as exit_:
        main(["replay", str(file), *flags])
    assert exit_.value.code == code
    return capsys.readouterr()


@pytest.mark.parametrize("retention", ["5", "99999"])
def test_replay_reports_on_a_recording_whether_or_not_its_gates_are_purged(tmp_path, capsys, retention):
    flags = "--report", "--json", "--gate-retention-seconds", retention
    *events, report = map(json.loads, replayed(tmp_path, capsys, RECORDING, *flags, code=1).out.splitlines())
    assert report == REPORT
    assert [event["cause"] for event in events if event["type"] == "gate.refused"] == ["conflict"]


def test_the_report_in_words(tmp_path, capsys):
    words = " ".join(replayed(tmp_path, capsys, RECORDING[:-1], "--report").out.split())
    assert "2 passed, 1 replanned, 1 cancelled, 0 open Pass rate 66.7% Clarified 1 of the passes" in words
    assert "bo 5 0 2 1 0 env (2), steps (1)" in words


def test_replay_refuses_an_unknown_field(tmp_path, capsys):
    assert "line 1: expect: unknown field" in replayed(tmp_path, capsys, [opening(expect={})], code=1).err


def test_an_unusable_reading_of_a_key_with_nothing_expected_is_an_error_and_no_misreading():
    gate = Driver()
    terms = opening(executors=[*"abcd"], keys=["k"], max_clarify_iterations=0)
    gate.send(terms, reply("a", k="x"), reply("b"), reply("c", k={}), reply("d", k="unknown"))
    rows = gate.simulation.gates.tally().report().executors
    assert {row.executor_id: (row.errors, row.misreads) for row in rows} == {"a": (0, 0)} | dict.fromkeys(
        "bcd", (1, 0)
    )


def test_a_report_can_start_at_a_day_and_counts_a_gate_once():
    gate = Driver()
    for day in range(3):
        gate.at(day * DAY_MS + DAY_MS - 1)
        terms = opening(day, executors=["a"], keys=["k"])
        gate.send(terms, reply("a", 0, day, k="x"), terms, reply("a", 0, day, k="late"))
    gate.send(opening())
    days = None, date(1969, 1, 1), date(1970, 1, 2), date(1970, 1, 4)
    reports = [gate.simulation.gates.tally(since).report() for since in days]
    assert [(each.passed, each.open, each.pass_rate) for each in reports] == [
        (3, 1, 1),
        (3, 1, 1),
        (2, 1, 1),
        (0, 1, None),
    ]


def misread_by_strangers(count):
    """Each gate has an executor and a key of its own, and that executor lacks the key."""
    for n in range(count):
        yield opening(
            n,
            executors=[f"stranger {n}"],
            keys=[f"key {n}"],
            expected={f"key {n}": 1},
            max_clarify_iterations=0,
        )
        yield reply(f"stranger {n}", 0, n)


def test_names_past_the_limits_of_a_report_are_still_counted(monkeypatch):
    monkeypatch.setattr(stats, "MOST_EXECUTORS", 3)
    monkeypatch.setattr(stats, "MOST_KEYS", 2)
    gate = Driver()
    gate.send(*misread_by_strangers(10))
    report = gate.simulation.gates.tally().report()
    assert [(row.executor_id, row.misreads) for row in report.executors[:2]] == [(None, 7), ("stranger 0", 1)]
    assert [(row.key, row.misreads) for row in report.keys] == [(None, 8), ("key 0", 1), ("key 1", 1)]


def test_metrics_name_a_custom_roster_and_its_keys_up_to_a_bound(monkeypatch):
    for name, value in {
        "MOST_EXECUTORS": 3,
        "MOST_MISREAD_SERIES": 2,
        "_executors": set(),
        "_misread_series": set(),
    }.items():
        monkeypatch.setattr(metrics, name, value)

    def samples():
        return {
            (sample.name, *sample.labels.values()): sample.value
            for metric in REGISTRY.collect()
            for sample in metric.samples
            if sample.name.startswith(("ayes_executor", "ayes_gate_seconds_count"))
        }

    before, processor = samples(), GateProcessor(MemoryRows(), Rules())
    for offset, event in enumerate(misread_by_strangers(10)):
        processor.apply(decoded(event), offset, 0)
    changes = processor.drain()
    metrics.count(changes.counts, changes.timings)
    assert {key: rise for key, value in samples().items() if (rise := value - before.get(key, 0))} == {
        **{("ayes_executor_rounds_total", f"stranger {n}", "misread"): 1 for n in range(3)},
        ("ayes_executor_rounds_total", "other", "misread"): 7,
        **{("ayes_executor_misreads_total", f"stranger {n}", f"key {n}"): 1 for n in range(2)},
        ("ayes_executor_misreads_total", "stranger 2", "other"): 1,
        ("ayes_executor_misreads_total", "other", "other"): 7,
        ("ayes_gate_seconds_count", "replan", "false"): 10,
    }


def test_a_metrics_labels_have_no_control_characters(monkeypatch):
    for name in ("_executors", "_misread_series"):
        monkeypatch.setattr(metrics, name, set())
    metrics.start_series(Rules(gate_executors=["bell\a"]))
    metrics.count({("rounds", "é\x1b[2J\r", "misread"): 1, ("misreads", "é\x1b[2J\r", "k\0\u202e"): 1})
    page = generate_latest().decode()
    assert page.replace("\n", "").isprintable()
    assert r'{executor="é\\x1b[2J\\r",key="k\\x00\\u202e"} 1.0' in page
