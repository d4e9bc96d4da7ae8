"""The ways in which a gate compares the values of a key."""

import math
import re
import unicodedata
from collections.abc import Hashable, Iterator
from typing import Any, Literal, TypeGuard

from ayes_schemas import limits

Scalar = str | bool | int | float
Value = Scalar | list[Scalar]
Compare = Literal["exact", "text", "ids", "ordered", "json"]

_STRINGS = "a string or a list of strings"
HOLDS: dict[Compare, str] = {
    "exact": "a string, a number, a boolean or a list of them",
    "text": _STRINGS,
    "ids": "a string, a whole number or a list of them",
    "ordered": _STRINGS,
    "json": f"JSON other than null, at most {limits.JSON_DEPTH} levels deep, with integers of 64 bits",
}

# Commas and semicolons, with the forms that NFKC turns into them, and line ends.
_SEPARATOR = re.compile("[,;\u037e\ufe10\ufe14\ufe50\ufe54\uff0c\uff1b\n\v\f\r\x85\u2028\u2029]")
_EXACT_FLOATS = 2**53
_LONGEST_RUN = 30
_GRAPHEME_JOINER = "\u034f"


def is_text(value: object) -> TypeGuard[str | list[str]]:
    """Tells whether it is a string or a list of strings."""
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(v, str) for v in value))


def held(value: Any, how: Compare) -> Any:
    """Converts a value to the form that its key holds, keeping its spelling. Gives None if it cannot."""
    if how == "json":
        return value if _is_json(value, limits.JSON_DEPTH) else None
    if how == "ids":
        return _ids(value)
    if how == "exact":
        return _scalars(value)
    if not is_text(value):
        return None
    return value if isinstance(value, str) or how == "ordered" else sorted(set(value))


def identity(value: Any, how: Compare) -> Hashable:
    """Gives a key by which to compare held values: two values are equal exactly when their keys are."""
    if how in ("text", "ids"):
        return folded(value) if isinstance(value, str) else frozenset(map(folded, value))
    return _frozen(value)


def is_among(value: Any, choices: list[Scalar], how: Compare) -> bool:
    """Tells whether a held value, or each item of a list, is one of the choices."""
    allowed = {identity(str(choice).strip() if how == "ids" else choice, how) for choice in choices}
    return all(identity(item, how) in allowed for item in (value if isinstance(value, list) else [value]))


def folded(text: str) -> str:
    """Gives text in the form that `text` compares: in NFKC, case folded, with single spaces."""
    normal = text if text.isascii() else unicodedata.normalize("NFKC", "".join(_in_short_runs(text)))
    return " ".join(unicodedata.normalize("NFKC", normal.casefold()).split())  # Folding can undo the form.


def _in_short_runs(text: str) -> Iterator[str]:
    """Breaks up long runs of combining marks, as stream-safe text does. Sorting one takes quadratic time."""
    run = 0
    for character in text:
        run = run + 1 if unicodedata.combining(unicodedata.normalize("NFKD", character)[0]) else 0
        if run > _LONGEST_RUN:
            yield _GRAPHEME_JOINER
            run = 1
        yield character


def _frozen(value: Any) -> Hashable:
    match value:
        case bool():
            return bool, value  # or it would equal 0 or 1
        case list():
            return tuple(map(_frozen, value))
        case dict():
            return frozenset((name, _frozen(item)) for name, item in value.items())
    scalar: Hashable = value
    return scalar


def _scalars(value: Any) -> Value | None:
    """Gives a scalar as it is, and a list of them as a sorted set: numbers, booleans, then strings."""
    items = value if isinstance(value, list) else [value]
    if not all(item is not None and _is_json(item, depth=0) for item in items):
        return None
    distinct = {_frozen(item): item for item in reversed(items)}.values()
    ordered = sorted(distinct, key=lambda item: (isinstance(item, str), isinstance(item, bool), item))
    return ordered if isinstance(value, list) else ordered[0]


def _ids(value: Any) -> list[str] | None:
    if not isinstance(value, list):
        value = _SEPARATOR.split(value) if isinstance(value, str) else [value]
    ids = set()
    for item in value:
        if isinstance(item, str):
            ids.add(item.strip())
        elif type(item) is int or (type(item) is float and item.is_integer() and abs(item) <= _EXACT_FLOATS):
            ids.add(str(int(item)))
        else:
            return None
    return sorted(ids - {""})


def _is_json(value: Any, depth: int) -> bool:
    match value:
        case list():
            return depth > 0 and all(_is_json(item, depth - 1) for item in value)
        case dict():
            return all(isinstance(name, str) for name in value) and _is_json(list(value.values()), depth)
        case float():
            return math.isfinite(value)
        case int():
            return -(2**63) <= value < 2**64  # or many readers of the verdict would fail on it
    return value is None or isinstance(value, str)
