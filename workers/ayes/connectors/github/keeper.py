"""Brings one thread's vote up to date with GitHub: its start, its voices, its commands and its end."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

import orjson
from pydantic import TypeAdapter

from ayes.client.transport import publish
from ayes.connectors.chair import (
    Chair,
    OutOfOrder,
    View,
    guard_stamp,
    is_default,
    is_guarded,
    is_open,
    is_waiting,
    time_of,
)
from ayes.connectors.github import commands
from ayes.connectors.github.api import GitHubApi, Missing
from ayes.connectors.github.events import CHECKED, Fields, Item
from ayes.connectors.github.members import UnknownTeam, team_members, writers_of
from ayes.connectors.github.reading import Thread, read_reactions
from ayes.connectors.notify.receiver import DeliveryRefused
from ayes.connectors.policies import Policies, Policy
from ayes.connectors.terms import opening_update
from ayes_schemas.refusals import CommentRefused
from ayes_schemas.vote_rules import threshold_of

logger = logging.getLogger("ayes.notify")

_ITEM = TypeAdapter(Item)


def _is_edited_after(closes_at: datetime, event: Fields) -> bool:
    is_edit = event.get("type") == "comment.edited" and "updated_at" in event
    return is_edit and event["created_at"] <= closes_at < event["updated_at"] - CHECKED


def _in_doubt(edit: Fields) -> Fields:
    """Makes the author of a late edit unclear, since GitHub does not say what they had written in time."""
    known = {name: edit[name] for name in CommentRefused.model_fields.keys() & edit.keys()}
    return known | {"type": "comment.refused", "edited": True, "updated_at": edit["updated_at"] + CHECKED}


@dataclass
class Memory:
    """Spares a thread's next visit some work. Nothing is lost without it."""

    number: int = 0  # of the vote to which the events were sent
    sent: set[int] = field(default_factory=set)  # the hash of each
    last_command: int = 0  # in case GitHub does not list its answer yet, or refused it
    was_started: bool = False  # If it has no vote even so, someone has cleared its rule.
    tried_early: object = None


@dataclass
class Keeper:
    """Makes one visit to a thread. Every step can be done again, so a visit may fail anywhere."""

    github: GitHubApi
    policies: Policies
    chair: Chair
    thread: Thread
    memory: Memory
    settling: timedelta  # how long after a deadline GitHub is taken to list all that came before it

    async def keep(self) -> View | None:
        """Returns the vote as it then stands."""
        policy = self.policies.find(self.thread.id, self.thread.proposal.title)
        view = await self.chair.view()
        if policy and policy.starts == "opened" and (view is None or is_default(view)):
            view = await self._start(policy) or view
        own_login = await self.github.login()
        told: set[str] = set()
        for command in commands.pending(self.thread, own_login, view):
            if command.comment.id > self.memory.last_command:
                await self._catch_up(command.at)
                await self._obey(command, policy, own_login, told)
                self.memory.last_command = command.comment.id
        return await self._catch_up(None)

    async def _start(self, policy: Policy) -> View | None:
        """Starts a vote that a webhook should have started, unless its time has already run out."""
        proposal = self.thread.proposal
        opened_at = (policy.title and self.thread.changes.get("renamed")) or proposal.created_at
        if not opened_at or proposal.closed_at or self.memory.was_started:
            return None
        if policy.duration and opened_at + policy.duration < self.thread.read_at:
            return None
        terms = self.policies.terms_of(policy, await team_members(self.github, policy.teams))
        await publish(
            self.chair.sender, opening_update(self.thread.id, opened_at, terms, policy, guarded=True)
        )
        self.memory.was_started = True
        return await self.chair.until(lambda view: not is_default(view))

    async def _obey(
        self, command: commands.Command, policy: Policy | None, own_login: str, told: set[str]
    ) -> None:
        login = command.comment.login
        try:
            if policy and await commands.is_chair(self.github, self.policies, policy, login):
                by = self.policies.account(login)
                chair = replace(self.chair, at=command.at, by=by, reason=command.reason)
                text = await commands.carry_out(
                    command, chair, self.thread, self.github, self.policies, policy
                )
            elif login in told or commands.was_answered(self.thread, own_login, login):
                return  # Or a stranger could use up the hour's writes.
            else:
                text = "Only a chair can do that." if policy else "No policy in ayes.toml covers this thread."
        except (OutOfOrder, UnknownTeam) as refusal:
            text = str(refusal)
        told.add(login)
        try:
            await self.github.write(
                "POST", f"{self.thread.place.issue}/comments", _ITEM, body=command.answer(text)
            )
        except DeliveryRefused as refusal:  # A locked thread still has its vote.
            logger.warning("The answer to a command in %r was refused: %s.", self.thread.id, refusal)

    async def _catch_up(self, until: datetime | None) -> View | None:
        """Gives an open vote all its voices, and lets it be decided if it had ended by that time."""
        if not ((view := await self.chair.view()) and is_open(view)):
            return view
        closes_at = time_of(view["vote"]["closes_at"])
        if not view["hold"] and not (closes_at and closes_at <= datetime.now(UTC)):
            view = await self._hold(True)
        if (number := view["vote"]["number"]) != self.memory.number:
            self.memory.number, self.memory.sent = number, set()
        view = await self._take_in(view)
        if not (is_open(view) and is_guarded(view)):
            return view
        closes_at = time_of(view["vote"]["closes_at"])
        is_due = closes_at and closes_at + timedelta(seconds=1) <= (
            until or self.thread.read_at - self.settling
        )
        if is_due or (until is None and self._passes_early(view)):
            self.memory.sent.clear()  # A decision must not rest on what is only remembered as sent.
            view = await self._take_in(view)
            if is_open(view) and is_guarded(view) and (is_due or view["vote"]["passing"]):
                view = await self._release(view, is_due=bool(is_due))
        return view

    async def _release(self, view: View, *, is_due: bool) -> View:
        before = view["vote"]
        pushed_at, closes_at = time_of(view["draft_since"]), time_of(before["closes_at"])
        if (
            pushed_at and closes_at and pushed_at > closes_at
        ):  # Or silence would pass a commit that nobody saw.
            chair = replace(self.chair, reason="The proposal changed after the deadline.")
            return await chair.close(cancelled=True)
        await self._hold(False)
        if is_due:
            return await self.chair.until(
                lambda now: (
                    not is_open(now)
                    or is_waiting(now)
                    or now["hold"]
                    or now["vote"]["closes_at"] != before["closes_at"]
                )
            )
        self.memory.tried_early = before
        view = await self.chair.until(lambda now: now["vote"] != before or now["hold"])
        return await self._hold(True) if is_open(view) and not view["hold"] else view

    async def _take_in(self, view: View) -> View:
        """Publishes what the vote has not been sent, and returns it once it has counted that."""
        await read_reactions(self.github, self.thread)
        writers = await self._writers() if view["vote"]["everyone_binds"] else None
        events = [self.policies.renamed(event) for event in self.thread.events(writers)]
        if closes_at := time_of(view["vote"]["closes_at"]):
            events += [_in_doubt(event) for event in events if _is_edited_after(closes_at, event)]
        present = {event.get("comment_id") for event in events} | {
            post.comment_id for post in self.thread.posts
        }
        # Taking a voice back may uncover an earlier one of its author's, which may be gone too.
        while fresh := self._unsent([*events, *await self._deletions(view, present)]):
            await publish(self.chair.sender, fresh.values())
            self.memory.sent.update(fresh)
            if not (is_open(view) and is_guarded(view)):
                break
            view = await self._hold(True)  # Once the vote shows this, it has counted all that came before.
        return view

    def _unsent(self, events: Iterable[Fields]) -> dict[int, Fields]:
        hashed = ((hash(orjson.dumps(event)), event) for event in events)
        return {key: event for key, event in hashed if key not in self.memory.sent}

    async def _deletions(self, view: View, present: set[str | None]) -> list[Fields]:
        shown = [*view["voices"], *view["uncounted"], *await self.chair.latest_comments()]
        return [
            {"type": "comment.deleted", "thread_id": self.thread.id, "comment_id": comment_id}
            for comment_id in sorted({entry["comment_id"] for entry in shown} - present)
            if await self._is_gone(comment_id)
        ]

    async def _is_gone(self, comment_id: str) -> bool:
        """Tells whether a post that GitHub did not list is deleted. A delivery may be ahead of the list."""
        kind, _, number = comment_id.partition("-")
        if kind == "issuecomment" and number.isdecimal():
            with suppress(Missing):
                await self.github.get(self.thread.place.comment(number), _ITEM)
                return False
            return True
        return kind == "reaction" and number.isdecimal()

    async def _writers(self) -> set[str] | None:
        try:
            return await writers_of(self.github, self.thread.place.repository)
        except DeliveryRefused as refusal:
            logger.warning(
                "GitHub does not say who may write to %s (%s), so that is guessed. Let the token write.",
                self.thread.place.repository,
                refusal,
            )
            return None

    async def _hold(self, hold: bool) -> View:
        return await self.chair.set_terms({"hold": hold}, guard_stamp(self.chair.at))

    def _passes_early(self, view: View) -> bool:
        """Tells whether the vote would be decided now if it were not on hold. Every voice here weighs 1."""
        vote, rule, binding = view["vote"], view["rule"], view["vote"]["binding"]
        if not (rule["early"] and vote["passing"] and binding["support"]):
            return False
        if self.thread.proposal.draft or vote == self.memory.tried_early:
            return False
        voices = (
            binding["support"]
            + binding["oppose"]
            + binding["block"]
            + vote["unclear"]
            + (vote["awaited"] or 0)
        )
        share, strict = threshold_of(rule["share"])
        needed = 0 if rule["of"] == "voters" else share * voices
        return bool(binding["support"] > needed or (binding["support"] == needed and not strict))
