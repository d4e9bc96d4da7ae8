"""ayes thread"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from cyclopts import Parameter
from rich.console import RenderableType
from rich.table import Table

from ayes.cli import render, votes
from ayes.cli.flags import ReadToken, Url
from ayes.cli.render import Event
from ayes.client.http import DEFAULT_URL, Api
from ayes.core.threads.citations import Side
from ayes_schemas.votes import Stance, Standing

_STANCES = ("block", "oppose", "support", "neutral")
_SCORE_HEADERS = ("Status", ">Net", ">For", ">Against", ">Block", ">Neutral")
_CITATION_COLUMNS = {
    "Source": "source",
    ">Authors": "authors",
    ">Comments": "comments",
    ">For": "supporting",
    ">Against": "opposing",
    "First in": "first_comment_id",
    ">Authors for": "supporting_authors",
    ">Authors against": "opposing_authors",
}


def thread(
    thread_id: Annotated[str, Parameter(help="The thread's id.")],
    /,
    *,
    stance: Annotated[Stance | None, Parameter(help="Only voices with this stance.")] = None,
    standing: Annotated[Standing | None, Parameter(help="Only voices with this standing.")] = None,
    group: Annotated[str | None, Parameter(help="Only voices in this group.")] = None,
    author: Annotated[list[str] | None, Parameter(help="Only this author's voice. Can be repeated.")] = None,
    side: Annotated[Side | None, Parameter(help="Only what this side cites, most relied on first.")] = None,
    history: Annotated[bool, Parameter(help="Also show the score over time.")] = False,
    json: Annotated[
        bool, Parameter(help="Print one object, with score, vote, groups, voices, uncounted and citations.")
    ] = False,
    url: Url = DEFAULT_URL,
    read_token: ReadToken = None,
) -> None:
    api = Api(url, read_token)

    def rows(part: str, key: str, **filters: Any) -> list[Event]:
        # A row whose rank falls between two pages is on both.
        return [
            *{row[key]: row for row in api.items(f"v1/threads/-/{part}", id=thread_id, **filters)}.values()
        ]

    score = api.get("v1/threads/-", id=thread_id)
    whole = {
        "score": score,
        "vote": api.get("v1/threads/-/vote", id=thread_id) if score.get("vote") else None,
        "groups": rows("groups", "group") if score["groups"] else [],
        "voices": rows(
            "voices", "author_id", stance=stance, standing=standing, group=group, author_id=author
        ),
        "uncounted": [
            entry
            for entry in ([] if stance or standing or group else rows("uncounted", "author_id"))
            if not author or entry["author_id"] in author
        ],
        "citations": rows("citations", "source", side=side),
    }
    if history:
        whole["history"] = api.get("v1/threads/-/history", id=thread_id)["points"]
    if json:
        render.print_json(whole)
    else:
        render.output_console().print(*_tables(whole))


def _tables(whole: Event) -> Iterator[RenderableType]:
    score = whole["score"]
    if whole["vote"]:
        yield votes.roll_call(whole["vote"])
    yield render.score_table([score], title=None if score.get("vote") else score.get("title"))
    if points := whole.get("history"):
        yield _scores("History", "Up to", [(render.minute(point["at"]), point) for point in points])
    if whole["groups"]:
        groups = _scores("Groups", "Group", [(group["group"], group) for group in whole["groups"]])
        if bridging := score["bridging"]:
            groups.caption = "Bridging: {support:.2f} for, {oppose:.2f} against".format_map(bridging)
        yield groups
    if whole["voices"]:
        yield render.voice_table(sorted(whole["voices"], key=lambda voice: _STANCES.index(voice["stance"])))
    if whole["uncounted"]:
        yield votes.uncounted_table(whole["uncounted"])
    if whole["citations"]:
        table = render.new_table("Citations", *_CITATION_COLUMNS)
        for row in whole["citations"]:
            render.add_row(table, *(row[column] for column in _CITATION_COLUMNS.values()))
        yield table


def _scores(title: str, header: str, rows: Sequence[tuple[str, Event]]) -> Table:
    table = render.new_table(title, header, *_SCORE_HEADERS)
    for label, score in rows:
        counts = (score["voices"][stance] for stance in ("support", "oppose", "block", "neutral"))
        render.add_row(table, label, render.coloured_word(score["status"]), f"{score['net']:+.2f}", *counts)
    return table
