"""Turns a CloudEvent in binary mode into its structured form, which needs no headers to keep its type."""

import re
from base64 import b64encode
from collections.abc import Iterable

import orjson

from ayes_schemas import limits

_ATTRIBUTE = re.compile(r"(?!data$)[a-z0-9]+")


def structured(headers: Iterable[tuple[str, str]], prefix: str, data: bytes | None) -> bytes | None:
    """Builds the structured form. Gives None if this is no CloudEvent, or if that form would be too large."""
    named = (
        (name.lower().removeprefix(prefix), text) for name, text in headers if name.lower().startswith(prefix)
    )
    fields: dict[str, object] = {name: text for name, text in named if _ATTRIBUTE.fullmatch(name)}
    if "specversion" not in fields:
        return None
    if data:
        try:
            orjson.loads(text := data.decode("utf-8-sig"))
            fields["data"] = orjson.Fragment(text)
        except ValueError:
            fields["data_base64"] = b64encode(data).decode()
    envelope = orjson.dumps(fields)
    return envelope if len(envelope) <= limits.EVENT_BYTES else None
