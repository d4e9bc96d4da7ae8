"""Votes on GitHub: commands, statuses, rights, and reading what no delivery brought."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web

from ayes.client.transport import publish
from ayes.connectors.github import api
from ayes.connectors.github.commands import USAGE
from ayes.connectors.github.members import members_for
from ayes.connectors.notify.receiver import DeliveryFailed
from ayes.errors import SetupError
from tests.support.chairing import POLICY, configure, rigged
from tests.support.cluster import until
from tests.support.github import APP_ID, SECOND, TOKEN

OPENED = '[[votes]]\nrule = "{rule}"\nchairs = "mira"\nduration = "1h"\n'


@pytest.fixture
async def rig(monkeypatch, tmp_path):
    async with rigged(monkeypatch, tmp_path) as rig:

        def use(policy, **settings):
            configure(monkeypatch, tmp_path, policy)
            rig.restart(**settings)

        rig.use = use
        yield rig


async def passing(rig):
    for login, body in (("mira", "/ayes vote"), ("AnnDev", "+1"), ("bo", "+1")):
        vote = await rig.say(login, body)
    assert vote["passing"]


async def test_only_a_chair_starts_a_vote_and_each_command_has_one_answer(rig):
    github = rig.github
    assert await rig.say("bo", "+1") is None
    assert (github.own, github.status) == ([], None)
    for login, body in (("eve", "/ayes vote"), ("eve", "/ayes close"), ("mira", "/ayes vtoe @org/all")):
        assert await rig.say(login, body) is None
    assert await rig.say("mira", "Try `/ayes vote`.\n> /ayes vote") is None
    vote = await rig.say("Mira", "/ayes vote 2h: the charter\r\nPlease vote.")
    opened = datetime.fromisoformat(vote["opens_at"])
    assert datetime.fromisoformat(vote["closes_at"]) - opened == timedelta(hours=2)
    assert (vote["binding"]["support"], rig.view["awaited"], github.status) == (
        0,
        ["Cy", "ann", "bo"],
        "failure",
    )
    await rig.say("mira", "/ayes vote")
    rig.restart()
    await rig.visit()
    assert [answer[:14] for answer in github.answers] == [
        text[:14] for text in ("Only a chair can", USAGE, "Vote 1 is open", "A vote is already open")
    ]
    assert len(github.own) == 5 and "on hold" not in "".join(github.own)
    [opening] = [event for event in rig.core.events if "opens_at" in event]
    assert (opening["by"], opening["reason"]) == ("Mira", "the charter")


async def test_an_extension_counts_once_though_its_answer_was_lost(rig):
    before = datetime.fromisoformat((await rig.say("mira", "/ayes vote"))["closes_at"])
    rig.github.is_locked = True
    rig.github.say("mira", "/ayes extend 1d")
    for _ in range(2):
        rig.restart()
        assert datetime.fromisoformat((await rig.visit())["closes_at"]) - before == timedelta(days=1)


async def test_a_comment_that_was_edited_into_a_command_is_none(rig):
    rig.github.say("mira", "/ayes vote")
    rig.github.wait(seconds=5)
    rig.github.timeline[-1]["updated_at"] = rig.github.time()
    assert await rig.visit() is None
    assert "edited" in rig.github.answers[0]


async def test_a_person_has_one_voice_and_a_namesake_has_not_theirs(rig):
    for login, body in (
        ("mira", "/ayes vote"),
        ("AnnDev", "+1"),
        ("ann-at-work", "-1"),
        ("Ann", "+1"),
        ("cy", "+1"),
    ):
        await rig.deliver(rig.github.say(login, body))
        await rig.visit()
        rig.github.wait(seconds=1)
    assert rig.voices == {
        "ann": "binding oppose",
        "Ann (another account)": "advisory support",
        "cy": "binding support",
    }


@pytest.mark.parametrize("veto", ["comment", "review", "thumb"])
async def test_a_deadline_waits_for_a_veto_that_no_delivery_brought(rig, veto):
    await passing(rig)
    github = rig.github
    {"comment": github.say, "review": github.review, "thumb": github.react}[veto](
        "Cy", "changes_requested" if veto == "review" else "-1"
    )
    github.wait(hours=2)
    github.say("Cy", "+1")
    rig.core.simulation.run_out()
    github.faults = [web.Response(status=502)]
    with pytest.raises(DeliveryFailed):
        await rig.visit()
    assert rig.view["vote"]["result"] is None
    assert ((await rig.visit())["result"], rig.view["cause"], github.status) == (
        "failed",
        "deadline",
        "failure",
    )


async def test_a_veto_on_a_new_page_is_found_though_the_pages_before_it_are_the_same(rig, monkeypatch):
    await passing(rig)
    monkeypatch.setattr(api, "PAGE_SIZE", len(rig.github.timeline))
    await rig.visit()
    assert not (await rig.say("Cy", "-1"))["passing"]


async def test_what_is_deleted_is_taken_back_but_not_what_is_only_unlisted(rig):
    await passing(rig)
    github = rig.github
    github.react("bo", "-1")
    await rig.say("Cy", "+1")
    await rig.say("Cy", "+1 again")
    await rig.deliver(github.say("AnnDev", "-1"))
    github.unlisted.add(github.timeline[-1]["id"])
    assert (await rig.visit())["binding"]["oppose"] >= 1
    github.reactions.clear()
    github.timeline = [entry for entry in github.timeline if entry["user"]["login"] != "Cy"]
    rig.restart()
    await rig.visit()
    assert rig.voices == {"ann": "binding oppose", "bo": "binding support"}


async def test_commands_of_an_outage_take_effect_as_of_when_they_were_written(rig):
    github = rig.github
    script = "mira /ayes vote 9h", "AnnDev +1", "mira /ayes close", "bo +1", "mira /ayes vote 9h", "bo +1"
    for line in (*script, "mira /ayes cancel: wrong draft"):
        github.say(*line.split(" ", 1))
        github.wait(seconds=5)
    vote = await rig.visit()
    assert (vote["number"], vote["result"], rig.view["by"], rig.view["reason"]) == (
        2,
        "cancelled",
        "mira",
        "wrong draft",
    )
    assert github.answers[1].endswith("failed.")


async def test_the_status_is_about_the_head_commit_alone(rig):
    await passing(rig)
    github = rig.github
    await rig.visit()
    assert [each["state"] for each in github.statuses[github.pull["head"]["sha"]]][0:2] == [
        "success",
        "failure",
    ]
    github.wait(seconds=5)
    github.push(SECOND)
    assert ((await rig.visit())["stale"], github.status) == (2, "pending")
    for login, body in (("AnnDev", "+1"), ("bo", "+1"), ("mira", "/ayes close")):
        await rig.say(login, body)
    assert (rig.view["vote"]["result"], github.status) == ("passed", "success")
    await rig.deliver(github.push("c" * 40))
    await rig.visit()
    assert github.status == "pending"


async def test_a_ruling_names_a_link_or_an_author_and_is_not_the_chairs_vote(rig):
    await rig.say("mira", "/ayes vote")
    await rig.say("bo", "Fine, I suppose")
    link = rig.github.timeline[-1]["html_url"]
    for command, voices in (
        (f"{link} +1: confirmed by mail", {"bo": "binding support"}),
        ("@BO oppose", {"bo": "binding oppose"}),
        ("@bo lift", {}),
        ("@nobody support", {}),
    ):
        await rig.say("mira", f"/ayes rule {command}")
        assert rig.voices == voices
    assert "no such comment" in rig.github.answers[-1]


async def test_with_no_list_github_says_who_may_write(rig):
    rig.use(OPENED.format(rule="review"))
    github = rig.github
    github.writers = {"Private"}
    await rig.deliver(github.delivery("pull_request", "opened", pull_request=github.pull))
    for delivery in (
        github.say("reader", "-1", "MEMBER"),
        github.say("stranger", "-1"),
        github.review("private", "approved"),
    ):
        await rig.deliver(delivery)
    assert (await rig.visit())["passing"]
    assert rig.voices == {
        "private": "binding support",
        "reader": "advisory oppose",
        "stranger": "advisory oppose",
    }


async def test_an_approval_in_the_second_of_the_merge_counts(rig):
    rig.use('[[votes]]\nrule = "review"')
    github = rig.github
    github.writers = {"ann"}
    github.review("ann", "approved")
    await rig.visit()
    github.pull |= dict.fromkeys(("merged_at", "closed_at"), github.timeline[0]["submitted_at"])
    github.wait(minutes=1)
    assert (await rig.visit())["result"] == "passed"


async def test_silence_is_not_green_until_the_deadline(rig):
    rig.use(OPENED.format(rule="lazy"))
    assert ((await rig.visit())["passing"], rig.github.status) == (True, "pending")
    rig.github.wait(hours=2)
    assert ((await rig.visit())["result"], rig.github.status) == ("passed", "success")


async def test_a_thread_whose_time_ran_out_unseen_gets_no_vote(rig):
    rig.use(OPENED.format(rule="lazy"))
    assert await rig.say("pat", "Ping", hours=2) is None


@pytest.mark.parametrize(("is_vetoed", "is_draft", "result"), [(1, 0, None), (0, 1, None), (0, 0, "passed")])
async def test_an_early_decision_waits_for_a_reading_too(rig, is_vetoed, is_draft, result):
    rig.use('[[votes]]\nrule = { preset = "review", early = true }\nvoters = ["ann", "bo"]')
    github = rig.github
    github.pull["draft"] = bool(is_draft)
    await rig.deliver(github.delivery("pull_request", "opened", pull_request=github.pull))
    if is_vetoed:
        github.say("bo", "-1")
    await rig.deliver(github.say("ann", "+1"))
    assert rig.view["vote"]["result"] is None
    assert (await rig.visit())["result"] == result


async def test_a_hold_that_is_not_the_connectors_stays(rig):
    await passing(rig)
    hold = {"type": "thread.updated", "thread_id": rig.github.thread, "version": 1, "hold": True}
    await publish(rig.core, hold)
    assert (await rig.say("pat", "Well?", hours=2))["result"] is None


async def test_a_vote_on_a_deleted_thread_is_cancelled(rig):
    await passing(rig)
    await rig.deliver(rig.github.delivery("issues", "deleted", issue=rig.github.issue))
    rig.github.is_deleted = True
    await rig.visit()
    assert rig.view["vote"]["result"] == "cancelled"


async def test_the_rounds_find_a_command_with_no_webhook_and_cost_little(rig):
    rig.use(POLICY, reread_seconds=1)
    rig.github.say("mira", "/ayes vote")
    running = asyncio.create_task(rig.connector.run())
    try:
        await until(lambda: len(rig.github.own) == 2)
    finally:
        running.cancel()
    await rig.visit()
    rig.github.requests.clear()
    rig.github.unchanged = 0
    await rig.visit()
    assert len(rig.github.requests) == rig.github.unchanged > 0


async def test_a_team_that_github_does_not_show_starts_no_vote(rig):
    rig.github.teams.clear()
    assert await rig.say("mira", "/ayes vote") is None
    assert "`@acme/steering`" in rig.github.answers[0]


async def test_a_command_in_a_terminal_asks_the_threads_target_for_a_team(rig):
    target = api.GitHubTarget(url=rig.github.url, token=TOKEN, repositories="acme/site")
    assert await members_for(target, ["bo", "@acme/steering"]) == {"@acme/steering": ["Cy"]}
    with pytest.raises(SetupError, match="no target"):
        await members_for(None, ["@acme/steering"])


async def test_an_app_renews_its_token_and_knows_its_own_comments(rig, tmp_path):
    github, key = rig.github, tmp_path / "app.pem"
    key.write_text("not a key")
    with pytest.raises(SetupError, match="not a GitHub App's private key"):
        rig.restart(app_id=APP_ID, private_key=key)
    github.install_app(key)
    rig.restart(app_id=APP_ID, private_key=key)
    await rig.say("mira", "/ayes vote")
    assert len(github.tokens) == 1
    rig.connector._github._installations["acme"].expires_at = datetime.now(UTC)
    github.tokens["ghs_0"] = 0
    await rig.visit()
    assert len(github.tokens) == 2
    rig.restart(app_id=APP_ID, private_key=key)
    await rig.visit()
    assert len(github.own) == 2


async def test_a_push_after_the_deadline_is_not_passed_by_silence(rig):
    rig.use(OPENED.format(rule="lazy"))
    await rig.visit()
    rig.github.wait(hours=2)
    await rig.deliver(rig.github.push(SECOND))
    assert (await rig.visit())["result"] == "cancelled"


async def test_a_veto_that_was_edited_away_after_the_deadline_holds_the_vote(rig):
    await passing(rig)
    rig.github.say("Cy", "-1")
    rig.github.wait(hours=2)
    rig.github.timeline[-1] |= {"body": "(outdated)", "updated_at": rig.github.time()}
    vote = await rig.visit()
    assert (vote["result"], vote["unmet"]) == (None, ["unclear"])


async def test_an_old_commit_that_is_pushed_after_the_votes_makes_them_stale(rig):
    github = rig.github
    made_at = github.time()
    for login, body in (("mira", "/ayes vote"), ("AnnDev", "+1"), ("bo", "+1")):
        github.wait(seconds=20)
        github.say(login, body)
    github.push(SECOND)
    github.timeline[-1]["committer"]["date"] = made_at
    vote = await rig.visit()
    assert (vote["stale"], vote["passing"]) == (2, False)
