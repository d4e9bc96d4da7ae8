"""The manual's generated pages are current, and its links lead somewhere."""

import re
from functools import cache

from schemas import reference
from tests.support.pages import CHECKOUT

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]


@cache
def prose(page):
    """Gives a page's text without its fenced blocks."""
    return re.sub(r"^[ >]*```.*?^[ >]*```$", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """Gives the anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_generated_pages_are_current():
    stale = [page.name for page, text in reference.pages().items() if page.read_text("utf-8") != text]
    assert stale == [], "Run: make schemas"


def test_every_relative_link_and_anchor_resolves():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    ]
    assert len(links) > 100
    broken = []
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.relative_to(CHECKOUT)}: {link}")
    assert broken == []
