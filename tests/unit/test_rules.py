"""Rules refuse what cannot be meant, and take every spelling that can."""

import math

import pytest
from pydantic import ValidationError

from ayes.cli.app import app
from ayes.core.rules import RESULTS_VERSION, Rules

NUMBERS = [name for name, field in Rules.model_fields.items() if field.annotation in (int, float)]


@pytest.mark.parametrize("value", [True, False, math.nan, math.inf, "many", None, [1], -1])
@pytest.mark.parametrize("name", NUMBERS)
def test_a_number_is_a_finite_number(name, value):
    with pytest.raises(ValidationError, match=name):
        Rules(**{name: value})


@pytest.mark.parametrize(
    "value", [None, 5, True, b"ab", [None], [["a"]], [1.5], ["a,b"], [], " , ", ["x" * 300]]
)
@pytest.mark.parametrize("name", ["gate_executors", "gate_keys"])
def test_names_are_a_list_of_ids(name, value):
    with pytest.raises(ValidationError, match=name):
        Rules(**{name: value})


@pytest.mark.parametrize("key", ["round", "error", "gate_id", "branch_name"])
def test_a_field_of_the_echo_s_envelope_is_no_key(key):
    with pytest.raises(ValidationError, match=f"{key} has its own meaning"):
        Rules(gate_keys=["steps", key])


def test_a_misspelt_rule_is_named():
    with pytest.raises(ValidationError, match="min_voice"):
        Rules(min_voice=5)


@pytest.mark.parametrize("names", ["a, b,a,", ["a", " b", "a", ""], ("a", "b"), {"a": 1, "b": 2}.keys()])
def test_names_may_be_text_or_any_collection(names):
    rules = Rules(gate_executors=names, min_voices="2", gate_timeout_seconds=5, consensus_share=1)
    assert (rules.gate_executors, rules.min_voices) == (("a", "b"), 2)


@pytest.mark.parametrize(("command", "argument"), [(["worker"], "settings"), (["replay", "-"], "rules")])
def test_a_flag_is_split_at_commas_and_may_be_repeated(command, argument):
    _, given, _ = app.parse_args([*command, "--gate-keys", "a,b", "--gate-keys", "c"], exit_on_error=False)
    assert given.kwargs[argument].gate_keys == ("a", "b", "c")


def test_a_change_of_a_default_needs_a_new_version_of_the_results():
    defaults = {
        "min_voices": 3,
        "consensus_share": 0.75,
        "leaning_share": 0.65,
        "stance_from_text": True,
        "gate_executors": ("vol_exec", "hay_exec", "pls_exec", "mft_exec"),
        "gate_keys": (
            "parsed_positive_hypothesis_ids",
            "parsed_negative_hypothesis_ids",
            "parsed_success_criteria_hash",
        ),
        "gate_timeout_seconds": 30,
        "max_clarify_iterations": 2,
        "require_opening": False,
        "gate_retention_seconds": 604_800,
    }
    assert (RESULTS_VERSION, Rules().model_dump(include=set(defaults))) == (1, defaults)
