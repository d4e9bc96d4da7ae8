"""Prose from Markdown: CommonMark with GitHub's tables, footnotes and struck text."""

import re
from itertools import islice
from typing import Any

from pyromark import Markdown, Options

from ayes.core.text.prose.clues import clue
from ayes.core.text.prose.html import Page, from_code_span
from ayes.core.text.prose.marks import BREAK, CUT, HIDDEN

_parse = Markdown(
    options=Options.ENABLE_TABLES | Options.ENABLE_FOOTNOTES | Options.ENABLE_STRIKETHROUGH
).events_with_range

_INLINE = {"Emphasis": "em", "Strong": "b", "Strikethrough": "s"}
_ELEMENTS = {"BlockQuote": "blockquote", "CodeBlock": "pre", "Item": "li", "TableCell": "td"}
_LEAVES = {"SoftBreak": "\n", "HardBreak": "\n", "Rule": BREAK + HIDDEN + BREAK}
# Markdown takes the line after a quote into it. Whoever opens that line with a review meant it as their own.
_REVIEW_BELOW_A_QUOTE = re.compile(
    r"^(>.*+(?<!:)\n)(?=(?:[A-Za-z]++[ -]){0,3}[a-z]{0,4}N?ACK\b)", re.MULTILINE
)
_QUOTE_OR_CODE = re.compile(r"\n(?: {0,3}>.*+(?:\n(?!\n).*+)*+|(?: {4}|\t).*+)")
_WORD = re.compile(r"\S*+")
_may_hide_text = clue("<[a-z!/]", "~~", "```")
_LONGEST_WORD = 256
MAX_EVENTS = 50_000  # each costs microseconds, and a body can hold ten times as many


def from_markdown(body: str) -> str:
    if "ACK" in body:
        body = _REVIEW_BELOW_A_QUOTE.sub(r"\1\n", body)
    source = body.encode()
    reader = _Reader(source)
    events: Any = iter(_parse(body))
    try:
        for event, span in islice(events, MAX_EVENTS):
            reader.read(event, span)
        for event, span in events:
            if "End" not in event:
                return reader.page.prose() + _unparsed(
                    source[span["start"] :].decode(), reader.page.is_hiding
                )
            reader.read(event, span)
    except BaseException as error:
        # Releases of the parser have panicked on odd texts, and no text may stop the worker.
        if type(error).__name__ != "PanicException":  # PyO3 gives no way to import it
            raise
    return reader.page.prose()


def _unparsed(rest: str, is_hidden: bool) -> str:
    """Takes what is left after MAX_EVENTS as plain text, and marks it if that could mislead."""
    if is_hidden:
        rest = BREAK + rest.partition(BREAK)[2]
    if is_hidden or _may_hide_text(rest):
        word = _WORD.match(rest)  # half a link would be a wrong source
        assert word
        rest = word[0] + CUT + rest[word.end() :]
    return _QUOTE_OR_CODE.sub("\n" + HIDDEN, rest)


class _Reader:
    """Writes each of the parser's events to a page, as the HTML that it stands for."""

    def __init__(self, source: bytes) -> None:
        self.page = Page()
        self._source = source  # spans count bytes
        self._html_block: list[str] = []
        self._delimiters: list[str] = []  # of each open emphasis: its own characters if they are only text

    def read(self, event: Any, span: dict[str, int]) -> None:
        if isinstance(event, str):
            self.page.write(_LEAVES[event])
            return
        [(kind, value)] = event.items()
        if kind == "Text":
            self.page.write(value if value >= "\t" else HIDDEN)  # &#3; must not pass for a mark
        elif kind == "Start":
            self._start(value, span["start"])
        elif kind == "End":
            self._end(value if isinstance(value, str) else next(iter(value)))
        elif kind == "Html":
            self._html_block.append(value)  # comes line by line, and a tag may span lines
        elif kind == "InlineHtml":
            self.page.write_html(value)
        else:
            self.page.write(from_code_span(value) if kind == "Code" else HIDDEN)

    def _start(self, tag: Any, offset: int) -> None:
        name = tag if isinstance(tag, str) else next(iter(tag))
        if name in _INLINE:
            delimiter = self._delimiter_in_path(name, offset)
            self._delimiters.append(delimiter)
            if delimiter:
                self.page.write(delimiter)
            else:
                self.page.open(_INLINE[name])
        elif name == "Link":
            self.page.write(HIDDEN)
            if tag[name]["link_type"] != "Autolink" or "//" in tag[name]["dest_url"]:  # <doi:10.…> is text
                self.page.open_link(tag[name]["dest_url"])
        elif name == "Image":
            self.page.open("template")  # hides the description
        elif name == "FootnoteDefinition":
            self.page.write(BREAK + HIDDEN)
        elif name in _ELEMENTS:
            self.page.open(_ELEMENTS[name])
        elif name in ("Heading", "Table", "HtmlBlock"):
            self.page.write(BREAK)

    def _end(self, name: str) -> None:
        if name in _INLINE:
            if delimiter := self._delimiters.pop():
                self.page.write(delimiter)
            else:
                self.page.close(_INLINE[name])
        elif name == "Link":
            self.page.close("a")
        elif name == "Image":
            self.page.close("template")
        elif name == "HtmlBlock":
            self.page.write_html("".join(self._html_block))
            self._html_block.clear()
            self.page.write(BREAK)
        else:
            self.page.close(_ELEMENTS.get(name, "p"))

    def _delimiter_in_path(self, name: str, offset: int) -> str:
        """The parser knows no bare links, so it takes the underscores of `/__init__.py` for bold."""
        before = self._source[max(0, offset - _LONGEST_WORD) : offset]
        if not before or before[-1:].isspace() or b"/" not in before.rsplit(None, 1)[-1].rpartition(b">")[2]:
            return ""
        doubled = name == "Strong" or self._source.startswith(b"~~", offset)
        return chr(self._source[offset]) * (2 if doubled else 1)
