"""Makes the thread.updated events that Ayes adds to its input: default terms, a platform's closing, holds."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from heapq import heappop, heappush
from typing import Any

from pydantic import ValidationError

from ayes.client.check import Event
from ayes.connectors.chair import guard_stamp
from ayes.connectors.files.records import ThreadStart
from ayes.connectors.policies import Policies, Policy, is_team
from ayes.connectors.tables import cells
from ayes.errors import SetupError
from ayes_schemas import ThreadClosed, ThreadUpdated
from ayes_schemas.comments import Comment
from ayes_schemas.decoding import explain
from ayes_schemas.refusals import CommentRefused
from ayes_schemas.vote_rules import RuleParts

_AN_AGE = timedelta(days=365_000)
_EPOCH = datetime.fromtimestamp(0, UTC)
_HOLD_MARGIN = timedelta(minutes=1)
REOPENING_GRACE = timedelta(minutes=10)

CALLS_AND_PATCHES = (
    r"^(?!.*\[discuss)"
    r"(?:.*\[[^\]]*\b(?:vote\b|voting\b|patch|lazy\b)|(?:\[[^\]]*\] ?)*(?:vote ?:|call for (?:a )?votes?\b))"
)

_NOT_A_VOTE = "--rule skipped {}, whose subject is no call for a vote and no patch. --subject chooses others."
_NEEDS_COMMAND = "No vote was started in {}, whose policy waits for a command. Give a --rule to count one."
_HAS_TEAM = "No vote was started in {}, whose voters include a team on GitHub. Name them with --voters."
_NO_OPENING = "No deadline was set for {}, whose opening is not in the input. Add the file that has it."
_NOT_OVER = "No deadline was set for {}, whose vote is still running. Publish again once it has ended."
_RUNS_ON = "No deadline was set for {}, whose vote runs past the archive's last month. Add the next one."


def parse_term(name: str, text: str, setting: str) -> Any:
    """Parses a field of thread.updated from the text of a flag or a variable. Raises SetupError."""
    text = text.strip()
    try:
        value = cells.voters(text) if name == "voters" else json.loads(text) if text[:1] == "{" else text
        update = ThreadUpdated.model_validate({"thread_id": setting, "version": 0, name: value})
    except ValidationError as error:
        raise SetupError(setting + explain(error).removeprefix(name)) from None
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{setting}: not JSON: {error}") from None
    if not value and text[:1] not in ("{", "["):
        raise SetupError(f"{setting}: is empty")
    return getattr(update, name)


class DefaultRule:
    """Gives a webhook's default rule to every thread.

    It is never `early`, since the thread's own rule may be on its way. The rule of a later run replaces that
    of an earlier one.
    """

    def __init__(self, rule: RuleParts) -> None:
        rule = rule.model_copy(update={"early": False}) if rule.early else rule
        self._rule, self._time = rule.model_dump(mode="json", exclude_unset=True), datetime.now(UTC)

    def update(self, thread: str) -> dict[str, Any]:
        return default_update(thread, self._time, rule=self._rule)


def opening_update(
    thread: str, time: datetime, terms: dict[str, Any], policy: Policy, *, guarded: bool
) -> dict[str, Any]:
    """Returns the update by which a policy starts a vote when its thread is opened.

    It depends on nothing that changes, so a repeat is the same update.
    """
    update = {"type": "thread.updated", "thread_id": thread, "updated_at": guard_stamp(time), "routine": True}
    update |= terms | ({"closes_at": time + policy.duration} if policy.duration else {})
    return update | ({"hold": True} if guarded and (policy.duration or policy.rule.early) else {})


def closing(thread: str, time: datetime, *, withdrawn: bool = False) -> dict[str, Any]:
    """Returns the update for a platform's closing of a thread, which sets a deadline.

    Unlike thread.closed, it needs no rule and can be undone.
    """
    return default_update(thread, time, closes_at=time + REOPENING_GRACE, withdrawn=withdrawn)


def reopening(thread: str, time: datetime) -> dict[str, Any]:
    """Returns the update that undoes a closing, even one with the same time.

    A vote that is already decided stays so.
    """
    return default_update(thread, time + timedelta(microseconds=1), closes_at="", withdrawn=False)


def final_closing(thread: str, time: datetime, *, withdrawn: bool) -> dict[str, Any]:
    """Returns the update that ends a vote at once, for a merge or a deletion.

    It wins over any other change of the same second.
    """
    return default_update(
        thread, time + timedelta(seconds=1, microseconds=2), closes_at=time, withdrawn=withdrawn
    )


def default_update(thread: str, time: datetime, **terms: Any) -> dict[str, Any]:
    """Returns an update that loses to any of the thread's own.

    It is dated a thousand years before `time`, so that of two defaults the later one still wins.
    """
    stamp = max(time, _EPOCH) - _AN_AGE
    return {"type": "thread.updated", "thread_id": thread, "updated_at": stamp, "routine": True, **terms}


class Holds:
    """Puts votes on hold, so that none is decided while its comments are still being sent."""

    def __init__(self) -> None:
        self.since: dict[str, datetime] = {}  # by thread
        self._due: list[tuple[datetime, str]] = []  # a heap of the times at which votes could be decided
        self._own: dict[str, bool] = {}  # the holds that the input itself sets

    def before(self, events: Iterable[Event], *, is_finite: bool) -> Iterator[ThreadUpdated]:
        """Yields the holds to send before these events.

        If the input may never end, a vote that is still running is not held.
        """
        for event in events:
            if not isinstance(event, ThreadUpdated):
                continue
            now = datetime.now(UTC)
            if event.hold is not None:
                self._own[event.thread_id] = event.hold
            elif is_finite and event.rule and event.rule.early:
                heappush(self._due, (now, event.thread_id))
            elif event.closes_at and (is_finite or event.closes_at <= now):
                heappush(self._due, (event.closes_at, event.thread_id))
        while self._due and self._due[0][0] <= (now := datetime.now(UTC)) + _HOLD_MARGIN:
            if (thread := heappop(self._due)[1]) not in self.since and not self._own.get(thread):
                self.since[thread] = now
                yield ThreadUpdated(thread_id=thread, updated_at=now, hold=True)

    def lifts(self) -> Iterator[ThreadUpdated]:
        """Yields the updates that lift these holds, except where the input has set a hold of its own."""
        for thread, since in self.since.items():
            later = max(datetime.now(UTC), since + timedelta(milliseconds=1))  # The clock may be coarse.
            if not self._own.get(thread):
                yield ThreadUpdated(thread_id=thread, updated_at=later, hold=False)


class DefaultTerms:
    """Gives each thread of a command's input the terms of its policy, and over those the command's flags.

    They lose to terms that a thread sets itself, but replace those of an earlier run.
    """

    def __init__(
        self,
        terms: dict[str, Any],
        policies: Policies,
        openings: Mapping[str, ThreadStart],
        subjects: re.Pattern[str],
        duration: timedelta | None,
        is_final: bool,  # whether a decision is for good, and not a replay's forecast
    ) -> None:
        """`openings` fills as the input is read.

        A thread of mail that has no policy gets the rule only if `subjects` matches it.
        """
        if teams := [*filter(is_team, terms.get("voters", ()))]:
            raise SetupError(f"--voters: a file does not show who is in {teams[0]}. Name its members.")
        self._terms, self._openings, self._subjects, self._duration = terms, openings, subjects, duration
        self._time, self._is_final = datetime.now(UTC), is_final
        self._policies = policies
        self.under_policy: set[str] = set()  # the threads that a policy has given a vote
        self._served: dict[str, ThreadStart | None] = {}
        self._skipped: dict[str, str] = {}  # why, by thread

    def before(self, event: Event) -> list[ThreadUpdated]:
        """Returns the update to send before this event.

        There is one for a thread's first event, and another if the thread's start is found later.
        """
        if not (self._terms or self._duration or self._policies.votes):
            return []
        if not isinstance(event, Comment | CommentRefused | ThreadUpdated | ThreadClosed):
            return []
        thread, opening = event.thread_id, self._openings.get(event.thread_id)
        title = opening.title if opening else getattr(event, "title", None)
        if thread in self._served and self._served[thread] is opening:
            return []
        policy = self._policy_for(thread, title)
        if not (policy or self._terms or self._duration) or self._skipped.get(thread) == _HAS_TEAM:
            return []  # A title that has a policy may be yet to come.
        if not (policy or thread in self._served or self._is_vote(opening) or getattr(event, "rule", None)):
            self._skipped[thread] = _NOT_A_VOTE
            return []
        self._served[thread] = opening
        self._skipped.pop(thread, None)
        terms = self._terms_for(thread, opening, policy)
        terms = {name: value for name, value in terms.items() if getattr(event, name, None) is None}
        return [ThreadUpdated(**default_update(thread, self._time, **terms))] if terms else []

    def notes(self) -> Iterator[str]:
        """Says how many threads went without a term, and why."""
        if self._policies.votes and self._openings and not (self._served or self._skipped):
            yield "No policy in ayes.toml covers any of these threads. `ayes doctor --title` tries one."
        for note, count in Counter(self._skipped.values()).items():
            yield note.format(f"{count:,} thread{'' if count == 1 else 's'}")

    def _is_vote(self, opening: ThreadStart | None) -> bool:
        if "rule" not in self._terms or opening is None or opening.subject is None:
            return True
        return bool(self._subjects.search(opening.subject))

    def _policy_for(self, thread: str, title: str | None) -> Policy | None:
        """Returns the thread's policy, if files are enough to apply it."""
        if not (policy := self._policies.find(thread, title)):
            return None
        if policy.starts == "command" and "rule" not in self._terms:
            self._skipped[thread] = _NEEDS_COMMAND
        elif policy.teams and "voters" not in self._terms:
            self._skipped[thread] = _HAS_TEAM
        else:
            self.under_policy.add(thread)
            return policy
        return None

    def _terms_for(self, thread: str, opening: ThreadStart | None, policy: Policy | None) -> dict[str, Any]:
        """Returns a thread's terms, without any that would decide its vote on only some of its mails."""
        terms, duration = dict(self._terms), self._duration
        if policy:
            terms = {"rule": policy.rule} | ({"voters": policy.voters} if policy.voters else {}) | terms
        if policy and not (duration or "closes_at" in terms):
            # Those who were promised longer than the policy gives may have waited.
            duration = max(filter(None, (policy.duration, opening and opening.announced)), default=None)
        if "voters" in terms:
            terms["voters"] = self._policies.voters(terms["voters"], {})
        if opening and opening.is_fragment:
            if "rule" in terms and terms["rule"].early:
                terms["rule"] = terms["rule"].model_copy(update={"early": False})
            if terms.pop("closes_at", None) or duration:
                self._skipped[thread] = _NO_OPENING
        elif duration and not (opening and opening.time):
            self._skipped[thread] = _NO_OPENING
        elif duration and opening and opening.time:
            closes_at = min(opening.time, self._time) + duration  # A Date may be any time at all.
            end = opening.last_mail_at
            if end and (end.year, end.month) < (closes_at.year, closes_at.month):
                self._skipped[thread] = _RUNS_ON
            else:
                terms["closes_at"] = closes_at
        is_mail = opening is not None and opening.subject is not None
        if self._is_final and is_mail and terms.get("closes_at", self._time) > self._time:
            del terms["closes_at"]  # It would decide the vote without the mail that is yet to be written.
            self._skipped[thread] = _NOT_OVER
        return terms
