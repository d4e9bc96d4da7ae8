"""The updates that Ayes adds to its input: a default rule, a platform's closing, and holds."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from heapq import heappop, heappush
from typing import Any

from pydantic import ValidationError

from ayes.client.check import Event
from ayes.connectors.tables import cells
from ayes.errors import SetupError
from ayes_schemas import ThreadUpdated
from ayes_schemas.decoding import explain
from ayes_schemas.vote_rules import RuleParts

_AN_AGE = timedelta(days=365_000)
_EPOCH = datetime.fromtimestamp(0, UTC)
_HOLD_MARGIN = timedelta(minutes=1)
REOPENING_GRACE = timedelta(minutes=10)


def parse_term(name: str, text: str, setting: str) -> Any:
    """A field of thread.updated, from the text of a flag or a variable. Raises SetupError."""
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
    """The rule that a webhook gives to every thread. It beats that of an earlier run."""

    def __init__(self, rule: RuleParts) -> None:
        self._rule, self._time = rule.model_dump(mode="json", exclude_unset=True), datetime.now(UTC)

    def update(self, thread: str) -> dict[str, Any]:
        return default_update(thread, self._time, rule=self._rule)


def closing(thread: str, time: datetime, *, withdrawn: bool = False) -> dict[str, Any]:
    """Gives a platform's closing as a deadline. Unlike thread.closed, it needs no rule and can be undone."""
    return default_update(thread, time, closes_at=time + REOPENING_GRACE, withdrawn=withdrawn)


def reopening(thread: str, time: datetime) -> dict[str, Any]:
    """Undoes a closing, even one of the same time, since only a decision cannot be undone."""
    return default_update(thread, time + timedelta(microseconds=1), closes_at="", withdrawn=False)


def final_closing(thread: str, time: datetime, *, withdrawn: bool) -> dict[str, Any]:
    """Ends the vote at once, for a merge or a deletion. It beats any other change of the same second."""
    return default_update(
        thread, time + timedelta(seconds=1, microseconds=2), closes_at=time, withdrawn=withdrawn
    )


def default_update(thread: str, time: datetime, **terms: Any) -> dict[str, Any]:
    """Dates an update before 1970, so that it loses to the thread's own and keeps its rank among defaults."""
    stamp = max(time, _EPOCH) - _AN_AGE
    return {"type": "thread.updated", "thread_id": thread, "updated_at": stamp, **terms}


class Holds:
    """Keeps a vote from being decided while its comments are still being sent."""

    def __init__(self) -> None:
        self.since: dict[str, datetime] = {}  # by thread
        self._due: list[tuple[datetime, str]] = []  # a heap of the times at which votes could be decided
        self._own: dict[str, bool] = {}  # the holds that the input itself sets

    def before(self, events: Iterable[Event], *, is_finite: bool) -> Iterator[ThreadUpdated]:
        """Gives the holds to send before these events. Input that may never end holds no running vote."""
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
        for thread, since in self.since.items():
            later = max(datetime.now(UTC), since + timedelta(milliseconds=1))  # The clock may be coarse.
            if not self._own.get(thread):
                yield ThreadUpdated(thread_id=thread, updated_at=later, hold=False)
