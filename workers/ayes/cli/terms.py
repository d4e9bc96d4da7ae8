"""The flags that give terms to the threads of a command's input."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from cyclopts import Parameter

from ayes.cli.files import EventFiles
from ayes.connectors.defaults import CALLS_AND_PATCHES, DefaultTerms
from ayes.connectors.terms import parse_term
from ayes.errors import SetupError

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TermFlags:
    """Terms for every thread that does not set them itself."""

    rule: Annotated[str | None, Parameter(json_dict=False)] = None
    """For threads that set none: a preset, such as apache-release, or a JSON object."""
    voters: str | None = None
    """For threads that set none: the authors whose voices bind, separated by commas, or everyone."""
    closes_at: str | None = None
    """For threads that set none: when the vote ends, such as 2026-03-04T10:00:00Z."""
    duration: str | None = None
    """In place of --closes-at: how long after its opening mail or post each vote ends, such as 72h or 7d."""
    subject: str | None = None
    """A regular expression for the subjects of mail that get --rule. Default: votes and patches."""

    def defaults(self, files: EventFiles) -> DefaultTerms:
        """Raises SetupError."""
        if self.duration is not None and self.closes_at is not None:
            raise SetupError("--duration and --closes-at both say when a vote ends: give one")
        given = {"rule": self.rule, "voters": self.voters, "closes_at": self.closes_at}
        terms = {
            name: parse_term(name, text, f"--{name.replace('_', '-')}")
            for name, text in given.items()
            if text is not None
        }
        try:
            subjects = re.compile(CALLS_AND_PATCHES if self.subject is None else self.subject, re.IGNORECASE)
        except re.error as error:
            raise SetupError(f"--subject: not a regular expression: {error}") from None
        duration = None if self.duration is None else _duration(self.duration)
        return DefaultTerms(terms, files.openings, subjects, duration)


def _duration(text: str) -> timedelta:
    if not (parts := re.fullmatch(r"([1-9]\d{0,4}) ?([mhdw])", text.strip())):
        raise SetupError("--duration: must be a whole number and m, h, d or w, such as 72h")
    return timedelta(**{_UNITS[parts[2]]: int(parts[1])})
