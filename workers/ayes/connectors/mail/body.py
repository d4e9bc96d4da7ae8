"""What the sender of a message wrote, from among its MIME parts."""

from email.message import Message
from itertools import pairwise
from typing import NamedTuple, cast

from ayes_schemas.comments import BodyFormat

_FORMATS: dict[str, BodyFormat] = {"text/plain": "text", "text/html": "html"}
_SIGNATURE_LINE = "-- "
_SCRUBBED = "-------------- next part --------------"  # Pipermail's notes on attachments follow it.


class Body(NamedTuple):
    text: str
    format: BodyFormat


def body_of(part: Message, charset: str) -> Body | None:
    """Plain text if there is a choice. Never an attachment, or a message that is forwarded as one."""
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
    """A wrong byte costs a character, and not the vote."""
    try:
        text = raw.decode(default if declared in (None, "us-ascii") else str(declared), "replace")
        return text.encode(errors="replace").decode()  # UTF-7 can spell half a character.
    except (LookupError, ValueError):  # such as unknown-8bit
        return raw.decode(default, "replace")


def _parameter(part: Message, name: str) -> str:
    return str(part.get_param(name, "")).lower()


def _unflowed(text: str, *, delete_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next, if that is quoted as deep."""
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
