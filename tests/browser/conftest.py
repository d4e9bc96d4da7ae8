import os
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.cluster import WAIT_SECONDS

expect.set_options(timeout=WAIT_SECONDS * 1000)


@pytest.fixture
async def page():
    """A tab in the system's Chromium. The test fails if a script throws or breaks the page's policy."""
    chromium = shutil.which(os.environ.get("AYES_TEST_CHROMIUM", "chromium"))
    if not chromium:
        pytest.fail("Install Chromium (apt-get install chromium), or name it in AYES_TEST_CHROMIUM.", False)
    faults = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium)
        page = await browser.new_page(viewport={"width": 1440, "height": 900})
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        yield page
        await browser.close()
    assert faults == []
