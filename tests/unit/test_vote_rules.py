import orjson
import pytest

from ayes.core.threads.vote.timers import GRACE_MS
from ayes_schemas import BadEvent, decode_event, limits
from tests.support.thread_driver import ThreadDriver
from tests.support.threads import FROM_A_FIELD, comment, deletion
from tests.support.votes import closing, terms

DUE_MS = 2_000_000 + GRACE_MS


def cast(**counts):
    return [comment(f"{stance}{n}", stance=stance) for stance, count in counts.items() for n in range(count)]


def after(*events):
    driver = ThreadDriver()
    driver.feed(*events)
    return driver


def decisions(driver):
    return [event for event in driver.decisions if event["type"] == "thread.decided"]


@pytest.mark.parametrize(
    ("rule", "counts", "unmet"),
    [
        ({}, {}, ["min_support", "share"]),
        ({}, {"support": 9, "block": 1}, ["veto"]),
        ("majority", {"support": 2, "block": 1, "neutral": 9}, []),
        ("majority", {"support": 2, "oppose": 1, "block": 1}, ["share"]),
        ("two-thirds", {"support": 2, "oppose": 1}, []),
        ("two-thirds", {"support": 199, "oppose": 100}, ["share"]),
        ("apache-release", {"support": 3, "oppose": 2}, []),
        ("apache-release", {"support": 2}, ["min_support"]),
        ("apache-code", {"support": 9, "oppose": 1}, ["veto"]),
        ("lazy", {}, []),
        ("lazy", {"oppose": 1}, ["veto"]),
        ("review", {"support": 1}, []),
        ({"preset": "lazy", "quorum": 2}, {"neutral": 2}, []),
        (
            {"quorum": 3, "min_support": 2},
            {"support": 1, "block": 1},
            ["veto", "quorum", "min_support", "share"],
        ),
        ({"share": 0.1}, {"support": 1, "oppose": 9}, []),  # as a float, 0.1 is more than a tenth
        ({"share": "75%"}, {"support": 3, "oppose": 1}, []),
        ({"share": ">75%"}, {"support": 3, "oppose": 1}, ["share"]),
        ({"share": "1/100", "of": "voters"}, {"support": 3}, ["share"]),
    ],
)
def test_what_keeps_a_vote_from_passing(rule, counts, unmet):
    score = after(terms(rule=rule, voters="everyone"), *cast(**counts)).score()
    assert (score["vote"]["unmet"], score["vote"]["passing"], len(score["needs"])) == (
        unmet,
        not unmet,
        len(unmet),
    )


def test_what_is_missing_in_words():
    assert after(terms(rule={"of": "voters"}), *cast(support=1)).score()["needs"] == ["a list of voters"]
    rule = {"quorum": 5, "min_support": 3, "share": "2/3"}
    assert after(terms(rule=rule), *cast(support=1, block=1), comment("light", weight=0)).score()[
        "needs"
    ] == [
        "1 veto lifted",
        "2 more binding voices for a quorum",
        "2 more binding +1",
        "at least 2/3 of the binding votes cast in favour",
    ]


@pytest.mark.parametrize(
    ("theirs", "present", "standing"),
    [
        ("9F3C2E", "9f3c2e1aa0", "binding"),
        ("9f3c2e1aa0", "9f3c2e1", "binding"),
        ("9f3c2", "9f3c2e1aa0", "stale"),
        ("release1", "release10", "stale"),
        ("RC2", "rc2", "stale"),
        ("20260301", "20260301-2", "stale"),
        ("20260301", "202603012", "stale"),
        ("123456", "123456" + "7" * 34, "binding"),
        (None, "rc2", "binding"),
        ("rc1", "", "binding"),
    ],
)
def test_support_for_another_draft_is_stale_and_opposition_is_not(theirs, present, standing):
    driver = after(comment("a", draft=theirs), comment("b", stance="oppose", draft=theirs))
    driver.feed(terms(rule="review", draft=present))
    assert driver.voices(field="standing") == {"a": standing, "b": "binding"}


def test_an_update_sets_only_the_fields_that_it_has():
    driver = after(
        terms(2, draft="rc2", title=""), terms(1, draft="rc1", title="Old", rule="lazy", url="http://a.b")
    )
    assert (driver.score()["title"], driver.score()["url"]) == (None, "http://a.b")
    assert driver.queries.vote("t")["draft"] == "rc2"
    driver.feed(terms(3, rule=[], url=""))
    updates = [key for key, value in dict(driver.changelog).items() if value and key.startswith(b"\0\1tT")]
    assert (driver.score()["vote"], len(updates)) == (None, 3)


def test_a_deadline_decides_once_and_all_before_its_record_counts():
    driver = after(terms(rule="majority", closes_at=2000, voters=["a", "b", "c", "d"]))
    assert driver.ticks(DUE_MS - 1) == []
    [tick] = driver.ticks(DUE_MS)
    driver.feed(comment("a", created_at=2000), comment("b", stance="oppose", created_at=2001), tick, tick)
    driver.feed(comment("c", stance="block"), deletion("a"), terms(2, title="New"), closing())

    [decision], score = decisions(driver), driver.score()
    assert (decision["result"], decision["cause"], decision["awaited"]) == (
        "passed",
        "deadline",
        ["b", "c", "d"],
    )
    assert (score["vote"], score["status"], score["title"]) == (decision["vote"], "blocked", "New")
    assert driver.ticks(10**9) == []
    driver.feed({"type": "thread.refresh", "thread_id": "t", "decision": True})
    assert decisions(driver) == [decision, decision]


@pytest.mark.parametrize("change", [{"closes_at": 9000}, {"closes_at": ""}, {"hold": True}, {"rule": ""}])
def test_a_tick_that_new_terms_have_overtaken_decides_nothing(change):
    driver = after(terms(rule="lazy", closes_at=2000))
    driver.feed(terms(2, **change), *(ticks := driver.ticks(DUE_MS)))
    assert decisions(driver) == []
    driver.feed(terms(3, rule="lazy", closes_at=2000, hold=False))
    driver.offset = 2
    driver.feed(*ticks, terms(3, rule="lazy", closes_at=2000, hold=False))  # nor when it is read again
    assert decisions(driver) == []
    assert driver.ticks(DUE_MS + GRACE_MS - 1) == []  # Terms that are already past get the grace too.
    driver.feed(*driver.ticks(DUE_MS + GRACE_MS))
    assert len(decisions(driver)) == 1


def test_a_tick_that_the_broker_stamps_too_early_is_given_again():
    driver = after(terms(rule="lazy", closes_at=2000))
    [tick] = driver.ticks(DUE_MS)
    driver.now_ms = 1_990_000
    driver.feed(tick)
    assert (decisions(driver), driver.ticks(DUE_MS + 1)) == ([], [])
    driver.feed(*driver.ticks(DUE_MS + 20_000))
    assert len(decisions(driver)) == 1


def test_a_recovered_deadline_rings_before_its_thread_is_folded():
    changelog = after(terms(rule="lazy", closes_at=2000), *cast(support=3)).changelog
    heir = ThreadDriver()
    heir.recover([(key, value) for key, value in changelog if key.startswith(b"\0\0")])
    assert (heir.score(), [tick["thread_id"] for tick in heir.ticks(DUE_MS)]) == (None, ["t"])


def test_a_timer_that_a_crash_left_behind_rings_once_and_goes():
    driver = after(terms(rule="lazy", closes_at=2000), terms(2, closes_at=""))
    heir = ThreadDriver()
    heir.recover(driver.changelog[:-1])
    heir.offset = 2
    heir.feed(*heir.ticks(DUE_MS))
    assert (heir.changelog, decisions(heir), heir.processor.tick(10**9)[:4]) == (
        driver.changelog[-1:],
        [],
        ([], None, 1, 0),
    )


def test_closing_needs_a_rule_also_when_it_is_read_again():
    driver = ThreadDriver()
    with pytest.raises(BadEvent, match="no rule"):
        driver.feed(closing())
    driver.feed(terms(rule="lazy"))
    driver.offset = 0
    driver.feed(closing(), terms(rule="lazy"), closing(cancelled=True))
    assert [(d["result"], d["cause"], d["revision"]) for d in decisions(driver)] == [
        ("cancelled", "closed", 2)
    ]


def test_a_decision_names_the_binding_opponents_first_and_says_that_it_is_cut():
    many = limits.NAMES_IN_A_DECISION + 1
    voters = [f"silent{n}" for n in range(many)] + ["z"]
    driver = after(
        terms(rule={}, voters=voters), *cast(oppose=5 * many), comment("z", stance="block"), closing()
    )
    [decision] = decisions(driver)
    assert decision["voices"][0] == FROM_A_FIELD | {
        "weight": 1,
        "author_id": "z",
        "stance": "block",
        "standing": "binding",
        "comment_id": "z",
    }
    assert (len(decision["voices"]), decision["voices_truncated"]) == (many - 1, True)
    assert (len(decision["awaited"]), decision["awaited_truncated"]) == (many - 1, True)


def test_a_view_that_stops_early_awaits_nobody_whom_it_has_not_looked_at():
    view = after(terms(rule={}, voters=["a", "b", "c", "d"]), comment("b"), comment("c")).queries.vote("t", 2)
    assert ([voice["author_id"] for voice in view["voices"]], view["awaited"]) == (["b"], ["a"])
    assert view["voices_truncated"] and view["awaited_truncated"]


def test_the_largest_decision_fits_its_topic():
    def name(stem):
        return str(stem).ljust(limits.ID_BYTES, "\1")

    voters = [name(f"v{n}") for n in range(limits.NAMES_IN_A_DECISION)]
    events = [comment(name(n), thread_id=name("t")) for n in range(limits.NAMES_IN_A_DECISION)]
    driver = after(terms(1, name("t"), rule={}, voters=voters), *events, closing(name("t")))
    assert limits.MIB < len(orjson.dumps(decisions(driver))) < limits.RECORD_BYTES * 0.75


def test_deleting_a_thread_takes_its_terms_its_timer_and_its_decision():
    for ending in ([], [closing()]):
        driver = after(
            terms(rule={}, title="Secret", voters=["secret"], closes_at=2000), *cast(support=3), *ending
        )
        driver.feed({"type": "thread.deleted", "thread_id": "t"}, terms(2, title="Secret"), closing())
        assert [key for key, value in dict(driver.changelog).items() if value] == [b"\0\1t!"]
        assert [key for key, _ in driver.rows.scan(b"")] == [b"H\0\1t", b"Lrt", b"N"]
        assert (driver.score()["vote"], driver.processor.tick(10**9)[:4]) == (None, ([], None, 0, 0))


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"version": None}, "version or updated_at"),
        ({"rule": "plurality"}, "rule: must be an object, or one of majority"),
        ({"rule": {"qorum": 3}}, "rule.qorum:"),
        ({"rule": {"preset": "plurality"}}, "rule.preset:"),
        ({"rule": {"quorum": -1}}, "rule.quorum:"),
        ({"rule": {"early": "yes"}}, "rule.early:"),
        *(
            ({"rule": {"share": share}}, "rule.share:")
            for share in (75, "3/2", "1/0", ">1", True, "most", -0.5)
        ),
        ({"url": "javascript:alert(1)"}, "url: must be an http or https URL"),
        ({"title": "é" * 513}, "title:"),
        ({"draft": "x" * 257}, "draft:"),
        ({"voters": "ann"}, "voters:"),
        ({"voters": ""}, "voters:"),
        ({"voter": ["ann"]}, "voter: unknown field. Did you mean voters?"),
        ({"close_at": 5}, "close_at: unknown field. Did you mean closes_at?"),
        ({"zzz": 5}, "zzz: unknown field. Start a field of your own with x_"),
        ({"voters": list(range(limits.VOTERS + 1))}, "voters:"),
        ({"binding_groups": list(range(65))}, "binding_groups:"),
        ({"closes_at": "Friday"}, "closes_at:"),
    ],
)
def test_bad_terms_are_refused_by_the_name_of_their_field(fields, reason):
    with pytest.raises(BadEvent, match=reason):
        decode_event(orjson.dumps(terms() | fields))
