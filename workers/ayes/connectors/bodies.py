"""Shortens a comment that is too large for an event, starting with what its author did not write."""

import re
from collections.abc import Callable
from typing import Any

import orjson

from ayes_schemas import limits

CUT = "the body is too large for an event: its quotes and patches were left out, and if need be its middle"

_QUOTED_LINES = re.compile(r"(?:^>.*\n?)++", re.MULTILINE)
_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_EMBEDDED_FILE = re.compile(r"data:[\w/+.-]{1,100};base64,[\w+/=\s]*+")
_END_CHARACTERS = limits.EVENT_BYTES // 16  # Two ends fit, even at JSON's six bytes for a character.


def shortened(event: dict[str, Any]) -> dict[str, Any] | None:
    """Returns the event with its body cut to fit, or None if it fits already."""
    if not _is_too_large(event):
        return None
    if is_html := event.get("format") == "html":
        body = _EMBEDDED_FILE.sub("", event["body"])
        for name in ("blockquote", "pre"):
            body = replace_elements(body, name, lambda _: "<blockquote></blockquote>")
    else:
        body = _without_hunks(_QUOTED_LINES.sub("> ...\n", event["body"]))
    if _is_too_large(event | {"body": body}):
        # A vote stands at the start or the end. Half a line could read as one, so it goes too.
        start, end, edge = body[:_END_CHARACTERS], body[-_END_CHARACTERS:], "<" if is_html else "\n"
        body = f"{start.rpartition(edge)[0] or start}\n\n{edge}{end.partition(edge)[2]}"
    return event | {"body": body}


def replace_elements(html: str, name: str, replacement: Callable[[str], str]) -> str:
    """Replaces each outermost element of this name with what `replacement` makes of it."""
    parts, position, depth = [], 0, 0
    for tag in re.finditer(rf"<(/?){name}\b[^<>]*+>", html, re.IGNORECASE):
        if not tag[1]:
            if not depth:
                parts.append(html[position : tag.start()])
                position = tag.start()
            depth += 1
        elif depth and not (depth := depth - 1):
            parts.append(replacement(html[position : tag.end()]))
            position = tag.end()
    return "".join(parts) + (replacement(html[position:]) if depth else html[position:])


def _is_too_large(event: dict[str, Any]) -> bool:
    return len(event.get("body", "")) > 2 * _END_CHARACTERS and len(orjson.dumps(event)) > limits.EVENT_BYTES


def _without_hunks(text: str) -> str:
    """Empties each hunk of a diff. A hunk's header says how long it is, so a "-1" below the hunk is kept."""
    kept, old, new = [], 0, 0
    for line in text.split("\n"):
        if (old > 0 or new > 0) and line[:1] in " +-\\":
            old -= line[:1] in " -"
            new -= line[:1] in " +"
        elif hunk := _HUNK.match(line):
            old, new = int(hunk[1] or 1), int(hunk[2] or 1)
            kept.append("@@ -1 +1 @@\n-\n+")
        else:
            old = new = 0
            kept.append(line)
    return "\n".join(kept)
