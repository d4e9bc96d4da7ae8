"""Puts a vote into words. It comes as the plain dict of a score, a VoteView or a thread.decided."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from rich.console import Group
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ayes.cli.render import Event, add_row, new_table, plain
from ayes.core.threads.vote.rule import Rule, rule_in_words
from ayes_schemas.votes import Reason

NAMES_SHOWN = 20

_SIDES = {"support": "for", "oppose": "against", "block": "blocking", "neutral": "neutral"}
REASONS: dict[Reason, str] = {
    "no_marker": "no vote in their comment",
    "conditional": "support on a condition",
    "mixed": "votes for both sides",
    "on_a_remark": "about a remark, not the proposal",
    "under_an_objection": "a bare +1 under an objection",
    "under_an_unclear_comment": "a bare +1 under a comment that is gone or unclear",
    "unverified": "may lack the right to object",
    "outranked": "their earlier voice is firmer",
    "withdrawn": "withdrawn",
    "late": "after the deadline",
    "edited_late": "edited after the deadline",
    "refused": "their comment was refused",
    "ruled_out": "ruled to be no vote",
    "earlier": "before this vote opened",
}
_CAUSES = {"early": " early", "closed": " when it was closed"}
_STYLES = {"passed": "bold green", "failed": "bold red"}
# Each unit is used from twice its length, so that rounding down never hides half of the time.
_UNITS = (("days", 86_400), ("h", 3600), ("min", 60))


def vote_state(event: Event, now: datetime | None = None, *, countdown: bool = True) -> Text:
    """Says how a vote stands, such as "needs 1 more binding +1; closes in 14 h"."""
    vote, needs = event["vote"], " and ".join(event["needs"])
    now = now or datetime.now(UTC)
    if result := vote["result"]:
        words = result + _ending(event, now) + (f"; it needed {needs}" if result == "failed" else "")
        return plain(words, _STYLES.get(result, ""))
    state = "passing" if vote["passing"] else f"needs {needs}"
    return plain(f"{state}; {_deadline(event, now if countdown else None)}")


def counts(vote: Event) -> str:
    """Says how many voices stand where. It is for a score, which has no names."""
    parts = [
        f"{standing} {', '.join(sides)}"
        for standing in ("binding", "advisory")
        if (sides := [f"{n:,} {side}" for stance, side in _SIDES.items() if (n := vote[standing][stance])])
    ]
    parts += [f"{vote[kind]:,} {kind}" for kind in ("stale", "unclear", "awaited") if vote.get(kind)]
    return "; ".join(parts) or "no voices"


def roll_call(view: Event) -> Group:
    """Shows a vote's title, its state, its rule, and who stands where."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim")
    table.add_column(overflow="fold")
    for label, value in _rows(view, countdown=True):
        if value:
            add_row(table, label, value)
    return Group(
        plain(view["title"] or view["thread_id"], "bold"), Padding(table, (0, 0, 1, 2), expand=False)
    )


def uncounted_table(entries: Iterable[Event]) -> Table:
    """Returns a table with a row for each author whose latest comment is not counted."""
    table = new_table("Not counted", "Author", "Latest comment", "Why")
    for entry in entries:
        add_row(table, entry["author_id"], entry["comment_id"], _why_uncounted(entry))
    return table


def status_comment_rows(view: Event) -> Iterator[tuple[str, str]]:
    """Yields the roll call as plain labelled rows, for a comment on the thread.

    It has no countdown, which would go out of date.
    """
    for label, value in _rows({**view, "title": None, "url": None}, countdown=False):
        if value:
            yield label, str(plain(value))


def _rows(view: Event, *, countdown: bool) -> Iterator[tuple[str, Text | str | None]]:
    """Yields the label and the value of each row of a roll call. A row with no value is not shown."""
    vote = view["vote"]
    yield (
        "Vote" if vote.get("number", 1) == 1 else f"Vote {vote['number']}",
        vote_state(view, countdown=countdown),
    )
    yield "Closed", _who_and_why(view)
    yield "Opened", vote.get("opens_at") and _moment(vote["opens_at"])
    yield "Rule", rule_in_words(Rule(**view["rule"]))
    yield (
        "Voters",
        "no list, so everyone binds who is not marked advisory" if vote.get("everyone_binds") else None,
    )
    yield "Draft", view["draft"]
    yield "Groups", (groups := view.get("binding_groups")) and f"binding: {', '.join(groups)}"
    if not any(vote["binding"].values()):
        yield "Binding", "nobody"
    for standing in ("binding", "advisory"):
        label = standing.capitalize()
        for stance, side in _SIDES.items():
            if total := vote[standing][stance]:
                yield label, _names(total, side, _authors(view, standing, stance))
                label = ""
    yield "Stale", _names(vote["stale"], "for another draft", _authors(view, "stale", "support"))
    for voice in [voice for voice in view["voices"] if voice.get("read_from") == "ruling"][:NAMES_SHOWN]:
        yield (
            "Ruled",
            f"{voice['author_id']} is {_SIDES[voice['stance']]}, {_who_and_why(voice)}".rstrip(", "),
        )
    reasons = {entry["author_id"]: _why_uncounted(entry) for entry in view.get("uncounted", ())}
    unclear = [
        f"{name} ({reasons.pop(name)})" if name in reasons else name for name in view.get("unclear", ())
    ]
    yield "Unclear", _names(vote.get("unclear"), "to be heard again", unclear)
    yield "Uncounted", _names(len(reasons), "who spoke", [f"{name} ({why})" for name, why in reasons.items()])
    yield "", "Others may have spoken too." if view.get("uncounted_truncated") else None
    spoke = {name.lower() for name in [*reasons, *(voice["author_id"] for voice in view["voices"])]}
    silent = [name for name in view["awaited"] if name.lower() not in spoke]
    total = vote["awaited"] and vote["awaited"] - len(view["awaited"]) + len(silent)
    yield "Awaited", _names(total, "never heard" if vote["result"] else "yet to vote", silent)
    yield "Thread", view["title"] and view["thread_id"]
    yield "Link", view["url"]


def _authors(view: Event, standing: str, stance: str) -> list[str]:
    wanted = standing, stance
    return [_marked(voice) for voice in view["voices"] if (voice["standing"], voice["stance"]) == wanted]


def _marked(voice: Event) -> str:
    weight = voice.get("weight")
    marks = [
        f"weight {weight:g}" if weight not in (None, 1) else "",
        {"ruling": "ruled", "model": "read by a model"}.get(voice.get("read_from", "")),
    ]
    return str(voice["author_id"]) + (f" ({', '.join(filter(None, marks))})" if any(marks) else "")


def _who_and_why(act: Event) -> str:
    return ": ".join(filter(None, [act.get("by") and f"by {act['by']}", act.get("reason")]))


def _why_uncounted(entry: Event) -> str:
    return ", ".join(filter(None, [REASONS[entry["reason"]], _who_and_why(entry.get("ruling") or {})]))


def _names(total: int | None, what: str, names: list[str]) -> str | None:
    if not total:
        return None
    shown = names[:NAMES_SHOWN]
    if not shown:
        return f"{total:,} {what}, not named here"
    rest = f", and {total - len(shown):,} more" if total > len(shown) else ""
    return f"{total:,} {what}: {', '.join(shown)}{rest}"


def _ending(event: Event, now: datetime) -> str:
    if event["vote"]["result"] == "cancelled":
        return ""
    if event.get("cause") == "deadline" and (closes_at := event["vote"]["closes_at"]):
        is_forecast = datetime.fromisoformat(closes_at) > now  # as replay's clock runs ahead
        return f" at its deadline, {_moment(closes_at)}" + (
            ", if nothing changes until then" if is_forecast else ""
        )
    return _CAUSES.get(event.get("cause", ""), "")


def _deadline(event: Event, now: datetime | None) -> str:
    if not (closes_at := event["vote"]["closes_at"]):
        return "no deadline"
    if event.get("hold"):
        return f"its deadline, {_moment(closes_at)}, is on hold"
    if now is None:
        return f"closes at {_moment(closes_at)}"
    left = (datetime.fromisoformat(closes_at) - now).total_seconds()
    if left > 0:
        return f"closes in {_span(left)}"
    if {"unclear", "voters"}.intersection(event["vote"]["unmet"]):
        return f"{_span(-left)} past its deadline, and waiting"
    # A score does not tell whether the deadline is held.
    state = "about to be decided" if "hold" in event else "on hold or about to be decided"
    return f"{_span(-left)} past its deadline, and {state}"


def _moment(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _span(seconds: float) -> str:
    unit, length = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), ("s", 1))
    return f"{max(1, int(seconds // length)):,} {unit}"
