"""Finds the sources in a body's prose and in an entry of `cites`. Nothing here raises, on any text."""

import re
from collections.abc import Iterator

from ayes.citations.boundaries import CREDENTIALS, HOST_AND_PATH, trim
from ayes.citations.identifiers import Citation, identifiers_in_text, identify
from ayes.citations.schemes import SCHEMES
from ayes.citations.urls import cite_link
from ayes.text.marks import END_LINK, HIDDEN, LINK
from ayes.text.prose import to_prose, well_formed
from ayes_schemas import limits

# A body with none of these has no source.
SOURCE_CLUES = ("//", r"www\.", "href", r"\]\(<", *(scheme.clue for scheme in SCHEMES))

# Each branch starts with a punctuation mark, which `re` skips to quickly, and looks back from there.
_LINK = re.compile(
    rf"{LINK}(?P<target>[^{LINK}{END_LINK}]*+){END_LINK}"
    rf"|://(?:(?:(?<=(?<![a-z+])https://)(?P<https>)|(?<=(?<![a-z+])http://)(?P<http>)){CREDENTIALS}{HOST_AND_PATH}"
    r"|[!-~]*+)"  # another scheme: skipped, with whatever it holds
    rf"|\.(?<=(?<![a-z0-9./@-])www\.)(?=[\w-]++\.[a-z0-9])(?P<www>){HOST_AND_PATH}",
    re.ASCII | re.IGNORECASE,
)


def sources_in_prose(prose: str) -> Iterator[Citation]:
    """Every citation, repeats included. Links come in the order of the text."""
    between_links = []
    position = 0
    for match in _LINK.finditer(prose):
        start, end = match.span()
        link = None
        if match.lastgroup == "target":
            link = match["target"].strip()
        elif match.lastgroup:
            start -= len(match.lastgroup)  # the group is named after the letters that it follows
            link = trim(prose[start:end])
            if prose[start - 1 : start] == "_":
                link = trim(link.rstrip("_"))
        between_links.append(prose[position:start])
        position = end
        if link and (citation := cite_link(link)):
            yield citation
    between_links.append(prose[position:])
    yield from identifiers_in_text(HIDDEN.join(between_links))


def sources_in_cite(entry: str) -> list[Citation]:
    """What an entry of `cites` names: a reference, a source, a whole link, or else whatever its text holds."""
    entry = well_formed(entry)
    name, _, rest = entry.lstrip().partition(":")
    name = name.lower()
    if name in ("comment", "thread"):
        return [Citation(f"{name}:{rest}", None)] if 0 < len(rest.encode()) <= limits.ID_BYTES else []
    link = (rest if name == "url" else entry).strip()
    is_one_word = link.isprintable() and " " not in link
    citation = identify(name, rest.strip()) or (cite_link(link) if is_one_word else None)
    return [citation] if citation else list(sources_in_prose(to_prose(entry, "text")))
