"""Applies the schemes to running text, to links and to sources that name their scheme."""

import re
from collections.abc import Iterator
from typing import Final
from urllib.parse import quote, unquote

from ayes.core.text.prose.clues import clue
from ayes.core.text.prose.marks import HIDDEN
from ayes.core.text.sources.boundaries import trim
from ayes.core.text.sources.schemes import ALIASES, SCHEMES
from ayes_schemas import limits

Citation = tuple[str, str | None]  # a source and a link to it

_FLAGS: Final = re.ASCII | re.IGNORECASE
_VALID: Final = {scheme.name: (scheme, re.compile(scheme.valid, _FLAGS)) for scheme in SCHEMES}
_UNSAFE: Final = re.compile(r"[^\w./-]", re.ASCII)
_WRITTEN: Final = [
    (scheme.name, clue(scheme.clue), re.compile(rf"(?<![a-z0-9])(?:{scheme.written})", _FLAGS))
    for scheme in SCHEMES
]
_LINKS: Final = [
    (
        scheme.name,
        clue(*[f"^https://{link}" for link in scheme.links]),
        re.compile(rf"https://(?:{'|'.join(scheme.links)})(?:[?#].*)?", _FLAGS),
    )
    for scheme in SCHEMES
    if scheme.links
]
may_hold_identifier: Final = clue(*[scheme.clue for scheme in SCHEMES])
_may_be_linked: Final = clue(*[f"^https://{link}" for scheme in SCHEMES for link in scheme.links])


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
    url = scheme.url.format(quote(folded, safe="/:;()") if _UNSAFE.search(folded) else folded)
    return (source, url) if len(url) <= limits.SOURCE_BYTES else None  # the longer of the two


def identifier_in_link(canonical_url: str) -> Citation | None:
    if _may_be_linked(canonical_url):
        for name, has_clue, pattern in _LINKS:
            if has_clue(canonical_url) and (match := pattern.fullmatch(canonical_url)):
                return identify(name, unquote(match[match.lastindex or 0]))
    return None


def identifiers_in_text(text: str) -> Iterator[Citation]:
    for name, has_clue, pattern in _WRITTEN:
        if has_clue(text):
            pieces = pattern.split(text)
            for identifier in pieces[1::2]:
                if citation := identify(name, trim(identifier)):
                    yield citation
            text = HIDDEN.join(pieces[::2])
