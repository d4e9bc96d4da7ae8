"""Cheap tests that spare most bodies any parsing."""

from collections.abc import Callable

from pydantic_core import SchemaValidator, core_schema


def clue(*patterns: str) -> Callable[[str], bool]:
    """Tests whether any of the patterns occurs in a text, in any letter case.

    This borrows pydantic's Rust engine, which tries all the patterns in one pass, several times faster than
    `re`. It has no lookaround, and finds nothing in a text with lone surrogates.
    """
    # A word boundary that knows all of Unicode would send any text but ASCII to a far slower engine.
    pattern = "|".join(patterns).replace(r"\b", r"(?-u:\b)")
    schema = core_schema.str_schema(pattern=f"(?i){pattern}", regex_engine="rust-regex")
    return SchemaValidator(schema).isinstance_python
