"""Reads a comment's stance and sources, parsing its body at most once, and most bodies not at all."""

from collections.abc import Iterable
from typing import Any, Final

from ayes.core.text.markers import MARKER_CLUES, may_hold_marker
from ayes.core.text.prose import patches
from ayes.core.text.prose.body import searchable, to_prose
from ayes.core.text.prose.clues import clue
from ayes.core.text.sources.identifiers import Citation
from ayes.core.text.sources.search import SOURCE_CLUES, may_cite, sources_in_cite, sources_in_prose
from ayes.core.text.stance import Marker, read_prose
from ayes.core.text.votes import Quoted, Setting
from ayes.core.text.wording import CALL_FOR_VOTES, NON_BINDING_CLUES
from ayes_schemas import BadEvent, limits

_may_do_either: Final = clue(*SOURCE_CLUES, *MARKER_CLUES)
_may_qualify: Final = clue("[0-9a-f]{6}", *NON_BINDING_CLUES)
_has_quote: Final = clue(r"(?m:^)[ \t]*>", "<blockquote", r"\[quote")
_quotes_a_call: Final = clue(rf"(?m:^)[ \t]*>.*(\[ ?\] ?\+1|{'|'.join(CALL_FOR_VOTES)})")


def read_comment(
    fields: dict[str, Any], stance_from_text: bool
) -> tuple[Marker | None, dict[str, str | None]]:
    """Reads what a valid comment says of its author's stance, and each distinct source with a link to it.

    Beside a `stance` field that supports or opposes, a marker is given only for its draft or binding.
    The sources stop at one more than a comment may have, so that the caller can tell that some were cut.
    Raises BadEvent for an entry of `cites` that names no source.
    """
    marker = None
    sources: dict[str, str | None] = {}
    body: str | None = fields.get("body")
    if body:
        text = searchable(body)
        has_link = "/" in text and text.startswith("//", text.find("/"))  # far quicker than any clue
        if has_link or _may_do_either(text):
            stance: str | None = fields.get("stance")
            wants_marker = (
                stance_from_text and stance in (None, "support", "oppose") and may_hold_marker(text)
            )
            wants_marker = wants_marker and (stance is None or _may_qualify(text))
            wants_sources = has_link or may_cite(text)
            prose = to_prose(body, fields.get("format")) if wants_marker or wants_sources else ""
            if wants_sources:
                _collect(sources, sources_in_prose(prose))
            if wants_marker:
                marker = read_prose(prose, setting_of(text, fields)).marker
                if marker and stance and marker.draft is None and marker.binding is None:
                    marker = None
    if cites := fields.get("cites"):
        for index, entry in enumerate(cites):
            if not (citations := sources_in_cite(entry)):
                raise BadEvent(
                    "invalid_field",
                    f"cites.{index}: must be an http(s) URL, a valid identifier such as doi:10.1000/182, "
                    "comment:<id> or thread:<id>",
                )
            _collect(sources, citations)
    return marker, sources


def setting_of(body: str, fields: dict[str, Any]) -> Setting:
    """Gathers what a comment's prose does not show: who sent it, and what it carries or quotes."""
    is_reply, author_id = fields.get("parent_id") is not None, fields.get("author_id") or ""
    is_a_patch = "\n" in body and patches.is_a_patch(body)
    return Setting(is_reply, author_id, is_a_patch, _quoted(body) if _has_quote(body) else None)


def _quoted(body: str) -> Quoted:
    if patches.quotes_a_patch(body):
        return "patch"
    if patches.quotes_a_review(body):
        return "review"
    return "call" if _quotes_a_call(body) else "other"


def _collect(sources: dict[str, str | None], citations: Iterable[Citation]) -> None:
    for source, url in citations:
        if len(sources) > limits.SOURCES_PER_COMMENT:
            return
        sources.setdefault(source, url)
