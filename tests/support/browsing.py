"""Chromium, and a proxy that serves a worker under a prefix."""

import os
import shutil
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import async_playwright, expect
from yarl import URL

from tests.support.receivers import serving

PREFIX = "/team/ayes"
CUT_TABLES = """[...document.querySelectorAll(".stacks")]
    .filter(table => table.scrollWidth > table.clientWidth).map(table => table.ariaLabel)"""


@asynccontextmanager
async def browsing():
    """A profile in the system's Chromium. It fails if a script throws or breaks its page's policy."""
    chromium = shutil.which(os.environ.get("AYES_TEST_CHROMIUM", "chromium"))
    assert chromium, "Install Chromium (apt-get install chromium), or name it in AYES_TEST_CHROMIUM."
    faults = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium)
        profile = await browser.new_context(viewport={"width": 1440, "height": 900}, timezone_id="UTC")
        profile.on("weberror", lambda fault: faults.append(fault.error))
        profile.on("dialog", lambda dialog: faults.append(dialog.message))
        profile.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        yield profile
        await browser.close()
    assert faults == []


class Proxy:
    def __init__(self, worker, session):
        self.worker, self._session = worker, session

    async def handle(self, request):
        if not request.raw_path.startswith(f"{PREFIX}/"):
            raise web.HTTPNotFound
        url = URL(self.worker.url + request.raw_path.removeprefix(PREFIX), encoded=True)
        try:
            async with self._session.get(url, headers=request.headers) as answer:
                headers = {name: text for name, text in answer.headers.items() if name != "Transfer-Encoding"}
                return web.Response(status=answer.status, headers=headers, body=await answer.read())
        except aiohttp.ClientError:
            raise web.HTTPBadGateway from None


@asynccontextmanager
async def proxying(worker):
    """Gives the dashboard's address."""
    async with aiohttp.ClientSession() as session, serving(Proxy(worker, session)) as proxy:
        yield f"{proxy.url}{PREFIX}/"


async def read_to_end(part, rows, total):
    """Asks for more until the list has them all, and checks that it says so until then."""
    more = part.get_by_role("button", name="More")
    await expect(part.locator(rows).first).to_be_visible()
    while (shown := await part.locator(rows).count()) < total:
        await expect(part.locator(".more")).to_contain_text(f"{shown:,}")
        await more.click()
        await expect(part.locator(rows)).not_to_have_count(shown)
    await expect(part.locator(rows)).to_have_count(total)
    await expect(more).to_have_count(0)


async def check_view(page):
    """Accessible in light and dark, no wider than a phone, and with no element that a user's text made."""
    await expect(page.locator(".loading")).to_have_count(0)
    await expect(page.locator("main img, main script")).to_have_count(0)
    for scheme, width in (("dark", 375), ("light", 1440)):
        await page.emulate_media(color_scheme=scheme)
        await page.set_viewport_size({"width": width, "height": 900})
        assert await page.evaluate("document.documentElement.scrollWidth") == width
        assert await page.evaluate(CUT_TABLES) == []
        results = await Axe().run(page)
        assert results.violations_count == 0, results.generate_report()
