"""An echo under its gate's terms: the values that are compared, and whether they say anything."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from ayes.core.gate.blanks import is_blank, is_non_answer
from ayes.core.gate.inputs import FIRST_EDITION, Echo, Terms
from ayes_schemas.comparing import Compare, Value, held, identity, is_text


@dataclass(frozen=True, slots=True)
class Said:
    """A value of one key. Two are equal if the key's way of comparing says so."""

    value: Any = field(compare=False)
    how: Compare
    identity: Hashable

    @property
    def shown(self) -> Value:
        """Gives the value for a diff or a view. That of a json key is JSON text."""
        value: Value = to_json(self.value).decode() if self.how == "json" else self.value
        return value


# By key. None is a value of a type that its key cannot hold.
Answer = dict[str, Said | None]


def said(value: Any, key: str, terms: Terms | None) -> Said | None:
    """Gives a value as its key holds it, or None if it has a type that the key cannot hold."""
    how = terms.how(key) if terms else "exact"
    if how == "exact" and terms and terms.edition == FIRST_EDITION and not is_text(value):
        return None
    return None if (kept := held(value, how)) is None else Said(kept, how, identity(kept, how))


def given(echo: Echo, terms: Terms) -> Answer:
    return _answer(echo.values(), terms)


def answer(echo: Echo, terms: Terms) -> Answer | None:
    """All of an echo that matters. None for an error, even one that comes with a reading."""
    return None if echo.error else given(echo, terms)


def expected(terms: Terms) -> Answer:
    return _answer(terms.expected, terms)


def empty_keys(reading: Answer, wanted: Answer) -> list[str]:
    """Gives the keys on which a reading says nothing. A value that is expected always says something.

    An executor that parsed nothing echoes "unknown", or blanks. Four of those are no agreement. One blank
    beside other content is a reading. But if several lists are all blank, the rest may be a hash of nothing.
    """
    values = {key: each.value for key, each in reading.items() if each}
    lists = [value for value in values.values() if isinstance(value, list)]
    is_empty = all(map(is_blank, lists if len(lists) > 1 else values.values()))
    return [
        key
        for key, value in values.items()
        if (is_non_answer(value) or (is_empty and is_blank(value))) and reading[key] != wanted.get(key)
    ]


def first_edition_empty_keys(reading: Answer, wanted: Answer) -> list[str]:
    """Gives the same for terms of the first edition, where only text is blank and one list is enough."""
    values = {key: each.value for key, each in reading.items() if each}
    blanks = [key for key, value in values.items() if is_text(value) and is_blank(value)]
    lists = [key for key, value in values.items() if isinstance(value, list)]
    if not set(lists or values).issubset(blanks):
        return []
    return [key for key in blanks if reading[key] != wanted.get(key)]


def legacy_empty_keys(reading: Answer, _wanted: Answer) -> list[str]:
    """Only a list with no item is blank, expected or not."""
    lists = {key: each.value for key, each in reading.items() if each and isinstance(each.value, list)}
    return [] if any(lists.values()) else list(lists)


def _answer(values: dict[str, Any], terms: Terms) -> Answer:
    return {key: said(values[key], key, terms) for key in terms.keys if key in values}
