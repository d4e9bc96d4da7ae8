"""From a body in any format to its prose."""

import re
from typing import Final

from ayes.core.text.prose.clues import clue
from ayes.core.text.prose.entities import decode_entities
from ayes.core.text.prose.html import from_html
from ayes.core.text.prose.mail import MAIL_CLUES, own_words
from ayes.core.text.prose.markdown import from_markdown
from ayes.core.text.prose.marks import HIDDEN, SPACE
from ayes.core.text.prose.patches import DIFF_CLUE, without_diffs
from ayes.core.text.prose.simple_markdown import MARKUP, from_simple_markdown
from ayes_schemas.comments import BodyFormat

_CONTROL: Final = r"[\x00-\x08\x0b\x0c\x0e-\x1f]"
_is_unusual: Final = clue(_CONTROL, DIFF_CLUE, *MAIL_CLUES)
_needs_work: Final = clue(_CONTROL, DIFF_CLUE, rf"(?m:^){SPACE}*>", *MARKUP, *MAIL_CLUES)
_may_be_mail: Final = clue(*MAIL_CLUES)
_CONTROLS: Final = re.compile(_CONTROL)
_QUOTED_LINE: Final = re.compile(rf"^{SPACE}*+>.*", re.MULTILINE)


def well_formed(text: str) -> str:
    """The text with U+FFFD for each lone surrogate, which no parser accepts."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def searchable(body: str) -> str:
    """A text that holds every word of the body's prose, escaped or not. Clues are sought in it."""
    if ("&" in body and ";" in body) or "\\" in body:
        unescaped = decode_entities(body.replace("\\", ""))
        body = body if unescaped == body else f"{body}\n{unescaped}"
    return body if body.isascii() else well_formed(body)


def to_prose(body: str, body_format: BodyFormat | None) -> str:
    """The part of a body that counts, with the marks of `ayes.core.text.prose.marks`. Never raises."""
    if not body.isascii():
        body = well_formed(body).removeprefix("\ufeff")
    if "\r" in body:
        body = body.replace("\r\n", "\n").replace("\r", "\n")
    if body_format != "html" and not _needs_work(body):
        return body
    if is_unusual := _is_unusual(body):
        body = _CONTROLS.sub(HIDDEN, body)
        if body_format != "html" and "@@ -" in body:
            body = without_diffs(body)
    if body_format == "text":
        prose = _without_quoted_lines(body)
    elif body_format == "html":
        prose = _without_quoted_lines(from_html(body))  # how Hacker News and mail archives quote
    elif not is_unusual and (simple := from_simple_markdown(body)):
        return simple
    else:
        prose = from_markdown(body)
    return own_words(prose) if _may_be_mail(prose) else prose


def _without_quoted_lines(text: str) -> str:
    return _QUOTED_LINE.sub(HIDDEN, text) if ">" in text else text
