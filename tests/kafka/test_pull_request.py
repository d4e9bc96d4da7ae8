"""A pull request, from GitHub's webhooks to a status comment and a signed decision, with no glue code."""

import subprocess
from datetime import timedelta

import pytest
from aiohttp import web

from ayes_schemas import limits
from tests.support.cluster import until
from tests.support.commands import AYES, environment
from tests.support.deliveries import PULL, remark, review, signed
from tests.support.github import SECOND, TOKEN, GitHub
from tests.support.http import call, read
from tests.support.receivers import SECRET, Hook, serving

ROUTE, HUB_SECRET = "/v1/webhooks/github", "hub-secret"


@pytest.fixture
def start_notifier(cluster):
    started = []

    def start(worker, hook, hub):
        variables = environment(
            AYES_BROKER=cluster.address,
            AYES_PREFIX=cluster.prefix,
            AYES_URL=worker.url,
            AYES_NOTIFY__CI__URL=hook.url,
            AYES_NOTIFY__CI__SECRET=SECRET,
            AYES_NOTIFY__CI__EVENTS="thread.decided",
            AYES_NOTIFY__CI__START="earliest",
            AYES_NOTIFY__PULLS__KIND="github",
            AYES_NOTIFY__PULLS__URL=hub.url,
            AYES_NOTIFY__PULLS__TOKEN=TOKEN,
            AYES_NOTIFY__PULLS__REPOSITORIES="o/r",
            AYES_NOTIFY__PULLS__MERGE_SECONDS="0",
            AYES_NOTIFY__PULLS__START="earliest",
        )
        started.append(subprocess.Popen([*AYES, "notify"], env=variables))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.long
async def test_a_pull_request_is_decided_through_a_push_and_two_kills(cluster, start_notifier):
    async def deliver(*deliveries):
        for delivery in deliveries:
            assert (await call(worker, ROUTE, **signed(delivery, HUB_SECRET))).status == 202

    async def shows(*phrases):
        await until(lambda: any(all(phrase in body for phrase in phrases) for body in hub.own))

    worker = await cluster.start_worker(github_secret=HUB_SECRET, github_rule="review")
    async with (
        serving(Hook(lambda _: web.Response(status=503))) as hook,
        serving(GitHub("o/r", behind=timedelta(hours=1))) as hub,
    ):
        hub.writers = {"ann", "bruno", "mallory"}
        notifier = start_notifier(worker, hook, hub)
        await deliver(
            hub.delivery("pull_request", "opened", pull_request=hub.pull),
            approval := hub.review("ann", "approved"),
        )
        await shows("passing", "1 for: ann")

        hub.wait(minutes=1)
        await deliver(hub.push(SECOND))
        worker.kill()
        worker.wipe()
        await worker.start()
        await deliver(approval)  # Late, and with the old head.
        await shows("needs 1 more binding +1", "1 for another draft: ann")

        # Any of these would make the vote pass. GitHub also tells of the notifier's own comment.
        headers, body = renewal = review("submitted", "approved", 3, "mallory", sha=SECOND)
        for status, request in (
            (403, signed(renewal, "a guess")),
            (413, signed((headers, body + b" " * limits.REQUEST_BYTES), HUB_SECRET)),
            (422, signed((headers, body[:-1]), HUB_SECRET)),
            (202, signed(remark("created", hub.own[0], 3), HUB_SECRET)),
        ):
            assert (await call(worker, ROUTE, **request)).status == status
        logged = b"".join(record.value for record in (await cluster.read("comments")).records)
        assert b"mallory" not in logged and b"Vote status" not in logged

        hub.wait(minutes=1)
        await deliver(hub.review("bruno", "approved"))
        hub.pull |= dict.fromkeys(("merged_at", "closed_at"), hub.time())
        await deliver(hub.delivery("pull_request", "closed", pull_request=hub.pull))
        await until(lambda: hook.tried)
        notifier.kill()
        notifier.wait()
        hook.answer, tried = lambda _: web.Response(), hook.tried[0]
        start_notifier(worker, hook, hub)
        await until(lambda: hook.accepted)
        await shows("passed", "1 for: bruno", "1 for another draft: ann")

    decision = hook.accepted[0]  # The hook has checked its signature.
    assert decision == tried
    assert (decision["thread_id"], decision["result"], decision["draft"]) == (PULL, "passed", SECOND)
    standings = {voice["author_id"]: voice["standing"] for voice in decision["voices"]}
    assert standings == {"bruno": "binding", "ann": "stale"}
    assert (hub.writes.count("POST"), hub.status) == (1, "success")
    assert (await read(worker, "/v1/threads/{id}", PULL))["comments"] == 2
    assert (await cluster.read("dead-letters")).records == []
