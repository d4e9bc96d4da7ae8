"""Each thing that the checker requires, broken in a log that is otherwise right."""

import ast
import json
from pathlib import Path

import pytest

from tests.chaos.checker import check
from tests.chaos.checker.decisions import check_decisions
from tests.chaos.checker.history import replay_threads
from tests.chaos.checker.inputs import home_of
from tests.chaos.checker.log import CHANGELOG, Growth
from tests.chaos.sample import (
    DUE_MS,
    GATE_HOME,
    OPEN_VOTE,
    ROW_KEY,
    THREAD_HOME,
    append,
    change,
    comment,
    erasure_log,
    first_logged,
    sample_log,
    vote_log,
)


def drop(topic, *indexes):
    def doctor(log):
        for index in indexes:
            del log.topics[topic][index]

    return doctor


def replace(topic, index, **parts):
    def doctor(log):
        log.topics[topic][index] = log.topics[topic][index]._replace(**parts)

    return doctor


def alter(topic, *indexes, **fields):
    def doctor(log):
        for index in indexes:
            value = json.dumps(json.loads(log.topics[topic][index].value) | fields).encode()
            replace(topic, index, value=value)(log)

    return doctor


def repeat(topic, index, respell=lambda value: value):
    def doctor(log):
        record = log.topics[topic][index]
        append(log, topic, record.partition, record.key, respell(record.value))

    return doctor


def respaced(value):
    return value.replace(b", ", b",")


def count_the_aborted(log):
    alter("scores", 1, status="blocked", comments=3)(log)


def forward_the_aborted(log):
    append(log, "comments", THREAD_HOME, b"t", log.aborted[0].value)


def misplace_another(log):
    append(log, "comments", 1 - THREAD_HOME, None, comment("dee", "support"))


def misplace_a_bad_vote(log):
    append(log, "comments", 1 - THREAD_HOME, None, comment("dee", "maybe"))


def refuse_a_good_event(log):
    letter, good = log.topics["dead-letters"][0], log.topics["comments"][0]
    append(log, "dead-letters", THREAD_HOME, good.key, good.value, headers=letter.headers | {"offset": b"0"})


def open_with_other_terms(log):
    append(log, "echoes", GATE_HOME, b"g", {"type": "gate.opened", "gate_id": "g", "plan": "other"}, 3000)


def refuse_a_good_opening(log):
    append(log, "gates", GATE_HOME, b"g", {"type": "gate.refused", "id": "g/refused/0", "gate_id": "g"})


def echo_in_another_order(log):
    alter("echoes", 0, compare={"parsed_positive_hypothesis_ids": "ordered"})(log)
    alter("echoes", -1, parsed_positive_hypothesis_ids=["H2", "H1"])(log)


def ask_again_at_once(log):
    alter("echoes", -1, error="429", retry_after_seconds=0.5)(log)
    append(log, "gates", GATE_HOME, b"g", {"type": "gate.asked", "gate_id": "g", "round": 1}, 2499)


def add(topic, key, value):
    return lambda log: append(log, topic, THREAD_HOME, key, value)


def lose_the_timer(log):
    """Nothing has happened since the terms, but that time has passed."""
    for doctor in (drop("comments", 3, 2), drop("scores", 1), drop("decisions", 2, 1)):
        doctor(log)
    append(log, "comments", THREAD_HOME, b"t", {"type": "thread.refresh", "thread_id": "t"}, DUE_MS)


def forward_after_the_decision(log):
    append(log, "comments", THREAD_HOME, b"t", comment("bob", "block"), DUE_MS + 1, first_logged(DUE_MS))


def delete_late(log):
    alter("comments", 2, type="comment.deleted", comment_id="by-ann")(log)
    for index in (2, 3):
        replace("comments", index, time_ms=DUE_MS + 1)(log)


def change_terms_late(log):
    delete_late(log)
    replace("comments", 2, value=b'{"type": "thread.updated", "thread_id": "t", "version": 2, "hold": true}')(
        log
    )


def refuse_a_voter(log):
    alter("comments", 2, **comment("bob"), type="comment.refused", edited=False)(log)


def bury_before_the_deletion(log):
    add("citations", ROW_KEY, None)(log)
    append(log, "comments", THREAD_HOME, b"t", {"type": "thread.deleted", "thread_id": "t"}, 1)


def delete_the_scores(log):
    log.deleted_scores, log.topics["scores"] = log.topics["scores"], []


def restore_other_scores(log):
    delete_the_scores(log)
    add("scores", b"t", respaced(log.deleted_scores[-1].value))(log)


def add_partitions(log):
    """All input was read before. The thread's rows stay where they were, though it has moved."""
    log.growth = Growth(log.partitions, {}, {})
    log.partitions = next(count for count in range(3, 9) if home_of("t", count) != THREAD_HOME)
    append(log, "scores", home_of("t", log.partitions), b"t", log.topics["scores"][-1].value)


def move_and_bury_both(log):
    add_partitions(log)
    for number in (THREAD_HOME, home_of("t", log.partitions)):
        append(log, "scores", number, b"t", None)


FINAL = {"highest revision", "last record"}
NO_PASS = {"false pass", "request"}  # the round that should have followed was never asked for
DOCTORED = {
    "the final score is lost": (drop("scores", 1), FINAL),
    "the final row is lost": (drop("citations", 1), FINAL),
    "a thread has no score": (drop("scores", 1, 0), {"highest revision"}),
    "a source has no row": (drop("citations", 1, 0), {"highest revision"}),
    "the final score is wrong": (alter("scores", 1, participants=3), {"payload", *FINAL}),
    "the final row is wrong": (alter("citations", 1, first_comment_id="by-bob"), {"payload", *FINAL}),
    "an earlier score is wrong": (alter("scores", 0, net=0.5), {"payload"}),
    "an earlier row is wrong": (alter("citations", 0, authors=2), {"payload"}),
    "a revision is of no change": (alter("citations", 1, revision=2), {"payload"}),
    "a stale score is last": (repeat("scores", 0), {"last record"}),
    "a stale row is last": (repeat("citations", 0), {"last record"}),
    "a key is on two partitions": (replace("scores", 0, partition=1 - THREAD_HOME), {"last record"}),
    "deleted scores are not published again": (delete_the_scores, {"last record"}),
    "deleted scores return with other bytes": (restore_other_scores, {"one payload"}),
    "a score stays on its former partition": (add_partitions, {"last record"}),
    "a score that has moved is buried": (move_and_bury_both, {"tombstone"}),
    "a score has two payloads": (repeat("scores", 1, respaced), {"one payload"}),
    "a row has two payloads": (repeat("citations", 1, respaced), {"one payload"}),
    "a gate has two verdicts": (alter("gates", 2, route="replan"), {"one verdict"}),
    "a verdict's repeat has other bytes": (repeat("gates", 1, respaced), {"one verdict"}),
    "a gate is undecided": (drop("gates", 2, 1), {"undecided"}),
    "agreement ends in a replan": (alter("gates", 1, 2, route="replan"), {"verdict"}),
    "three echoes pass": (drop("echoes", -1), {"false pass"}),
    "a late echo passes": (replace("echoes", -1, time_ms=2001), NO_PASS),
    "unequal echoes pass": (alter("echoes", -1, parsed_success_criteria_hash="cd34"), NO_PASS),
    "an error passes": (alter("echoes", -1, error="no answer"), NO_PASS),
    "an unexpected value passes": (
        alter("echoes", 0, expected={"parsed_success_criteria_hash": ""}),
        NO_PASS,
    ),
    "a stranger's echo passes": (alter("echoes", -1, executor_id="stranger"), {"false pass"}),
    "another round's echo passes": (alter("echoes", -1, round=1), {"false pass"}),
    "a request is lost": (drop("gates", 0), {"request"}),
    "a request's repeat has other bytes": (repeat("gates", 0, respaced), {"request"}),
    "the clock runs before the request": (replace("gates", 0, time_ms=1001), {"request"}),
    "a bad event has no dead letter": (drop("dead-letters", 0), {"dead letter"}),
    "a dead letter has other bytes": (replace("dead-letters", 0, value=b"{"), {"dead letter"}),
    "a good event is a dead letter": (refuse_a_good_event, {"dead letter"}),
    "other terms are not refused": (open_with_other_terms, {"dead letter", "refusal"}),
    "a good opening is refused": (refuse_a_good_opening, {"refusal"}),
    "a wrong type passes": (alter("echoes", -1, parsed_success_criteria_hash={}), NO_PASS),
    "another order passes as ordered": (echo_in_another_order, NO_PASS),
    "another reading is said to be agreed": (alter("gates", 1, 2, agreed={"k": "v"}), {"verdict"}),
    "a key is said to be contested": (alter("gates", 1, 2, contested_keys=["k"]), {"verdict"}),
    "an unknown field is not refused": (alter("echoes", 0, expect={}), {"dead letter", "refusal"}),
    "a problem is invented": (alter("gates", 0, problems={"vol_exec": []}), {"request"}),
    "a trace is lost": (replace("echoes", 0, headers={"traceparent": b"0" * 55}), {"request", "verdict"}),
    "a request does not wait": (ask_again_at_once, {"wait", *NO_PASS}),
    "a misplaced event is not forwarded": (misplace_another, {"forwarding"}),
    "a forwarded event loses its time": (replace("comments", 2, headers={}), {"forwarding"}),
    "a misplaced bad vote sends no notice": (misplace_a_bad_vote, {"forwarding", "dead letter"}),
    "an aborted event counts": (count_the_aborted, {"payload", *FINAL}),
    "an aborted event is forwarded": (forward_the_aborted, {"aborted", "change", *FINAL}),
    "a live thread gets a tombstone": (add("citations", ROW_KEY, None), {"tombstone"}),
    "a tombstone precedes the deletion": (bury_before_the_deletion, {"tombstone", "change", *FINAL}),
    "a closing with no rule is not refused": (
        add("comments", b"t", {"type": "thread.closed", "thread_id": "t"}),
        {"dead letter"},
    ),
    "bad terms are not refused": (
        add("comments", b"t", {"type": "thread.updated", "thread_id": "t", "version": 1, "rule": {"x": 1}}),
        {"dead letter"},
    ),
}
OTHER_END = {"decision", "payload", *FINAL}  # the log ends the vote otherwise than the outputs say
DOCTORED_VOTES = {
    "a thread has two decisions": (alter("decisions", 2, result="failed"), {"one decision"}),
    "a decision's repeat has other bytes": (repeat("decisions", 1, respaced), {"one decision"}),
    "the decision is lost": (drop("decisions", 2, 1), {"decision"}),
    "the result is wrong": (alter("decisions", 1, 2, result="failed"), {"decision"}),
    "the cause is wrong": (alter("decisions", 1, 2, cause="closed"), {"decision"}),
    "the roll call is wrong": (alter("decisions", 1, 2, awaited=[]), {"decision"}),
    "a tick within the grace decides": (replace("comments", 3, time_ms=DUE_MS - 1), OTHER_END),
    "a tick after the deadline does not": (replace("comments", 2, time_ms=DUE_MS), OTHER_END),
    "the tick of other terms decides": (alter("comments", 3, timer="0" * 32), {"deadline", *OTHER_END}),
    "a vote in time comes home too late": (forward_after_the_decision, {"recount", "change", *FINAL}),
    "a late delete is never taken": (delete_late, {"deferred"}),
    "a late change of terms is not refused": (change_terms_late, {"dead letter"}),
    "an unclear voter is not waited for": (refuse_a_voter, {"change", *OTHER_END}),
    "a refused update is not waited for": (
        alter("comments", 2, type="terms.refused", fields=["closes_at"]),
        {"change", *OTHER_END},
    ),
    "an erased voter is still awaited": (
        add("comments", b"u", {"type": "author.deleted", "author_id": "bob"}),
        {"erasure"},
    ),
    "a held vote is decided": (alter("comments", 1, hold=True), OTHER_END),
    "a closing is passed over": (alter("comments", 2, type="thread.closed"), {"deadline", *OTHER_END}),
    "an early rule waits": (alter("comments", 1, rule={"share": 0, "early": True}), OTHER_END),
    "a late vote counts": (alter("comments", 1, closes_at="2026-03-01T09:00:00Z"), {"change", *OTHER_END}),
    "a deadline passes unnoticed": (lose_the_timer, {"deadline"}),
    "a change is lost": (drop("decisions", 0), {"change"}),
    "a change is invented": (add("decisions", b"t", change(3, True, False)), {"change"}),
    "a change is wrong": (alter("decisions", 0, to={"status": "divided", "passing": True}), {"change"}),
    "a change's repeat has other bytes": (repeat("decisions", 0, respaced), {"change"}),
    "an earlier score's vote is wrong": (alter("scores", 0, vote=OPEN_VOTE | {"stale": 1}), {"payload"}),
    "the final score has no result": (alter("scores", 1, vote=OPEN_VOTE), {"payload", *FINAL}),
}
DOCTORED_ERASURES = {
    "an erased comment stays in the score": (drop("scores", 1), FINAL),
    "an erased comment stays in a row": (alter("citations", 0, comments=2), {"payload", *FINAL}),
    "a later comment counts": (alter("scores", 1, comments=2), {"payload", *FINAL}),
    "an earlier comment is passed over": (drop("comments", 4), {"erasure", "payload", *FINAL}),
    "a partition is never told": (drop("comments", 3), {"erasure", "payload", *FINAL}),
    "an author is erased unasked": (drop("comments", 0), {"erasure"}),
    "a comment's fact stays": (drop(CHANGELOG, 1), {"erased id"}),
    "a key names the author": (add(CHANGELOG, b"\0\0ebob", bytes(9)), {"erased id"}),
    "a decision names the author": (
        add(CHANGELOG, b"\0\1tD", bytes(9) + b'{"voices": ["bob"]}'),
        {"erased id"},
    ),
    "the terms name the author": (
        add(CHANGELOG, b"\0\1tT", bytes(9) + b'{"voters": ["bob"]}'),
        {"erased id"},
    ),
    "an erasure in one thread is not refused": (
        add("comments", b"t", {"type": "author.deleted", "author_id": "ann", "thread_id": "t"}),
        {"dead letter"},
    ),
}
DOCTORED_LOGS = {sample_log: DOCTORED, vote_log: DOCTORED_VOTES, erasure_log: DOCTORED_ERASURES}


@pytest.mark.parametrize("right_log", DOCTORED_LOGS)
def test_a_right_log_has_no_violation(right_log):
    assert check(right_log()) == []


@pytest.mark.parametrize(
    ("right_log", "doctor", "rules"),
    [
        pytest.param(log, *case, id=fault)
        for log, cases in DOCTORED_LOGS.items()
        for fault, case in cases.items()
    ],
)
def test_a_doctored_log_trips_the_checker(right_log, doctor, rules):
    doctor(log := right_log())
    assert {violation.rule for violation in check(log)} == rules


def test_a_veto_that_is_deleted_late_stays_though_forwarded_terms_move_the_end_past_its_deletion():
    log, terms = vote_log(), {"type": "thread.updated", "thread_id": "t", "version": 2}
    drop("comments", 3, 2)(log)
    deletion = {"type": "comment.deleted", "thread_id": "t", "comment_id": "by-bob"}
    for event, time_ms, headers in (
        (comment("bob", "block"), DUE_MS - 3000, None),
        (deletion, DUE_MS + 500, None),
        (terms | {"opens_at": "2020-01-01T00:00:00Z"}, DUE_MS + 600, first_logged(DUE_MS - 100)),
        (deletion | {"type": "comment.resumed", "logged_at_ms": DUE_MS + 500}, DUE_MS + 700, None),
        ({"type": "thread.ticked", "thread_id": "t", "timer": f"{4:032x}"}, DUE_MS + 5000, None),
    ):
        append(log, "comments", THREAD_HOME, b"t", event, time_ms, headers)
    history = [(record, json.loads(record.value)) for record in log.topics["comments"]]
    history = [(record, {"type": "comment.posted"} | event) for record, event in history]
    threads, _ = replay_threads({"t": history})

    assert threads["t"].decisions[0]["vote"]["binding"]["block"] == 1
    assert "recount" not in {each.rule for each in check_decisions(log, {"t": history}, threads)}


def test_the_checker_imports_nothing_of_ayes():
    modules = {
        name
        for file in Path(__file__).with_name("checker").glob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in (
            [node.module] if isinstance(node, ast.ImportFrom) else [part.name for part in node.names]
        )
    }
    own = {name for name in modules if name.startswith("tests.chaos.checker.")}
    assert own
    assert not {name for name in modules - own if name.startswith(("ayes", "tests"))}
