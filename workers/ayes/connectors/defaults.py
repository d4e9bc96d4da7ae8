"""The terms that a command's flags give to the threads of its input."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from ayes.client.check import Event
from ayes.connectors.files.records import Opening
from ayes.connectors.terms import default_update
from ayes_schemas import ThreadClosed, ThreadUpdated
from ayes_schemas.comments import Comment
from ayes_schemas.refusals import CommentRefused

CALLS_AND_PATCHES = (
    r"^(?!.*\[discuss)"
    r"(?:.*\[[^\]]*\b(?:vote\b|voting\b|patch|lazy\b)|(?:\[[^\]]*\] ?)*(?:vote ?:|call for (?:a )?votes?\b))"
)

_NOT_A_VOTE = "--rule skipped {}, whose subject is no call for a vote and no patch. --subject chooses others."
_NO_OPENING = "No deadline was set for {}, whose opening is not in the input. Add the file that has it."
_RUNS_ON = "No deadline was set for {}, whose vote runs past the archive's last month. Add the next one."


class DefaultTerms:
    """They lose to any terms that a thread sets, but beat those of an earlier run."""

    def __init__(
        self,
        terms: dict[str, Any],
        openings: Mapping[str, Opening],
        subjects: re.Pattern[str],
        duration: timedelta | None,
    ) -> None:
        """`openings` fills as the input is read. Of mail, only `subjects` get a rule."""
        self._terms, self._openings, self._subjects, self._duration = terms, openings, subjects, duration
        self._time = datetime.now(UTC)
        self._served: dict[str, Opening | None] = {}
        self._skipped: dict[str, str] = {}  # why, by thread

    def before(self, event: Event) -> list[ThreadUpdated]:
        """Gives the update to send before a thread's first event, and again if its opening comes later."""
        if not (self._terms or self._duration):
            return []
        if not isinstance(event, Comment | CommentRefused | ThreadUpdated | ThreadClosed):
            return []
        thread, opening = event.thread_id, self._openings.get(event.thread_id)
        if thread in self._served and self._served[thread] is opening:
            return []
        if thread not in self._served and not self._is_vote(opening) and not getattr(event, "rule", None):
            self._skipped[thread] = _NOT_A_VOTE
            return []
        self._served[thread] = opening
        self._skipped.pop(thread, None)
        terms = self._terms_for(thread, opening)
        terms = {name: value for name, value in terms.items() if getattr(event, name, None) is None}
        return [ThreadUpdated(**default_update(thread, self._time, **terms))] if terms else []

    def notes(self) -> Iterator[str]:
        """Says how many threads went without a term, and why."""
        for note, count in Counter(self._skipped.values()).items():
            yield note.format(f"{count:,} thread{'' if count == 1 else 's'}")

    def _is_vote(self, opening: Opening | None) -> bool:
        if "rule" not in self._terms or opening is None or opening.subject is None:
            return True
        return bool(self._subjects.search(opening.subject))

    def _terms_for(self, thread: str, opening: Opening | None) -> dict[str, Any]:
        """Gives the flags' terms, less any that would decide a vote on a part of its mails."""
        terms = dict(self._terms)
        if opening and opening.is_fragment:
            if "rule" in terms and terms["rule"].early:
                terms["rule"] = terms["rule"].model_copy(update={"early": False})
            if terms.pop("closes_at", None) or self._duration:
                self._skipped[thread] = _NO_OPENING
        elif self._duration and not (opening and opening.time):
            self._skipped[thread] = _NO_OPENING
        elif self._duration and opening and opening.time:
            closes_at = min(opening.time, self._time) + self._duration  # A Date may be any time at all.
            end = opening.last_mail_at
            if end and (end.year, end.month) < (closes_at.year, closes_at.month):
                self._skipped[thread] = _RUNS_ON
            else:
                terms["closes_at"] = closes_at
        return terms
