"""Writes a vote's result as plain text, which can be pasted into the result mail."""

import textwrap
from collections.abc import Iterator
from datetime import UTC, datetime

from ayes.cli.render import Event, plain
from ayes.cli.votes import REASONS, vote_state
from ayes.core.threads.vote.rule import Rule, rule_in_words

WIDTH = 72

_MARKERS = {"support": "+1", "neutral": "0", "oppose": "-1", "block": "Blocking"}


def result_mail(view: Event) -> str:
    """Gives the mail's subject and text. It is tagged as a result only if the vote is over."""
    lines = [f"Subject: {plain(_subject(view))}", ""]
    for line in _lines(view):
        lines += textwrap.wrap(
            str(plain(line)),
            WIDTH,
            subsequent_indent="    " * line.startswith(" "),
            break_long_words=False,
            break_on_hyphens=False,
        ) or [""]
    return "\n".join(lines) + "\n"


def _subject(view: Event) -> str:
    title, vote = str(view["title"] or view["thread_id"]), view["vote"]
    is_forecast = view["cause"] == "deadline" and datetime.fromisoformat(vote["closes_at"]) > datetime.now(
        UTC
    )
    if not vote["result"] or is_forecast:
        return f"Re: {title}"
    tag = "[CANCEL]" if vote["result"] == "cancelled" else "[RESULT]"
    return tag + ("" if title.startswith("[") else " ") + title


def _lines(view: Event) -> Iterator[str]:
    vote = view["vote"]
    state = vote_state(view, countdown=False).plain
    verb = (
        "was " if vote["result"] == "cancelled" else "is " if vote["passing"] and not vote["result"] else ""
    )
    yield f"The vote {verb}{state}."
    yield ""
    yield f"The rule: {rule_in_words(Rule(**view['rule']))}."
    for standing, label in (("binding", "binding"), ("advisory", "non-binding")):
        for stance, marker in _MARKERS.items():
            voices = [
                each for each in view["voices"] if (each["standing"], each["stance"]) == (standing, stance)
            ]
            if total := vote[standing][stance]:
                yield from _section(f"{marker} ({label})", total, [*map(_voice, voices)])
    stale = [_voice(each) for each in view["voices"] if each["standing"] == "stale"]
    yield from _section("+1 for another draft", vote["stale"], stale)
    uncounted = [f"{each['author_id']} ({REASONS[each['reason']]})" for each in view["uncounted"]]
    yield from _section("Not counted", len(uncounted), uncounted)
    if view["uncounted_truncated"]:
        yield "  and others"
    spoke = {each["author_id"].lower() for each in (*view["voices"], *view["uncounted"])}
    silent = [name for name in view["awaited"] if name.lower() not in spoke]
    yield from _section("Did not vote", (vote["awaited"] or 0) - len(view["awaited"]) + len(silent), silent)


def _voice(voice: Event) -> str:
    return str(voice["author_id"]) + (f" (ruled by {voice['by']})" if voice.get("by") else "")


def _section(heading: str, total: int, names: list[str]) -> Iterator[str]:
    if total:
        yield from ("", f"{heading}: {total:,}", *(f"  {name}" for name in names))
        if total > len(names):
            yield f"  and {total - len(names):,} more"
