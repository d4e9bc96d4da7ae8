"""Opens, extends, closes and rules on a vote, for `ayes vote` and for the commands on GitHub.

A vote on GitHub is *guarded*: it is on hold until GitHub has been read to its end, since a webhook may have
been lost. The hold's stamp tells a guard from an import's or a repair's hold, which is not ours to lift.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from ayes.client.errors import Unavailable
from ayes.client.http import HttpTransport
from ayes.client.transport import Transport, publish
from ayes.errors import AyesError

Fields = dict[str, Any]
View = dict[str, Any]  # a VoteView

POLL_SECONDS = 0.1
QUIET_SECONDS = 5
_GUARD_MICROSECOND = 999_999
_NO_STAMP = 0, datetime.fromtimestamp(0, UTC)


class OutOfOrder(AyesError):
    """The vote is in no state for what the chair asked. The message quotes nothing that a user wrote."""


def guard_stamp(moment: datetime) -> datetime:
    """Gives the updated_at that marks an update's hold as a guard."""
    return moment.replace(microsecond=_GUARD_MICROSECOND)


def stamp_of(view: View | None, field: str) -> tuple[int, datetime]:
    """Gives the version and the time of the update that has set one of the terms."""
    if not (stamp := view and view["stamps"].get(field)):
        return _NO_STAMP
    return stamp["version"], time_of(stamp["updated_at"]) or _NO_STAMP[1]


def time_of(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def is_open(view: View) -> bool:
    return view["vote"]["result"] is None


def is_guarded(view: View) -> bool:
    return bool(view["hold"]) and stamp_of(view, "hold")[1].microsecond == _GUARD_MICROSECOND


def without_guard(view: View) -> View:
    """Gives a vote as people should see it. To them, a guarded vote's deadline is not on hold."""
    return view | {"hold": view["hold"] and not is_guarded(view)}


def is_default(view: View) -> bool:
    """Tells whether a vote is open only because a default gave the thread a rule."""
    return is_open(view) and stamp_of(view, "rule") < _NO_STAMP


def is_waiting(view: View) -> bool:
    unmet = view["vote"]["unmet"]
    return ("unclear" in unmet or "voters" in unmet) and "withdrawn" not in unmet


@dataclass(frozen=True)
class Chair:
    """Acts on one thread's vote, in someone's name. Each act may be repeated with the same `at`."""

    worker: HttpTransport
    sender: Transport
    thread_id: str
    at: datetime
    by: str | None = None  # None for a connector's own acts
    reason: str | None = None
    timeout: float = 30

    async def view(self) -> View | None:
        view: View | None = await self.worker.read("vote", self.thread_id)
        return view

    async def open(self, terms: Fields, opens_at: datetime, *, guarded: bool) -> View:
        """Starts the thread's first vote, or its next."""
        if view := await self.view():
            before = time_of(view["vote"]["opens_at"])
            if before == opens_at and is_open(view):
                return view
            if is_open(view) and not is_default(view):
                raise OutOfOrder("A vote is already open. Extend, close or cancel it.")
            if before and before >= opens_at:
                raise OutOfOrder("The next vote must open later than the last one did.")
            if view["vote"]["closes_at"]:
                terms = {"closes_at": ""} | terms
        elif "rule" not in terms:
            raise OutOfOrder("No policy in ayes.toml covers this thread, so give a --rule.")
        terms = terms | {"opens_at": opens_at}
        if guarded:
            return await self.set_terms(terms | {"hold": True}, guard_stamp(self.at))
        return await self.set_terms(terms, self.at)

    async def extend(self, until: datetime | timedelta) -> View:
        """Moves the deadline to a later time, or by a length of time."""
        view = await self._open_view()
        if stamp_of(view, "closes_at")[1].microsecond == self.at.microsecond != 0:
            return view  # This very act has moved it.
        closes_at = time_of(view["vote"]["closes_at"])
        if closes_at and closes_at < self.at.replace(microsecond=0):
            raise OutOfOrder("The deadline has passed. Close the vote, and start another.")
        later = (
            until if isinstance(until, datetime) else (closes_at or self.at.replace(microsecond=0)) + until
        )
        if later <= (closes_at or self.at):
            raise OutOfOrder("That is no later than the present deadline, or is in the past.")
        return await self.set_terms({"closes_at": later}, self.at)

    async def end_now(self) -> View:
        """Moves the deadline up to this moment, so that nothing written later counts."""
        view = await self._open_view()
        closes_at = time_of(view["vote"]["closes_at"])
        return (
            view
            if closes_at and closes_at <= self.at
            else await self.set_terms({"closes_at": self.at}, self.at)
        )

    async def close(self, *, cancelled: bool = False) -> View:
        """Decides the vote as it stands, or cancels it."""
        number = (await self._open_view())["vote"]["number"]
        await self._send("thread.closed", number=number, cancelled=cancelled)
        return await self.until(lambda view: not is_open(view) or view["vote"]["number"] != number)

    async def rule(self, comment_id: str, stance: str) -> None:
        await self._send("comment.ruled", comment_id=comment_id, stance=stance, updated_at=self.at)

    async def latest_comments(self) -> list[Fields]:
        """Gives the comments that the thread shows: first the uncounted ones, and then the voices."""
        uncounted = await self.worker.get_list("v1/threads/-/uncounted", id=self.thread_id)
        return [*uncounted["items"], *(await self.worker.read("voices", self.thread_id) or ())]

    async def counted(self, revision: int) -> View | None:
        """Gives the vote once the thread is past a revision. An event may change nothing, so it gives up."""
        end = time.monotonic() + min(self.timeout, QUIET_SECONDS)
        while (await self.worker.read("score", self.thread_id))["revision"] <= revision:
            if time.monotonic() > end:
                break
            await asyncio.sleep(POLL_SECONDS)
        return await self.view()

    async def set_terms(self, terms: Fields, updated_at: datetime) -> View:
        """Sends an update that beats the terms in force, and returns once the vote has taken it.

        It keeps their version, which may belong to a platform, and the microsecond of `updated_at`.
        """
        view = await self.view()
        while True:  # A thread with no vote shows no stamps, so the first try may lose.
            version, latest = max(stamp_of(view, field) for field in terms)
            if latest >= updated_at:
                updated_at += timedelta(seconds=(latest - updated_at) // timedelta(seconds=1) + 1)
            routine = {} if self.by else {"routine": True}
            await self._send("thread.updated", version=version, updated_at=updated_at, **terms, **routine)
            view = await self._taken(terms, (version, updated_at))
            if not is_open(view) or all(stamp_of(view, field) == (version, updated_at) for field in terms):
                return view

    async def until(self, condition: Callable[[View], object]) -> View:
        """Waits for the vote to meet a condition. Raises Unavailable."""
        end = time.monotonic() + self.timeout
        while not ((view := await self.view()) and condition(view)):
            if time.monotonic() > end:
                raise Unavailable(
                    f"Kafka has the change, but the vote did not show it within {self.timeout:g} s. "
                    "See `ayes status` and `ayes dead-letters`."
                )
            await asyncio.sleep(POLL_SECONDS)
        return view

    async def _taken(self, terms: Fields, stamp: tuple[int, datetime]) -> View:
        def is_settled(view: View) -> bool:
            is_too_late = not is_open(view) and "opens_at" not in terms
            return is_too_late or all(stamp_of(view, field) >= stamp for field in terms)

        return await self.until(is_settled)

    async def _open_view(self) -> View:
        if not (view := await self.view()):
            raise OutOfOrder("This thread has no vote.")
        if not is_open(view):
            raise OutOfOrder(f"The vote is over, and its result is: {view['vote']['result']}.")
        return view

    async def _send(self, kind: str, **fields: Any) -> None:
        given = {name: value for name, value in (("by", self.by), ("reason", self.reason)) if value}
        await publish(self.sender, {"type": kind, "thread_id": self.thread_id, **fields, **given})
