"""Merges a thread's updates into its terms. Each field belongs to the highest update that sets it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import orjson
from xxhash import xxh3_64_digest

from ayes.core.state.encoding import to_json
from ayes.core.state.workspace import Workspace
from ayes.core.threads.layout import (
    BEFORE_ALL_TIME,
    TERMS_RANK,
    VOTER,
    Terms,
    iso_time,
    microseconds,
    next_rank,
    voter_key,
)
from ayes_schemas import ThreadUpdated
from ayes_schemas.vote_rules import PRESETS_THAT_NEED_VOTERS

# The order is part of an update's hash, and so of its stored rank.
FIELDS = (
    *("title", "url", "proposer", "draft", "voters", "binding_groups", "closes_at", "rule", "hold"),
    *("draft_since", "work_in_progress", "withdrawn", "opens_at", "proposal"),
)
LABELS = {"title", "url", "proposal"}  # which cannot change a result
TIMES = ("opens_at", "closes_at", "draft_since")

_STAMP_DIGITS = 32  # of a rank in hex: its version and its time
_is_hash = re.compile("(?=.*[a-f]|.{40})[0-9a-f]{6,}").fullmatch


class Update(NamedTuple):
    """One thread.updated. A field that it clears is None, and its rank is in hex."""

    thread_id: str
    rank: str
    fields: dict[str, Any]
    by: str | None = None
    reason: str | None = None
    routine: bool = False
    recorded: bool = False


def update_of(event: ThreadUpdated) -> Update:
    fields: dict[str, Any] = {
        name: sent or None for name in FIELDS if (sent := getattr(event, name)) is not None
    }
    if event.voters is not None:
        fields["voters"] = None if event.voters == "everyone" else sorted(set(event.voters))
    if event.binding_groups:
        fields["binding_groups"] = sorted(set(event.binding_groups))
    for name in TIMES:
        if fields.get(name):
            fields[name] = microseconds(fields[name])
    if event.rule:
        needs_voters = event.rule.preset in PRESETS_THAT_NEED_VOTERS
        fields["rule"] = [*event.rule.whole().model_dump().values(), *[True] * needs_voters]
    updated = 0 if event.updated_at is None else microseconds(event.updated_at)
    update = _ranked(event.thread_id, event.version or 0, updated, fields)
    routine, recorded = bool(event.routine or event.recorded), bool(event.recorded)
    return update._replace(by=event.by, reason=event.reason, routine=routine, recorded=recorded)


def own_update(thread_id: str, offset: int, **fields: Any) -> Update:
    """Makes an update of the fields that Ayes sets itself. The latest in the log wins."""
    return _ranked(thread_id, offset, 0, fields)


def fresh_start(thread_id: str, offset: int) -> Update:
    """Makes the update that clears Ayes's own fields for the next vote. It loses to others of its offset."""
    return _ranked(thread_id, offset, -1, dict.fromkeys(("refused", "closed", "state", "erasing")))


def overriding(terms: Terms, thread_id: str, name: str, value: Any) -> Update:
    """Makes an update that only just beats the one that has set a field, so that any later one beats it."""
    if owner := owner_of(terms, name):
        return Update(thread_id, next_rank(next_rank(bytes.fromhex(owner))).hex(), {name: value})
    return _ranked(thread_id, 0, 0, {name: value})


def _ranked(thread_id: str, version: int, updated_us: int, fields: dict[str, Any]) -> Update:
    rank = TERMS_RANK.pack(version, updated_us + BEFORE_ALL_TIME, xxh3_64_digest(orjson.dumps(fields)))
    return Update(thread_id, rank.hex(), fields)


def renamed(fields: dict[str, Any], shown: Callable[[str], str]) -> dict[str, Any]:
    """Gives an update's fields with each author's name as `shown` has it."""
    named: dict[str, Any] = {}
    if fields.get("voters"):
        named["voters"] = sorted(set(map(shown, fields["voters"])))
    if fields.get("proposer"):
        named["proposer"] = shown(fields["proposer"])
    return fields | named


def stamp_in(rank: str) -> tuple[int, int]:
    """Gives an update's version and its time. Either is 0 if it was not sent."""
    version, updated, _ = TERMS_RANK.unpack(bytes.fromhex(rank))
    return version, updated - BEFORE_ALL_TIME


def stamps(terms: Terms) -> dict[str, dict[str, Any]]:
    """Gives the stamp in force for each field, which a later update must exceed."""
    owned = {name: stamp_in(rank) for name in FIELDS if (rank := owner_of(terms, name))}
    return {
        name: {"version": version, "updated_at": iso_time(time) if time else None}
        for name, (version, time) in owned.items()
    }


def owner_of(terms: Terms, name: str) -> str | None:
    """Gives the rank of the update that has set a field, if any has."""
    return next((rank for rank, names in terms.owners.items() if name in names), None)


def fields_won(terms: Terms, update: Update) -> dict[str, Any]:
    if update.rank in terms.owners:
        return {}
    taken = {name for rank, names in terms.owners.items() if rank > update.rank for name in names}
    return {name: value for name, value in update.fields.items() if name not in taken}


def fields_changed(space: Workspace, terms: Terms, fields: dict[str, Any]) -> list[str]:
    """Gives the names of the fields whose values differ from those in force."""
    present = values_of(space, terms, fields)
    return [name for name, value in fields.items() if value != present[name]]


def conflicts(space: Workspace, terms: Terms, update: Update) -> list[str]:
    """Gives the fields to which another update with the same stamp has given another value."""
    stamp = update.rank[:_STAMP_DIGITS]
    rivals = (names for rank, names in terms.owners.items() if rank.startswith(stamp) and rank != update.rank)
    shared = {name: update.fields[name] for names in rivals for name in names if name in update.fields}
    return fields_changed(space, terms, shared)


def values_of(space: Workspace, terms: Terms, names: Iterable[str]) -> dict[str, Any]:
    """Gives some of the fields in force, in the form that an update has them."""
    values = {name: getattr(terms, name) for name in names}
    if values.get("voters") is not None:
        values["voters"] = sorted(stored_voters(space))
    return values


def with_draft_since(terms: Terms, update: Update, now_us: int) -> Update:
    """Adds when the newer draft was made, if this update shows that there have been two."""
    owner, draft = owner_of(terms, "draft"), update.fields.get("draft")
    if update.recorded or not owner or "draft" not in update.fields:
        return update
    if is_same_draft(draft or "", terms.draft or ""):
        return update
    is_newer = update.rank > owner
    if not (draft if is_newer else terms.draft) or (is_newer and "draft_since" in update.fields):
        return update
    made = stamp_in(max(update.rank, owner))[1]
    return update._replace(fields=update.fields | {"draft_since": made if made > 0 else now_us})


def merged(terms: Terms, rank: str, won: dict[str, Any], offset: int, timed_at_ms: int) -> Terms:
    """Gives the terms with the fields that an update has won."""
    left = {owner: [name for name in names if name not in won] for owner, names in terms.owners.items()}
    values: dict[str, Any] = won | {
        "owners": {owner: names for owner, names in left.items() if names} | {rank: [*won]}
    }
    if won.get("voters") is not None:
        values["voters"] = len(won["voters"])
    if offset >= terms.offset:
        values |= {"offset": offset, "timed_at_ms": timed_at_ms}
    return replace(terms, **values)


def fact_content(space: Workspace, terms: Terms, rank: str) -> bytes:
    """Gives the content of an update's fact: only the fields that it still holds."""
    return to_json((terms.timed_at_ms, values_of(space, terms, terms.owners[rank])))


def is_same_draft(one: str, other: str) -> bool:
    """Says whether two names are of one draft: they are equal, or one is the start of a commit's hash."""
    if one == other:
        return True
    shorter, longer = sorted((one.lower(), other.lower()), key=len)
    return len(shorter) >= 6 and longer.startswith(shorter) and _is_hash(longer) is not None


def spellings_of(space: Workspace, author_id: str) -> list[str]:
    """Gives the listed voters that differ from this id at most in letter case."""
    spellings: list[str] = orjson.loads(space.get(voter_key(author_id)) or b"[]")
    return spellings


def stored_voters(space: Workspace) -> set[str]:
    return {name for _, row in space.each(VOTER) for name in orjson.loads(row)}


def by_lower_case(voters: Iterable[str]) -> dict[str, list[str]]:
    spellings: dict[str, list[str]] = {}
    for name in sorted(voters):
        spellings.setdefault(name.lower(), []).append(name)
    return spellings


def replace_voters(space: Workspace, old: set[str], new: set[str]) -> None:
    spellings = by_lower_case(new)
    for name in old ^ new:
        space.put(voter_key(name), to_json(spellings[name.lower()]) if name.lower() in spellings else None)
