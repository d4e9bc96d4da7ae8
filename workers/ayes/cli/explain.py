"""The command ayes explain, which shows how one comment is read."""

import re
import sys
from typing import Annotated, Any

from cyclopts import Parameter

from ayes.cli import render
from ayes.core.text.comment import read_comment, setting_of
from ayes.core.text.markers import markers_in
from ayes.core.text.prose.body import searchable, to_prose, well_formed
from ayes.core.text.stance import Reading, read_prose
from ayes.core.text.votes import JudgedMarker, Role
from ayes.errors import SetupError
from ayes_schemas import limits
from ayes_schemas.comments import BodyFormat

MARKERS_SHOWN = 20
_FLAG = re.compile(r"--[a-z][a-z-]*(=\S*)?")
_CONTEXT = 30  # characters on each side of a marker

_RULES: dict[Role, str] = {
    "cast": "Read as a vote.",
    "withdrawal": "Takes back an earlier vote.",
    "conditional": "Support that hangs on a condition is no support.",
    "on_a_remark": "It answers a remark, and not the proposal.",
    "outranked": "Another vote in the text outranks it or takes it back.",
    "doubtful": "The words round it do not show that it is a vote.",
    "listed": "It is in a tally, a list of choices or an unticked box.",
    "talk": "It talks of a vote, or is a number or a noun.",
    "code": "It is in code or a command line.",
    "carried": "It is part of a patch.",
    "not_own": "A trailer counts only in a reply from the person it names. See --reply and --author.",
}
_ADVICE = {
    "conditional": "Write +1 alone once the condition is met, or -1 until then.",
    "mixed": "The votes differ. Write one vote on the whole proposal, and the rest without +1 or -1.",
    "on_a_remark": 'To vote on the proposal, write "+1 from me" or "-1 from me" on a line of its own.',
    "no_marker": "To vote, write +1, -1 or +0 alone on the first line.",
}
_TOO_MUCH = "The text has too many markers or too much markup to judge. Vote in a short comment."


def explain(
    text: Annotated[
        str | None, Parameter(help="A comment's body. Default: standard input.", allow_leading_hyphen=True)
    ] = None,
    /,
    *,
    format: Annotated[BodyFormat, Parameter(help="How the body is written. Mail is text.")] = "markdown",
    reply: Annotated[bool, Parameter(help="Read it as a reply to another comment.")] = False,
    author: Annotated[
        str | None, Parameter(help="Its author's address, for a trailer such as Acked-by.")
    ] = None,
    json: Annotated[bool, Parameter(help="Print one object.")] = False,
) -> None:
    if text and _FLAG.fullmatch(text):  # A text may start with a hyphen, so the parser lets any flag through.
        raise SetupError(f"There is no flag {text}. See ayes explain --help.")
    body = _standard_input() if text in (None, "-") else well_formed(text or "")
    fields = {"body": body, "format": format, "author_id": author, "parent_id": "parent" if reply else None}
    report = _report(fields)
    if json:
        render.print_json(report)
    else:
        _show(report)


def _standard_input() -> str:
    raw = sys.stdin.buffer.read(limits.EVENT_BYTES + 1)
    if len(raw) > limits.EVENT_BYTES:
        raise SetupError(f"The text is longer than an event may be, which is {limits.EVENT_BYTES:,} bytes.")
    return raw.decode(errors="replace")


def _report(fields: dict[str, Any]) -> dict[str, Any]:
    """Reads a comment as a worker would, and returns its stance, its sources and the part that each marker
    played.
    """
    marker, sources = read_comment(fields, stance_from_text=True)
    body = fields["body"]
    setting = setting_of(searchable(body), fields)
    reading = read_prose(to_prose(body, fields["format"]), setting)
    reason = marker.reason if marker else "no_marker"
    notes = _notes(reading, body, setting.is_reply)
    if len(sources) > limits.SOURCES_PER_COMMENT:
        notes.append(f"Only the first {limits.SOURCES_PER_COMMENT} sources count.")
    if reason:
        notes.append(_TOO_MUCH if reading.is_too_much else _ADVICE[reason])
    # Where there are too many to show, those that decided the stance come first.
    votes = sorted(reading.votes, key=lambda vote: vote.role in ("talk", "code", "listed"))[:MARKERS_SHOWN]
    return {
        "stance": marker and marker.stance,
        "reason": reason,
        "draft": marker and marker.draft,
        "binding": marker and marker.binding,
        "markers": [_described(vote) for vote in sorted(votes, key=lambda vote: vote.marker.start())],
        "sources": list(sources)[: limits.SOURCES_PER_COMMENT],
        "notes": notes,
    }


def _notes(reading: Reading, body: str, is_reply: bool) -> list[str]:
    """Returns remarks on what was left out, and on when this stance would not count."""
    notes = []
    marker = reading.marker
    if len(reading.votes) > MARKERS_SHOWN:
        notes.append(f"Only {MARKERS_SHOWN} markers are shown.")
    elif len(markers_in(body)) > len(reading.votes):
        notes.append("Markers in quotes, code, diffs, links, struck text and signatures do not count.")
    if marker and marker.opinion:
        notes.append("This never replaces a firmer vote of its author's.")
    if marker and marker.bare and is_reply:
        notes.append(
            "This may only second its parent, so it does not count while that opposes, is unclear or is "
            'gone. "+1 from me" counts under any parent.'
        )
    return notes


def _described(vote: JudgedMarker) -> dict[str, str]:
    prose, (start, end) = vote.marker.string, vote.marker.span()
    before = prose[max(0, start - _CONTEXT) : start].rpartition("\n")[2]
    line = before + prose[start : end + _CONTEXT].partition("\n")[0]
    return {"marker": _words(vote.marker[0]), "in": _words(line), "role": vote.role, "why": _RULES[vote.role]}


def _words(prose: str) -> str:
    """Drops the control characters that stand for markup."""
    return " ".join("".join(max(char, " ") for char in prose).split())


def _show(report: dict[str, Any]) -> None:
    stance = report["stance"] or f"none ({report['reason'].replace('_', ' ')})"
    lines = [f"Stance: {stance}"]
    if report["draft"]:
        lines.append(f"Draft: {report['draft']}")
    if report["binding"] is False:
        lines.append("Binding: no")
    lines += [f'  {each["marker"]} in "{each["in"]}": {each["why"]}' for each in report["markers"]]
    lines += report["notes"]
    lines.append("Sources:" if report["sources"] else "Sources: none")
    lines += [f"  {source}" for source in report["sources"]]
    render.output_console().print(*map(render.plain, lines), sep="\n", soft_wrap=True)
