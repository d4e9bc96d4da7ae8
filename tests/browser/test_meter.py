"""The guide's example site, whose page has a meter from a worker on another origin."""

import subprocess
import sys

from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from tests.support.broker import free_port
from tests.support.cluster import until
from tests.support.commands import environment
from tests.support.http import comment
from tests.support.pages import CHECKOUT


async def test_the_example_site_shows_a_live_meter_that_outlasts_its_worker(cluster, page, tmp_path):
    worker = await cluster.start_worker(read_token="reader", publish_token="writer")
    variables = environment(AYES_BROKER=worker.url, AYES_READ_TOKEN="reader", AYES_PUBLISH_TOKEN="writer")
    port, log = free_port(), tmp_path / "site.log"
    command = [sys.executable, "-m", "flask", "--app", "docs/examples/forum.py", "run", "--port", str(port)]
    with log.open("w") as output:
        site = subprocess.Popen(command, cwd=CHECKOUT, env=variables, stdout=output, stderr=output)
    meter = page.locator("ayes-meter")
    try:
        await until(lambda: "Running on" in log.read_text())
        await page.set_viewport_size({"width": 390, "height": 700})
        await page.goto(f"http://127.0.0.1:{port}/tea")
        await expect(meter.locator("[part=score]")).to_have_text("Too few voices+0.00")
        await page.get_by_label("Name").fill("annabel")
        await page.get_by_label("Comment").fill("+1, see RFC 9110")
        await page.get_by_role("button", name="Post").click()
        await expect(meter.locator("[part=vote]")).to_have_text("Vote passing. Binding: 1 for.")
        await expect(meter.get_by_role("listitem")).to_have_text("rfc:9110 cited by 1: 1 for, 0 against")

        worker.kill()
        await expect(meter.get_by_role("status")).to_contain_text("reconnecting")
        cites = ["https://example.org/" + "long" * 40]
        await cluster.send(*(comment("tea", number, cites=cites) for number in range(3)))
        await worker.start()
        await expect(meter.locator("[part=score]")).to_have_text("Consensus for+0.67")
        await expect(meter.get_by_role("status")).to_have_text("Live")
        assert await page.evaluate("document.documentElement.scrollWidth") == 390
        assert (results := await Axe().run(page)).violations_count == 0, results.generate_report()

        closed = await page.request.post(f"{page.url}/close")
        assert (await closed.json())["voices"]["annabel"] == "support"
        await expect(meter.locator("[part=vote]")).to_have_text("Vote passed. Binding: 4 for.")
        await meter.evaluate("meter => meter.setAttribute('thread', 'another')")
        await expect(meter.get_by_role("status")).to_contain_text("ticket was refused")
        await expect(meter.locator("[part=score]")).to_have_count(0)
    finally:
        site.kill()
        site.wait()
