"""Archives that are published a month at a time."""

import asyncio
from asyncio.subprocess import PIPE

from tests.support.commands import AYES, environment
from tests.support.mails import VOTE, mail

MARCH = mail(1, body="Please vote") + mail(2, f"Re: {VOTE}", In_Reply_To="<1@x>")
APRIL = mail(3, f"Re: {VOTE}", body="-1", In_Reply_To="<2@x>")
ENDED = "--rule", "lazy", "--closes-at", "2026-03-09T00:00:00Z"


async def publish(cluster, path, text, *flags):
    path.write_text(text)
    variables = environment(AYES_BROKER=cluster.address, AYES_PREFIX=cluster.prefix)
    process = await asyncio.create_subprocess_exec(*AYES, "publish", path, *flags, env=variables, stderr=PIPE)
    return (await process.communicate())[1].decode()


async def test_a_vote_without_references_stays_whole_across_months(cluster, tmp_path):
    await cluster.start_worker()
    assert await publish(cluster, tmp_path / "march.mbox", MARCH) == ""
    scores = await cluster.tail("scores")
    await scores.until(lambda tail: any(score["comments"] == 2 for score in tail.events))

    # A mail with no sender may be anyone's veto.
    errors = await publish(cluster, tmp_path / "april.mbox", APRIL + mail(4, From=None), *ENDED)
    assert "the hold stays on 1 vote" in errors
    await scores.until(lambda tail: any(score["comments"] == 3 for score in tail.events))
    assert [event for event in (await cluster.read("decisions")).events if "result" in event] == []

    for _ in range(2):
        assert await publish(cluster, tmp_path / "april.mbox", APRIL, *ENDED) == ""
        await scores.until(
            lambda tail: any(s["vote"] and s["vote"]["result"] == "failed" for s in tail.events)
        )
    await cluster.caught_up()
    assert len({score["thread_id"] for score in (await cluster.read("scores")).events}) == 1
    assert (await cluster.read("dead-letters")).records == []
