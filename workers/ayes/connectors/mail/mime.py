"""Decodes a message's headers, and finds what its sender wrote among its MIME parts."""

import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from itertools import pairwise
from typing import NamedTuple, cast

from ayes_schemas.comments import BodyFormat

_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bq]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bq]\?[^?]*\?=)*", re.IGNORECASE)

_FORMATS: dict[str, BodyFormat] = {"text/plain": "text", "text/html": "html"}
_SIGNATURE_LINE = "-- "
_SCRUBBED = "-------------- next part --------------"  # Pipermail's notes on attachments follow it.


class Headers:
    """Gives a message's headers as unfolded text.

    `charset` is the encoding of any bytes that are not ASCII.
    """

    def __init__(self, message: Message, charset: str) -> None:
        self._values: dict[str, list[str]] = {}
        for name, value in message.raw_items():
            self._values.setdefault(name.lower(), []).append(value)
        self._charset = charset

    def __getitem__(self, name: str) -> str:
        """Returns the first header of this name, or "" if there is none."""
        return next(iter(self.all(name)), "")

    def all(self, name: str) -> list[str]:
        values = (value.encode("ascii", "surrogateescape") for value in self._values.get(name, ()))
        return [" ".join(decode(raw, None, self._charset).split()) for raw in values]

    def message_ids(self, name: str) -> list[str]:
        """Returns the message ids in a header.

        A long id may be folded, and old HyperKitty puts no brackets round one.
        """
        value = self[name]
        if value and " " not in value and "<" not in value:
            return [value]
        return [found.replace(" ", "") for found in re.findall(r"<([^<>]*[^<> ]) ?>", value)]

    def decoded(self, text: str) -> str:
        """Decodes the encoded words of RFC 2047."""
        return " ".join(_ENCODED_WORDS.sub(self._decode_words, text).split())

    def _decode_words(self, words: re.Match[str]) -> str:
        try:
            return "".join(decode(raw, charset, self._charset) for raw, charset in decode_header(words[0]))
        except HeaderParseError:
            return words[0]


class Body(NamedTuple):
    text: str
    format: BodyFormat


def body_of(part: Message, charset: str) -> Body | None:
    """Returns what the sender wrote, as plain text if there is a choice.

    It skips attachments, and messages that are forwarded as one.
    """
    if part.get_content_disposition() == "attachment" or part.get_filename():
        return None
    if part.get_content_maintype() == "multipart" and part.is_multipart():
        bodies = [
            body for inner in cast(list[Message], part.get_payload()) if (body := body_of(inner, charset))
        ]
        if part.get_content_subtype() == "alternative":
            bodies = sorted(bodies, key=lambda body: body.format != "text")[:1]
        # Text may go on after an attachment. A part in another format is the list's footer.
        texts = [body.text for body in bodies if body.format == bodies[0].format]
        return Body("\n".join(texts), bodies[0].format) if bodies else None
    # A multipart message that an archive has flattened is left with its header, and no boundary.
    kind = "text" if part.get_content_maintype() == "multipart" else _FORMATS.get(part.get_content_type())
    if kind is None:
        return None
    raw = cast(bytes, part.get_payload(decode=True))
    text = decode(raw, part.get_content_charset(), charset).replace("\r\n", "\n").partition(_SCRUBBED)[0]
    if kind == "text" and _parameter(part, "format") == "flowed":
        text = _unflowed(text, delete_space=_parameter(part, "delsp") == "yes")
    return Body(text.rstrip(), kind) if text.strip() else None


def decode(raw: bytes, declared: str | None, default: str) -> str:
    """Decodes text by its declared charset.

    A wrong byte becomes a replacement character, so that the vote is not lost.
    """
    try:
        text = raw.decode(default if declared in (None, "us-ascii") else str(declared), "replace")
        return text.encode(errors="replace").decode()  # UTF-7 can spell half a character.
    except (LookupError, ValueError):  # such as unknown-8bit
        return raw.decode(default, "replace")


def _parameter(part: Message, name: str) -> str:
    return str(part.get_param(name, "")).lower()


def _unflowed(text: str, *, delete_space: bool) -> str:
    """Joins the lines of format=flowed text.

    By RFC 3676, a line that ends in a space goes on in the next, if that is quoted as deep.
    """
    lines = []
    for line in [*text.split("\n"), ""]:
        content = line.lstrip(">")
        lines.append((len(line) - len(content), content.removeprefix(" ")))
    parts, goes_on = [], False
    for (depth, content), (next_depth, following) in pairwise(lines):
        if depth and not goes_on:
            parts.append(">" * depth + " ")
        goes_on = (
            content.endswith(" ") and depth == next_depth and _SIGNATURE_LINE not in (content, following)
        )
        parts.append(content + "\n" if not goes_on else content[:-1] if delete_space else content)
    return "".join(parts)
