"""A shortcut past the parser, for paragraphs with at most the plainest links, code and emphasis."""

import re
from typing import Final

from ayes.core.text.prose.clues import clue
from ayes.core.text.prose.html import from_code_span
from ayes.core.text.prose.marks import BOLD, END_BOLD, END_LINK, HIDDEN, LINK, STYLE

# A body without any of these is only paragraphs of text, and so is its own prose.
MARKUP: Final = (
    r"[`<\[\\*~|]",
    r"&[#a-z0-9]+;",
    r"(^|[^a-z0-9])_",  # inside a word, an underscore opens no emphasis
    r"(?m:^)([ \t>#=]|[-+]([^0-9]|$)|[0-9]+[.)](\s|$))",
)
_has_markup: Final = clue(*MARKUP)

# Each starts a word. If no other markup is left round them, these can be read in only one way.
_WORDS: Final = r"[a-zA-Z0-9+][a-zA-Z0-9 ,.'-]*+"
_SPAN: Final = re.compile(
    rf"""[`\[*](?<![^ \n].)(?:
        (?<=`) [^`\n]++ `
      | (?<=\[) {_WORDS} \]\( (?P<target>https?://[\w./?=#%:+-]{{1,1000}}+) \)
      | (?<=\*) (?P<double>\*?) (?P<words>{_WORDS}) (?<![ ]) \*(?P=double)
    )(?![^ \n.,;:!?)])""",
    re.ASCII | re.VERBOSE,
)


def from_simple_markdown(body: str) -> str | None:
    """The body's prose, or None if it needs the parser."""
    prose = _SPAN.sub(_span_to_prose, body)
    return None if _has_markup(prose) else prose


def _span_to_prose(span: re.Match[str]) -> str:
    target, double, words = span.groups()
    if words:
        return BOLD + words + END_BOLD if double else STYLE + words + STYLE
    return HIDDEN + LINK + target + END_LINK + STYLE if target else from_code_span(span[0][1:-1])
