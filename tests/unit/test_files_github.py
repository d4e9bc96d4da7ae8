import json

import pytest

from ayes.connectors.github.events import STATUS_HEADING, EventMapper, item_of
from tests.support.files import read_events, replayed

API = "https://api.github.com/repos/acme/site"


def comment(number, **fields):
    user = {"login": "ann", "type": "User"}
    times = dict.fromkeys(("created_at", "updated_at"), "2026-03-04T10:00:00Z")
    return {"id": number, "issue_url": f"{API}/issues/7", "user": user, "body": "Hm", **times} | fields


def review(number, state, **fields):
    post = {"id": number, "pull_request_url": f"{API}/pulls/7", "user": {"login": "ann"}, "body": ""}
    return post | {"state": state, "submitted_at": f"2026-03-04T11:00:{number:02}Z"} | fields


ANN = {"login": "ann", "id": 41, "type": "User"}
PULL = {
    "id": 900,
    "number": 7,
    "state": "closed",
    "title": "Add a cache",
    "body": "+1 from me",
    "draft": False,
    "user": ANN,
    "html_url": "https://github.com/acme/site/pull/7",
    "updated_at": "2026-03-05T10:00:00Z",
    "head": {"sha": "9f3c2e1a", "ref": "cache"},
}


def reaction(number, content, login="ann"):
    return {"id": number, "user": {"login": login}, "content": content, "created_at": "2026-03-04T12:00:00Z"}


@pytest.fixture
def github(tmp_path):
    def read(*pages, **options):
        return read_events(tmp_path / "a.json", "".join(map(json.dumps, pages)), format="github", **options)

    return read


def test_a_pull_request_or_an_issue_gives_its_terms_and_no_voice(github):
    issue = {name: value for name, value in PULL.items() if name != "head"}
    pull, issue = github(PULL, [issue | {"html_url": "https://github.com/acme/site/issues/8"}])
    assert (pull.type, pull.thread_id, pull.updated_at.day) == ("thread.updated", "acme/site#7", 5)
    assert (pull.title, pull.url, pull.proposer) == ("Add a cache", PULL["html_url"], "ann")
    assert (pull.draft, issue.draft, issue.thread_id) == ("9f3c2e1a", None, "acme/site#8")


def test_a_timeline_gives_the_same_events_as_the_lists(github, capsys):
    timeline = [
        {"event": "committed", "sha": "9f3c2e1a", "message": "+1", "author": {"name": "Ann"}},
        comment(1, event="commented", actor=ANN),
        {"event": "line-commented", "comments": [comment(5, diff_hunk="@@")]},
        {"event": "cross-referenced", "source": {"issue": PULL}},
        review(2, "approved", event="reviewed", commit_id="9f3c2e1a", updated_at="2026-03-06T10:00:00Z"),
        {"event": "closed", "id": 3, "actor": ANN},
    ]
    assert github(timeline) == github([comment(1)], [review(2, "APPROVED", commit_id="9f3c2e1a")]) != []
    assert capsys.readouterr().err == ""


def test_only_an_approval_speaks_of_its_commit(github):
    events = github([review(1, state, commit_id="abc123") for state in ("APPROVED", "COMMENTED")])
    assert [event.draft for event in events] == ["abc123", None]


def test_only_those_who_are_shown_to_have_rights_are_verified(github):
    ties = ["OWNER", "MEMBER", "COLLABORATOR", "CONTRIBUTOR", None, "NONE", "FIRST_TIME_CONTRIBUTOR"]
    events = github([review(1, "APPROVED", author_association=tie) for tie in ties])
    assert [event.unverified for event in events] == [None] * 3 + [True] * 4
    assert all(event.ignore_case and event.binding is None for event in events)


@pytest.mark.parametrize("user", [{"login": "ci[bot]", "type": "Bot"}, None])
def test_a_bot_or_a_deleted_account_is_advisory(github, user):
    [event] = github([review(1, "CHANGES_REQUESTED", user=user, author_association="MEMBER")])
    assert (event.binding, event.unverified) == (False, None)


def test_thumbs_are_verified_where_a_post_shows_rights(github):
    reactions = [reaction(1, "+1"), reaction(2, "heart"), reaction(3, "-1", "bob")]
    up, down, post = github(reactions, [comment(1, author_association="MEMBER")], thread="acme/site#7")
    assert (up.comment_id, up.stance, up.unverified) == ("reaction-1", None, None)
    assert (down.thread_id, down.stance, down.unverified) == (post.thread_id, "oppose", True)


HEAD, OLD = PULL["head"]["sha"], "0ddc0de0"
NOON = "2026-03-04T11:30:00Z"
FORCE_PUSH = {"event": "head_ref_force_pushed", "id": 8, "commit_id": None, "created_at": NOON}
COMMIT = {"event": "committed", "sha": HEAD, "committer": {"date": NOON}}
CLOSED = PULL | {"closed_at": "2026-03-05T10:00:00Z", "merged_at": None}


def member(state, number=1, login="bob", **fields):
    return review(number, state, user={"login": login}, author_association="MEMBER", commit_id=HEAD) | fields


def lgtm(time="2026-03-04T10:00:00Z"):
    fields = {"user": {"login": "bob"}, "author_association": "MEMBER", "body": "LGTM"}
    return comment(5, created_at=time, updated_at=time, **fields)


@pytest.fixture
def vote(tmp_path, capsys):
    def vote(items, *flags, code=0):
        (tmp_path / "a.json").write_text(json.dumps(items))
        arguments = tmp_path / "a.json", "--format", "github", "--thread", "acme/site#7", "--rule", "review"
        [score], _ = replayed(capsys, *arguments, *flags, code=code)
        return score["vote"]

    return vote


@pytest.mark.parametrize(
    ("items", "passing"),
    [
        ([member("APPROVED")], True),
        ([member("APPROVED"), FORCE_PUSH], False),
        ([member("APPROVED"), COMMIT], False),
        ([member("APPROVED", submitted_at="2026-03-04T12:00:00Z"), COMMIT, FORCE_PUSH], True),
        ([lgtm(), COMMIT], False),
        ([lgtm(), member("COMMENTED", login="cy", commit_id=OLD)], False),
        ([lgtm("2026-03-04T12:00:00Z"), COMMIT], True),
        ([member("CHANGES_REQUESTED"), lgtm("2026-03-04T12:00:00Z")], False),
        ([member("COMMENTED"), reaction(1, "+1", "bob")], True),
        ([member("APPROVED", commit_id=OLD), reaction(1, "+1", "bob")], False),
        ([member("DISMISSED"), reaction(1, "+1", "bob")], False),
        ([member("CHANGES_REQUESTED"), reaction(1, "+1", "bob")], False),
        ([member("APPROVED", author_association="CONTRIBUTOR")], False),
        ([member("APPROVED"), member("CHANGES_REQUESTED", 2, "cy", author_association="NONE")], False),
    ],
)
def test_what_approves_the_present_head(vote, items, passing):
    assert vote([PULL, *items])["passing"] == passing


def test_a_login_matches_the_voters_in_any_case(vote):
    items = [PULL, member("APPROVED", login="Cy"), member("CHANGES_REQUESTED", 2, "BobK")]
    binding = vote(items, "--voters", "cy,bobk")["binding"]
    assert (binding["support"], binding["oppose"]) == (1, 1)


def test_a_refused_review_keeps_an_earlier_approval_from_passing(vote):
    assert not vote([PULL, member("APPROVED"), member("VETOED", 2)], code=1)["passing"]


@pytest.mark.parametrize(
    ("pull", "result"),
    [
        (CLOSED, "cancelled"),
        (CLOSED | {"head": None, "pull_request": {"merged_at": None}}, "cancelled"),
        (CLOSED | {"merged_at": CLOSED["closed_at"]}, "passed"),
    ],
)
def test_a_pull_request_that_was_closed_unmerged_is_cancelled(vote, pull, result):
    assert vote([pull, member("APPROVED")], "--closes-at", "2026-03-09T00:00:00Z")["result"] == result


def test_a_duration_runs_from_the_opening_of_a_pull_request(vote):
    closes_at = vote([PULL | {"created_at": "2026-03-03T09:00:00Z"}], "--duration", "2d")["closes_at"]
    assert closes_at == "2026-03-05T09:00:00Z"


def test_a_missing_timeline_is_pointed_out(github, capsys):
    github(PULL, [member("APPROVED"), COMMIT])
    assert capsys.readouterr().err == ""
    github(PULL, [member("APPROVED"), lgtm()])
    assert capsys.readouterr().err.count("acme/site#7: without its timeline") == 1


def test_a_push_that_could_be_either_pull_requests_is_refused(github, capsys):
    github(PULL, PULL | {"html_url": "https://github.com/acme/site/pull/8"}, [FORCE_PUSH])
    assert "give each timeline its own file" in capsys.readouterr().err


def test_a_named_thread_beats_the_flag(github):
    assert github([comment(1)], thread="other")[0].thread_id == "acme/site#7"


def test_an_id_survives_a_rename(github):
    posts = [PULL, comment(1, user=ANN), comment(2, user=ANN | {"login": "anne"}), comment(3, user=None)]
    pull, *comments = github(posts, authors="id")
    assert [pull.proposer, *(event.author_id for event in comments)] == ["41", "41", "41", "ghost"]


def test_terms_may_go_along(github):
    terms = {"type": "thread.updated", "thread_id": "acme/site#7", "version": 1, "rule": "review"}
    assert [event.type for event in github(terms, [comment(1)])] == ["thread.updated", "comment.posted"]


def test_comments_and_reviews_share_a_thread_but_never_an_id(github):
    events = github([comment(1)], [], [review(1, "APPROVED")])
    assert [(event.thread_id, event.comment_id) for event in events] == [
        ("acme/site#7", "issuecomment-1"),
        ("acme/site#7", "pullrequestreview-1"),
    ]


def test_text_above_a_page_costs_only_its_line(tmp_path, capsys):
    assert len(read_events(tmp_path / "a.json", "```\n" + json.dumps([comment(1)]), format="github")) == 1
    assert "line 1: " in capsys.readouterr().err


def test_review_states(github, capsys):
    states = ["APPROVED", "CHANGES_REQUESTED", "COMMENTED", "DISMISSED", "approved"]
    events = github([review(1, "PENDING", submitted_at=None), *(review(2, state) for state in states)])
    assert [event.stance for event in events] == ["support", "oppose", None, "withdraw", "support"]
    assert capsys.readouterr().err == ""


def test_edits_bots_and_what_github_leaves_null(github):
    edited, ghost, bot = github(
        [
            comment(1, updated_at="2026-03-05T10:00:00Z"),
            comment(2, user=None, body=None),
            comment(3, user={"login": "ci[bot]", "type": "Bot"}, body=None, body_html="<p>+1</p>"),
        ]
    )
    assert (edited.type, edited.updated_at.day, edited.group) == ("comment.edited", 5, "human")
    assert (ghost.type, ghost.author_id, ghost.body) == ("comment.posted", "ghost", None)
    assert (bot.group, bot.format, bot.body) == ("bot", "html", "<p>+1</p>")


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        ({"message": "API rate limit exceeded"}, "API rate limit exceeded"),
        ([{"id": 1, "number": 7, "state": "open"}], "title: is required"),
        ([None], "not an issue"),
        ([comment(1, diff_hunk="@@")], "a line of a diff"),
        ([comment(1, issue_url=None)], "add --thread"),
        ([reaction(1, "+1")], "add --thread"),
        ([comment(1, user="ann")], "user: "),
        ([review(1, "MAYBE")], 'state: "MAYBE"'),
        ([review(1, "APPROVED", submitted_at=None)], "submitted_at: is required"),
    ],
)
def test_what_is_not_a_post_is_named_and_the_rest_go_on(github, capsys, page, reason):
    assert [event.comment_id for event in github(page, [comment(9)])] == ["issuecomment-9"]
    [message] = capsys.readouterr().err.splitlines()
    assert ": line 1" in message
    assert reason in message


@pytest.mark.parametrize(
    ("bodies", "counts"),
    [
        ({"body": f"{STATUS_HEADING}\n\n+1 RFC 9110"}, False),
        ({"body": None, "body_text": f"{STATUS_HEADING}\n+1"}, False),
        ({"body": None, "body_html": f'<p dir="auto">{STATUS_HEADING}</p>'}, False),
        ({"body": f"> {STATUS_HEADING}\n\n+1"}, True),
    ],
)
def test_the_status_comment_takes_no_part_but_a_reply_to_it_does(bodies, counts):
    assert (EventMapper().event_of(item_of(comment(1, **bodies))) is not None) == counts
