"""Applies the schemes to running text, to links and to sources that name their scheme."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote, unquote

from ayes.citations.boundaries import trim
from ayes.citations.schemes import ALIASES, SCHEMES
from ayes.text.clues import clue
from ayes.text.marks import HIDDEN
from ayes_schemas import limits


class Citation(NamedTuple):
    source: str
    url: str | None


_FLAGS = re.ASCII | re.IGNORECASE
_VALID = {scheme.name: (scheme, re.compile(scheme.valid, _FLAGS)) for scheme in SCHEMES}
_WRITTEN = [
    (scheme.name, clue(scheme.clue), re.compile(rf"(?<![a-z0-9])(?:{scheme.written})", _FLAGS))
    for scheme in SCHEMES
]
_LINKS = [
    (scheme.name, re.compile(rf"https://{link}(?:[?#].*)?", _FLAGS))
    for scheme in SCHEMES
    for link in scheme.links
]
_may_be_written = clue(*(scheme.clue for scheme in SCHEMES))
_may_be_linked = clue(*(f"^https://{link}" for scheme in SCHEMES for link in scheme.links))


def identify(name: str, identifier: str) -> Citation | None:
    """The citation of an identifier in the named scheme, if there is such a scheme and it is valid there."""
    if name not in _VALID or len(identifier) > limits.SOURCE_BYTES:
        return None
    scheme, valid = _VALID[name]
    if not valid.fullmatch(identifier) or not (folded := scheme.fold(identifier)):
        return None
    source = f"{name}:{folded}"
    for prefix, wrapped in ALIASES.items():
        if source.startswith(prefix) and (citation := identify(wrapped, source.removeprefix(prefix))):
            return citation
    url = scheme.url.format(quote(folded, safe="/:;()"))
    return Citation(source, url) if len(url) <= limits.SOURCE_BYTES else None  # the longer of the two


def identifier_in_link(canonical_url: str) -> Citation | None:
    if _may_be_linked(canonical_url):
        for name, pattern in _LINKS:
            if (match := pattern.fullmatch(canonical_url)) and (
                citation := identify(name, unquote(match[1]))
            ):
                return citation
    return None


def identifiers_in_text(text: str) -> Iterator[Citation]:
    if not _may_be_written(text):
        return
    for name, has_clue, pattern in _WRITTEN:
        if has_clue(text):
            pieces = pattern.split(text)
            for identifier in pieces[1::2]:
                if citation := identify(name, trim(identifier)):
                    yield citation
            text = HIDDEN.join(pieces[::2])
