"""Doubt never helps a proposal: each way in which a vote could pass wrongly, with its right result."""

from itertools import permutations

import orjson
import pytest

from ayes.core.threads.layout import hash_of
from ayes.core.threads.vote.timers import GRACE_MS
from ayes_schemas import BadEvent, limits
from ayes_schemas.refusals import notice_of
from tests.support.thread_driver import ThreadDriver
from tests.support.threads import comment, deletion
from tests.support.votes import MIXED, closing, terms

OPEN_MS, DUE_MS, LATE_MS = 1_500_000, 2_000_000 + GRACE_MS, 2_010_000
CODE = terms(rule="apache-code", voters=["a", "b", "c", "d"], closes_at=2000)
THREE_FOR = [comment(name) for name in "abc"]
VETO = comment("d", stance="oppose")


def vote_of(*events):
    driver = ThreadDriver()
    driver.now_ms = OPEN_MS
    driver.feed(*events)
    return driver


def result_at(driver, now_ms=LATE_MS):
    driver.settle()
    driver.feed(*driver.ticks(now_ms))
    driver.settle()
    return driver.score()["vote"]["result"]


def refused(event):
    return orjson.loads(notice_of(orjson.dumps(event)).model_dump_json())


def reasons(driver):
    return {name: entry["reason"] for name, entry in driver.queries.uncounted("t") if entry}


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ([refused(VETO | {"weight": "high"})], "refused"),
        ([refused(VETO | {"created_at": "Friday", "comment_id": None})], "refused"),
        ([comment("d"), refused(VETO | {"type": "comment.edited"})], "refused"),
        (
            [comment("d"), refused(VETO | {"type": "comment.edited", "version": 1, "author_id": []})],
            "refused",
        ),
        ([comment("d"), refused(deletion("d", version="two"))], "refused"),
        ([comment("d0", "d"), refused(VETO | {"created_at": None})], "refused"),
        ([comment("d", stance=None, body=MIXED)], "mixed"),
        ([comment("d", stance=None, body="LGTM once the tests pass")], "conditional"),
        ([comment("d", updated_at=2001)], "edited_late"),
        ([comment("d", stance="withdraw", updated_at=2001)], "edited_late"),
        *(
            ([comment("d", stance=None, body="+1", parent_id="x"), *parent], "under_an_unclear_comment")
            for parent in (
                [deletion("x")],
                [refused(comment("x", weight=-1))],
                [comment("x", stance=None, body=MIXED)],
            )
        ),
    ],
)
def test_an_unclear_voter_holds_the_vote_until_they_are_clear(words, reason):
    driver = ThreadDriver()
    driver.feed(CODE, *THREE_FOR, *words)
    assert result_at(driver) is None
    view = driver.queries.vote("t")
    assert (view["vote"]["unmet"], view["needs"]) == (["unclear"], ["a clear vote from d"])
    assert (view["unclear"], view["awaited"], view["uncounted"][0]["reason"]) == (["d"], [], reason)
    assert reasons(driver)["d"] == reason
    assert driver.processor.tick(10**9).overdue == 0

    driver.feed(comment("clear", "d", "oppose", created_at=2005))
    assert result_at(driver, 10**9) == "failed"


def test_a_mended_comment_ends_the_doubt_and_closing_decides_without_it():
    for ending, result in ((comment("d"), "passed"), (closing(), "failed")):
        driver = vote_of(CODE, *THREE_FOR, refused(comment("d", weight="high")))
        assert result_at(driver) is None
        driver.feed(ending)
        assert result_at(driver, LATE_MS + 1) == result


@pytest.mark.parametrize("stance", ["block", "veto!"])
def test_a_refused_comment_that_may_be_a_block_counts_as_one(stance):
    notice = refused(comment("d", stance=stance, weight=-1))
    assert result_at(vote_of(CODE | {"rule": {}}, *THREE_FOR, notice)) is None


def test_an_event_that_is_cut_short_or_too_large_still_names_its_author():
    raw = orjson.dumps(VETO | {"body": "x" * limits.EVENT_BYTES})
    assert [notice_of(each).author_id for each in (raw, raw[:200], raw[:200] + b'\xff"}')] == ["d"] * 3
    assert [notice_of(each) for each in (None, b"[]", b"{", b'{"gate_id": "g", "body": 1}')] == [None] * 4


def test_a_chain_of_bare_assents_under_a_veto_never_supports():
    chain = [
        comment(name, None, None, body="+1", parent_id=up) for name, up in zip("abc", "dab", strict=True)
    ]
    for events in permutations([*chain, VETO]):
        driver = vote_of(CODE, *events)
        assert driver.voices() == {"d": "oppose"}
        driver.feed(deletion("d"))
        assert (result_at(driver), driver.queries.vote("t")["unclear"]) == (None, ["a", "b", "c"])


@pytest.mark.parametrize("others", [0, 40], ids=["most of the thread", "a small part"])
def test_a_veto_mutes_only_the_assents_under_it_however_many_others_there_are(others):
    under = [comment(name, None, None, body="+1", parent_id=up) for name, up in ("ad", "ba", "cd")]
    elsewhere = [comment(f"x{n}", None, None, body="+1", parent_id="y") for n in range(others)]
    driver = vote_of(terms(rule="majority", voters=["a", "b", "x0"]), *under, *elsewhere)
    assert driver.score()["vote"]["binding"]["support"] == 2 + bool(others)
    driver.feed(VETO)
    score = driver.score()
    assert (score["voices"]["support"], score["vote"]["binding"]["support"]) == (others, bool(others))
    assert score["vote"]["advisory"]["support"] == max(others - 1, 0)


@pytest.mark.parametrize(
    "lifting",
    [
        deletion("d"),
        {"type": "comment.ruled", "comment_id": "d", "stance": "none", "by": "mira", "updated_at": 1400},
        {"type": "author.erased", "author_hash": hash_of("d").hex(), "comment_id": "d"},
    ],
    ids=lambda event: event["type"],
)
def test_a_vote_is_decided_whichever_facts_of_its_last_event_a_crash_keeps(lifting):
    whole = vote_of(terms(rule={"preset": "review", "early": True}), VETO, comment("a"))
    event, offset, before = lifting | {"thread_id": "t"}, whole.offset, len(whole.changelog)
    whole.feed(event)
    for kept in range(before, len(whole.changelog) + 1):
        driver = vote_of()
        driver.recover(whole.changelog[:kept])
        driver.offset = offset
        driver.feed(event)
        assert result_at(driver) == "passed", kept - before


def test_a_thread_that_has_only_refusals_is_unknown():
    driver = vote_of(refused(VETO | {"weight": -1}))
    assert (driver.outputs, driver.score(), list(driver.queries.scores())) == ([], None, [])


def test_unverified_opposition_is_unclear_only_where_there_is_no_list():
    cast = [comment("a"), VETO | {"unverified": True}, comment("e", unverified=True)]
    driver = vote_of(terms(rule="review", closes_at=2000), *cast)
    assert driver.voices(field="standing") == {"a": "binding", "d": "unclear", "e": "advisory"}
    assert result_at(driver) is None
    assert result_at(vote_of(terms(rule="review", closes_at=2000, voters=["a"]), *cast)) == "passed"


def test_an_address_matches_in_any_case_and_a_platforms_own_id_exactly():
    opening = terms(rule="review", voters=["bobk", "Ann", "cy"], proposer="ANN")
    cast = [comment(name, ignore_case=name != "Cy") for name in ("BobK", "ann", "Cy")]
    for events in ([opening, *cast], [*cast, opening]):
        driver = vote_of(*events)
        assert driver.voices(field="standing") == {"BobK": "binding", "Cy": "advisory", "ann": "advisory"}
        assert "bobk" not in driver.queries.vote("t")["awaited"]


@pytest.mark.parametrize(
    "late", [deletion("ann"), comment("ann", stance=None, type="comment.edited", updated_at=1600)]
)
@pytest.mark.parametrize(("held_at", "result"), [(1_100_000, "failed"), (1_700_000, "passed")])
def test_a_hold_that_began_in_time_lets_nobody_lift_a_veto_late(late, held_at, result):
    driver = ThreadDriver()
    driver.now_ms = held_at
    driver.feed(terms(rule="lazy", closes_at=1500, hold=True), comment("ann", stance="oppose"))
    driver.now_ms = 1_800_000
    driver.feed(late, comment("bo"), terms(2, hold=False))
    driver.settle()
    driver.feed(*driver.ticks(1_900_000))
    driver.settle()
    assert (driver.queries.decision("t")["result"], driver.voices().get("bo")) == (result, "support")
    assert driver.voices().get("ann") != "oppose"


def test_each_latest_comment_that_does_not_count_has_its_reason():
    driver = ThreadDriver()
    driver.feed(
        terms(rule="lazy", voters=["quiet", "chatty"], closes_at=2000),
        VETO,
        comment("again", "d", None, body="+1", created_at=1001),
        comment("chatty", stance=None, body="Why?"),
        comment("echo", stance=None, body="+1", parent_id="d"),
        comment("gone", stance="withdraw"),
        comment("slow", created_at=2001),
        comment("fine"),
    )
    assert reasons(driver) == {
        "d": "outranked",
        "chatty": "no_marker",
        "echo": "under_an_objection",
        "gone": "withdrawn",
        "slow": "late",
    }
    view = driver.queries.vote("t")
    assert view["awaited"] == ["chatty", "quiet"]
    assert view["uncounted"][0] == {
        "author_id": "chatty",
        "comment_id": "chatty",
        "reason": "no_marker",
        "ruling": None,
    }


def test_a_comment_with_too_many_sources_keeps_its_stance_and_the_score_says_so():
    driver = vote_of(VETO | {"cites": [f"rfc:{n + 1}" for n in range(limits.SOURCES_PER_COMMENT + 5)]})
    score = driver.score()
    assert (score["voices"]["oppose"], score["sources"], score["sources_truncated"]) == (1, 500, True)
    driver.feed(deletion("d"))
    assert not driver.score()["sources_truncated"]


def test_an_extension_that_reuses_its_version_is_a_dead_letter_and_holds_the_vote():
    for closes_at in range(3000, 3010):  # Either of the two may win.
        driver = vote_of(CODE, *THREE_FOR)
        with pytest.raises(BadEvent, match="closes_at: another update with the same version"):
            driver.feed(terms(closes_at=closes_at))
        assert (result_at(driver, 10**7), driver.score()["vote"]["unmet"]) == (None, ["unclear"])
        assert driver.queries.vote("t")["stamps"]["closes_at"] == {"version": 1, "updated_at": None}
        driver.feed(terms(2, closes_at=closes_at))
        assert result_at(driver, 10**7 + GRACE_MS) == "passed"


def test_a_refused_extension_holds_the_vote_through_a_connectors_routine_update():
    driver = vote_of(CODE, *THREE_FOR, refused(terms(2, close_at=9000)))
    driver.feed(terms(None, updated_at=1400, title="Routine", draft="abc"))
    assert result_at(driver) is None
    driver.feed(VETO | {"created_at": 2005}, terms(2, closes_at=9000))
    assert result_at(driver, 10**7) == "failed"


def test_an_apache_vote_waits_for_its_voters_and_takes_them_late_but_no_late_delete():
    driver = vote_of(terms(rule="apache-code", closes_at=2000), *THREE_FOR, VETO)
    assert (result_at(driver), driver.score()["needs"][0]) == (None, "a list of voters")
    driver.feed(deletion("d"), CODE | {"version": 2})
    assert (result_at(driver), driver.score()["comments"]) == ("failed", 3)


@pytest.mark.parametrize(
    "late",
    [
        comment("d", type="comment.edited", version=1),
        deletion("d"),
        comment("backdated", "d", created_at=1500),
        {"type": "author.deleted", "author_id": "d"},
    ],
)
def test_a_late_event_changes_the_score_and_not_the_result(late):
    driver = vote_of(CODE, *THREE_FOR, VETO)
    driver.now_ms = LATE_MS
    driver.feed(late)
    assert (result_at(driver), driver.score()["voices"]["oppose"]) == ("failed", 0)


def test_late_terms_are_a_dead_letter():
    driver = vote_of(CODE, *THREE_FOR, VETO)
    driver.now_ms = LATE_MS
    with pytest.raises(BadEvent, match="voters: the vote had ended"):
        driver.feed(terms(2, voters=["a", "b", "c"]))
    driver.feed(CODE | {"version": 3, "title": "New"}, deletion("d"))
    assert (result_at(driver), driver.score()["title"]) == ("failed", "New")


def test_erasing_the_author_whom_an_ended_vote_waits_for_does_not_pass_it():
    driver = vote_of(CODE, *THREE_FOR, comment("d", stance=None, body=MIXED))
    assert result_at(driver) is None
    driver.feed({"type": "author.deleted", "author_id": "d"})
    assert (result_at(driver), driver.score()["comments"]) == (None, 3)


def test_closing_counts_what_another_partition_had_and_nothing_later():
    driver = vote_of(CODE, *THREE_FOR, closing(), comment("later", "d", created_at=1001))
    driver.now_ms = OPEN_MS - 1
    driver.feed(VETO)
    assert (result_at(driver, OPEN_MS), driver.queries.decision("t")["cause"]) == ("failed", "closed")


def test_early_decides_only_by_a_tick_that_rang_after_the_vote_came_to_pass():
    driver = vote_of(terms(rule={"preset": "review", "early": True}), comment("a"))
    [first] = driver.ticks(OPEN_MS)
    driver.feed(VETO, deletion("d"), first)
    assert driver.score()["vote"]["result"] is None
    assert (result_at(driver, OPEN_MS), driver.queries.decision("t")["cause"]) == ("passed", "early")


@pytest.mark.parametrize(
    ("flag", "result"), [("hold", None), ("work_in_progress", None), ("withdrawn", None)]
)
def test_early_waits_for_a_flag(flag, result):
    driver = vote_of(terms(rule={"preset": "review", "early": True}, **{flag: True}), comment("a"))
    assert result_at(driver) == result
    driver.feed(terms(2, **{flag: False}))
    assert result_at(driver) == "passed"


def test_early_waits_until_those_who_are_awaited_could_not_turn_it():
    driver = vote_of(terms(rule={"preset": "majority", "early": True}, voters=[*"abcde"]), *THREE_FOR[:2])
    assert result_at(driver) is None
    driver.feed(THREE_FOR[2])
    assert result_at(driver) == "passed"


def test_a_withdrawn_proposal_is_cancelled_at_its_deadline():
    assert result_at(vote_of(CODE | {"withdrawn": True}, *THREE_FOR)) == "cancelled"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "stamps", [[{"version": 1}, {"version": 2}], [{"updated_at": 900}, {"updated_at": 1200}]]
)
def test_support_that_names_no_draft_goes_stale_with_the_next_draft(stamps, order):
    drafts = [
        terms(None, rule="review", draft=name) | stamp for name, stamp in zip("12", stamps, strict=True)
    ]
    driver = vote_of(drafts[::order][0], comment("a"), drafts[::order][1], *drafts)
    driver.now_ms = LATE_MS
    driver.feed(comment("b", created_at=1600), terms(3, draft="2"))
    assert driver.voices(field="standing") == {"a": "stale", "b": "binding"}


def test_a_date_ahead_of_the_broker_counts_as_the_brokers_however_often_it_is_sent():
    ahead = comment("ahead", "d", created_at="2099-01-01T00:00:00Z")
    driver = vote_of(terms(rule="lazy"), ahead)
    driver.now_ms += 60_000
    driver.feed(VETO | {"created_at": 1530}, ahead, ahead | {"type": "comment.edited", "version": 1})
    assert driver.voices() == {"d": "oppose"}

    edit = comment("e", type="comment.edited", updated_at="2099-01-01T00:00:00Z")
    driver.feed(edit)
    driver.now_ms += 60_000
    driver.feed(edit, edit | {"stance": "oppose", "updated_at": 1590})
    assert driver.voices()["e"] == "oppose"


def logged(driver, *timed):
    """Feeds events with the times at which they were first logged. A forwarded one may have an early time."""
    for driver.now_ms, event in timed:
        driver.feed(event)
    driver.now_ms = LATE_MS
    return driver


def test_an_update_that_was_logged_in_time_does_not_let_a_late_delete_in():
    driver = logged(vote_of(CODE, *THREE_FOR, VETO), (LATE_MS, deletion("d")), (OPEN_MS, terms(2, title="T")))
    assert result_at(driver) == "failed"
    assert driver.voices() == dict.fromkeys("abc", "support")


def test_an_extension_that_arrives_last_lets_in_only_what_was_logged_before_its_end():
    driver = logged(
        vote_of(CODE, *THREE_FOR, comment("d")),
        (DUE_MS + 1000, VETO | {"version": 1}),
        (LATE_MS, deletion("d")),
        (OPEN_MS, terms(2, closes_at=2002)),
    )
    assert result_at(driver) == "failed"


@pytest.mark.parametrize("change", [deletion("d"), comment("d", stance=None, body="Why?", version=1)])
def test_taking_an_unclear_comment_away_after_the_deadline_is_no_clear_vote(change):
    driver = logged(vote_of(CODE, *THREE_FOR, comment("d", stance=None, body=MIXED)), (LATE_MS, change))
    assert result_at(driver) is None


def test_a_parent_that_is_logged_after_the_deadline_mutes_no_assent():
    driver = vote_of(CODE, *THREE_FOR[:2], comment("c", stance=None, body="+1", parent_id="x"))
    assert result_at(logged(driver, (LATE_MS, comment("x", stance="oppose", created_at=2009)))) == "passed"


def test_a_refused_veto_that_is_dated_ahead_is_not_late():
    veto = VETO | {"weight": "high", "created_at": "2099-01-01T00:00:00Z", "updated_at": 1000}
    assert result_at(vote_of(CODE, *THREE_FOR, refused(veto))) is None


def test_a_proposer_does_not_bind_while_their_erasure_is_under_way():
    driver = vote_of(terms(rule="review", proposer="p", closes_at=2000), comment("p"))
    driver.feed({"type": "author.deleted", "author_id": "p"})
    while "comment_id" not in driver.appended[0]:
        driver.feed(driver.appended.pop(0))
    driver.now_ms = LATE_MS
    assert result_at(driver) == "failed"


@pytest.mark.parametrize("comment_id", ["\0deferred", "\0deferredd", "d\0refused"])
def test_no_id_makes_a_comment_one_of_the_workers_notes(comment_id):
    driver = vote_of(CODE, *THREE_FOR, VETO | {"comment_id": comment_id})
    assert (result_at(driver), driver.score()["comments"]) == ("failed", 4)


def test_a_refusal_that_is_read_again_after_a_crash_stays_behind_its_mended_edit():
    log = [comment("d"), refused(VETO | {"type": "comment.edited"}), comment("d", version=1)]
    driver = vote_of(*log)
    driver.offset = 0
    driver.feed(*log, CODE, *THREE_FOR)
    assert result_at(driver) == "passed"
