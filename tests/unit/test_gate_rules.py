"""Rules 3 to 8: rounds, openings, cancels and the purge."""

import json

import pytest

from ayes.core.gate.machine import EARLY_ECHOES, IGNORED_ECHOES
from ayes_schemas import BadEvent
from tests.support.gate_driver import Driver
from tests.support.gates import CRITERIA, NEGATIVE, ROSTER, cancel, echo, echoes, opening, story

WEEK_MS = 7 * 24 * 3600 * 1000


@pytest.fixture
def gate():
    return Driver()


@pytest.mark.parametrize("replying", [0, 3])
def test_silence_ends_in_a_replan(gate, replying):
    gate.send(opening())
    for number, then in enumerate([1, 2, "replan"]):
        assert gate.send(*echoes(ROSTER[:replying], number)) == []
        assert gate.at(30_001 * (number + 1) - 1) == []
        [message] = gate.at(30_001 * (number + 1))
        assert (story([message]), message["missing"]) == ([then], ROSTER[replying:])


def test_an_echo_on_the_deadline_counts(gate):
    gate.send(opening(), *echoes(ROSTER[:3]))
    gate.at(30_000)
    assert story(gate.send(echo("mft_exec"))) == ["pass"]


def test_a_late_echo_ends_the_round_just_as_a_tick_would(gate):
    ticked = Driver()
    for each in (gate, ticked):
        each.send(opening(), *echoes(ROSTER[:3]))
    gate.simulation.now_ms = 30_001
    assert gate.send(echo("mft_exec")) == ticked.at(30_001) != []
    assert gate.reasons() == [None, None, None, "late"]


def test_the_last_round_can_pass_but_only_with_everyone_asked_again(gate):
    gate.send(opening(), *echoes(ROSTER[:3]))
    assert story(gate.at(30_001)) == [1]
    assert story(gate.send(echo("mft_exec", 1)) + gate.at(60_002)) == [2]
    [verdict] = gate.send(*echoes(round=2))
    assert (verdict["route"], verdict["clarify_iterations"]) == ("pass", 2)


def test_ignored_echoes_are_kept_with_the_reason(gate):
    strays = [echo("stranger"), echo("hay_exec", 1), echo("vol_exec")]
    assert story(gate.send(opening(), *strays, *echoes(), echo("vol_exec", error="x"))) == [0, "pass"]
    assert gate.reasons() == [
        "not_on_roster",
        "wrong_round",
        None,
        "repeat",
        None,
        None,
        None,
        "after_verdict",
    ]


def test_a_flood_is_cut_and_flagged_and_crowds_out_nothing_that_counts(gate):
    gate.send(opening(), *(echo(f"stranger {n}") for n in range(IGNORED_ECHOES)))
    assert not gate.view()["echoes_truncated"]
    assert story(gate.send(*echoes(["one", "too", "many"]), *echoes())) == ["pass"]
    assert gate.reasons() == ["not_on_roster"] * IGNORED_ECHOES + [None] * 4
    assert gate.view()["echoes_truncated"]


def test_an_echo_opens_a_gate_with_no_request(gate):
    [verdict] = gate.send(*echoes())
    assert (verdict["route"], verdict["terms_hash"]) == ("pass", None)
    gate.at(1000)
    gate.send(echo("vol_exec", gate_id="other"))
    assert (gate.at(31_000), story(gate.at(31_001))) == ([], [1])


def test_an_opening_replaces_the_defaults_keeps_the_echoes_and_starts_the_clock_anew(gate):
    gate.send(echo("a", goal="x"), echo("vol_exec"))
    gate.at(29_000)
    assert story(gate.send(opening(executors=["a", "b"], keys=["goal"]))) == [0]
    assert gate.reasons() == [None, "not_on_roster"]
    assert gate.at(59_000) == []
    assert story(gate.send(echo("b", goal="x"))) == ["pass"]


def test_an_early_contradiction_counts_even_after_a_flood_and_a_full_roster(gate):
    gate.send(*(echo("stranger", 5) for _ in range(IGNORED_ECHOES + 5)))
    gate.send(echo("vol_exec", goal="x"), echo("vol_exec", goal="y"))
    assert story(gate.send(opening(executors=["vol_exec"], keys=["goal"]))) == [0, 1]


def test_too_many_early_echoes_are_refused_but_those_that_count_are_not(gate):
    gate.send(*(echo(f"stranger {n}") for n in range(EARLY_ECHOES)))
    with pytest.raises(BadEvent, match="at most 256 echoes may precede the opening"):
        gate.send(echo("one more"))
    assert story(gate.send(*echoes())) == ["pass"]


@pytest.mark.parametrize("ticked", [True, False])
def test_an_opening_after_round_0_is_refused(gate, ticked):
    gate.send(echo("vol_exec"))
    gate.at(30_001 if ticked else 0)
    gate.simulation.now_ms = 30_001
    with pytest.raises(BadEvent, match="round 0 is over"):
        gate.send(opening())


def test_a_gate_that_never_gets_its_opening_is_cancelled_and_purged():
    gate = Driver(require_opening=True)
    gate.send(*echoes(ROSTER[:2]))
    gate.at(WEEK_MS - 1)
    gate.send(*echoes(ROSTER[2:]))  # More echoes do not keep it alive.
    [verdict] = gate.at(WEEK_MS)

    assert (verdict["route"], "no opening came" in verdict["contested_hint"]) == ("cancelled", True)
    assert (gate.view()["purged"], gate.view()["rounds"], gate.simulation.gates.count_open(0)) == (
        True,
        [],
        (0, 0),
    )
    assert gate.send(opening()) == [verdict]


def test_echoes_wait_for_a_required_opening():
    gate = Driver(require_opening=True)
    assert gate.send(*echoes()) + gate.run_out() + gate.at(WEEK_MS - 1) == []
    assert (gate.view()["terms"], gate.reasons()) == (None, ["not_opened"] * 4)
    assert story(gate.send(opening())) == [0, "pass"]


def test_a_repeated_opening_changes_nothing_and_repeats_the_verdict_for_good(gate):
    gate.send(opening(plan="p"))
    before = gate.view()
    gate.at(10_000)
    assert (gate.send(opening(plan="p")), gate.view()) == ([], before)
    verdict = gate.send(*echoes())
    assert gate.send(opening(plan="p")) == verdict
    gate.at(2 * WEEK_MS)
    assert gate.send(*echoes(), cancel(), opening(plan="p")) == verdict


@pytest.mark.parametrize("when_ms", [0, 100_000, 2 * WEEK_MS])
def test_other_terms_are_refused_at_any_time(gate, when_ms):
    gate.send(opening(plan="p"))
    gate.at(when_ms)
    before = gate.view()
    with pytest.raises(BadEvent, match="other terms") as refusal:
        gate.send(opening(plan="q"))
    assert (refusal.value.cause, gate.view()) == ("conflict", before)


def test_expected_must_be_among_the_default_keys(gate):
    with pytest.raises(BadEvent, match="expected: goal is not one of the default keys"):
        gate.send(opening(expected={"goal": "x"}))
    assert gate.view()["terms"] is None


def test_a_cancel_is_the_verdict_unless_there_is_one(gate):
    _, verdict = gate.send(opening(), *echoes(ROSTER[:3]), cancel(), echo("mft_exec"), cancel())
    assert (verdict["route"], verdict["missing"]) == ("cancelled", ["mft_exec"])
    assert verdict["contested_hint"].endswith("did not reply; the gate was cancelled after 0 clarify rounds")
    assert gate.run_out() == []
    assert story(gate.send(*echoes(gate_id="done"), cancel("done"))) == ["pass"]


def test_a_cancel_that_overtakes_its_opening_still_cancels(gate):
    verdict, repeat = gate.send(cancel(), opening(plan="p"), *echoes())
    assert (verdict["route"], verdict["terms_hash"], repeat) == ("cancelled", None, verdict)


def test_the_purge_leaves_only_the_verdict(gate):
    _, verdict = gate.send(opening(plan="private"), *echoes())
    gate.at(WEEK_MS - 1)
    assert gate.view()["terms"]["plan"] == "private"
    assert gate.at(WEEK_MS) == []
    view = gate.view()
    assert (view["purged"], view["terms"], view["rounds"], view["verdict"]) == (True, None, [], verdict)


def test_running_out_decides_every_gate_and_purges_none():
    gate = Driver(gate_retention_seconds=1)
    gate.send(*echoes(), opening("slow"))
    assert story(gate.run_out()) == [1, 2, "replan"]
    assert not gate.view()["purged"]
    gate.at(0)
    assert gate.view()["purged"]


def test_the_view_hides_all_values_until_the_verdict(gate):
    gate.send(
        opening(expected={NEGATIVE: ["secret"]}), *echoes(ROSTER[:3]), echo("mft_exec", **{CRITERIA: "zz"})
    )
    gate.send(echo("hay_exec", 1, error="I read H1"))
    view = gate.view()
    assert view["sealed"]
    assert [value for value in ("secret", "zz", "ab12", "H1", "N1") if value in json.dumps(view)] == []
    assert (view["awaiting"], view["deadline"]) == (
        ["vol_exec", "pls_exec", "mft_exec"],
        "1970-01-01T00:00:30Z",
    )
    assert [each["outcome"] for each in view["rounds"]] == ["clarify", "open"]
    gate.send(cancel())
    assert gate.view()["terms"]["expected"] == {NEGATIVE: ["secret"]}
    assert gate.view()["rounds"][0]["diffs"][0]["expected"] == ["secret"]
    assert gate.view()["rounds"][0]["echoes"][3]["reading"][CRITERIA] == "zz"


def test_a_deadline_past_the_calendar_is_still_met(gate):
    gate.at(253_402_300_799_000)
    assert story(gate.send(opening()) + gate.run_out()) == [0, 1, 2, "replan"]
    assert gate.view()["decided_at"].startswith("9999-12-31")
