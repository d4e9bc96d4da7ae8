"""The flags that give terms to the threads of a command's input."""

import json
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter
from pydantic import ValidationError

from ayes.cli.files import EventFiles
from ayes.errors import SetupError
from ayes.ingest.formats import cells
from ayes.ingest.terms import DefaultTerms, threads_with_a_rule
from ayes_schemas import ThreadUpdated
from ayes_schemas.decoding import explain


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
        terms = {name: _term(name, text.strip()) for name, text in given.items() if text is not None}
        # Such a rule could decide a vote before the thread's own is read.
        is_early = "rule" in terms and terms["rule"].early
        ruled = threads_with_a_rule(files.preview()) if is_early and files.are_regular else ()
        return DefaultTerms(terms, ruled)


def _term(name: str, text: str) -> Any:
    flag = f"--{name.replace('_', '-')}"
    try:
        value = cells.names(text) if name == "voters" else json.loads(text) if text[:1] == "{" else text
        update = ThreadUpdated.model_validate({"thread_id": flag, "version": 0, name: value})
    except ValidationError as error:
        raise SetupError(flag + explain(error).removeprefix(name)) from None
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{flag}: not JSON: {error}") from None
    if not value and value != {}:
        raise SetupError(f"{flag}: is empty")
    return getattr(update, name)
