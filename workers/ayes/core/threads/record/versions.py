"""Turns one comment's stored versions and rulings back into input events."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ayes.core.threads import layout
from ayes.core.threads.comments import BASES, FINAL_VERSION
from ayes.core.threads.layout import (
    ABSENT,
    BEFORE_ALL_TIME,
    COMMENT_RANK,
    EDIT,
    RANK_BYTES,
    READ,
    REFUSED,
    RULED,
    Comment,
    Ruling,
    iso_time,
)

Json = dict[str, Any]


def placeholders(thread_id: str, unless_erased: Callable[[str], str]) -> Callable[[str], str]:
    """Gives a function that names an erased author, differently in each thread, and leaves other names."""

    def shown(name: str) -> str:
        name = unless_erased(name)
        return layout.unless_stand_in(name) or f"erased-{layout.hash_of(thread_id + name).hex()[:12]}"

    return shown


class Versions:
    """Goes through a comment's versions, vote by vote.

    Each event must outrank the one before it when it is read again. Bodies are gone, and so cannot break a
    tie as they did at first: a tie gets the next version, or a ruling the next microsecond.
    """

    def __init__(self, comment_id: str, rows: Mapping[str, bytes], shown: Callable[[str], str]) -> None:
        self._id, self._rows, self._shown = comment_id, rows, shown
        self._rank: tuple[int, bool, int, bool, bool] = (-1, False, 0, False, False)
        self._given: dict[str, Json | None] = {}
        self._versions: dict[str, int] = {}
        self._rulings: dict[bool, Ruling] = {}  # the last that was given: a model's, and a chair's
        self._ruled_us = -BEFORE_ALL_TIME

    def new_in(self, vote: int) -> list[Json]:
        """Gives the events that lead from the comment at the vote before to the comment at this one."""
        copies = {int(name[-4:]) for name in self._rows if layout.kind_of(name) == layout.ARCHIVED}
        changed_in = sorted({1, *(number + 1 for number in copies)})
        if vote not in changed_in:
            return []
        steps = [list(self._step(number, copies)) for number in changed_in if number <= vote]
        return [{"comment_id": self._id} | event for event in steps[-1]]

    def _step(self, vote: int, copies: set[int]) -> Iterator[Json]:
        rows = {name: self._row_at(name, vote, copies) for name in (self._id, self._id + REFUSED)}
        is_new, live = False, []
        if layout.comment_in(rows[self._id]) and not layout.comment_in(rows[self._id + REFUSED]):
            # An erased refusal is left out. If an earlier vote had it, a newer copy of the comment beats it.
            rows[self._id + REFUSED], is_new = ABSENT, bool(self._given.pop(self._id + REFUSED, None))
        for name, row in rows.items():
            if row == ABSENT:
                continue
            comment = layout.comment_in(row)
            event = self._event(name, row, comment)
            if is_new := is_new or event != self._given.get(name):
                yield self._outranking(event)
                self._given[name], self._versions[name] = event, self._rank[0]
            if comment:
                live.append((comment.ruling, self._versions[name], event["updated_at"]))
        yield from self._rule(live, is_new)

    def _row_at(self, name: str, vote: int, copies: set[int]) -> bytes:
        kept = (
            self._rows.get(layout.archived_id(name, number)) for number in sorted(copies) if number >= vote
        )
        return next(filter(None, kept), self._rows.get(name, ABSENT))

    def awaiting_their_comment(self) -> Iterator[Json]:
        """Yields the rulings on a comment that has not come yet."""
        if self._id not in self._rows and self._id + REFUSED not in self._rows:
            for kind in (READ, RULED):
                if (note := layout.comment_in(self._rows.get(self._id + kind, b""))) and (
                    ruling := note.ruling
                ):
                    about = {"version": ruling.version, "written_at": iso_time(ruling.written_us)}
                    yield {"comment_id": self._id} | self._ruled(ruling) | about

    def _event(self, name: str, row: bytes, comment: Comment | None) -> Json:
        version, _, changed, kind, _ = COMMENT_RANK.unpack(row[:RANK_BYTES])
        if not comment:
            return {"type": "comment.deleted", "version": version}
        is_refusal, changed_us = name != self._id, changed - BEFORE_ALL_TIME
        if not changed or (comment.stance and not is_refusal and changed_us > comment.created_us):
            changed_us = comment.edited_us or comment.created_us  # as the vote has counted it
        event = {
            "type": "comment.edited" if kind >= EDIT else "comment.posted",
            "author_id": self._shown(comment.author_id),
            "created_at": comment.created_us,
            "updated_at": changed_us,
            "version": version,
            "stance": comment.stance,
            "weight": None if comment.weight == 1000 else comment.weight / 1000,
            "group": comment.group,
            "binding": False if comment.advisory else None,
            "ignore_case": comment.ignore_case or None,
        }
        if is_refusal:
            return event | {"type": "comment.refused", "edited": kind >= EDIT}
        reading = {
            "basis": comment.basis and BASES[comment.basis],
            "reason": comment.reason,
            "bare": comment.seconds is not None,
            "sources": comment.sources,
            "sources_truncated": comment.sources_cut,
        }
        return event | {
            "draft": comment.draft,
            "parent_id": comment.seconds,
            "unverified": comment.unverified or None,
            "ayes_reading": {name: value for name, value in reading.items() if value} or None,
        }

    def _outranking(self, event: Json) -> Json:
        kind = event["type"]
        is_edit, is_taken = event.get("edited") or kind == "comment.edited", kind != "comment.refused"
        rank = (event["version"], kind == "comment.deleted", event.get("updated_at", 0), is_edit, is_taken)
        self._rank = rank if rank > self._rank else (self._rank[0] + 1, *rank[1:])
        version = self._rank[0]
        if kind == "comment.deleted":
            return event | {"version": None if version >= FINAL_VERSION else version}
        is_dated = is_edit or event["updated_at"] != event["created_at"]
        return event | {
            "version": version or None,
            "created_at": iso_time(event["created_at"]),
            "updated_at": iso_time(event["updated_at"]) if is_dated else None,
        }

    def _rule(self, live: list[tuple[Ruling | None, int, int]], is_new: bool) -> Iterator[Json]:
        """Yields what gives the comment and its refused version their rulings."""
        for of_model in (True, False) if live else ():
            ruled = [each for each in live if each[0] and bool(each[0].model) == of_model]
            last = self._rulings.pop(of_model, None)
            ruling, version, changed_us = ruled[-1] if ruled else (None, 0, 0)
            if ruling:
                self._rulings[of_model] = ruling
            if ruling and (is_new or ruling != last):
                only = {"version": version, "written_at": iso_time(changed_us)} if ruled != live else {}
                yield self._ruled(ruling._replace(made_us=max(ruling.made_us, changed_us))) | only
            elif last and not ruling:
                yield self._ruled(last._replace(stance="", reason=None))

    def _ruled(self, ruling: Ruling) -> Json:
        self._ruled_us = max(ruling.made_us, self._ruled_us + 1)
        return {
            "type": "comment.ruled",
            "stance": ruling.stance,
            "updated_at": iso_time(self._ruled_us),
            "by": ruling.by and self._shown(ruling.by),
            "reason": ruling.reason,
            "model": ruling.model,
            "confidence": ruling.confidence,
        }
