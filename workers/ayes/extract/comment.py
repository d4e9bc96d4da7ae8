"""Reads a comment's stance and sources, parsing its body at most once, and most bodies not at all."""

from collections.abc import Iterable

from ayes.extract.prose.body import searchable, to_prose
from ayes.extract.prose.clues import clue
from ayes.extract.sources.identifiers import Citation
from ayes.extract.sources.search import SOURCE_CLUES, sources_in_cite, sources_in_prose
from ayes.extract.stance import MARKER_CLUES, Marker, stance_in_prose
from ayes_schemas import BadEvent, limits
from ayes_schemas.comments import Comment

_may_cite = clue(*SOURCE_CLUES)
_may_take_a_side = clue(*MARKER_CLUES)
_may_do_either = clue(*SOURCE_CLUES, *MARKER_CLUES)


def read_comment(comment: Comment, stance_from_text: bool) -> tuple[Marker | None, dict[str, str | None]]:
    """The stance inferred from the text, and each distinct source with a link to it.

    Raises BadEvent for too many sources, or for an entry of `cites` that names none.
    """
    stance = None
    sources: dict[str, str | None] = {}
    if body := comment.body:
        text = searchable(body)
        if _may_do_either(text):
            has_marker = _may_take_a_side(text)
            wants_stance = has_marker and stance_from_text and comment.stance is None
            wants_sources = not has_marker or _may_cite(text)
            prose = to_prose(body, comment.format) if wants_stance or wants_sources else ""
            if wants_sources:
                _collect(sources, sources_in_prose(prose), "body")
            if wants_stance:
                stance = stance_in_prose(prose, is_reply=comment.parent_id is not None)
    if comment.cites:
        for index, entry in enumerate(comment.cites):
            if not (citations := sources_in_cite(entry)):
                raise BadEvent(
                    "invalid_field",
                    f"cites.{index}: must be an http(s) URL, a valid identifier such as doi:10.1000/182, "
                    "comment:<id> or thread:<id>",
                )
            _collect(sources, citations, "cites")
    return Marker(stance) if stance else None, sources


def _collect(sources: dict[str, str | None], citations: Iterable[Citation], field: str) -> None:
    for source, url in citations:
        sources.setdefault(source, url)
        if len(sources) > limits.SOURCES_PER_COMMENT:
            raise BadEvent(
                "too_large", f"{field}: a comment may cite at most {limits.SOURCES_PER_COMMENT} sources"
            )
