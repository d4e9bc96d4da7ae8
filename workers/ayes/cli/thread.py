"""ayes thread"""

from collections.abc import Iterator, Sequence
from typing import Annotated

from cyclopts import Parameter
from rich.console import RenderableType

from ayes.cli import render, votes
from ayes.cli.flags import ReadToken, Url
from ayes.cli.render import Event
from ayes.client.http import DEFAULT_URL, Api

_STANCES = ("block", "oppose", "support", "neutral")


def thread(
    thread_id: Annotated[str, Parameter(help="The thread's id.")],
    /,
    *,
    json: Annotated[
        bool, Parameter(help="Print one object, with score, vote, voices and citations.")
    ] = False,
    url: Url = DEFAULT_URL,
    read_token: ReadToken = None,
) -> None:
    api = Api(url, read_token)
    score = api.get("v1/threads/-", id=thread_id)
    vote = api.get("v1/threads/-/vote", id=thread_id) if score.get("vote") else None
    voices = list(api.items("v1/threads/-/voices", id=thread_id))
    # A row whose rank falls between two pages is on both.
    citations = [*{row["source"]: row for row in api.items("v1/threads/-/citations", id=thread_id)}.values()]
    if json:
        render.print_json({"score": score, "vote": vote, "voices": voices, "citations": citations})
    else:
        roll_call = [votes.roll_call(vote)] if vote else []
        render.output_console().print(*roll_call, *_tables(score, voices, citations))


def _tables(score: Event, voices: Sequence[Event], citations: Sequence[Event]) -> Iterator[RenderableType]:
    yield render.score_table([score], title=None if score.get("vote") else score.get("title"))
    if score["groups"]:
        groups = render.new_table(
            "Groups", "Group", "Status", ">Net", ">For", ">Against", ">Block", ">Neutral"
        )
        for name, group in score["groups"].items():
            counts = (group["voices"][stance] for stance in ("support", "oppose", "block", "neutral"))
            render.add_row(
                groups, name, render.coloured_word(group["status"]), f"{group['net']:+.2f}", *counts
            )
        yield groups
    if voices:
        yield render.voice_table(sorted(voices, key=lambda voice: _STANCES.index(voice["stance"])))
    if citations:
        headers = ("Source", ">Authors", ">Comments", ">For", ">Against", "First in")
        columns = ("source", "authors", "comments", "supporting", "opposing", "first_comment_id")
        table = render.new_table("Citations", *headers)
        for row in citations:
            render.add_row(table, *(row[column] for column in columns))
        yield table
