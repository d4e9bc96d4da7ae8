"""Picks out the values of an echo that its gate compares, and finds those that say nothing."""

import re
from collections.abc import Container, Hashable
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from ayes.core.gate.inputs import FIRST_EDITION, Echo, GateTerms
from ayes_schemas.comparing import Compare, Value, folded, held, identity, is_among, is_text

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


@dataclass(frozen=True, slots=True)
class ComparedValue:
    """An executor's value for one key. Two are equal if the key's way of comparing says so."""

    value: Any = field(compare=False)
    how: Compare
    identity: Hashable

    @property
    def shown(self) -> Value:
        """Gives the value for a diff or a view. That of a json key is JSON text."""
        value: Value = to_json(self.value).decode() if self.how == "json" else self.value
        return value


# By key. None is a value of a type that its key cannot hold, or one outside its choices.
Answer = dict[str, ComparedValue | None]


def compared_value(value: Any, key: str, terms: GateTerms | None) -> ComparedValue | None:
    """Gives a value as its key holds it, or None if it has a type that the key cannot hold."""
    how = terms.how(key) if terms else "exact"
    if how == "exact" and terms and terms.edition == FIRST_EDITION and not is_text(value):
        return None
    return None if (kept := held(value, how)) is None else ComparedValue(kept, how, identity(kept, how))


def given(echo: Echo, terms: GateTerms) -> Answer:
    """Gives an echo's value for each of the gate's keys that it has."""
    values = _answer(echo.values(), terms)
    for key, choices in terms.choices.items():
        if (said := values.get(key)) and not is_among(said.value, choices, said.how):
            values[key] = None
    return values


def answer(echo: Echo, terms: GateTerms) -> Answer | None:
    """Gives the values by which an echo is compared. An error gives None, even if it has a reading."""
    return None if echo.error else given(echo, terms)


def expected(terms: GateTerms) -> Answer:
    return _answer(terms.expected, terms)


def reviewed(right: dict[str, Any], terms: GateTerms) -> Answer:
    return {key: value for key, value in _answer(right, terms).items() if value}


def empty_keys(reading: Answer, wanted: Answer, with_choices: Container[str]) -> list[str]:
    """Gives the keys on which a reading says nothing. An expected value or a choice always says something.

    An executor that parsed nothing echoes "unknown", or blanks. Four of those are no agreement. One blank
    beside other content is a reading. But if several lists are all blank, the rest may be a hash of nothing.
    """
    values = {key: each.value for key, each in reading.items() if each}
    lists = [value for value in values.values() if isinstance(value, list)]
    is_empty = all(map(_is_blank, lists if len(lists) > 1 else values.values()))
    return [
        key
        for key, value in values.items()
        if reading[key] != wanted.get(key)
        and not (key in with_choices and value != [])
        and (_is_non_answer(value) or (is_empty and _is_blank(value)))
    ]


def first_edition_empty_keys(reading: Answer, wanted: Answer) -> list[str]:
    """Gives the same for terms of the first edition, where only text is blank and one list is enough."""
    values = {key: each.value for key, each in reading.items() if each}
    blanks = [key for key, value in values.items() if is_text(value) and _is_blank(value)]
    lists = [key for key, value in values.items() if isinstance(value, list)]
    if not set(lists or values).issubset(blanks):
        return []
    return [key for key in blanks if reading[key] != wanted.get(key)]


def legacy_empty_keys(reading: Answer) -> list[str]:
    """Gives the same for a legacy gate, where only an empty list is blank, even if it is expected."""
    lists = {key: each.value for key, each in reading.items() if each and isinstance(each.value, list)}
    return [] if any(lists.values()) else list(lists)


def _answer(values: dict[str, Any], terms: GateTerms) -> Answer:
    return {key: compared_value(values[key], key, terms) for key in terms.keys if key in values}


def _is_blank(value: Any) -> bool:
    """Tells whether a JSON value holds nothing but nulls and white space, at any depth."""
    if isinstance(value, dict | list):
        return all(map(_is_blank, value.values() if isinstance(value, dict) else value))
    return value is None or (isinstance(value, str) and not value.strip())


def _is_non_answer(value: Any) -> bool:
    """Tells whether a value is "unknown" or its like, a list of only those, or an object with one.

    "none" is not among them, since it is a real answer to a question such as what to drop.
    """
    if isinstance(value, dict):
        return any(map(_is_non_answer, value.values()))
    if isinstance(value, list):
        return not _is_blank(value) and all(_is_blank(item) or _is_non_answer(item) for item in value)
    if not isinstance(value, str) or len(value := value.strip()) > _LONGEST_NON_ANSWER:
        return False
    text = folded(value)
    return bool(_SHRUG.fullmatch(text) or _NON_ANSWER.fullmatch(" ".join(_WORD.findall(text))))
