"""Rule 4: an error may ask for time before the next round."""

import pytest

from tests.support.gate_driver import Driver
from tests.support.gates import ROSTER, cancel, echo, echoes, opening, reply, story

PAIR = opening(executors=["a", "b"], keys=["k"], timeout_seconds=10)


def limited(seconds, name="b", round=0):
    return reply(name, round, error="429", retry_after_seconds=seconds)


@pytest.mark.parametrize(("seconds", "until"), [(4, 5000), ("2.5", 3500), (600, 11_000), (1e18, 11_000)])
def test_the_request_waits_from_the_echo_for_at_most_a_rounds_timeout(seconds, until):
    gate = Driver()
    gate.send(PAIR)
    gate.at(1000)
    gate.send(limited(seconds))
    gate.at(2000)
    assert gate.send(reply("a", k="x")) == gate.at(until) == []
    view = gate.view()
    assert (view["deadline"], view["awaiting"], view["rounds"][-1]["outcome"]) == (None, [], "clarify")
    assert view["next_round_at"].startswith(f"1970-01-01T00:00:{until // 1000:02}")
    assert story(gate.at(until + 1)) == [1]
    assert gate.at(until + 10_001) == []  # The next round has all of its time.
    assert story(gate.send(reply("a", 1, k="x"), reply("b", 1, k="x"))) == ["pass"]


def test_the_longest_wait_counts_and_none_follows_the_last_round():
    gate = Driver()
    gate.send(PAIR | {"max_clarify_iterations": 1}, limited(5, "a"), limited(2), limited(9, "stranger"))
    assert (gate.at(5000), story(gate.at(5001))) == ([], [1])
    assert story(gate.send(limited(5, "a", 1), limited(5, "b", 1))) == ["replan"]


def test_a_wait_that_is_over_when_the_round_times_out_adds_nothing():
    gate = Driver()
    gate.send(PAIR, limited(3))
    assert story(gate.at(10_001)) == [1]


@pytest.mark.parametrize("last", [limited(0), limited(None), reply("b", retry_after_seconds=3)])
def test_only_a_number_beside_an_error_is_a_wait(last):
    assert story(Driver().send(PAIR, reply("a", k="x"), last)) == [0, 1]


def test_during_a_wait_no_echo_counts_and_a_cancel_tells_of_the_round_that_failed():
    gate = Driver()
    gate.send(*echoes(ROSTER[:3]), limited(5, ROSTER[3]))
    assert gate.send(echo(ROSTER[3]), echo(ROSTER[3], 1)) == []
    assert gate.reasons()[-2:] == ["late", "wrong_round"]
    [verdict] = gate.send(cancel())
    assert (verdict["clarify_iterations"], verdict["missing"], len(verdict["faults"])) == (0, [], 1)
    assert (gate.run_out(), gate.view()["next_round_at"]) == ([], None)
