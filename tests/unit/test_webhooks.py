"""What GitHub's and Discourse's deliveries do to a thread, in any order and however often."""

from datetime import UTC, datetime
from itertools import permutations
from urllib.parse import urlencode

import orjson
import pytest

from ayes.connectors import discourse
from ayes.connectors.github import webhooks as github_hooks
from ayes.connectors.github.events import STATUS_HEADING
from ayes.connectors.terms import DefaultRule, parse_term
from ayes.core.rules import Rules
from ayes.core.simulation import Simulation
from ayes.errors import SetupError
from ayes.settings import Settings
from ayes.web.webhooks import hooks_of
from ayes_schemas import decode_event, limits
from tests.support.chairing import configure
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


def decided(*deliveries, rule="review", now_ms=0):
    """The vote, once these have come in order and its deadline has had its chance."""
    simulation = Simulation(Rules(), now_ms)
    hook = hooks_of(Settings(github_rule=rule))[0]
    for delivery in deliveries:
        for record in hook.read(*delivery).records:
            simulation.feed(decode_event(record.value))
        simulation.advance_to(simulation.now_ms + 10_000)
    simulation.run_out()
    return simulation.threads.score(PULL)["vote"]


OPENED = github("pull_request", "opened")
PUSH = github("pull_request", "synchronize", 2, "bbbbbbb")
CLOSED = github("pull_request", "closed", 5)
MERGED = github("pull_request", "closed", 7, proposal={"merged_at": at(7)})
EARLY = '{"preset": "review", "early": true}'


@pytest.mark.parametrize(
    ("deliveries", "result"),
    [
        ([CLOSED], "cancelled"),
        ([CLOSED, github("pull_request", "reopened", 6)], None),
        ([CLOSED, github("pull_request", "reopened", 7), MERGED], "passed"),
        ([github("issues", "closed", 5, proposal={"state_reason": "completed"})], "passed"),
        ([github("issues", "closed", 5, proposal={"state_reason": "not_planned"})], "cancelled"),
        ([github("issues", "deleted", 5)], "cancelled"),
    ],
)
def test_what_is_given_up_is_cancelled(deliveries, result):
    assert decided(OPENED, APPROVAL, *deliveries)["result"] == result


def test_a_deleted_issue_keeps_its_decision():
    assert (
        decided(OPENED, APPROVAL, MERGED, github("issues", "deleted", 8), now_ms=2 * 10**12)["result"]
        == "passed"
    )


def test_a_refused_push_holds_the_vote_until_the_next_delivery():
    refused = github("pull_request", "synchronize", 2, "bbbbbbb", {"updated_at": "soon"})
    assert not decided(OPENED, APPROVAL, refused)["passing"]
    assert decided(OPENED, APPROVAL, refused, MERGED)["result"] == "passed"


def test_a_private_members_request_for_changes_is_unclear():
    headers, body = review("submitted", "changes_requested", 2, "carol")
    vote = decided(OPENED, APPROVAL, (headers, body.replace(b"MEMBER", b"NONE")), MERGED)
    assert (vote["result"], vote["unclear"]) == (None, 1)


def test_a_default_rule_does_not_decide_before_the_threads_own_arrives():
    assert decided(OPENED, APPROVAL, rule=EARLY)["result"] is None
    assert decided(OPENED, APPROVAL, MERGED, rule=EARLY)["result"] == "passed"


def test_a_policy_starts_a_vote_at_the_opening_and_keeps_the_default_rule_away(monkeypatch, tmp_path):
    policies = '[[votes]]\ntitle = "Add"\nrule = "lazy"\nduration = "1h"\n'
    policies += '[[votes]]\nrule = "lazy"\nstarts = "command"'
    configure(monkeypatch, tmp_path, policies)
    assert decided(github("pull_request", "opened", proposal={"title": "A bug"})) is None
    vote = decided(OPENED, APPROVAL, OPENED)
    assert (vote["closes_at"], vote["passing"], vote["result"]) == ("2026-03-01T11:00:00Z", True, None)
    terms = orjson.loads(
        hooks_of(Settings())[1].read(*forum_topic("topic_created", 1, "Add")).records[0].value
    )
    assert (terms["rule"], "hold" in terms) == ({"preset": "lazy"}, False)


def test_a_delivery_from_discussions_is_told_that_they_are_not_read():
    records, fault = hooks_of(Settings())[0].read({"X-GitHub-Event": "discussion_comment"}, b"{}")
    assert records == [] and "does not read Discussions" in fault


@pytest.mark.parametrize(
    "deliveries",
    [
        [remark("created", "LGTM", 1)],
        [APPROVAL, review("edited", "approved", 3, sha="bbbbbbb")],  # GitHub has moved its commit_id.
    ],
)
def test_support_from_before_a_push_is_stale(deliveries):
    vote = outcome(OPENED, PUSH, *deliveries)[0]["vote"]
    assert (vote["passing"], vote["stale"]) == (False, 1)


def test_a_casual_plus_one_lifts_no_request_for_changes():
    request = review("submitted", "changes_requested", 1, "bob")
    thanks = remark("created", "+1 thanks", 2, created_at=at(2))
    assert outcome(OPENED, request, thanks)[1] == {"bob": "oppose"}


def test_updates_of_one_second_have_their_own_stamps_and_the_push_wins():
    updates = [events_of(delivery)[0] for delivery in (review("submitted", "approved", 2), PUSH)]
    assert updates[0]["updated_at"] < updates[1]["updated_at"]
    renames = [github("issues", "edited", proposal={"title": title}) for title in "AB"]
    renames += [forum_post("post_created", n, topic_title=title) for n, title in enumerate("AB")]
    assert len({events_of(delivery)[0]["updated_at"] for delivery in renames}) == 4


@pytest.mark.parametrize(
    ("delivery", "kind", "author"),
    [
        (review("submitted", "vetoed", 2), "comment.refused", "ann"),
        (remark("created", "-1", 2, created_at="soon"), "comment.refused", "bob"),
        (remark("created", "-1", 1, created_at=None), "comment.refused", "bob"),
        (forum_post("post_created", 1, cooked=None), "comment.refused", "ann"),
        (github("pull_request", "synchronize", proposal={"updated_at": "soon"}), "terms.refused", None),
    ],
)
def test_a_refused_delivery_tells_its_vote(delivery, kind, author):
    records, fault = hooks_of(Settings())["X-Discourse-Event" in delivery[0]].read(*delivery)
    notice = orjson.loads(records[-1].value)
    assert fault and notice["thread_id"] in (PULL, TOPIC)
    assert (notice["type"], notice.get("author_id")) == (kind, author)


@pytest.mark.parametrize("changes", [{"post_type": 4}, {"topic_archetype": "private_message"}])
def test_a_refused_private_post_tells_nobody(changes):
    assert hooks_of(Settings())[1].read(*forum_post("post_created", 1, cooked=None, **changes)).records == []


def test_a_post_that_is_too_large_keeps_its_vote():
    post = forum_post("post_created", 1, cooked=f"<pre>{'x' * limits.EVENT_BYTES}</pre><p>-1</p>")
    records, fault = hooks_of(Settings())[1].read(*post)
    driver = ThreadDriver()
    driver.feed(*(orjson.loads(record.value) for record in records))
    assert (fault, driver.voices(TOPIC)) == (None, {"ann": "oppose"})


def note(number, minute, code):
    return forum_post("post_created", number, post_type=3, action_code=code, created_at=at(minute))


@pytest.mark.parametrize(
    ("thread", "deliveries", "closes_at"),
    [
        (
            PULL,
            [github("pull_request", "closed", 5, proposal={"merged_at": at(5)})],
            at(5).replace("Z", ".000002Z"),
        ),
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
    driver.feed(own | {"closes_at": at(50), "voters": ["ann"]}, REVIEW.update(PULL), *events_of(APPROVAL))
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


@pytest.mark.parametrize("source", ['data-onebox-src="https://a.example/x"', ""])
def test_a_link_preview_is_only_its_link(source):
    preview = (
        f'<aside class="onebox githubissue" {source}><header><a href="https://a.example/x">a</a></header>'
        '<aside>Nested</aside><p>+1</p><p>See RFC 9110 and <a href="https://b.example">this</a></p></aside>'
    )
    score, voices = outcome(forum_post("post_created", 1, cooked=preview), thread=TOPIC)
    assert (voices, score["sources"]) == ({}, 1)
    assert outcome(forum_post("post_created", 1, cooked=f"{preview}<p>-1</p>"), thread=TOPIC)[1] == {
        "ann": "oppose"
    }


def test_a_post_is_the_same_comment_under_a_new_number():
    ann = forum_post("post_created", 1, "-1")
    bob = forum_post(
        "post_edited", 2, "+1", 2, id=99, username="bob"
    )  # It was moved in, and took her number.
    score, voices = outcome(
        ann, bob, forum_post("post_edited", 3, "-1, as before", 3, post_number=3), thread=TOPIC
    )
    assert (score["comments"], voices) == (2, {"ann": "oppose", "bob": "support"})
    assert outcome(ann, bob, forum_post("post_destroyed", 3, post_number=3), thread=TOPIC)[1] == {
        "bob": "support"
    }


@pytest.mark.parametrize(
    ("kind", "comments"), [("post_created", 1), ("post_edited", 1), ("post_destroyed", 0)]
)
def test_a_post_that_was_stored_under_its_number_counts_once(kind, comments):
    version = int(datetime.fromisoformat(at(1)).timestamp()) << 31
    stored = {"thread_id": TOPIC, "comment_id": "post-2", "author_id": "ann", "created_at": at(1)}
    driver = ThreadDriver()
    driver.feed(stored | {"version": version, "body": "+1"}, *events_of(forum_post(kind, 7)))
    assert driver.score(TOPIC)["comments"] == comments


@pytest.mark.parametrize(("parent", "supporters"), [("-1, it leaks", 0), ("+1", 2)])
def test_a_bare_reply_to_an_objection_is_no_support(parent, supporters):
    now = dict.fromkeys(("created_at", "updated_at"), datetime.now(UTC))
    reply = forum_post(
        "post_created", 2, id=103, username="bob", post_number=3, reply_to_post_number=2, **now
    )
    score, _ = outcome(forum_post("post_created", 1, parent, **now), reply, thread=TOPIC)
    assert score["vote"]["binding"]["support"] == supporters


def test_a_username_matches_the_voters_in_any_case_and_a_bot_does_not_bind():
    driver = ThreadDriver()
    terms = {"type": "thread.updated", "thread_id": TOPIC, "version": 1, "rule": "lazy", "voters": ["annlee"]}
    driver.feed(terms, *events_of(forum_post("post_created", 1, username="AnnLee")))
    assert driver.voices(TOPIC, "standing") == {"AnnLee": "binding"}
    score, _ = outcome(forum_post("post_created", 1, user_id=-1), thread=TOPIC)
    assert score["vote"]["advisory"]["support"] == 1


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
