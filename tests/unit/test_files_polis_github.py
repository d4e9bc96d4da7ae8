import json

import pytest

from ayes.errors import AyesError
from ayes.ingest.formats.options import FileOptions
from tests.support.files import read_events

POLIS = "timestamp,datetime,comment-id,voter-id,vote\n"
VOTES = ["1500000000900,Fri,0,7,-1\n", "1500000000100,Fri,0,7,1\n", "1500000000100,Fri,1,7,0\n"]
API = "https://api.github.com/repos/acme/site"


def comment(number, **fields):
    user = {"login": "ann", "type": "User"}
    times = dict.fromkeys(("created_at", "updated_at"), "2026-03-04T10:00:00Z")
    return {"id": number, "issue_url": f"{API}/issues/7", "user": user, "body": "Hm", **times} | fields


def review(number, state, **fields):
    post = {"id": number, "pull_request_url": f"{API}/pulls/7", "user": {"login": "ann"}, "body": ""}
    return post | {"state": state, "submitted_at": f"2026-03-04T11:00:{number:02}Z"} | fields


@pytest.fixture
def polis(tmp_path):
    return lambda text, **options: read_events(tmp_path / "votes.csv", text, format="polis", **options)


@pytest.fixture
def github(tmp_path):
    return lambda *pages: read_events(tmp_path / "a.json", "".join(map(json.dumps, pages)), format="github")


def test_a_vote_is_the_same_event_wherever_its_row_is(polis):
    events = polis(POLIS + "".join(VOTES))
    assert [(event.thread_id, event.comment_id, event.author_id, event.stance) for event in events] == [
        ("0", "7@1500000000900", "7", "oppose"),
        ("0", "7@1500000000100", "7", "support"),
        ("1", "7@1500000000100", "7", "neutral"),
    ]
    assert (events[0].created_at - events[1].created_at).total_seconds() == 0.8
    assert polis(POLIS + "".join(reversed(VOTES))) == events[::-1]


def test_conversations_can_be_kept_apart(polis):
    assert polis(POLIS + VOTES[0], conversation="taxi")[0].thread_id == "taxi/0"
    with pytest.raises(AyesError, match="--format polis"):
        FileOptions(conversation="taxi")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (POLIS + "1,Fri,0,7,2", 'line 2: vote: "2" is not 1, -1 or 0'),
        (POLIS + "1,Fri,0,7,", "line 2: vote: is required"),
        (POLIS + "1,Fri,Total,7,1", 'line 2: comment-id: "Total" is not a whole number'),
        (POLIS + "1.5E+12,Fri,0,7,1", "lost digits"),
        ("timestamp,datetime,comment-id,author-id,agrees\n1,Fri,0,7,1", "an export's votes.csv"),
    ],
)
def test_bad_votes(polis, capsys, text, reason):
    assert polis(text) == []
    assert reason in capsys.readouterr().err


def test_votes_without_the_flag_name_it(tmp_path, capsys):
    assert read_events(tmp_path / "votes.csv", POLIS + VOTES[0]) == []
    assert "--format polis" in capsys.readouterr().err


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
        ([{"id": 1, "number": 7, "state": "open"}], "not an issue comment"),
        ([None], "not an issue comment"),
        ([comment(1, diff_hunk="@@")], "a line of a diff"),
        ([comment(1, issue_url=None)], "must name the issue"),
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
