"""Follows what each thread of one partition proposes, and tells when its comments must be read anew.

It holds no comment. One that cannot be read yet stays in the log, and is fetched again when it can.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from ayes_schemas import ThreadDeleted, ThreadUpdated
from ayes_schemas.comments import Comment

Terms = Mapping[str, str | None]

TERMS = ("proposal", "title")  # The first that a thread has is what its comments are read against.
_EPOCH = datetime.fromtimestamp(0, UTC)


class Revisit(NamedTuple):
    """Asks for a thread's comments from this offset on to be read, now that its proposal is another."""

    offset: int
    were_read: bool


@dataclass(slots=True)
class _Thread:
    terms: dict[str, tuple[int, datetime, str]] = field(default_factory=dict)  # each with its stamp
    first_offset: int | None = None  # of any comment
    read_against: str = ""


class Threads:
    """`scored` has the terms in each thread's score. They stand in for updates that Kafka has dropped."""

    def __init__(self, scored: Mapping[str, Terms]) -> None:
        self._scored = scored
        self._threads: defaultdict[str, _Thread] = defaultdict(_Thread)
        self.revisits: dict[str, Revisit] = {}

    def proposal(self, thread_id: str, *, is_new: bool = True) -> str:
        """Gives what a thread proposes, or "". For an old event, a score may be ahead, and is not used."""
        terms = {name: text for name, (*_, text) in self._threads[thread_id].terms.items()}
        scored = self._scored.get(thread_id, {}) if is_new else {}
        return next(filter(None, ((terms.get(name, scored.get(name)) or "").strip() for name in TERMS)), "")

    def note(self, event: object, offset: int, *, is_new: bool) -> None:
        """Takes the next event of the partition. One that is not new was dealt with by an earlier reader."""
        match event:
            case Comment(parent_id=None, stance=None):
                if (thread := self._threads[event.thread_id]).first_offset is None:
                    thread.first_offset = offset
                    thread.read_against = self.proposal(event.thread_id, is_new=is_new)
            case ThreadUpdated() if event.proposal is not None or event.title is not None:
                self._update(event, is_new)
            case ThreadDeleted():
                self._threads.pop(event.thread_id, None)
                self.revisits.pop(event.thread_id, None)

    def _update(self, update: ThreadUpdated, is_new: bool) -> None:
        thread = self._threads[update.thread_id]
        for name in TERMS:
            if (text := getattr(update, name)) is not None:
                stamped = update.version or 0, update.updated_at or _EPOCH, text
                thread.terms[name] = max(stamped, thread.terms.get(name, stamped))
        proposal = self.proposal(update.thread_id, is_new=is_new)
        if is_new and thread.first_offset is not None and proposal != thread.read_against:
            self.revisits.setdefault(
                update.thread_id, Revisit(thread.first_offset, bool(thread.read_against))
            )
        thread.read_against = proposal
