"""What GitHub's and Discourse's deliveries do to a thread, in any order and however often."""

from itertools import permutations
from urllib.parse import urlencode

import orjson
import pytest

from ayes.errors import SetupError
from ayes.ingest import discourse, github_hooks
from ayes.ingest.github import STATUS_HEADING
from ayes.ingest.terms import DefaultRule, parse_term
from ayes.settings import Settings
from ayes.web.webhooks import hooks_of
from tests.support.deliveries import PULL, TOPIC, at, forum_post, forum_topic, github, remark, review
from tests.support.thread_driver import ThreadDriver

REVIEW = DefaultRule(parse_term("rule", "review", "rule"))
APPROVAL = review("submitted", "approved", 1)


def events_of(delivery):
    platform = github_hooks if "X-GitHub-Event" in delivery[0] else discourse
    return platform.events_of(*delivery)


def outcome(*deliveries, thread=PULL, rule=REVIEW):
    """The one that every order gives, and that no redelivery changes."""
    scores = []
    for order in permutations(deliveries):
        driver = ThreadDriver()
        events = [rule.update(thread)] if rule else []
        events += [event for delivery in order for event in events_of(delivery)]
        driver.feed(*events)
        assert driver.feed(*events) == []
        scores.append((driver.score(thread) | {"revision": 0}, driver.voices(thread)))
    assert all(score == scores[0] for score in scores)
    return scores[0]


def test_a_push_makes_an_approval_stale():
    opened = github("pull_request", "opened")
    assert outcome(opened, APPROVAL)[0]["vote"]["passing"]
    score, _ = outcome(
        opened, APPROVAL, github("pull_request", "synchronize", 2, "bbbbbbb", {"title": "New"})
    )
    assert (score["vote"]["passing"], score["vote"]["stale"], score["title"]) == (False, 1, "New")


@pytest.mark.parametrize(
    ("deliveries", "voices"),
    [
        ([APPROVAL, review("dismissed", "dismissed", 2), review("edited", "approved", 3)], {}),
        (
            [review("submitted", "commented", 1, body="+1"), review("edited", "commented", 2, body="-1")],
            "oppose",
        ),
        ([remark("created", "+1", 1), remark("edited", "+0", 2), remark("edited", "-1", 3)], "oppose"),
        ([remark("created", "+1", 1), remark("edited", "-1", 1)], "oppose"),
        ([remark("created", "+1", 1), remark("edited", "-1", 2), remark("deleted", "-1", 2)], {}),
    ],
)
def test_the_last_change_on_github_wins(deliveries, voices):
    assert [*outcome(*deliveries)[1].values()] == ([voices] if voices else [])


def test_a_form_is_read_as_its_json():
    headers, body = remark("created", "+1 & é", 1)
    assert events_of((headers, urlencode({"payload": body}).encode())) == events_of((headers, body))


def test_a_deleted_issue_is_purged():
    driver = ThreadDriver()
    driver.feed(*events_of(remark("created", "+1", 1)), *events_of(github("issues", "deleted")))
    assert driver.score(PULL)["status"] == "deleted"


def note(number, minute, code):
    return forum_post("post_created", number, post_type=3, action_code=code, created_at=at(minute))


@pytest.mark.parametrize(
    ("thread", "deliveries", "closes_at"),
    [
        (PULL, [github("pull_request", "closed", 5, proposal={"merged_at": at(5)})], at(5)),
        (PULL, [github("issues", "closed", 5)], at(15)),
        (PULL, [github("issues", "closed", 5), github("issues", "reopened", 5)], None),
        (PULL, [github("issues", act, n) for n, act in enumerate(["closed", "reopened", "closed"])], at(12)),
        (TOPIC, [note(1, 5, "autoclosed.enabled")], at(15)),
        (TOPIC, [note(2, 5, "closed.enabled"), note(1, 6, "closed.disabled")], None),
    ],
)
def test_a_closing_is_a_deadline_that_a_reopening_clears(thread, deliveries, closes_at):
    assert outcome(*deliveries, thread=thread)[0]["vote"]["closes_at"] == closes_at
    assert outcome(*deliveries, thread=thread, rule=None)[0]["vote"] is None


def test_a_thread_keeps_its_own_rule_and_deadline():
    driver = ThreadDriver()
    own = {"type": "thread.updated", "thread_id": PULL, "version": 0, "rule": "apache-release"}
    driver.feed(own | {"closes_at": at(50)}, REVIEW.update(PULL), *events_of(APPROVAL))
    driver.feed(*events_of(github("issues", "closed", 5)), *events_of(github("issues", "reopened", 6)))
    vote = driver.score(PULL)["vote"]
    assert (vote["unmet"], vote["closes_at"]) == (["min_support"], at(50))


@pytest.mark.parametrize(
    ("later", "stance"),
    [
        ([forum_post("post_destroyed", 2)], None),
        ([forum_post("post_destroyed", 2), forum_post("post_recovered", 3)], "support"),
        (
            [forum_post(f"post_{kind}", n) for n, kind in enumerate(["destroyed", "recovered", "destroyed"])],
            None,
        ),
        ([forum_post("post_recovered", 9), forum_post("post_edited", 4, "-1", 2)], "oppose"),
        ([forum_post("post_edited", 9, "+0", 2), forum_post("post_edited", 3, "-1", 3)], "oppose"),
        ([forum_post("post_edited", 2, minute=2, post_type=4)], None),
        (
            [forum_post("post_edited", 2, minute=2, cooked="<blockquote><p>-1</p></blockquote><p>Why?</p>")],
            None,
        ),
    ],
)
def test_the_last_change_on_discourse_wins(later, stance):
    assert outcome(forum_post("post_created", 1), *later, thread=TOPIC)[1].get("ann") == stance


def test_a_thumb_on_discourse_is_a_vote():
    thumb = '<img src="/images/emoji/twitter/+1.png?v=12" title=":+1:" class="emoji only-emoji" alt=":+1:">'
    assert outcome(forum_post("post_created", 1, thumb), thread=TOPIC)[1] == {"ann": "support"}


def test_a_topic_has_its_latest_title():
    post = forum_post("post_created", 2)
    assert outcome(post, thread=TOPIC)[0]["title"] == "Old"
    renames = forum_topic("topic_created", 1, "Old"), forum_topic("topic_edited", 3, "New")
    score, _ = outcome(post, *renames, thread=TOPIC)
    assert (score["title"], score["url"]) == ("New", f"https://{TOPIC}")


@pytest.mark.parametrize(
    "delivery",
    [
        github("ping", None),
        github("pull_request", "labeled"),
        github("pull_request_review_comment", "created"),
        remark("edited", STATUS_HEADING, 2),
        forum_topic("ping", 1, ""),
        forum_topic("topic_destroyed", 1, "Old"),
        forum_topic("topic_created", 1, "Secret", "private_message"),
        forum_post("post_created", 1, topic_archetype="private_message"),
        forum_post("post_created", 1, post_type=4),
        forum_post("post_created", 1, post_number=1),
        note(1, 1, "pinned.enabled"),
    ],
)
def test_what_means_nothing_here_gives_no_event(delivery):
    assert events_of(delivery) == []


@pytest.mark.parametrize(
    ("delivery", "message"),
    [
        (github("issue_comment", "created"), "comment: is required"),
        (github("issues", "opened", proposal={"html_url": "https://x.example"}), "html_url"),
        (({"X-GitHub-Event": "issues"}, orjson.dumps([])), "object"),
        (({"X-Discourse-Event": "post_created"}, b"{}"), "X-Discourse-Instance"),
        (forum_post("post_created", 1, created_at="soon"), "created_at"),
    ],
)
def test_a_malformed_delivery_names_its_fault(delivery, message):
    with pytest.raises(ValueError, match=message):
        events_of(delivery)


@pytest.mark.parametrize("setting", [{"github_secret": " \n"}, {"discourse_rule": "most"}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(SetupError, match=f"AYES_{next(iter(setting)).upper()}"):
        hooks_of(Settings(**setting))
