"""Every view of a vote tells someone who spoke and was not counted from someone who was silent."""

import asyncio

from ayes.cli.votes import status_comment_rows
from ayes.connectors.github.status_comment import comment_text
from tests.support.commands import run_ayes
from tests.support.http import comment, items, post, read

THREAD = "acme/site#7"


def squeezed_lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


async def status_comment(worker):
    return comment_text(status_comment_rows(await read(worker, "/v1/threads/{id}/vote", THREAD)))


async def test_the_route_the_command_and_the_status_comment_name_who_spoke_in_vain(cluster):
    worker = await cluster.start_worker()
    terms = {"type": "thread.updated", "thread_id": THREAD, "version": 1, "rule": "review"}
    await post(
        worker,
        terms | {"voters": ["counted", "chatty", "iffy", "silent"]},
        comment(THREAD, 1, None, author_id="counted", body="+1"),
        comment(THREAD, 2, None, author_id="chatty", body="Which versions does this touch?"),
        comment(THREAD, 3, None, author_id="iffy", body="+1 if the tests pass"),
    )
    await cluster.caught_up()

    uncounted = await items(worker, "/v1/threads/{id}/uncounted", THREAD)
    assert [(each["author_id"], each["comment_id"], each["reason"]) for each in uncounted] == [
        ("chatty", "c2", "no_marker"),
        ("iffy", "c3", "conditional"),
    ]

    command = (await asyncio.to_thread(run_ayes, "thread", THREAD, "--url", worker.url)).stdout
    assert "chatty c2 no vote in their comment" in squeezed_lines(command)
    for text in (command, await status_comment(worker)):
        lines = squeezed_lines(text)
        assert "Binding 1 for: counted" in lines
        assert [line for line in lines if "silent" in line] == ["Awaited 1 yet to vote: silent"]
        assert "chatty (no vote in their comment)" in " ".join(lines)
        assert "iffy (support on a condition)" in " ".join(lines)
