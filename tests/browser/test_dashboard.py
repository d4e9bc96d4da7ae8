"""The dashboard at real size, with two workers and behind a proxy's prefix."""

import asyncio
import re
import secrets
from itertools import count
from urllib.parse import urlencode

import pytest
from playwright.async_api import expect

from tests.support.browsing import check_view, proxying, read_to_end
from tests.support.cluster import Cluster, until
from tests.support.commands import run_ayes
from tests.support.gates import cancel, opening, reply
from tests.support.http import comment, post, read, share_partitions

pytestmark = pytest.mark.long

MARKUP = "<img src=x onerror=alert(1)>\u202e"
HOSTILE = f"../{MARKUP}&thread=#"
ROSTER = [f"agent-{number}" for number in range(11)] + ["__proto__"]
LONG = "a long reading, " * 30
START = 1_780_000_000
SPLITS = {
    (38, 13): ("74.5% in favour", "Leaning for"),
    (11, 6): ("64.7% in favour", "Divided"),
    (200, 1): ("99.5% in favour", "Consensus for"),
    (13, 38): ("74.5% against", "Leaning against"),
}


def terms(thread_id, **fields):
    return {"type": "thread.updated", "thread_id": thread_id, "version": 1, **fields}


def threads():
    """500 in all, of which 51 are blocked."""
    for number in range(200):
        side, sources = ("for", 80) if number < 130 else ("against", 40)
        stance = "support" if number < 130 else "oppose" if number < 180 else "block"
        said = {"cites": [f"https://example.org/{side}/{number % sources}"]}
        said = said | {"stance": stance} if number < 194 else {"stance": "neutral"}
        yield comment("big", number, group=f"team-{number % 20}", created_at=START + 60 * number) | said
    for support, oppose in SPLITS:
        for number, stance in enumerate(["support"] * support + ["oppose"] * oppose):
            yield comment(f"{support}-{oppose}", number, stance, created_at=START)
    yield terms(HOSTILE, title=MARKUP, rule="apache-release", draft=f"2{MARKUP}", proposer=MARKUP)
    yield terms(
        HOSTILE, voters=["a1", f"stale{MARKUP}", f"silent{MARKUP}"], binding_groups=[MARKUP], version=2
    )
    cites = ["https://example.org/for/0", f"comment:javascript:alert(1){MARKUP}"]
    yield comment(HOSTILE, 1, comment_id=MARKUP, group=MARKUP, cites=cites, created_at=START)
    yield comment(HOSTILE, 2, author_id=f"stale{MARKUP}", draft=f"1{MARKUP}", created_at=START)
    yield terms("t10", title="Replace the old Zookeeper quorum")
    yield terms("t21", title="ZooKeeper 3.9")
    for number in range(494):
        stance = "block" if number % 10 == 0 else "support"
        yield comment(f"t{number}", 1, stance, created_at=START - number)


def gate(gate_id, executors=("ada",), **fields):
    return opening(gate_id, **{"executors": executors, "keys": ["k"], "timeout_seconds": 3600} | fields)


async def fill(cluster):
    workers = await asyncio.gather(cluster.start_worker(), cluster.start_worker())
    await share_partitions(*workers)
    await post(workers[0], *threads())
    old = [(gate(f"g{n}"), reply("ada", gate_id=f"g{n}", k="x")) for n in range(399)]
    await post(workers[0], *(event for pair in old for event in pair))
    await cluster.caught_up()
    await post(workers[0], gate("zz-the-latest"), cancel("zz-the-latest"))
    await read(workers[0], "/v1/gates/{id}", "zz-the-latest", when=lambda view: view["verdict"])


@pytest.fixture(scope="module")
def worker(broker, tmp_path_factory):
    cluster = Cluster(broker.address, f"t{secrets.token_hex(4)}.", tmp_path_factory.mktemp("site"))
    with asyncio.Runner() as runner:
        try:
            runner.run(fill(cluster))
            yield cluster.workers[0]
        finally:
            runner.run(cluster.close())


@pytest.fixture
async def visit(worker, page):
    async with proxying(worker) as url:
        yield lambda tab=page, **fields: tab.goto(f"{url}#{urlencode(fields)}")


def fact(page, name):
    return page.locator(".facts > div", has=page.get_by_text(name, exact=True)).locator("dd")


async def press(page, *keys):
    for key in keys:
        await page.keyboard.press(key)


async def test_all_of_a_large_thread_can_be_reached(page, visit):
    await visit(thread="big")
    await expect(page.locator("#history summary")).to_have_text("200 points, as a table")
    assert len(set(re.findall(r"V([\d.]+)", await page.locator("#history .line").get_attribute("d")))) > 100
    await expect(page.locator("#groups")).to_contain_text(
        re.compile(r"Bridging: 0\.\d\d for, 0\.\d\d against")
    )
    await expect(page.locator("#sources-oppose tbody a").first).to_contain_text("example.org/against/")
    await check_view(page)
    await read_to_end(page.locator("#blockers"), "li", 14)
    await read_to_end(page.locator("#voices"), "li", 200)
    for part, total in {
        "groups": 20,
        "sources-support": 80,
        "sources-oppose": 40,
        "sources-all": 120,
    }.items():
        await read_to_end(page.locator(f"#{part}"), "tbody tr", total)
    await page.get_by_label("Stance").select_option("oppose")
    await expect(page.locator("#voices .more")).to_contain_text("20 of 50")
    await page.locator("#groups").get_by_role("button", name="team-9", exact=True).click()
    await expect(page.locator("#voices li b")).to_have_text(["a149", "a169"])
    await page.get_by_label("Find a person").fill("A16")
    await expect(page.locator("#voices li b")).to_have_text(["a169"])

    source = page.locator("#sources-support").get_by_role("link", name="example.org/for/79", exact=True)
    await source.scroll_into_view_if_needed()
    place = await page.evaluate("scrollY")
    await source.click()
    await expect(page.locator("#source tbody th")).to_have_text(["big"])
    await page.go_back()
    await expect(source).to_be_focused()
    assert await page.evaluate("scrollY") == place > 1000
    await page.locator("#rows a", has_text="38-13").click()
    await expect(page.locator("#voices .more")).to_contain_text("20 of 51")

    await visit(thread="big")
    await expect(page.locator("#sources-oppose .more")).to_be_visible()
    await page.locator("#panel").focus()
    await press(page, *["Tab"] * 7, "Enter", "Tab", "Enter")
    await expect(page.get_by_role("button", name="More sources against")).to_be_focused()
    await page.locator("#sources-support").get_by_role("link", name="example.org/for/0", exact=True).click()
    await expect(page.locator("#source tbody th")).to_have_text(["big", MARKUP])

    for (support, oppose), (share, status) in SPLITS.items():
        await visit(thread=f"{support}-{oppose}")
        await expect(page.locator("#panel .title")).to_contain_text(
            re.compile(f"^{support}-{oppose}.*{status}")
        )
        await expect(page.locator("#share")).to_have_text(f"net score, {share}")


async def test_a_vote_comes_first_and_its_users_text_stays_text(page, visit, worker):
    await page.set_viewport_size({"width": 375, "height": 700})
    await visit(thread=HOSTILE)
    await expect(page.locator("#panel h2")).to_have_text(MARKUP)
    await expect(page.locator("#panel h2")).to_be_in_viewport()
    await expect(page.locator(".part").first).to_have_id("vote")
    await expect(fact(page, "Rule")).to_contain_text("at least 3 binding +1")
    await expect(fact(page, "It needs")).to_have_text("2 more binding +1")
    await expect(fact(page, "Stale")).to_have_text(f"1 for another draft: stale{MARKUP}")
    await expect(fact(page, "Awaited")).to_have_text(f"1 yet to vote: silent{MARKUP}")
    await post(worker, terms(HOSTILE, closes_at="2099-01-02T03:04:05Z", version=3))
    await expect(fact(page, "Deadline")).to_contain_text("2 Jan 2099, 03:04:05 UTC, in ")
    await expect(page.locator("#sources-all a[target]")).to_have_attribute(
        "href", "https://example.org/for/0"
    )
    await check_view(page)

    await post(worker, {"type": "thread.closed", "thread_id": HOSTILE})
    await expect(page.locator(".verdict")).to_have_text("✕Failed when it was closed")
    await page.get_by_role("link", name="comment:javascript").first.click()
    await expect(page.locator("#source tbody th")).to_have_text([MARKUP])
    await check_view(page)


async def test_a_filter_finds_all_and_lives_in_the_address(page, visit):
    await visit()
    rows, words = page.locator("#rows .name"), page.get_by_label("Words of a title or id")
    await expect(page.locator("#list .more")).to_contain_text("30 of 500")
    await page.get_by_label("Status").select_option(label="Blocked (51)")
    await expect(page.locator("#list .more")).to_contain_text("30 of 51")
    await read_to_end(page.locator("#list"), "#rows .block.badge", 51)
    await page.get_by_label("Order").select_option("size")
    await words.press_sequentially("T49")
    await expect(rows).to_have_text(["t490"])
    await rows.click()

    copy = await page.context.new_page()
    await copy.goto(page.url)
    await expect(copy.locator("#rows .name")).to_have_text(["t490"])
    await expect(copy.locator("#panel h2")).to_have_text("t490")
    await expect(copy.get_by_label("Status")).to_have_value("blocked")

    await page.go_back()
    await page.go_back()
    await expect(words).to_have_value("")
    await expect(rows.first).to_have_text("big")
    await page.get_by_label("Status").select_option("")
    await words.fill("Zookeeper")
    await expect(rows).to_have_text(["Replace the old Zookeeper quorum", "ZooKeeper 3.9"])
    await expect(page.get_by_label("Status")).to_contain_text(re.compile(r"Any status \(2\).*Blocked \(1\)"))
    await page.get_by_label("Order").select_option("split")
    await words.fill("13")
    await expect(rows).to_have_text(["13-38", "38-13"])
    await words.fill("t")
    await expect(page.locator("#list .more")).to_contain_text("30 of 495")


async def test_the_focus_stays_on_its_thread_while_others_overtake_it(page, visit, worker):
    await visit(search="t1", sort="activity")
    link = page.locator("#rows a").nth(2)
    await link.focus()
    thread_id = await link.locator(".name").inner_text()
    link = page.locator("#rows a", has=page.get_by_text(thread_id, exact=True))
    overtaking = [comment(f"t{n}", 2, None, created_at=START + 1) for n in range(140, 180)]
    await post(worker, *overtaking, comment(thread_id, 2, None, created_at=0))
    await expect(link).to_contain_text("2 comments")
    await expect(link).to_be_focused()

    await page.keyboard.press("Enter")
    await expect(page.locator("#panel")).to_be_focused()
    await expect(page.locator("#rows .name").first).to_have_text("t140")
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(link).to_be_focused()


async def test_six_tabs_follow_a_thread_and_a_hidden_one_asks_for_nothing(page, visit, worker):
    tabs = [page] + [await page.context.new_page() for _ in range(5)]
    for tab in tabs:
        await visit(tab, thread="t333")
        await expect(tab.locator("#net")).to_have_text("+0.33")
    await page.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")
    await post(worker, comment("t333", 2, created_at=START))
    for tab in tabs[1:]:
        await expect(tab.locator("#net")).to_have_text("+0.50")

    by_hidden, by_visible = [], []
    page.on("request", lambda request: by_hidden.append(request.url))
    tabs[1].on("request", lambda request: by_visible.append(request.url))
    await until(lambda: sum("v1/status" in url for url in by_visible) > 2)
    assert by_hidden == []
    assert not any("stream" in url or "gates" in url for url in by_visible)
    await page.evaluate("delete document.hidden")
    await expect(page.locator("#net")).to_have_text("+0.50")


async def test_the_latest_gate_is_first_and_a_watched_one_stays(page, visit, worker):
    await visit(view="gates", search="zz")
    await expect(page.locator("#rows .name")).to_have_text(["zz-the-latest"])
    await expect(page.locator("#executors tbody tr", has_text="ada")).to_contain_text(
        re.compile(r"ada[34]\d\d")
    )
    await post(worker, *(gate(f"zz-open-{number}") for number in range(6)))
    await visit(view="gates")
    await expect(page.locator("#rows .name").first).to_contain_text("zz-open")
    await expect(page.locator("#rows .name", has_text="zz-the-latest")).to_be_visible()

    await page.get_by_label("Status").select_option("open")
    await expect(page.locator("#rows li")).to_have_count(6)
    await page.get_by_role("link", name="zz-open-3").click()
    await page.mouse.move(0, 0)
    await expect(page.get_by_role("timer")).to_have_text(re.compile(r"(5\d|60) min left"))
    await post(worker, reply("ada", gate_id="zz-open-3", k="x"))
    await expect(page.locator("#panel .title")).to_contain_text("Pass")
    await expect(page.locator("#rows [aria-current]")).to_contain_text("Pass")
    await page.reload()
    await expect(fact(page, "Agreed")).to_have_text('k "x"')
    await expect(page.locator("#rows li")).to_have_count(5)


async def test_a_gate_is_told_truly_and_whole(page, visit, worker):
    wide = gate(HOSTILE, ROSTER, keys=[MARKUP], max_clarify_iterations=5, plan=f"{MARKUP}\n{LONG}")
    await post(worker, wide | {"thread_id": HOSTILE, "expected": {MARKUP: "right"}})
    await visit(gate=HOSTILE)
    for number in range(6):
        await expect(page.locator(f"#round-{number} h3")).to_contain_text("running")
        readings = [
            {"error": MARKUP},
            {MARKUP: ["a, b", "c\u200b"]},
            {},
            {MARKUP: LONG},
            *[{MARKUP: "right"}] * 8,
        ]
        await post(
            worker, *(reply(name, number, HOSTILE) | r for name, r in zip(ROSTER, readings, strict=True))
        )
    await expect(page.locator("#panel .title")).to_contain_text("Replan")
    await expect(page.locator(".notes li")).to_have_count(6 * 4)
    await expect(page.locator("#round-0 .notes li")).to_have_text(
        [
            f'agent-1 read {MARKUP} as ["a, b","c\\u{{200b}}"], not the expected "right"',
            f'agent-3 read {MARKUP} as "{LONG}", not the expected "right"',
            f"agent-2 gave no value for {MARKUP}",
            f'agent-0 reported "{MARKUP[:-1]}\\u{{202e}}"',
        ]
    )
    cells = page.locator("#rounds td:last-child")
    await expect(cells).to_have_text(["!error", *["≠differs"] * 3, *["✓agreed"] * 8])
    await expect(page.locator("#plan pre")).to_have_text(f"{MARKUP}\n{LONG}")
    await page.set_viewport_size({"width": 390, "height": 700})
    await cells.first.scroll_into_view_if_needed()
    await expect(page.locator("#rounds tbody th").first).to_be_in_viewport(ratio=0.9)
    await check_view(page)
    await fact(page, "Thread").get_by_role("link").click()
    await page.get_by_role("link", name="Its gates").click()
    await expect(page.locator("#rows .name")).to_have_text([HOSTILE])
    await expect(page.locator("#executors")).to_contain_text(f"{MARKUP} (6)")
    await check_view(page)

    names, numbers = ["ada", "bob", "cy", "di"], count()
    for readings, ending, words, notes in (
        ("x", [cancel], ["●replied", *["–cancelled"] * 3], []),
        *(
            (
                readings,
                [],
                ["⇄contested"] * 4,
                ["Readings of k differ", *map('{} read k as "{}"'.format, names, readings)],
            )
            for readings in ("xxyy", "xxxy")
        ),
    ):
        name = f"short-{next(numbers)}"
        echoes = [reply(executor, 0, name, k=k) for executor, k in zip(names, readings, strict=False)]
        await post(
            worker, gate(name, names, max_clarify_iterations=0), *echoes, *(end(name) for end in ending)
        )
        await visit(gate=name)
        await expect(page.locator("#panel h2")).to_have_text(name)
        await expect(cells).to_have_text(words)
        await expect(page.locator(".notes li")).to_have_count(len(notes))
        await expect(page.locator(".notes li")).to_contain_text(notes)
        await expect(page.locator("#panel")).not_to_contain_text(re.compile("silent|no echo", re.IGNORECASE))


async def test_differences_are_marked_and_the_report_leads_to_their_gates(page, visit, worker):
    expected = {"host": "db-a.example", "ids": ["H1", "H2", "H3"], "steps": "fetch, then fit"}
    reading = {"host": "db-\u0430.example", "ids": ["H1", "H3", "N9"], "steps": "fetch, then never fit"}
    plan = "".join(f"Step {number}\n" for number in range(60))
    terms = {"keys": [*expected], "expected": expected, "max_clarify_iterations": 0, "plan": plan}
    await post(worker, gate("marks", ["lu"], **terms), reply("lu", 0, "marks", **reading))
    await visit(gate="marks")
    await expect(page.locator(".notes mark")).to_have_text(["\u0430", "a", ',"N9"', '"H2",', "never "])
    await expect(page.locator(".notes")).to_contain_text("(\u0430 is U+0430)")
    await expect(page.locator("#plan pre:visible")).to_have_text(re.compile(r"Step 7…$"))
    await page.get_by_text("The whole plan").click()
    await expect(page.locator("#plan pre:visible")).to_have_text(plan)
    await check_view(page)

    for part, name in (("executors", "lu"), ("keys", "host")):
        await visit(view="gates")
        await page.locator(f"#{part} th").get_by_role("link", name=name, exact=True).click()
        await expect(page.locator("#rows .name")).to_have_text(["marks"])
        await expect(page.locator("#list .filter")).to_contain_text(name)

    await post(worker, gate("marks", ["someone else"]))
    await visit(view="operations")
    await expect(page.locator("#causes li")).to_have_text(["1 conflict"])
    await page.locator("#dead-letters").get_by_role("link", name="marks").click()
    await expect(page.locator("#panel h2")).to_have_text("marks")


async def test_what_is_new_is_announced_after_going_back(page, visit, worker):
    opened = terms("just-opened", rule="majority", closes_at="2099-01-01T00:00:00Z", title="Long " * 100)
    for view, event, name in (("gates", gate("just-opened"), "just-opened"), ("threads", opened, "Long")):
        await visit(view=view)
        await page.locator("#rows a").first.click()
        await expect(page.locator("#panel")).to_be_focused()
        await page.go_back()
        await expect(page.locator("#rows a").first).to_be_focused()
        await post(worker, event)
        await page.get_by_role("button", name="1 new").click()
        await expect(page.locator("#rows .name").first).to_contain_text(name)
    await page.locator("#rows a").first.click()
    await expect(page.locator("#panel h2:visible")).to_have_text("Long " * 32 + "…")


async def test_the_focus_returns_to_its_row_though_the_page_is_drawn_before_it_hears_of_the_way_back(
    page, visit
):
    await visit(view="threads")
    await page.locator("#rows a").nth(2).click()
    await expect(page.locator("#panel")).to_be_focused()
    await page.evaluate("history.replaceState(null, '', '#view=threads')")
    await expect(page.locator("#rows [aria-current]")).to_have_count(0)
    await page.evaluate("dispatchEvent(new HashChangeEvent('hashchange'))")
    await expect(page.locator("#rows a").nth(2)).to_be_focused()


async def test_the_page_and_the_command_round_alike(page, visit, worker):
    for support, oppose, net in ((4, 0, "+0.67"), (12, 2, "+0.62"), (0, 3, "-0.60")):
        name, stances = f"round-{support}", ["support"] * support + ["oppose"] * oppose
        await post(worker, *(comment(name, *each, created_at=START) for each in enumerate(stances)))
        await visit(thread=name)
        await expect(page.locator("#net")).to_have_text(net.replace("-", "−"))
        assert net in (await asyncio.to_thread(run_ayes, "thread", name, "--url", worker.url)).stdout


async def test_a_decision_says_who_carried_it_and_each_comment_how_it_was_read(page, visit, worker):
    def said(name, stance=None, **fields):
        ids = {"author_id": name, "comment_id": f"{name}-1"}
        return comment("chaired", 0, stance, **ids | {"created_at": START} | fields)

    def ruled(name, stance, **fields):
        ids = {"thread_id": "chaired", "comment_id": f"{name}-1", "updated_at": START + 1}
        return {"type": "comment.ruled", "stance": stance} | ids | fields

    await post(
        worker,
        terms("chaired", rule="majority"),
        *(
            said("ann", "support", weight=3),
            said("bo", body="+1"),
            said("cy", body="Hm."),
            said("di", "oppose"),
        ),
        *(said("ed", body="Fine by me"), said("flo", body="+1 once it builds"), said("gus", body="Why?")),
        ruled("cy", "oppose", by="mira", reason=MARKUP),
        ruled("di", "none", by="mira", reason="A joke"),
        ruled("ed", "support", model="small", confidence=0.9),
    )
    await visit(thread="chaired")
    sides = ["2 for, weighing 4: ann ×3, bo ×1", f"1 against, weighing 1: cy ×1 (§ruled by mira: {MARKUP})"]
    await expect(fact(page, "Binding").locator("li")).to_have_text(sides)
    await expect(page.locator("#voices li")).to_have_text(
        [
            "ann for in ann-1 · binding · ×3",
            "bo for in bo-1 · binding · from the text",
            f"cy against in cy-1 · binding · §ruled by mira: {MARKUP}",
            "ed for in ed-1 · advisory · ≈model small, 90% sure",
        ]
    )
    await expect(page.locator("#uncounted li")).to_have_text(
        [
            "di comment di-1 was ruled to be no vote · §ruled by mira: A joke",
            "flo comment flo-1 supports on a condition · ?unclear",
            "gus comment gus-1 has no vote in it",
        ]
    )

    await post(worker, {"type": "thread.closed", "thread_id": "chaired", "by": "mira", "reason": "All heard"})
    await expect(page.locator(".verdict")).to_have_text("✓Passed when it was closed by mira: All heard")
    await post(worker, said("ann", "oppose", comment_id="ann-2", created_at=START + 9))
    await expect(page.locator("#voices li").first).to_contain_text(
        "against in ann-2 · was for at the decision"
    )
    await expect(fact(page, "Binding").locator("li")).to_have_text(sides)
    await expect(page.locator("#vote")).to_contain_text("these names are frozen")
    async with page.expect_download() as saved:
        await page.get_by_role("link", name="The record").click()
    assert b'"ann-1"' in (await (await saved.value).path()).read_bytes()

    await post(worker, terms("chaired", version=2, opens_at=START + 5))
    await expect(page.locator("#vote h3")).to_have_text("Vote 2")
    await page.get_by_text("Vote 1: ").click()
    await expect(fact(page, "Binding").locator("li")).to_have_text(["1 against: ann", *sides])
    await expect(fact(page, "Rule")).to_contain_text(["more than 1/2"] * 2)
    await check_view(page)
