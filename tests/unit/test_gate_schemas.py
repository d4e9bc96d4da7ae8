import pytest

from ayes_schemas import BadEvent, decode_event, terms_hash
from tests.support.gates import decoded, echo, opening


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        (opening(executors=[]), "executors: List should have at least 1"),
        (opening(executors=list(range(65))), "executors: List should have at most 64"),
        (opening(keys=[]), "keys: List should have at least 1"),
        (opening(keys=["round"]), "keys: round has its own meaning"),
        (opening(keys=["a"], expected={"b": "x"}), "expected: b is not one of the keys"),
        (opening(expected={"a": {}}), "expected: a: must be a string, a number, a boolean or a list"),
        (opening(keys=["retry_after_seconds"]), "keys: retry_after_seconds has its own meaning"),
        *(
            (echo("a", retry_after_seconds=wait), "retry_after_seconds: must be")
            for wait in (-1, "soon", True)
        ),
        (opening(expected={"a": "x" * 65_536}), "expected: may be at most 65,536 bytes"),
        (opening(plan="é" * 131_073), "plan: must be a string of at most 262,144 bytes"),
        (opening(timeout_seconds=0.09), "timeout_seconds: must be a number from 0.1 to 86,400"),
        (opening(timeout_seconds=float("nan")), "timeout_seconds"),
        (opening(max_clarify_iterations=17), "max_clarify_iterations: must be a whole number from 0 to 16"),
        (echo("a", round=-1), "round: must be a whole number"),
        (echo("a", ids=["x"] * 1001), "ids: a list may have at most 1,000 items"),
        (echo("a", notes="x" * 65_536), "an echo may be at most 65,536 bytes"),
        (echo("a", notes="\ud800"), "not JSON"),
        (echo(None), "executor_id"),
    ],
)
def test_bad_input_is_refused_by_name(event, reason):
    with pytest.raises(BadEvent, match=reason):
        decoded(event)


def test_an_echo_in_other_spellings():
    event = decoded({"plan_id": 7, "branch_name": "a", "round": None, "error": "", "ids": ["b", "a", "b"]})
    assert (event.gate_id, event.executor_id, event.round, event.error) == ("7", "a", 0, None)
    assert event.reading() == {"ids": ["a", "b"]}


def test_a_long_list_that_is_no_reading_is_ignored():
    assert "embedding" not in decoded(echo("a", embedding=[0.5] * 1536)).reading()


@pytest.mark.parametrize("kind", [b"clock.started", b"clock.ticked"])
def test_files_and_requests_cannot_move_the_clock(kind):
    with pytest.raises(BadEvent, match="internal"):
        decode_event(b'{"type": "%s", "gate_id": "g", "round": 0}' % kind)


def hash_of(**terms):
    return terms_hash(decoded(opening(**terms)))


def test_the_terms_hash_ignores_spelling():
    assert hash_of(executors=["a", "b"], timeout_seconds=30, expected={"k": "v"}) == hash_of(
        expected={"k": "v"}, timeout_seconds="30.0", executors=["b", "a", "b"], plan=None, x_own=1
    )


def test_every_term_changes_the_hash():
    terms = {"thread_id": "t", "plan": "", "executors": ["a"], "keys": ["a"], "expected": {"k": "v"}}
    terms |= {"timeout_seconds": 30, "max_clarify_iterations": 0}
    assert len({hash_of(), *(hash_of(**{name: term}) for name, term in terms.items())}) == 8


def test_the_documented_terms_hash():
    assert (
        hash_of(plan="Ship é", executors=["b", "a"], timeout_seconds=1.5)
        == "5d68e1dcba6b2e8de4ec2c9c06cc6610004ab37947530cd7ebdea36044c25c29"
    )
