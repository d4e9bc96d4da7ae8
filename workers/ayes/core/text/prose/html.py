"""Prose from HTML. Open elements are counted and no tree is built, so nesting costs nothing."""

import re

from ayes.core.text.prose.entities import decode_entities
from ayes.core.text.prose.marks import (
    BOLD,
    BREAK,
    BULLET,
    CELL,
    END_BOLD,
    END_LINK,
    END_STRUCK,
    HIDDEN,
    LINK,
    STRUCK,
    STYLE,
)
from ayes_schemas import limits

# As in a browser, whatever is left open runs to the end. No part is thus ever scanned twice.
_MARKUP = re.compile(
    r"""<(?: !--(?:-?>|.*?(?:--!?>|\Z))
           | [!?][^>]*+>?
           | (?P<closing>/?)(?P<name>[a-z][a-z0-9-]*+(?::[a-z]++)?)(?=[\s/>])
             (?P<attributes>(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+)>?
        )""",
    re.ASCII | re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""([^\s/=]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|(\S*+)))?""", re.ASCII)
_COMMIT = re.compile(r"[0-9a-fA-F]{6,64}")
_CONTROLS = re.compile(r"[\x00-\x1f]")

_END_OF_RAW_TEXT = {
    name: re.compile(rf"</{name}(?=[\s/>])", re.ASCII | re.IGNORECASE)
    for name in ("script", "style", "textarea", "title", "iframe")
}
_HIDING = {"blockquote", "pre", "code", "kbd", "samp", "tt", "template", *_END_OF_RAW_TEXT}
_STRIKING = {"s", "del", "strike"}
_BLOCKS = (
    "p div h1 h2 h3 h4 h5 h6 ul ol dl dt dd table tr hr details summary section article aside header footer "
    "figure figcaption address center main nav body"
)
# What an element's opening and closing tags leave in the prose.
_MARKS = {
    **dict.fromkeys(_BLOCKS.split(), (BREAK, BREAK)),
    **dict.fromkeys(_HIDING | {"img", "input", "q"}, (HIDDEN, HIDDEN)),
    **dict.fromkeys(("td", "th"), (CELL, CELL)),
    **dict.fromkeys(("blockquote", "pre"), (BREAK + HIDDEN, BREAK)),
    **dict.fromkeys(("b", "strong"), (BOLD, END_BOLD)),
    "li": (BREAK + BULLET, BREAK),
    "br": ("\n", "\n"),
}


class Page:
    """Collects prose. Markdown writes to one too, since its raw HTML can enclose more Markdown."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._open: dict[str, int] = {}  # the elements that hide their content, by depth
        self._struck = 0

    @property
    def is_hiding(self) -> bool:
        """Whether what is written next would be inside a quote, code or a link's text."""
        return bool(self._open)

    def prose(self) -> str:
        return "".join(self._parts)

    def write(self, text: str) -> None:
        if not self._open:
            self._parts.append(text)

    def open(self, name: str) -> None:
        if name in _STRIKING:
            self._struck += 1
            self.write(STRUCK if self._struck == 1 else STYLE)
            return
        self.write(_MARKS.get(name, (STYLE, STYLE))[0])
        if name in _HIDING:
            self._open[name] = self._open.get(name, 0) + 1

    def close(self, name: str) -> None:
        if name in _STRIKING and self._struck:
            self._struck -= 1
            self.write(STYLE if self._struck else END_STRUCK)
            return
        if (depth := self._open.pop(name, 0)) > 1:
            self._open[name] = depth - 1
        self.write(_MARKS.get(name, (STYLE, STYLE))[1])

    def open_link(self, target: str) -> None:
        """Writes the target, and hides the link's text until `a` closes or another link opens."""
        self._open.pop("a", None)
        fits = len(target) <= limits.SOURCE_BYTES
        self.write(LINK + _CONTROLS.sub(" ", target) + END_LINK if fits else HIDDEN)
        self._open["a"] = 1

    def write_html(self, html: str) -> None:
        position = 0
        while position < len(html) and (markup := _MARKUP.search(html, position)):
            start, end_of_markup = markup.span()
            if start > position:
                self._write_text(html[position:start])
            position = end_of_markup
            closing, name, attributes = markup.groups("")
            name = name.lower()
            if closing:
                self.close(name)
            elif name == "a" and (target := _href(attributes)) is not None:
                self.open_link(target)
            else:
                self.open(name)
                if name in _END_OF_RAW_TEXT:
                    end = _END_OF_RAW_TEXT[name].search(html, position)
                    position = end.start() if end else len(html)
        if position < len(html):
            self._write_text(html[position:])

    def _write_text(self, text: str) -> None:
        if not self._open:
            self._parts.append(decode_entities(text.replace("\n", " ")))
        elif self._open.keys() in ({"code"}, {"tt"}) and _COMMIT.fullmatch(text):
            self._parts.append(text)


def from_code_span(code: str) -> str:
    """Code is hidden, unless it is a commit's hash, which a vote may name."""
    return HIDDEN + code + HIDDEN if _COMMIT.fullmatch(code) else HIDDEN


def from_html(body: str) -> str:
    page = Page()
    page.write_html(body)
    return page.prose()


def _href(attributes: str) -> str | None:
    for name, *values in _ATTRIBUTE.findall(attributes):
        if name.lower() == "href":
            return decode_entities("".join(values)).replace("\n", "").replace("\t", "")
    return None
