"""Finds the sources in a body's prose and in an entry of `cites`. Nothing here raises, on any text."""

import re
from collections.abc import Iterator
from typing import Final

from ayes.core.text.prose.body import to_prose, well_formed
from ayes.core.text.prose.clues import clue
from ayes.core.text.prose.marks import END_LINK, HIDDEN, LINK
from ayes.core.text.sources.boundaries import CREDENTIALS, HOST_AND_PATH, trim
from ayes.core.text.sources.identifiers import Citation, identifiers_in_text, identify, may_hold_identifier
from ayes.core.text.sources.schemes import SCHEMES
from ayes.core.text.sources.urls import cite_link
from ayes_schemas import limits

# A body with none of these has no source.
_LINK_CLUES: Final = ("//", r"www\.", "href")
SOURCE_CLUES: Final = (*_LINK_CLUES, *[scheme.clue for scheme in SCHEMES])
_may_link: Final = clue(*_LINK_CLUES)

# Each pattern starts with a punctuation mark, which `re` skips to quickly, and looks back from there.
# An empty group is named after the letters that it found.
_AFTER_SCHEME: Final = (
    r"://(?:(?:(?<=(?<![a-z+])https://)(?P<https>)|(?<=(?<![a-z+])http://)(?P<http>))"
    rf"{CREDENTIALS}{HOST_AND_PATH}"
    r"|[\w./~%?#=&+:@-]*+)"  # another scheme: skipped, with whatever it holds
)
_AFTER_WWW: Final = rf"\.(?<=(?<![a-z0-9./@-])www\.)(?=[\w-]++\.[a-z0-9])(?P<www>){HOST_AND_PATH}"
_ANY_LINK: Final = re.compile(f"{_AFTER_SCHEME}|{_AFTER_WWW}", re.ASCII | re.IGNORECASE)
_BARE_LINK: Final = re.compile(_AFTER_SCHEME, re.ASCII | re.IGNORECASE)  # several times faster
_has_www: Final = clue(r"www\.")  # several times faster than the next
_has_www_alone: Final = clue(r"(^|[^/])www\.")


def may_cite(text: str) -> bool:
    """Tests for SOURCE_CLUES. In two halves they take a fraction of the time that they take together."""
    return _may_link(text) or may_hold_identifier(text)


def sources_in_prose(prose: str) -> Iterator[Citation]:
    """Every citation, repeats included. Links come in the order of the text."""
    # `find` reaches a pattern's first character far sooner than `search` does.
    pattern, first = (_ANY_LINK, "") if _has_www(prose) and _has_www_alone(prose) else (_BARE_LINK, ":")
    between_links = []
    for piece in prose.split(LINK) if LINK in prose else (prose,):
        target, _, text = piece.rpartition(END_LINK)
        if target and (citation := cite_link(target.strip())):
            yield citation
        position = 0
        while (near := text.find(first, position)) >= 0 and (match := pattern.search(text, near)):
            start, end = match.span()
            if kind := match.lastgroup:
                start -= len(kind)
                link = trim(text[start:end])
                if start and text[start - 1] == "_":
                    link = trim(link.rstrip("_"))
                if citation := cite_link(link):
                    yield citation
            between_links.append(text[position:start])
            position = end
        between_links.append(text[position:])
    if may_hold_identifier(text := HIDDEN.join(between_links)):
        yield from identifiers_in_text(text)


def sources_in_cite(entry: str) -> list[Citation]:
    """What an entry of `cites` names: a reference, a source, a whole link, or else what its text holds."""
    entry = well_formed(entry)
    name, _, rest = entry.lstrip().partition(":")
    name = name.lower()
    if name in ("comment", "thread"):
        return [(f"{name}:{rest}", None)] if 0 < len(rest.encode()) <= limits.ID_BYTES else []
    link = (rest if name == "url" else entry).strip()
    is_one_word = link.isprintable() and " " not in link
    citation = identify(name, rest.strip()) or (cite_link(link) if is_one_word else None)
    return [citation] if citation else list(sources_in_prose(to_prose(entry, "text")))
