"""Turns a thread back into input events, which give the same scores, citations and decisions.

For each decided vote there are its terms, its comments as they stood, and a thread.closed. Then comes all
that has changed since the last. The thread is on hold throughout, so that nothing is decided halfway.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any

from ayes.core.threads import layout
from ayes.core.threads.layout import COMMENT, Entry, iso_time
from ayes.core.threads.record import archive
from ayes.core.threads.record.versions import Versions, placeholders
from ayes.core.threads.thread import Thread
from ayes.core.threads.vote import terms
from ayes.core.threads.vote.rule import Rule
from ayes_schemas import limits

Json = dict[str, Any]
Position = tuple[int, int, str]  # a vote's number, one of the parts below, and the last item of that part
Items = Iterator[tuple[str, list[Json]]]

_SECOND = 10**6


class Record:
    """`unless_erased` gives an erased author's stand-in, since their erasure may not have got here yet."""

    def __init__(self, thread: Thread, unless_erased: Callable[[str], str]) -> None:
        self._thread, self._shown = thread, placeholders(thread.id, unless_erased)
        self._has_vote = bool(thread.terms.rule or thread.head.decisions)

    def events(self, after: Position | None = None) -> Iterator[tuple[Position, list[Json]]]:
        """Yields the events in small groups, each after its position. A group may be empty."""
        parts = self._opening, self._changes, self._terms, self._comments, self._ending
        first_vote, first_part, last = after or (1, 0, "")
        for vote in range(first_vote, self._thread.head.decisions + 2):
            for at in range(first_part if vote == first_vote else 0, len(parts)):
                start = last if (vote, at) == (first_vote, first_part) else ""
                for item, events in parts[at](vote, start):
                    if item > start:
                        yield (vote, at, item), [self._whole(event) for event in events]

    def _whole(self, event: Json) -> Json:
        given = {name: value for name, value in event.items() if value is not None}
        return {"type": event["type"], "thread_id": self._thread.id} | given

    def _opening(self, vote: int, after: str) -> Items:
        if self._thread.head.deleted:
            yield "-", [{"type": "thread.deleted"}]
        elif vote == 1 and self._has_vote:
            left_out = max(self._thread.head.changes - limits.CHANGES_OF_TERMS, 0)
            yield "-", [self._update(0, 0, {"hold": True}) | {"x_changes_left_out": left_out or None}]

    def _changes(self, vote: int, after: str) -> Items:
        for number, entry in self._kept_changes(int(after or 0)):
            events = []
            if entry and entry["vote"] == vote:
                why = {"by": entry["by"] and self._shown(entry["by"]), "reason": entry["reason"]}
                events = [self._update(*update) | why for update in entry["updates"]]
            yield f"{number:010}", events

    def _kept_changes(self, after: int) -> Iterator[tuple[int, Entry | None]]:
        last = self._thread.head.changes
        for number in range(max(after, last - limits.CHANGES_OF_TERMS) + 1, last + 1):
            yield number, archive.entry_at(self._thread, layout.change_key(number))

    def _terms(self, vote: int, after: str) -> Items:
        """Yields the terms that were in force, less those that the record has given already."""
        thread, entry = self._thread, self._terms_of(vote)
        given = set(_stamped(self._terms_of(vote - 1))) if vote > 1 else set()
        for _, change in self._kept_changes(0):
            given.update(_stamped(change) if change and change["vote"] == vote else ())
        for at, (version, time, fields) in enumerate(entry["updates"]):
            shown = {name: value for name, value in fields.items() if (version, time, name) not in given}
            if self._has_vote:
                shown.pop("hold", None)
            yield f"{at:03}", [self._update(version, time, shown)] if shown else []
        if entry["refused"] is not None and (thread.vote or vote <= thread.head.decisions):
            yield "end", [{"type": "terms.refused", "fields": entry["refused"], "number": vote}]

    def _terms_of(self, vote: int) -> Entry:
        thread = self._thread
        if not (decided := thread.decision(vote)):
            return archive.present_terms(thread, 0)
        if entry := archive.entry_at(thread, layout.decided_terms_key(vote)):
            return entry
        # Release 0.1 kept only the decision, so the present terms fill in what that does not say.
        owned = [name for name in terms.FIELDS if terms.owner_of(thread.terms, name)]
        fields = terms.values_of(thread.space, thread.terms, owned)
        fields |= {name: decided[name] for name in ("title", "url", "draft")}
        fields |= {name: layout.time_from(decided["vote"].get(name)) for name in ("opens_at", "closes_at")}
        fields |= {"rule": Rule(**decided["rule"]), "draft_since": None, "withdrawn": None}
        return archive.new_entry(thread, 0, [[0, (vote - limits.VOTES_PER_THREAD - 1) * _SECOND, fields]])

    def _comments(self, vote: int, after: str) -> Items:
        # A comment's notes follow it, since their ids go on from its own with the lowest character.
        start = after[1:].encode() + b"\1" if after else b""
        rows = ((name.decode(), row) for name, row in self._thread.space.scan(COMMENT, start))
        for stem, group in groupby(rows, lambda row: row[0].partition("\0")[0]):
            kept = {name: row for name, row in group if name and layout.kind_of(name) != layout.DEFERRED}
            events: list[Json] = []
            for name in sorted(set(map(layout.subject_of, kept))):
                events += (versions := Versions(name, kept, self._shown)).new_in(vote)
                events += versions.awaiting_their_comment() if vote > self._thread.head.decisions else ()
            yield f"-{stem}", events

    def _ending(self, vote: int, after: str) -> Items:
        thread, present = self._thread, self._thread.terms
        if decided := thread.decision(vote):
            why = {name: decided.get(name) for name in ("cause", "result", "by", "reason")}
            yield "-", [_closing(vote, decided["result"] == "cancelled") | why]
        elif self._has_vote:
            owner = terms.owner_of(present, "hold")
            stamp = max(terms.stamp_in(owner) if owner else (0, 0), (0, _SECOND))
            closing = [_closing(vote, present.closed[1])] if thread.vote and present.closed else []
            yield "-", [self._update(*stamp, {"hold": present.hold}), *closing]

    def _update(self, version: int, time_us: int, fields: Json) -> Json:
        stamp = {"version": version, "updated_at": iso_time(time_us) if time_us else None}
        sent = {name: _as_sent(name, value) for name, value in terms.renamed(fields, self._shown).items()}
        return {"type": "thread.updated", **stamp, **sent, "recorded": True}


def _stamped(entry: Entry) -> Iterable[tuple[int, int, str]]:
    return ((version, time, name) for version, time, fields in entry["updates"] for name in fields)


def _closing(vote: int, cancelled: bool) -> Json:
    return {"type": "thread.closed", "number": vote, "cancelled": cancelled or None}


def _as_sent(name: str, value: Any) -> Any:
    if name in ("hold", "work_in_progress", "withdrawn"):
        return bool(value)
    if value is None:
        return "everyone" if name == "voters" else ""
    if name in terms.TIMES:
        return iso_time(value)
    if name != "rule":
        return value
    parts = Rule(*value)._asdict()
    if not parts.pop("needs_voters"):
        return parts
    # Only these presets say that a list of voters is needed. The parts override all else in them.
    return {"preset": "apache-release" if parts["veto"] == "none" else "apache-code", **parts}
