"""The dashboard, in headless Chromium."""

import pytest
from playwright.async_api import expect

from tests.support.http import bearer, comment, post

pytestmark = pytest.mark.system

MARKUP = "<img src=x onerror=alert(1)>"


async def test_the_page_follows_scores_and_gates_with_no_reload(cluster, page):
    worker = await cluster.start_worker()
    loads = []
    page.on("load", loads.append)
    await page.goto(worker.url)
    await expect(page.locator("#threads")).to_contain_text("No threads yet")

    await post(worker, comment("..", 1))
    await expect(page.locator("#net")).to_have_text("+0.33")
    await post(worker, comment("..", 2), comment("..", 3))
    await expect(page.locator("#net")).to_have_text("+0.60")
    await expect(page.locator("#threads li")).to_contain_text("Consensus for")

    cites = ["https://example.org/a", "comment:javascript:alert(1)"]
    await post(worker, comment("..", 4, "block", comment_id=MARKUP, group=MARKUP, cites=cites))
    await expect(page.locator(".blockers li")).to_have_text(f"a4 in comment {MARKUP}")
    await expect(page.locator(".sources tbody tr")).to_have_count(2)
    await expect(page.locator("#thread a")).to_have_attribute("href", "https://example.org/a")

    terms = {"type": "thread.updated", "thread_id": "..", "version": 1, "title": MARKUP, "rule": {}}
    await post(worker, terms)
    await expect(page.locator("#thread h2")).to_have_text(MARKUP)
    await expect(page.locator("#vote")).to_have_text("Vote: needs 1 veto lifted; no deadline")
    await post(worker, {"type": "thread.closed", "thread_id": ".."})
    await expect(page.locator("#vote")).to_have_text("Vote: failed; it needed 1 veto lifted")

    opening = {"type": "gate.opened", "executors": ["one", "two", MARKUP], "keys": ["key"]}
    waiting = opening | {"gate_id": "a/b", "timeout_seconds": 3600}
    await post(worker, waiting)
    await expect(page.get_by_role("timer")).to_have_text("60 min left")
    await post(worker, {"gate_id": "a/b", "executor_id": "one", "key": "value"})
    await expect(page.locator(".rounds td:nth-child(2)")).to_contain_text(["replied", "awaited", "awaited"])

    brief = opening | {"gate_id": ".", "timeout_seconds": 2, "max_clarify_iterations": 0}
    echoes = [{"gate_id": ".", "executor_id": name, "key": name} for name in ("one", "two")]
    await post(worker, brief, *echoes)
    timed_out = page.locator(".gate", has_text="Replan")
    await expect(timed_out.locator("td")).to_contain_text(["agreed", "differs", "silent"])
    await expect(timed_out.locator(".notes")).to_have_text("Round 0: two read key as two, not one")

    await cluster.send(b"not JSON", topic="comments")
    await expect(page.locator("#figures div", has_text="Dead letters").locator("b")).to_have_text("▲ 1")
    await expect(page.locator("main img")).to_have_count(0)

    await page.set_viewport_size({"width": 360, "height": 740})
    assert await page.evaluate("() => document.documentElement.scrollWidth") == 360
    assert len(loads) == 1


async def test_the_page_takes_a_token_works_by_keyboard_and_outlasts_a_restart(cluster, page):
    worker = await cluster.start_worker(read_token="read-secret", publish_token="publish-secret")
    names = ["a/b", "議論 & %2F"]
    await post(worker, *(comment(name, 1) for name in names), headers=bearer("publish-secret"))
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    await page.goto(worker.url)
    for token, outcome in (
        ("wrong", page.get_by_text("That was refused")),
        ("read-secret", page.locator("#net")),
    ):
        await page.get_by_label("Read token").fill(token)
        await page.keyboard.press("Enter")
        await expect(outcome).to_be_visible()

    links = page.locator("#threads a")
    await expect(links).to_have_count(2)
    await links.first.focus()
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    chosen = await links.last.locator(".name").inner_text()
    await expect(page.locator("#thread h2")).to_have_text(chosen)

    await worker.stop()
    await expect(page.get_by_role("status")).to_have_text("Reconnecting")
    await cluster.send(comment(chosen, 2))
    await worker.start()
    await expect(page.locator("#net")).to_have_text("+0.50")
    await expect(links.last).to_be_focused()
    assert not any("secret" in url for url in urls)
