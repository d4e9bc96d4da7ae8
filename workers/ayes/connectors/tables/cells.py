"""Converts a cell's text to a field's value.

The message of each ValueError here is printed after the cell, as in: "1,000" could be 1.000 or 1000.
"""

import ast
import json
import re
from collections.abc import Callable
from typing import Any, TypeVar

from ayes.connectors.files.records import quoted

T = TypeVar("T")

_TRUTHS = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0", "binding"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", "non-binding", "nonbinding", "advisory"), False),
}
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # how exports keep a spreadsheet from dropping leading zeros
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_DECIMAL = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d{1,2})?")
# Links and DOIs hold commas and semicolons, and "RFC 9110" a space, so neither alone ends a source.
_BETWEEN_SOURCES = re.compile(
    r"[\r\n|]|[,;](?:\s|$)"
    r"|(?<!:)(?<!doi)[,;\s](?=https?://|www\.|10\.\d{4,9}/|(?:doi|arxiv|comment|thread):|pmid|pmc|isbn|rfc|cve)",
    re.IGNORECASE,
)


def read_cell(name: str, cell: str, convert: Callable[[str], T]) -> T:
    """Converts a cell, and names its column and text if that fails."""
    try:
        return convert(cell.strip())
    except ValueError as error:
        raise ValueError(f"{name}: {quoted(cell.strip())} {error}") from None


def identifier(cell: str) -> str:
    """Reads an id. It stays text, so that 007 does not become 7."""
    if _ROUNDED.fullmatch(cell):
        raise ValueError(
            "has lost digits in a spreadsheet: use the original file, or import the column as text"
        )
    return formula[1] if (formula := _TEXT_FORMULA.fullmatch(cell)) else cell


def number(cell: str) -> float | str:
    """Reads a number with a decimal point or comma.

    Other text is returned as it is, for the field's own rule to judge.
    """
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if _THOUSANDS.fullmatch(cell):
        raise ValueError(f"could be {cell.replace(',', '.')} or {cell.replace(',', '')}: write one of those")
    if cell.isdecimal() or not _DECIMAL.fullmatch(cell):
        return cell
    value = float(cell.replace(",", "."))
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def truth(cell: str) -> bool:
    if (word := cell.lower()) not in _TRUTHS:
        raise ValueError("is not true or false")
    return _TRUTHS[word]


def names(cell: str) -> Any:
    """Reads a list in brackets, or items separated by commas, semicolons, bars or line ends."""
    return structure(cell) if cell.startswith("[") else _items(re.split(r"[,;|\r\n]", cell))


def voters(cell: str) -> Any:
    """Reads a list of names, or the word everyone."""
    return "everyone" if cell.lower() == "everyone" else names(cell)


def sources(cell: str) -> Any:
    """Reads a list in brackets, or sources that stand one after another."""
    return structure(cell) if cell.startswith("[") else _items(_BETWEEN_SOURCES.split(cell))


def structure(cell: str) -> Any:
    """Reads a list or an object, written as JSON or as pandas saves one."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return json.loads(json.dumps(parse(cell)))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise ValueError('is not JSON: write a list as ["a", "b"] and an object as {"key": "a"}')


def _items(parts: list[str]) -> list[str]:
    return [item for part in parts if (item := part.strip())]
