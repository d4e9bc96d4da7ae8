"""Reads the times in a table's cells.

Spreadsheets rewrite them in local styles, some of which are ambiguous.
"""

import re
from datetime import datetime
from typing import Literal

from dateutil import parser

DateOrder = Literal["day-first", "month-first"]

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?")
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{6})?")  # as Unix time, 1970 or past 2500
_NUMBER = re.compile(r"(?P<whole>\d+)([.,](?P<fraction>\d+))?(?P<exponent>[eE]\+?\d{1,2})?")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./ -]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_FIRST_DAY, _LAST_DAY = 32_874, 73_051  # 1990 and 2100, as a spreadsheet counts days
_FEWEST_DIGITS = 8  # A spreadsheet's exponent form keeps about six.
_USE_ISO = "write it as 2026-03-04T10:00:00Z"


def read_time(cell: str, order: DateOrder | None, *, from_zero: bool = False) -> str | float:
    """Returns the time as events spell it, or raises a ValueError that says what is wrong and how to mend it.

    With `from_zero`, a small number is expected: the seconds since a replay began.
    """
    if _ISO.fullmatch(cell):
        return cell
    if (number := _NUMBER.fullmatch(cell)) and not _COMPACT.fullmatch(cell):
        return _unix_time(number, from_zero)
    text = _YEAR_LAST.sub(lambda date: _year_first(date, order), cell, count=1)
    # dateutil reads GMT+1 as POSIX does, an hour behind. People and JavaScript mean an hour ahead.
    text = re.sub(r"(?:GMT|UTC)([+-][\d:]+)( \(.*\))?", r"\1", text)
    try:
        # What the text leaves out is taken from the default, so two defaults show whether the date is whole.
        one, other = (parser.parse(text, default=datetime(n, n, n), tzinfos=_offset) for n in (1, 3))
    except (parser.ParserError, ArithmeticError):
        raise ValueError(f"is not a time: {_USE_ISO}") from None
    if one != other or f"{one.year}" not in text:
        raise ValueError(f"lacks a day, a month or a four-digit year: {_USE_ISO}")
    return one.isoformat()


def _unix_time(number: re.Match[str], from_zero: bool) -> float:
    whole, fraction = number["whole"], number["fraction"] or ""
    value = float(number[0].replace(",", "."))
    if number["exponent"] and len(whole + fraction) < _FEWEST_DIGITS:
        raise ValueError(
            "has lost digits in a spreadsheet: use the original file, or import the column as text"
        )
    if _FIRST_DAY <= value < _LAST_DAY and not from_zero:
        raise ValueError(f"could be a spreadsheet's day number or Unix seconds: {_USE_ISO}")
    return value


def _year_first(date: re.Match[str], order: DateOrder | None) -> str:
    first, mark, second, year = int(date[1]), date[2], int(date[3]), date[4]
    if order is None:
        if mark != "." and (len(year) == 2 or (first != second and max(first, second) <= 12)):
            raise ValueError(
                "could have the day or the month first: add --dates day-first or --dates month-first"
            )
        order = "month-first" if second > 12 else "day-first"
    day, month = (first, second) if order == "day-first" else (second, first)
    if month > 12:
        raise ValueError(f"is not a {order} date")
    century = "" if len(year) == 4 else "20" if year < "69" else "19"
    return f"{century}{year}-{month:02}-{day:02}"


def _offset(name: str | None, seconds: int | None) -> int:
    if name and seconds is None:
        raise ValueError(
            "names its zone by letters, which several zones share: give an offset such as -05:00"
        )
    return seconds or 0
