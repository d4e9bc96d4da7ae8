import time
from types import SimpleNamespace

import orjson
import pytest
from aiohttp import web
from markdown_it import MarkdownIt

from ayes.cli.votes import status_comment_rows
from ayes.client.transport import publish
from ayes.connectors.github import api as github_api
from ayes.connectors.github.events import STATUS_HEADING
from ayes.connectors.github.status_comment import NO_VOTE, comment_text
from ayes.connectors.notify.receiver import DeliveryFailed, DeliveryRefused
from ayes_schemas import Topic
from ayes_schemas.vote_rules import RuleParts
from tests.support.chairing import rigged
from tests.support.github import BOT, GitHub
from tests.support.receivers import serving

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


@pytest.fixture
async def rig(monkeypatch, tmp_path):
    async with rigged(monkeypatch, tmp_path, "") as rig:
        rig.restart(read_votes=False)

        async def update(**terms):
            fields = {"type": "thread.updated", "thread_id": "acme/site#7", "version": len(rig.core.events)}
            await publish(rig.core, fields | {"rule": "review"} | terms)
            await rig.visit()

        rig.update = update
        yield rig


async def test_one_comment_follows_the_vote_through_restarts_forgeries_and_deletion(rig):
    github = rig.github
    github.say("mallory", f"{STATUS_HEADING}\n\npassed")
    github.say(None, f"{STATUS_HEADING}\n\nby a deleted account")
    github.say(BOT, "The same account says something else.")
    await rig.update()
    github.unlisted.add(github.timeline[-1]["id"])
    await rig.update()
    github.unlisted.clear()
    rig.restart(read_votes=False)
    await rig.update()
    assert github.writes == ["POST"]

    await rig.update(draft="rc2")
    assert github.writes == ["POST", "PATCH"]
    assert "rc2" in github.timeline.pop()["body"]
    await rig.update()
    assert "rc2" in github.own[1]

    await rig.update(rule="")
    assert github.own == ["The same account says something else.", NO_VOTE]
    assert github.timeline[0]["body"].endswith("passed")
    assert {event["type"] for event in rig.core.events} == {"thread.updated"} and github.status is None


async def test_a_worker_that_is_behind_its_score_is_asked_again(rig):
    with pytest.raises(DeliveryFailed, match="yet to store"):
        await rig.connector.deliver(rig.connector.notification(Topic.SCORES, scored(revision=2)))
    assert not rig.github.requests


async def test_only_named_repositories_are_heard_of(rig):
    others = "acme/other#7", "acme/site/../other#7", "acme/site#7/x", "acme/site#07", "acme/site#7\n", "t"
    assert not any(rig.connector.notification(Topic.SCORES, scored(thread)) for thread in others)
    assert rig.connector.notification(Topic.SCORES, scored("Acme/Site#7"))


async def test_the_token_does_not_follow_a_link_or_a_redirect(rig):
    async with serving(GitHub()) as elsewhere:
        rig.github.next_page_at = elsewhere.url
        rig.github.faults = [web.Response(status=301, headers={"Location": elsewhere.url})]
        for _ in range(101):
            rig.github.say("mallory", "Hm")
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
        (422, {}, "Validation Failed: was submitted too quickly", 60),
        (422, {}, "Validation Failed", 0),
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
    rig.github.faults = [web.json_response(rig.github.issue, headers=headers)]
    await rig.update()
    assert time.time() > reset


async def test_the_rounds_leave_the_last_fifth_of_an_allowance(rig):
    left = {"limit": "5000", "remaining": "1000", "reset": str(int(time.time()) + 1800)}
    headers = {f"x-ratelimit-{name}": value for name, value in left.items()}
    rig.github.faults = [web.json_response(rig.github.issue, headers=headers)]
    await rig.update()
    assert (rig.held_seconds, rig.connector._github._reserve.seconds_left > 900) == (0, True)


async def test_writes_stop_at_the_hours_allowance(rig, monkeypatch):
    monkeypatch.setattr(github_api, "WRITES_AN_HOUR", 2)
    rig.restart(read_votes=False)
    await rig.update()
    assert rig.held_seconds == 0
    await rig.update(draft="rc2")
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
