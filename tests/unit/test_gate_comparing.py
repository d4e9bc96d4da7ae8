"""Messy readings: the ways of comparing, blanks, wrong types, and what each executor is told."""

import json
import re
import unicodedata
from pathlib import Path

import pytest

from ayes.cli.render import gate_reasons
from ayes_schemas import BadEvent, limits, terms_hash
from ayes_schemas.comparing import identity
from tests.support.gate_driver import Driver
from tests.support.gates import decoded, opening, reply

CASES = [json.loads(line) for line in (Path(__file__).parent / "cases/gates.jsonl").read_text().splitlines()]
PREFIX = "comprehension_persistent_mismatch: "


def pair(**terms):
    return opening(**{"executors": ["a", "b"], "keys": ["k"], "max_clarify_iterations": 0} | terms)


def verdict_of(how, first, second, **terms):
    return Driver().send(pair(compare={"k": how}, **terms), reply("a", k=first), reply("b", k=second))[-1]


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_a_case(case):
    gate = Driver()
    verdict = [*gate.send(*case["events"]), *gate.run_out()][-1]
    assert {name: verdict[name] for name in case["verdict"]} == case["verdict"]


EQUAL = [
    ("exact", 30, 30.0, 30),
    ("exact", False, False, False),
    ("exact", 0, 0, 0),
    ("exact", [443, "a", True, 1, 80, 80.0], ["a", 1, 80, 443, True], [1, 80, 443, True, "a"]),
    ("json", {"goal": "x", "risks": []}, {"risks": [], "goal": "x"}, {"goal": "x", "risks": []}),
    ("text", "Stra\xdfe  \uff21", " STRASSE\ta\n", "Stra\xdfe  \uff21"),
    ("text", ["caf\xe9", "B"], ["b", "CAFE\u0301", "b "], ["B", "caf\xe9"]),
    ("ids", "H2; H1,\r\n7,", ["h1", 7, " h2", ""], ["7", "H1", "H2"]),
    ("ids", "H1\uff0cH2", "h2\u2028h1", ["H1", "H2"]),
    ("ids", 7.0, "7", ["7"]),
    ("ordered", ["b", "a", "b"], ["b", "a", "b"], ["b", "a", "b"]),
    ("json", {"n": 1, "m": [None, True]}, {"m": [None, True], "n": 1.0}, {"n": 1, "m": [None, True]}),
    ("json", 0, -0.0, 0),
    ("json", 2**64 - 1, 2**64 - 1, 2**64 - 1),
    ("ids", 2**70, str(2**70), [str(2**70)]),
    ("json", *[nested(limits.JSON_DEPTH)] * 3),
]


@pytest.mark.parametrize(("how", "first", "second", "agreed"), EQUAL)
def test_equal_values_pass_in_the_first_spelling_even_if_they_precede_the_opening(how, first, second, agreed):
    assert verdict_of(how, first, second)["agreed"] == {"k": agreed}
    assert verdict_of(how, second, second, expected={"k": first})["agreed"] == {"k": agreed}
    early = Driver().send(
        reply("a", k=first), reply("a", k=second), reply("b", k=second), pair(compare={"k": how})
    )
    assert early[-1]["agreed"] == {"k": agreed}


@pytest.mark.parametrize(
    ("how", "first", "second", "shown"),
    [
        ("exact", True, 1, 1),
        ("exact", 30, "30", "30"),
        ("exact", [0], [False], [False]),
        ("text", "a b", "ab", "ab"),
        ("text", "a", ["a"], ["a"]),
        ("ids", "H1, H2", ["H1, H2"], ["H1, H2"]),
        ("ids", 7, "07", ["07"]),
        ("ordered", ["a", "b"], ["a", "b", "b"], ["a", "b", "b"]),
        ("ordered", ["a"], ["A"], ["A"]),
        ("json", True, 1, "1"),
        ("json", {"a": [0]}, {"a": [False]}, '{"a":[false]}'),
        ("json", 1, "1", '"1"'),
        ("json", ["a", "b"], ["b", "a"], '["b","a"]'),
        ("json", {"a": None, "b": 1}, {"b": 1}, '{"b":1}'),
        ("json", 2**53, 2**53 + 1, str(2**53 + 1)),
    ],
)
def test_other_values_differ_and_a_diff_shows_the_value(how, first, second, shown):
    assert verdict_of(how, first, second)["contested_keys"] == ["k"]
    verdict = verdict_of(how, first, second, expected={"k": first})
    assert (verdict["route"], verdict["agreed"]) == ("replan", None)
    assert [(diff["executor_id"], repr(diff["actual"])) for diff in verdict["diffs"]] == [("b", repr(shown))]


@pytest.mark.parametrize(
    ("how", "value"),
    [
        ("exact", {"a": "b"}),
        ("exact", ["a", None]),
        ("exact", [[1]]),
        ("exact", float("inf")),
        ("text", 7),
        ("ordered", {"a": "b"}),
        ("ids", True),
        ("ids", [1.5]),
        ("ids", 1e300),
        ("json", float("nan")),
        ("json", {"n": 2**64}),
        ("json", -(2**63) - 1),
        ("json", nested(limits.JSON_DEPTH + 1)),
        ("json", nested(195)),
    ],
)
def test_a_wrong_type_is_named_as_such_and_is_no_disagreement(how, value):
    verdict = verdict_of(how, value, value)
    assert (verdict["route"], verdict["diffs"], verdict["contested_keys"]) == ("replan", [], [])
    assert verdict["contested_hint"] == f"{PREFIX}a, b gave a wrong type for k after 0 clarify rounds"
    assert verdict["problems"] == {name: [{"key": "k", "kind": "wrong_type"}] for name in "ab"}
    with pytest.raises(BadEvent, match="expected: k: must be"):
        decoded(pair(compare={"k": how}, expected={"k": value}))


@pytest.mark.parametrize("how", ["exact", "text", "ids", "ordered", "json"])
@pytest.mark.parametrize("blank", ["", " \n", [], ["", "\xa0"]])
def test_a_blank_is_empty_unless_it_is_expected(how, blank):
    assert [fault["kind"] for fault in verdict_of(how, blank, blank)["faults"]] == ["empty"] * 2
    assert verdict_of(how, blank, blank, expected={"k": blank})["route"] == "pass"


@pytest.mark.parametrize("blank", [{}, {"a": None}, {"a": {"b": [" ", []]}}, [[], {}], [None]])
def test_json_that_holds_only_blanks_is_empty_at_any_depth(blank):
    assert [fault["kind"] for fault in verdict_of("json", blank, blank)["faults"]] == ["empty"] * 2
    assert verdict_of("json", blank, blank, expected={"k": blank})["route"] == "pass"


NON_ANSWERS = [
    *("unknown", " Unknown. ", "<UNKNOWN>", "N/A", "n.a.", "NA", "TBD", "null", "???", "-", "\u2026"),
    *("not specified", "NOT_SPECIFIED", "Not stated in the plan.", "No deadline given", "none provided"),
    *("I don\u2019t know", "cannot be determined", "The plan does not say", "Unknown (not mentioned)"),
    ["unknown"],
    ["N/A", ""],
]


@pytest.mark.parametrize("how", ["exact", "text", "ids", "ordered", "json"])
@pytest.mark.parametrize("word", NON_ANSWERS, ids=str)
def test_unknown_and_its_like_are_no_reading_even_beside_one_unless_expected(how, word):
    terms = pair(keys=["env", "k"], compare={"k": how})
    replies = [reply(name, env="staging", k=word) for name in "ab"]
    verdict = Driver().send(terms, *replies)[-1]
    assert verdict["route"] == "replan"
    assert verdict["problems"] == {name: [{"key": "k", "kind": "absent"}] for name in "ab"}
    assert Driver().send(terms | {"expected": {"k": word}}, *replies)[-1]["route"] == "pass"


@pytest.mark.parametrize(
    ("value", "route"),
    [
        *((word, "pass") for word in ("none", "no", "*", ".", "unknown-host", "missing index", "not prod")),
        (["ok", "unknown"], "pass"),
        ({"env": "staging", "until": {"day": "unknown"}}, "replan"),
    ],
)
def test_what_only_looks_like_unknown_is_a_reading_and_an_object_may_not_hide_one(value, route):
    assert verdict_of("json", value, value)["route"] == route


@pytest.mark.parametrize(
    ("reading", "expected", "route"),
    [
        ({"env": "staging", "drop": ""}, None, "pass"),
        ({"env": "staging", "drop": []}, None, "pass"),
        ({"env": [], "drop": [""]}, None, "replan"),
        ({"env": "", "drop": []}, None, "replan"),
        ({"env": "staging", "drop": []}, {"drop": []}, "pass"),
        ({"env": "", "drop": []}, {"drop": []}, "replan"),
    ],
)
def test_blanks_beside_other_values(reading, expected, route):
    events = pair(keys=["env", "drop"], expected=expected), reply("a", **reading), reply("b", **reading)
    assert Driver().send(*events)[-1]["route"] == route


def test_a_request_tells_each_executor_what_was_wrong_with_its_last_echo_and_no_value():
    gate = Driver()
    terms = opening(executors=[*"abcd"], keys=["x", "y"], expected={"x": "secret"}, compare={"y": "text"})
    round_0 = (
        reply("a", x="secret", y="why"),
        reply("b", x="other"),
        reply("c", x={}, y="WHY"),
        reply("d", error="!"),
    )
    _, second = gate.send(terms, *round_0)
    b_problems = [{"key": "x", "kind": "differs"}, {"key": "y", "kind": "absent"}]
    assert second["problems"] == {
        "b": b_problems,
        "c": [{"key": "x", "kind": "wrong_type"}],
        "d": [{"key": "x", "kind": "absent"}, {"key": "y", "kind": "absent"}],
    }
    assert second["compare"] == {"y": "text"}
    assert not any(value in json.dumps(second) for value in ("secret", "other", "why"))

    gate.send(*(reply(name, 1, x="secret", y="why") for name in "acd"))
    third, verdict = gate.run_out()
    assert (third["problems"], third["missing"]) == ({"b": b_problems}, ["b"])
    assert (verdict["contested_keys"], verdict["disagreeing_keys"]) == (["x", "y"], [])
    assert "an earlier round disagreed on x, y" in verdict["contested_hint"]


def test_compare_is_a_term_and_keeps_the_order_of_what_is_expected():
    def hash_of(**terms):
        return terms_hash(decoded(pair(**terms)))

    assert hash_of() == hash_of(compare={}) == hash_of(compare=None) != hash_of(compare={"k": "text"})
    for how, count in (("text", 1), ("ordered", 2), ("json", 2)):
        orders = ["a", "b"], ["b", "a"]
        assert len({hash_of(compare={"k": how}, expected={"k": order}) for order in orders}) == count


@pytest.mark.parametrize("compare", [True, "text", {"k": "fuzzy"}, {"k": ["text"]}, {"j": "text"}])
def test_a_compare_that_means_nothing_is_refused(compare):
    with pytest.raises(BadEvent, match=r"^compare"):
        decoded(pair(compare=compare, expected={"k": "x"}))


def test_the_manual_shows_what_comparing_the_criteria_says():
    manual = (Path(__file__).parents[2] / "docs/gates.md").read_text()
    sent, shown = re.findall(r"```(?:jsonl|text)\n(.*?)```", manual, re.DOTALL)
    assert gate_reasons(Driver().send(*map(json.loads, sent.splitlines()))[-1]) == shown.splitlines()


@pytest.mark.parametrize("marks", ["\u0301\u0316", "\u0f73", "\uff9e\u0334"])
def test_marks_are_reordered_only_in_short_runs_since_a_long_one_takes_quadratic_time(marks):
    def is_reordered(count):
        text = "a" + marks * count
        return identity(text, "text") == identity(unicodedata.normalize("NFKD", text), "text")

    assert (is_reordered(15), is_reordered(100)) == (True, False)


def test_a_view_shows_values_as_their_key_holds_them():
    gate = Driver()
    terms = pair(keys=["i", "j", "k"], compare={"i": "ids", "j": "json"}, expected={"j": [1]})
    gate.send(terms, reply("a", i="b, a", j={"n": 1}, k={"n": 1}), reply("b", error="!"))
    view = gate.view()
    assert view["rounds"][0]["echoes"][0]["reading"] == {"i": ["a", "b"], "j": '{"n":1}', "k": '{"n":1}'}
    assert (view["terms"]["compare"], view["terms"]["expected"]) == (terms["compare"], {"j": "[1]"})
