"""Rules 1 and 2: what passes a round, and how a failure is told."""

import json

import pytest

from ayes_schemas import limits
from tests.support.gate_driver import Driver
from tests.support.gates import CRITERIA, NEGATIVE, POSITIVE, ROSTER, echo, echoes, opening, story

PREFIX = "comprehension_persistent_mismatch: "


def verdict_of(*replies, **terms):
    gate = Driver()
    return [*gate.send(opening(max_clarify_iterations=0, **terms), *replies), *gate.run_out()][-1]


def diffs(verdict):
    return [tuple(diff.values()) for diff in verdict["diffs"]]


def test_lists_compare_as_sets_and_other_fields_not_at_all():
    verdict = verdict_of(
        *echoes(ROSTER[:3]), echo("mft_exec", **{POSITIVE: ["H2", "H1", "H2"]}, took={"s": 3})
    )
    assert (verdict["route"], verdict["comprehension_consensus"]) == ("pass", True)
    assert (verdict["contested_hint"], verdict["diffs"], verdict["missing"]) == (None, [], [])


def test_a_lasting_mismatch_is_clarified_twice_and_named():
    rounds = ([*echoes(ROSTER[:3], n), echo("mft_exec", n, **{NEGATIVE: ["N2"]})] for n in range(3))
    *asks, verdict = Driver().send(
        opening(plan="p", thread_id=7, expected={NEGATIVE: ["N1"]}), *(each for one in rounds for each in one)
    )
    assert [(ask["round"], ask["plan"], ask["disagreeing_keys"]) for ask in asks] == [
        (0, "p", []),
        (1, "p", [NEGATIVE]),
        (2, "p", [NEGATIVE]),
    ]
    assert len(verdict.pop("terms_hash")) == 64
    assert verdict == {
        "type": "gate.decided",
        "id": "g/decided",
        "gate_id": "g",
        "thread_id": "7",
        "route": "replan",
        "comprehension_consensus": False,
        "clarify_iterations": 2,
        "contested_hint": f"{PREFIX}mft_exec disagreed on {NEGATIVE} after 2 clarify rounds",
        "disagreeing_keys": [NEGATIVE],
        "missing": [],
        "diffs": [{"executor_id": "mft_exec", "key": NEGATIVE, "expected": ["N1"], "actual": ["N2"]}],
        "diffs_truncated": False,
        "faults": [],
        "problems": {"mft_exec": [{"key": NEGATIVE, "kind": "differs"}]},
        "problems_truncated": False,
        "agreed": None,
        "contested_keys": [NEGATIVE],
        "traceparent": None,
        "tracestate": None,
    }


@pytest.mark.parametrize(
    ("sent", "actual"),
    [("AB12", "AB12"), ("ab12 ", "ab12 "), (["ab12"], ["ab12"]), (None, None)],
)
def test_strings_compare_exactly_and_an_absent_key_disagrees(sent, actual):
    verdict = verdict_of(
        *echoes(ROSTER[:3]), echo("mft_exec", **{CRITERIA: sent}), expected={CRITERIA: "ab12"}
    )
    assert diffs(verdict) == [("mft_exec", CRITERIA, "ab12", actual)]


@pytest.mark.parametrize(
    ("fields", "keys", "fault"),
    [
        ({CRITERIA: None}, [CRITERIA], None),
        ({CRITERIA: {"n": 7}}, [], None),
        ({CRITERIA: "unknown"}, [CRITERIA], "empty"),
        ({"error": "model timed out"}, [], "error"),
        ({POSITIVE: [], NEGATIVE: [], "not_a_key": ["x"]}, [POSITIVE, NEGATIVE], "empty"),
    ],
)
def test_four_alike_failures_are_no_agreement(fields, keys, fault):
    verdict = verdict_of(*echoes(**fields))
    assert (verdict["route"], verdict["disagreeing_keys"]) == ("replan", keys)
    assert [each["kind"] for each in verdict["faults"]] == ([fault] * 4 if fault else [])


def test_empty_lists_fail_unless_expected_and_one_empty_list_is_a_reading():
    nothing = {POSITIVE: [], NEGATIVE: []}
    assert verdict_of(*echoes(**nothing), expected=nothing)["route"] == "pass"
    for expected in ({CRITERIA: "ab12"}, {NEGATIVE: []}):
        assert verdict_of(*echoes(**nothing), expected=expected)["faults"][0]["kind"] == "empty"
    assert verdict_of(*echoes(**{NEGATIVE: []}))["route"] == "pass"


def test_unanimity_is_not_enough_against_expected_which_no_request_reveals():
    gate = Driver()
    *asks, verdict = gate.send(
        opening(expected={NEGATIVE: ["secret"]}, max_clarify_iterations=1), *echoes(), *echoes(round=1)
    )
    assert story(asks) == [0, 1]
    assert "secret" not in json.dumps(asks)
    assert diffs(verdict) == [(executor, NEGATIVE, ["secret"], ["N1"]) for executor in ROSTER]


@pytest.mark.parametrize("readings", ["sppp", "ppps", "sspp", "ppss"])
def test_with_nothing_expected_nobody_is_told_or_reported_to_be_the_odd_one_out(readings):
    gate, values = Driver(), dict(zip(ROSTER, readings, strict=True))
    replies = [echo(name, n, **{CRITERIA: value}) for n in range(2) for name, value in values.items()]
    _, clarify, verdict = gate.send(opening(max_clarify_iterations=1), *replies)
    alike = {name: [{"key": CRITERIA, "kind": "contested"}] for name in ROSTER}
    assert clarify["problems"] == verdict["problems"] == alike
    assert diffs(verdict) == [(name, CRITERIA, None, value) for name, value in values.items()]
    assert f"{', '.join(ROSTER)} disagreed on {CRITERIA}" in verdict["contested_hint"]
    report = gate.simulation.gates.tally().report()
    assert [(row.contested, row.misreads, row.errors) for row in report.executors] == [(2, 0, 0)] * 4


def test_an_executor_that_gives_way_when_told_that_it_differs_no_longer_lets_the_majority_pass():
    gate = Driver()
    [message] = gate.send(opening(keys=["env"]))
    while "route" not in message:
        gives_way = {"key": "env", "kind": "differs"} in message["problems"].get("mft_exec", [])
        [message] = gate.send(
            *echoes(ROSTER[:3], message["round"], env="production"),
            echo("mft_exec", message["round"], env="production" if gives_way else "staging"),
        )
    assert message["route"] == "replan"


def test_the_silent_and_the_failed_are_told_of_a_contested_key_too_and_only_of_the_round_before():
    gate, contested = Driver(), {"key": "k", "kind": "contested"}
    gate.send(opening(executors=[*"abcd"], keys=["k"]), echo("a", k=1), echo("b", k=2), echo("c", error="!"))
    [second] = gate.at(30_001)
    absent = {"key": "k", "kind": "absent"}
    assert second["problems"] == {name: [contested] for name in "abd"} | {"c": [contested, absent]}
    gate.send(echo("a", 1, k=1))
    [third] = gate.at(60_002)
    assert third["problems"] == {"c": [absent]}


@pytest.mark.parametrize("order", [1, -1])
def test_two_different_echoes_from_one_executor_fail_the_round(order):
    both = [echo("vol_exec"), echo("vol_exec", **{CRITERIA: "zz"})][::order]
    verdict = verdict_of(*both, *echoes(ROSTER[1:]), expected={CRITERIA: "ab12"})
    assert diffs(verdict) == [("vol_exec", CRITERIA, "ab12", "zz")]
    assert "vol_exec gave two readings" in verdict["contested_hint"]


def test_a_repeat_counts_once_whatever_else_it_carries():
    assert verdict_of(echo("vol_exec", sent_at="noon"), *echoes())["route"] == "pass"
    assert verdict_of(*[echo("vol_exec")] * 4)["missing"] == ROSTER[1:]


def test_the_hint_names_an_error_as_such_and_every_silent_executor():
    verdict = verdict_of(echo("vol_exec"), echo("hay_exec", error={"code": 429}))
    assert verdict["faults"] == [{"executor_id": "hay_exec", "kind": "error", "error": '{"code":429}'}]
    assert verdict["contested_hint"] == (
        f"{PREFIX}hay_exec reported an error; pls_exec, mft_exec did not reply after 0 clarify rounds"
    )


def test_the_largest_gate_has_outputs_of_bounded_size():
    # JSON spends six bytes on a control character.
    names = [f"{n:02}".ljust(limits.ID_BYTES, "\x01") for n in range(limits.EXECUTORS)]
    # An error beside each echo, which lacks every key.
    replies = [
        echo(name, n, error=error) for n in range(2) for name in names for error in (None, "\x01" * 9000)
    ]
    terms = opening(executors=names, keys=names, plan="\x01" * 130_000, max_clarify_iterations=1)
    outputs = Driver().send(terms, *replies)
    verdict = outputs[-1]
    assert max(len(json.dumps(output)) for output in outputs) < limits.RECORD_BYTES / 2
    assert verdict["diffs_truncated"]
    assert [output["problems_truncated"] for output in outputs] == [False, True, True]
    assert 0.9 < len(json.dumps(verdict["diffs"], separators=(",", ":"))) / limits.DIFFS_BYTES <= 1
    assert verdict["disagreeing_keys"] == names
    assert f"{', '.join(names)} disagreed on {', '.join(names)}" in verdict["contested_hint"]
