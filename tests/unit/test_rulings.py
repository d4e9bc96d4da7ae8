"""A chair's rulings, and a model's readings."""

from itertools import permutations

import pytest

from ayes_schemas import BadEvent
from tests.support.thread_driver import ThreadDriver
from tests.support.threads import comment, deletion
from tests.support.votes import MIXED, closing, reading, ruling, terms

EDIT = {"type": "comment.edited"}


def said(comment_id, author, body, **fields):
    return comment(comment_id, author, None, body=body, **fields)


def after(*events):
    driver = ThreadDriver()
    for event in events:
        driver.feed(event)
        driver.settle()
    return driver


def in_any_order(*events):
    for order in permutations(events):
        yield (driver := after(*order, *order))
        heir = ThreadDriver()
        heir.recover(driver.changelog)
        yield heir


@pytest.mark.parametrize(
    ("events", "voices"),
    [
        ([comment(1, "ann"), ruling(1, "oppose")], {"ann": "oppose"}),
        ([said(1, "ann", "+1"), ruling(1, "none")], {}),
        ([said(1, "ann", "Why?"), ruling(1, "block"), ruling(1, "support", 2001)], {"ann": "support"}),
        ([comment(1, "ann"), ruling(1, "oppose"), ruling(1, "", 2001)], {"ann": "support"}),
        ([comment(1, "ann", **EDIT, updated_at=1999), ruling(1, "oppose")], {"ann": "oppose"}),
        (
            [comment(1, "ann"), comment(1, "ann", **EDIT, updated_at=2001), ruling(1, "oppose")],
            {"ann": "support"},
        ),
        ([comment(1, "ann", version=2), ruling(1, "oppose", version=1)], {"ann": "support"}),
        ([comment(1, "ann", "oppose"), said(2, "ann", "Fine."), ruling(2, "support")], {"ann": "support"}),
        ([said(1, "ann", "Hm."), ruling(1, "oppose"), said(2, "ann", "+1")], {"ann": "support"}),
        ([said(1, "ann", "Hm."), ruling(1, "block"), said(2, "ann", "+1")], {"ann": "block"}),
        ([comment(1, "ann", "oppose"), ruling(1, "oppose"), said(2, "ann", "+1")], {"ann": "oppose"}),
        ([said(1, "ann", "Hm."), ruling(1, "oppose"), said(2, "bo", "+1", parent_id="1")], {"ann": "oppose"}),
        ([said(1, "ann", "-1"), ruling(1, "none"), said(2, "bo", "+1", parent_id="1")], {}),
        ([said(1, "ann", "+1"), ruling(1, "none"), said(2, "bo", "+1", parent_id="1")], {"bo": "support"}),
        ([comment(1, "ann"), ruling(1, "oppose"), deletion(1)], {}),
        ([said(1, "ann", "Cheap and safe."), reading(1, "support")], {"ann": "support"}),
        ([said(1, "ann", "Cheap."), reading(1, "support"), ruling(1, "none", 1500)], {}),
        ([said(1, "ann", "Cheap."), reading(1, "support"), ruling(1, "")], {"ann": "support"}),
        ([said(1, "ann", "Cheap."), reading(1, "", 3000), ruling(1, "oppose")], {"ann": "oppose"}),
        ([said(1, "ann", "-1"), reading(1, "support")], {"ann": "oppose"}),
        ([said(1, "ann", MIXED), reading(1, "support")], {}),
        ([said(1, "ann", "I disagree"), said(2, "ann", "Cheap."), reading(2, "support")], {"ann": "oppose"}),
        ([comment(1, "ann", "withdraw"), said(2, "ann", "Cheap."), reading(2, "support")], {}),
        ([said(1, "ann", "Dear.", **EDIT, updated_at=1001), reading(1, "support", written_at=1000)], {}),
        (
            [said(1, "ann", "Dear."), reading(1, "oppose"), said(2, "bo", "+1", parent_id="1")],
            {"ann": "oppose", "bo": "support"},
        ),
    ],
)
def test_which_source_gives_the_voice_in_any_order(events, voices):
    for driver in in_any_order(*events):
        assert driver.voices() == voices
        assert sum(driver.score()["voices"].values()) == len(voices)


def test_an_edit_with_only_a_version_ends_a_ruling_that_was_logged_before_it():
    edit = comment(1, "ann", **EDIT, version=1)
    assert after(comment(1, "ann"), ruling(1, "oppose"), edit, ruling(1, "oppose")).voices() == {
        "ann": "support"
    }
    assert after(comment(1, "ann"), edit, ruling(1, "oppose")).voices() == {"ann": "oppose"}


@pytest.mark.parametrize(
    "later",
    [
        comment(1, "ann", "block", version=2),
        comment(1, "ann", "block", **EDIT, version=2, updated_at=1001),
        comment(1, "ann", "block", type="comment.refused", edited=True),
    ],
)
def test_any_later_version_ends_a_ruling_though_its_time_does_not_show_it(later):
    first = said(1, "ann", "Hm.", version=1, updated_at=1001)
    driver = after(terms(rule="apache-code", voters="everyone"), first, ruling(1, "support"), later)
    assert driver.score()["vote"]["binding"]["support"] == 0


def test_a_ruling_on_a_refused_edit_does_not_free_the_assents_under_a_later_objection():
    refused = comment(1, "ann", type="comment.refused", edited=True)
    events = said(1, "ann", "Hm."), refused, ruling(1, "support"), said(2, "bo", "+1", parent_id="1")
    assert after(*events).voices() == {"ann": "support", "bo": "support"}
    assert after(*events, comment(1, "ann", "oppose", **EDIT, version=1)).voices() == {"ann": "oppose"}


def test_a_ruling_that_is_dated_ahead_can_be_overruled_and_its_repeat_changes_nothing():
    driver, ahead = ThreadDriver(), ruling(1, "oppose", 10**9)
    for driver.now_ms, event in [(2_000_000, comment(1, "ann")), (2_000_000, ahead), (2_005_000, ahead)]:
        driver.feed(event)
    driver.feed(ruling(1, "neutral", 2001))
    assert driver.voices() == {"ann": "neutral"}


def test_a_models_voice_is_marked_and_never_binds():
    driver = after(terms(rule="majority", voters=["ann"]), said(1, "ann", "Cheap."), reading(1, "support"))
    score, (voice,) = driver.score(), driver.queries.voices("t")
    assert (score["modelled"], score["inferred"], score["voices"]["support"]) == (1, 0, 1)
    assert (score["vote"]["passing"], score["vote"]["binding"]["support"], score["vote"]["awaited"]) == (
        False,
        0,
        1,
    )
    assert voice | {"read_from": "model", "model": "m", "confidence": 0.9, "standing": "advisory"} == voice


def test_a_models_voice_does_not_clear_up_an_unclear_one():
    events = terms(rule="majority"), said(1, "ann", MIXED), said(2, "ann", "Cheap."), reading(2, "support")
    assert after(*events).score()["vote"]["unclear"] == 1


@pytest.mark.parametrize(
    "fields", [{"by": None}, {"model": "m"}, {"by": None, "model": "m", "stance": "block"}]
)
def test_a_ruling_needs_one_source_and_a_model_cannot_block(fields):
    with pytest.raises(BadEvent, match="model"):
        after(ruling(1, "oppose") | fields)


@pytest.mark.parametrize(
    "unclear",
    [
        [said(1, "ann", MIXED)],
        [{"type": "comment.refused", "thread_id": "t", "comment_id": "1", "author_id": "ann"}],
        [comment(1, "ann", **EDIT, updated_at=1501)],
        [said(1, "ann", "+1", parent_id="0"), deletion(0)],
        [comment(1, "ann", "oppose", unverified=True)],
    ],
)
def test_a_ruling_after_the_deadline_ends_the_wait_for_an_unclear_voice(unclear):
    driver = after(terms(rule="apache-code", voters="everyone", closes_at=1500), *unclear)
    driver.feed(*[comment(name) for name in ("bo", "cy", "di")])
    assert driver.score()["vote"]["unmet"] == ["unclear"]
    assert driver.ticks(2_000_000) == []
    driver.feed(ruling("bo", "none"), ruling(1, "oppose"))  # Bo's vote was clear, so that one has to wait.
    driver.feed(*driver.ticks(2_000_001))
    decided = driver.queries.decision("t")
    assert (decided["result"], decided["vote"]["binding"]["support"]) == ("failed", 3)
    ruled = {"author_id": "ann", "comment_id": "1", "read_from": "ruling", "by": "mira", "reason": "By mail"}
    assert decided["voices"][0] | ruled == decided["voices"][0]
    driver.settle()
    assert "bo" not in driver.voices()
    assert driver.queries.decision("t") == decided


def test_a_comment_that_is_ruled_out_is_listed_with_the_ruling():
    ((_, entry),) = after(comment(1, "ann"), ruling(1, "none")).queries.uncounted("t")
    assert (entry["reason"], entry["ruling"]["by"], entry["ruling"]["reason"]) == (
        "ruled_out",
        "mira",
        "By mail",
    )


def stored_bytes(driver):
    facts = [key + value for key, value in dict(driver.changelog).items() if value]
    return b"".join([*facts, *(key + value for key, value in driver.rows.scan(b""))])


def test_an_erasure_takes_the_rulings_on_the_authors_comments():
    erasure = {"type": "author.deleted", "author_id": "ann"}
    events = said(1, "ann", "Cheap."), reading(1, "support", model="bart"), ruling(1, "oppose"), erasure
    for driver in in_any_order(*events):
        assert driver.voices() == {}
        assert not any(word in stored_bytes(driver) for word in (b"bart", b"By mail"))


def test_an_erased_chairs_rulings_stand_without_their_name():
    opening = terms(rule="majority", by="mira", voters=["ann", "mira"])
    driver = after(
        opening, said(1, "ann", "Hm."), ruling(1, "support"), closing(by="mira"), ruling(1, "oppose", 2001)
    )
    assert b"mira" in stored_bytes(driver)
    driver.feed({"type": "author.deleted", "author_id": "mira"})
    driver.settle()
    assert b"mira" not in stored_bytes(driver)
    assert (driver.voices(), driver.voices(field="by")) == ({"ann": "oppose"}, {"ann": None})
    assert driver.decisions[-1]["by"] is driver.decisions[-1]["voices"][0]["by"] is None
