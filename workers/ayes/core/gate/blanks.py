"""Recognises the values that say nothing: blanks, and words such as "unknown"."""

import re
from typing import Any

from ayes_schemas.comparing import folded

_LONGEST_NON_ANSWER = 120

_SOURCE = r"(?:(?:the|this) )?(?:plan|text|request|input|prompt|document)"
_TOLD = r"(?:specified|stated|mentioned|given|provided|defined|listed|indicated|included|found)"
_PHRASE = "|".join(
    (
        r"unknown|unclear|unsure|uncertain|unspecified|unstated|undefined|undetermined|unavailable",
        r"n ?a|tb[acd]|to be (?:determined|decided|confirmed|announced)|null|missing",
        rf"not (?:yet |explicitly |clearly )?(?:{_TOLD}|known|clear|sure|applicable|available|determined)",
        rf"(?:none|nothing|no(?: \w+){{1,2}}) {_TOLD}",
        r"(?:no|not enough|insufficient) (?:idea|answer|information|info|data|context)(?: available)?",
        r"(?:i )?(?:do not|don t|dont) know",
        r"(?:i )?(?:cannot|can t|could not|unable to) (?:be determined|determine|tell|say)",
        rf"(?:{_SOURCE} )?(?:does not|doesn t) (?:say|specify|state)",
    )
)
_ONE = rf"(?:{_PHRASE})(?: (?:in|by|from) {_SOURCE})?"
_NON_ANSWER = re.compile(rf"{_ONE}(?: {_ONE}){{0,2}}")
_SHRUG = re.compile(r"\?+|[-\u2010-\u2015]+|\.\.\.")
_WORD = re.compile(r"[^\W_]+")


def is_blank(value: Any) -> bool:
    """Tells whether a JSON value holds nothing but nulls and white space, at any depth."""
    if isinstance(value, dict | list):
        return all(map(is_blank, value.values() if isinstance(value, dict) else value))
    return value is None or (isinstance(value, str) and not value.strip())


def is_non_answer(value: Any) -> bool:
    """Tells whether a value is "unknown" or its like, a list of only those, or an object with one.

    "none" is not among them, since it is a real answer to a question such as what to drop.
    """
    if isinstance(value, dict):
        return any(map(is_non_answer, value.values()))
    if isinstance(value, list):
        return not is_blank(value) and all(is_blank(item) or is_non_answer(item) for item in value)
    if not isinstance(value, str) or len(value := value.strip()) > _LONGEST_NON_ANSWER:
        return False
    text = folded(value)
    return bool(_SHRUG.fullmatch(text) or _NON_ANSWER.fullmatch(" ".join(_WORD.findall(text))))
