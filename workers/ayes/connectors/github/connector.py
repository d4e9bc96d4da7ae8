"""Runs the votes of a target's repositories. It is the part of the notifier that has GitHub's token.

All its work is a visit: read a thread from GitHub, tell the vote what it lacks, and show the vote on GitHub.
A thread is visited when its score changes, in every round, and after its deadline. So a delivery only makes
Ayes quicker, and one that is lost costs nothing but time.

    reading.py          reads a thread, and gives its events
    keeper.py           brings the vote up to date, and lets its deadline act
    commands.py         carries out /ayes
    status_comment.py, commit_status.py    show the vote
"""

import asyncio
import logging
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import aiohttp

from ayes.client.http import HttpTransport
from ayes.client.outputs import SCORE, parse
from ayes.client.transport import Transport
from ayes.connectors.chair import Chair, View, guard_stamp, is_guarded, is_open, time_of, without_guard
from ayes.connectors.github.api import GitHubApi, GitHubTarget, Missing
from ayes.connectors.github.commit_status import show_status
from ayes.connectors.github.keeper import Keeper, Memory
from ayes.connectors.github.reading import Place, changed_since, read_thread
from ayes.connectors.github.status_comment import StatusComment, VoteRows
from ayes.connectors.notify.receiver import DeliveryFailed, DeliveryRefused, Notification
from ayes.connectors.policies import Policies
from ayes.errors import AyesError
from ayes.kafka.records import Record
from ayes_schemas import Topic

logger = logging.getLogger("ayes.notify")

THREADS_REMEMBERED = 10_000
VISITS_AT_ONCE = 4  # for scores, so that a burst of them leaves room for deadlines
LOOK_BACK = timedelta(days=7)  # at the start, for commands and threads that no delivery told of
OVERLAP = timedelta(minutes=1)
TICK_SECONDS = 0.25
QUIET_SECONDS = 8  # A worker that starts with the notifier takes a moment.
LONGEST_RETRY_SECONDS = 300


@dataclass
class _Known:
    """What is kept of a thread between visits."""

    comment: StatusComment
    memory: Memory = field(default_factory=Memory)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class GitHubConnector:
    """The Receiver for a target of the kind github."""

    def __init__(
        self,
        target: GitHubTarget,
        session: aiohttp.ClientSession,
        worker: HttpTransport,
        sender: Transport,
        policies: Policies,
        vote_rows: VoteRows,
    ) -> None:
        self.topics = {Topic.SCORES}
        self.merge_seconds: float | None = target.merge_seconds
        self._target, self._github = target, GitHubApi(target, session)
        self._worker, self._sender, self._policies, self._vote_rows = worker, sender, policies, vote_rows
        self._slots = asyncio.Semaphore(VISITS_AT_ONCE)
        self._known: dict[str, _Known] = {}
        # When to visit each thread that has a deadline, or whose last visit failed.
        self._due: dict[str, float] = {}
        self._pauses: dict[str, float] = {}  # before the next such visit, if this one does not settle it

    def notification(self, topic: Topic, record: Record) -> Notification | None:
        score = parse(SCORE, record)
        if not (score and record.value and self._place(score.thread_id)):
            return None
        return Notification(score.thread_id, score.type, score.thread_id, record.value)

    async def deliver(self, notification: Notification) -> None:
        async with self._slots:
            await self.visit(notification.subject, SCORE.validate_json(notification.value).revision)

    async def run(self) -> None:
        """Makes the rounds and keeps the deadlines, until it is cancelled."""
        if self._target.read_votes:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._make_rounds())
                tasks.create_task(self._keep_appointments())

    async def visit(self, thread_id: str, revision: int = 0) -> None:
        """Visits a thread, once the worker has stored this revision of it. Raises DeliveryFailed."""
        if not (place := self._place(thread_id)):
            raise DeliveryRefused("its repository is not one of this target's")
        known = (
            self._known.pop(thread_id) if thread_id in self._known else _Known(StatusComment(self._github))
        )
        self._known[thread_id] = known
        if len(self._known) > THREADS_REMEMBERED:
            del self._known[next(iter(self._known))]
        try:
            async with known.lock:
                score = await self._worker.read("score", thread_id)
                # A worker publishes a score just before it stores it.
                if revision and (score is None or score["revision"] < revision):
                    raise DeliveryFailed("the worker has yet to store this score")
                await self._visit(
                    thread_id, place, known, is_deleted=bool(score and score["status"] == "deleted")
                )
        except AyesError as error:
            raise DeliveryFailed(f"the vote could not be reached: {error}") from None

    async def _visit(self, thread_id: str, place: Place, known: _Known, *, is_deleted: bool) -> None:
        chair = Chair(self._worker, self._sender, thread_id, datetime.now(UTC))
        view = await chair.view()
        self._note_deadline(thread_id, view)
        try:
            thread = await read_thread(self._github, thread_id, place)
        except Missing:
            if view and is_open(view) and is_guarded(view) and "withdrawn" in view["vote"]["unmet"]:
                await chair.set_terms({"hold": False}, guard_stamp(chair.at))  # It can only be cancelled.
            elif view and is_open(view):
                raise
            return
        if self._target.read_votes and not is_deleted:
            settling = timedelta(seconds=self._target.merge_seconds)
            view = await Keeper(self._github, self._policies, chair, thread, known.memory, settling).keep()
            self._note_deadline(thread_id, view)
        else:
            view = await chair.view()
        try:
            if self._target.read_votes and (view or await known.comment.find(thread)):
                await show_status(self._github, thread, view)
        finally:  # A token may be allowed the one and not the other.
            await known.comment.show(thread, self._vote_rows(without_guard(view)) if view else None)

    def _place(self, thread_id: str) -> Place | None:
        place = Place.of(thread_id)
        repository = place and self._target.spelling_of(place.repository)
        return place._replace(repository=repository) if place and repository else None

    def _note_deadline(self, thread_id: str, view: View | None) -> None:
        closes_at = view and is_open(view) and is_guarded(view) and time_of(view["vote"]["closes_at"])
        if closes_at and self._target.read_votes:
            due = closes_at.timestamp() + 1 + self._target.merge_seconds
            self._due[thread_id] = due if due > time.time() else self._due.get(thread_id, due)
        else:
            self._due.pop(thread_id, None)

    async def _keep_appointments(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            for thread_id in [thread_id for thread_id, due in self._due.items() if due <= time.time()]:
                await self._try_visit(thread_id)

    async def _try_visit(self, thread_id: str) -> None:
        """Visits a thread, and makes another appointment if that fails or leaves its deadline overdue."""
        try:
            await self.visit(thread_id)
        except DeliveryFailed as failure:
            logger.warning("%r could not be brought up to date: %s.", thread_id, failure)
            if not isinstance(failure, DeliveryRefused):
                self._due[thread_id] = 0
        pause = self._pauses.pop(thread_id, TICK_SECONDS)
        if self._due.get(thread_id, float("inf")) <= time.time():
            self._due[thread_id] = time.time() + pause
            self._pauses[thread_id] = min(2 * pause, LONGEST_RETRY_SECONDS)

    async def _make_rounds(self) -> None:
        since = dict.fromkeys(self._target.repositories, datetime.now(UTC) - LOOK_BACK)
        pause = TICK_SECONDS
        while True:
            try:
                open_votes = (await self._worker.get_list("v1/threads", vote="open"))["items"]
            except AyesError as error:
                if pause >= min(QUIET_SECONDS, self._target.reread_seconds):
                    logger.warning("The open votes could not be listed: %s", error)
                await asyncio.sleep(pause := min(2 * pause, self._target.reread_seconds))
                continue
            await self._make_round([score for score in open_votes if self._place(score["thread_id"])], since)
            await asyncio.sleep(self._target.reread_seconds)
            pause = TICK_SECONDS

    async def _make_round(self, open_votes: list[View], since: dict[str, datetime]) -> None:
        """Visits each open vote, and each thread under a policy in which something has happened."""
        for score in open_votes:
            if closes_at := time_of(score["vote"]["closes_at"]):
                self._due.setdefault(score["thread_id"], closes_at.timestamp())
        threads = dict.fromkeys(score["thread_id"] for score in open_votes)
        for repository in since if self._policies.votes else ():
            await self._github.spare()
            try:
                started_at = datetime.now(UTC)
                changed = await changed_since(self._github, repository, since[repository] - OVERLAP)
            except DeliveryFailed as failure:
                logger.warning("The threads of %s could not be listed: %s.", repository, failure)
                continue
            since[repository] = started_at
            threads |= {
                item.thread: None for item in changed if self._policies.find(item.thread or "", item.title)
            }
        for thread_id in threads:
            await self._github.spare()
            await self._try_visit(thread_id)
