"""The flags that give terms to the threads of a command's input."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from ayes.cli.files import EventFiles
from ayes.ingest.terms import DefaultTerms, parse_term, threads_with_a_rule


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TermFlags:
    """Terms for every thread that does not set them itself."""

    rule: Annotated[str | None, Parameter(json_dict=False)] = None
    """For threads that set none: a preset, such as apache-release, or a JSON object."""
    voters: str | None = None
    """For threads that set none: the authors whose voices bind, separated by commas."""
    closes_at: str | None = None
    """For threads that set none: when the vote ends, such as 2026-03-04T10:00:00Z."""

    def defaults(self, files: EventFiles) -> DefaultTerms:
        """Raises SetupError."""
        given = {"rule": self.rule, "voters": self.voters, "closes_at": self.closes_at}
        terms = {
            name: parse_term(name, text, f"--{name.replace('_', '-')}")
            for name, text in given.items()
            if text is not None
        }
        # Such a rule could decide a vote before the thread's own is read.
        is_early = "rule" in terms and terms["rule"].early
        ruled = threads_with_a_rule(files.preview()) if is_early and files.are_regular else ()
        return DefaultTerms(terms, ruled)
