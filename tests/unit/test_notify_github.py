import time
from types import SimpleNamespace

import orjson
import pytest
from aiohttp import web
from markdown_it import MarkdownIt

from ayes.cli.votes import status_comment_rows
from ayes.connectors.github import api as github_api
from ayes.connectors.github.events import STATUS_HEADING
from ayes.connectors.github.status_comment import NO_VOTE, StatusComments, comment_text
from ayes.connectors.notify.receiver import DeliveryFailed, DeliveryRefused, new_session
from ayes.connectors.notify.targets import GitHubTarget
from ayes_schemas import Topic
from ayes_schemas.vote_rules import RuleParts
from tests.support.pages import CHECKOUT
from tests.support.receivers import BOT, STRANGER, TOKEN, GitHub, serving

NOBODY = {"support": 0, "oppose": 0, "block": 0, "neutral": 0}


def view(**fields):
    vote = {"passing": False, "result": None, "closes_at": "2026-03-04T10:00:00Z", "stale": 1, "awaited": 2}
    standings = {"bo": "binding", "ann": "stale"}
    return {
        "vote": vote | {"binding": NOBODY | {"support": 1}, "advisory": NOBODY},
        "needs": ["1 more binding +1"],
        "rule": RuleParts(preset="review", min_support=2).whole().model_dump(),
        "draft": "9f3c2e1a",
        "voices": [{"author_id": a, "stance": "support", "standing": s} for a, s in standings.items()],
        "awaited": ["ann", "cy"],
    } | fields


def scored(thread="acme/site#7", revision=1):
    counts = dict.fromkeys(("score", "net", "support_share", "comments", "participants", "inferred"), 0)
    rest = {"status": "divided", "voices": NOBODY, "groups": {}, "blockers": [], "sources": 0}
    return SimpleNamespace(value=orjson.dumps({"thread_id": thread, "revision": revision} | counts | rest))


class Rig:
    """A target between a mock of GitHub and a stand-in for a worker, which has `view` at revision 1."""

    def __init__(self, github, session):
        self.github, self._session, self.view = github, session, view()
        self.restart()

    def restart(self):
        target = GitHubTarget(url=self.github.url, token=TOKEN, repositories="acme/site")
        self.comments = StatusComments(target, self._session, self, status_comment_rows)

    async def get(self, path, id):
        return self.view if path.endswith("vote") else {"revision": 1, "vote": self.view}

    async def update(self, **score):
        await self.comments.deliver(self.comments.notification(Topic.SCORES, scored(**score)))

    @property
    def held_seconds(self):
        return self.comments._github.throttle.seconds_left


@pytest.fixture
async def rig(monkeypatch):
    monkeypatch.setattr(github_api, "READ_GAP_SECONDS", 0)
    monkeypatch.setattr(github_api, "WRITE_GAP_SECONDS", 0)
    async with serving(GitHub()) as github, new_session(30) as session:
        yield Rig(github, session)


async def test_one_comment_follows_the_vote_through_restarts_forgeries_and_deletion(rig):
    github = rig.github
    forged = github.add(STRANGER, f"{STATUS_HEADING}\n\npassed")
    github.add(None, f"{STATUS_HEADING}\n\nby a deleted account")
    github.add(BOT, "The same account says something else.")
    await rig.update()
    await rig.update()
    rig.restart()
    await rig.update()
    assert github.writes == ["POST"]
    quoted = "\n".join(f"> {line}".rstrip() for line in github.own[1].splitlines())
    assert quoted in (CHECKOUT / "docs/notify.md").read_text()

    rig.view = view(draft="rc2")
    await rig.update()
    assert github.writes == ["POST", "PATCH"]
    assert "rc2" in github.comments.popitem()[1]["body"]
    await rig.update()
    assert "rc2" in github.own[1]

    rig.view = None
    await rig.update()
    assert github.own == ["The same account says something else.", NO_VOTE]
    assert forged["body"].endswith("passed")


async def test_a_thread_with_no_vote_gets_no_comment_and_is_searched_once(rig):
    rig.view = None
    await rig.update()
    await rig.update()
    assert rig.github.requests == [("GET", "/user"), ("GET", "/repos/acme/site/issues/7/comments")]


async def test_a_worker_that_is_behind_its_score_is_asked_again(rig):
    with pytest.raises(DeliveryFailed, match="yet to store"):
        await rig.update(revision=2)
    assert not rig.github.requests


async def test_only_named_repositories_are_heard_of(rig):
    others = "acme/other#7", "acme/site/../other#7", "acme/site#7/x", "acme/site#07", "acme/site#7\n", "t"
    assert not any(rig.comments.notification(Topic.SCORES, scored(thread)) for thread in others)
    await rig.update(thread="Acme/Site#7")
    assert len(rig.github.own) == 1


async def test_the_token_does_not_follow_a_link_or_a_redirect(rig):
    async with serving(GitHub()) as elsewhere:
        rig.github.next_page_at = elsewhere.url
        rig.github.faults = [web.Response(status=301, headers={"Location": elsewhere.url})]
        for _ in range(3):
            rig.github.add(STRANGER, "Hm")
        for reason in ("redirects are not followed", "another host"):
            with pytest.raises(DeliveryRefused, match=reason):
                await rig.update()
    assert not elsewhere.requests


@pytest.mark.parametrize(
    ("status", "headers", "message", "seconds"),
    [
        (403, {"retry-after": "900"}, "", 900),
        (429, {"x-ratelimit-remaining": "0"}, "", 1800),
        (403, {"x-ratelimit-remaining": "0"}, "API rate limit exceeded", 1800),
        (403, {"x-ratelimit-remaining": "7"}, "You have exceeded a secondary rate limit", 60),
        (401, {}, "Bad credentials", 60),
        (502, {}, "", 0),
    ],
)
async def test_a_limit_holds_back_every_request(rig, status, headers, message, seconds):
    headers = headers | {"x-ratelimit-reset": str(int(time.time()) + 1800)}
    rig.github.faults = [web.json_response({"message": message}, status=status, headers=headers)]
    with pytest.raises(DeliveryFailed, match=str(status)) as failure:
        await rig.update()
    assert not isinstance(failure.value, DeliveryRefused)
    assert seconds / 2 <= rig.held_seconds <= seconds + 1


async def test_the_last_request_of_an_allowance_is_followed_by_none_before_the_reset(rig):
    headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(reset := int(time.time()) + 1)}
    rig.github.faults = [web.json_response(BOT, headers=headers)]
    await rig.update()
    assert time.time() > reset


async def test_writes_stop_at_the_hours_allowance(rig, monkeypatch):
    monkeypatch.setattr(github_api, "WRITES_AN_HOUR", 2)
    rig.restart()
    await rig.update()
    assert rig.held_seconds == 0
    rig.view = view(draft="rc2")
    await rig.update()
    assert rig.held_seconds > 3000


async def test_a_locked_thread_and_an_endless_answer_fail_with_their_cause(rig, monkeypatch):
    monkeypatch.setattr(github_api, "ANSWER_BYTES", 1000)
    rig.github.faults = [web.Response(status=403, text="locked"), web.Response(text="x" * 1001)]
    with pytest.raises(DeliveryRefused, match="403"):
        await rig.update()
    with pytest.raises(DeliveryFailed, match="its answer is over"):
        await rig.update()


@pytest.mark.parametrize(
    "name",
    ["@org/team #1", "x\n```\n@ann <img src=x>", "\r```\u2028[a](http://b)", "``` " * 60, "\x00" * 256],
)
def test_users_text_stays_in_one_code_block_of_a_size_that_github_takes(name):
    crowd = dict.fromkeys(NOBODY, 20)
    voices = [
        {"author_id": name, "stance": stance, "standing": standing}
        for stance in NOBODY
        for standing in ("binding", "advisory", "stale")
    ]
    vote = view()["vote"] | {"binding": crowd, "advisory": crowd, "stale": 20}
    hostile = view(vote=vote, voices=voices * 20, draft=name, awaited=[name], binding_groups=[name] * 64)
    text = comment_text(status_comment_rows(hostile))
    tokens = MarkdownIt().parse(text)
    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close", "fence"]
    assert tokens[1].content == STATUS_HEADING
    assert "Awaited" in tokens[3].content
    assert len(text) < 65_536
