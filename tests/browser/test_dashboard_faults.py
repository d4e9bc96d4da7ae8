"""The dashboard while something is missing or broken."""

import asyncio
import re
import subprocess

import pytest
from playwright.async_api import expect

from tests.support.broker import scratch_broker
from tests.support.browsing import check_view, proxying
from tests.support.cluster import Cluster
from tests.support.gates import opening, reply
from tests.support.http import bearer, comment, post, share_partitions

pytestmark = pytest.mark.long

MARKUP = "<img src=x onerror=alert(1)>"


def figure(page, name):
    return page.locator("#figures div", has_text=name).locator("dd")


@pytest.fixture
async def own(prefix, tmp_path):
    """A broker that may be frozen, and a cluster on it."""
    with scratch_broker() as broker:
        await asyncio.to_thread(broker.start)
        cluster = Cluster(broker.address, prefix, tmp_path)
        yield broker, cluster
        await cluster.close()


async def test_the_page_says_that_kafka_or_a_worker_is_away(own, page):
    broker, cluster = own
    first, second = await asyncio.gather(cluster.start_worker(), cluster.start_worker())
    await share_partitions(first, second)
    await cluster.send(b"not JSON", topic="comments", partition=0)
    await cluster.send(*[b"null"] * 59, topic="comments", partition=1)
    await cluster.caught_up()
    await cluster.send(opening("g", expected={MARKUP: "secret"}, keys=["k"]))
    warnings, state = page.locator("#warnings"), page.locator("#connection")
    async with proxying(first) as url:
        await page.goto(f"{url}#view=operations")
        await expect(figure(page, "Dead letters")).to_have_text("▲ 61 held")
        await expect(page.locator("#dead-letters tbody tr").first).to_contain_text("invalid_field")
        await expect(page.locator("#dead-letters tbody tr").last).to_contain_text("must be a JSON object")
        await expect(page.locator("#dead-letters")).to_contain_text("The latest 50.")
        await expect(page.locator("#causes li")).to_have_text(["60 not_json", "1 invalid_field"])
        await expect(page.locator("#workers tbody .badge")).to_have_text(["✓Answers"] * 2)
        await expect(state).to_have_text("Live")

        second.kill()
        await expect(warnings).to_contain_text(f"{second.url} has been gone")
        await expect(figure(page, "Workers")).to_have_text("▲ 1 of 2")
        await expect(figure(page, "Dead letters")).to_have_text("▲ 61 held")
        await expect(state).to_have_text("Degraded")
        await check_view(page)
        await page.get_by_role("button", name="That is intended").click()
        await expect(state).to_have_text("Live")

        broker.freeze()
        await expect(warnings).to_contain_text("Kafka does not answer")
        await expect(figure(page, "Lag")).to_have_text("unknown")
        await expect(state).not_to_have_text("Live")
        broker.thaw()
        await expect(figure(page, "Lag")).to_have_text("0 events")
        await expect(state).to_have_text("Live")


async def test_from_no_data_through_a_token_and_a_purge_to_a_wipe(cluster, page, monkeypatch):
    tokens = {"read_token": "read-secret", "publish_token": "publish-secret"}
    worker = await cluster.start_worker(**tokens, gate_retention_seconds=1)
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    await page.goto(worker.url)
    await page.get_by_label("Read token").fill("wrong")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("That was refused")).to_be_visible()
    await check_view(page)
    await page.get_by_label("Read token").fill("read-secret")
    await page.keyboard.press("Enter")

    monkeypatch.setenv("AYES_PUBLISH_TOKEN", "publish-secret")
    for view, name in (("Gates", "plan-1"), ("Threads", "t1")):
        await page.get_by_role("link", name=view, exact=True).click()
        await expect(page.locator("#panel h2")).to_have_text(f"No {view.lower()} yet")
        command = await page.locator(".first-steps pre").inner_text()
        await asyncio.to_thread(subprocess.run, command, shell=True, check=True, capture_output=True)
        await expect(page.locator("#rows .name")).to_have_text([name])

    terms = opening("old", executors=["ada", "bob"], keys=["k"], max_clarify_iterations=0, timeout_seconds=1)
    await cluster.send(terms | {"expected": {"k": "x"}}, reply("ada", 0, "old", k="y"))
    await page.goto(f"{worker.url}/#gate=old")
    await expect(page.locator("#panel .title")).to_contain_text("purged")
    await expect(page.locator(".notes li")).to_have_text(['ada read k as "y", not "x"', "Silent: bob"])

    await post(worker, comment("t1", 2), headers=bearer("publish-secret"))
    await page.goto(f"{worker.url}/#thread=t1")
    await expect(page.locator("#net")).to_have_text("+0.50")
    await worker.stop()
    await expect(page.locator("#connection")).to_have_text("Out of date")
    await expect(page.locator("#panel .stale").first).to_contain_text(
        re.compile("Not updated since .* not answer")
    )
    worker.wipe()
    worker.settings["prefix"] += "new."
    await worker.start()
    await expect(page.locator("#panel")).to_contain_text("No thread has the id t1")
    await post(worker, comment("t1", 1, "oppose"), headers=bearer("publish-secret"))
    await expect(page.locator("#net")).to_have_text("−0.33")
    assert not any("secret" in url for url in urls)
