"""W3C Trace Context. An invalid value is no error: it is as if there were none."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import PlainValidator, WithJsonSchema

HEADERS = ("traceparent", "tracestate")

_PARENT = re.compile(r"(?!ff)([0-9a-f]{2})-((?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16})-([0-9a-f]{2})(-.*)?")
_STATE = re.compile(r"[\t -~]{1,512}")
_SAMPLED = 1


def traceparent(value: object) -> str | None:
    """Gives a valid traceparent in version 00, cutting a later version back to that, or else None."""
    if not isinstance(value, str) or not (match := _PARENT.fullmatch(value.strip(" \t"))):
        return None
    version, ids, flags, more = match.groups()
    if version == "00":
        return None if more else match[0]
    return f"00-{ids}-{int(flags, 16) & _SAMPLED:02x}"


def tracestate(value: object) -> str | None:
    """Gives a tracestate that is fit for a header, or else None. Ayes only passes it on."""
    return value.strip() or None if isinstance(value, str) and _STATE.fullmatch(value) else None


def from_headers(headers: Iterable[tuple[str, str | bytes | None]]) -> dict[str, str | None]:
    """Reads an opening's trace fields from headers. Two traceparents are invalid. Tracestates are joined."""
    named = [
        (name.lower(), text.decode("latin-1") if isinstance(text, bytes) else text or "")
        for name, text in headers
    ]
    parents, states = ([text for name, text in named if name == wanted] for wanted in HEADERS)
    if len(parents) != 1 or not (parent := traceparent(parents[0])):
        return {}
    return {"traceparent": parent, "tracestate": tracestate(",".join(states))}


_ANY = WithJsonSchema({"anyOf": [{"type": "string"}, {"description": "Any other value is ignored."}]})
TraceParent = Annotated[str | None, PlainValidator(traceparent), _ANY]
TraceState = Annotated[str | None, PlainValidator(tracestate), _ANY]
