"""ayes thread"""

from collections.abc import Iterator, Sequence
from typing import Annotated

from cyclopts import Parameter
from rich.console import RenderableType

from ayes.cli import render
from ayes.cli.flags import ReadToken, Url
from ayes.cli.render import Event
from ayes.client.http import DEFAULT_URL, Api

_STANCES = ("block", "oppose", "support", "neutral")


def thread(
    thread_id: Annotated[str, Parameter(help="The thread's id.")],
    /,
    *,
    json: Annotated[bool, Parameter(help="Print one object, with score, voices and citations.")] = False,
    url: Url = DEFAULT_URL,
    read_token: ReadToken = None,
) -> None:
    api = Api(url, read_token)
    score = api.get("v1/threads/-", id=thread_id)
    voices = list(api.items("v1/threads/-/voices", id=thread_id))
    # A row whose rank falls between two pages is on both.
    citations = [*{row["source"]: row for row in api.items("v1/threads/-/citations", id=thread_id)}.values()]
    if json:
        render.print_json({"score": score, "voices": voices, "citations": citations})
    else:
        render.output_console().print(*_tables(score, voices, citations))


def _tables(score: Event, voices: Sequence[Event], citations: Sequence[Event]) -> Iterator[RenderableType]:
    yield render.score_table([score], title=None)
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
        table = render.new_table("Voices", "Stance", "Author", "Group", ">Weight", "Comment", "Read from")
        for voice in sorted(voices, key=lambda voice: _STANCES.index(voice["stance"])):
            author = (voice["author_id"], voice["group"] or "", f"{voice['weight']:.7g}")
            basis = "text" if voice["inferred"] else "stance"
            render.add_row(table, voice["stance"], *author, voice["comment_id"], basis)
        yield table
    if citations:
        headers = ("Source", ">Authors", ">Comments", ">For", ">Against", "First in")
        columns = ("source", "authors", "comments", "supporting", "opposing", "first_comment_id")
        table = render.new_table("Citations", *headers)
        for row in citations:
            render.add_row(table, *(row[column] for column in columns))
        yield table
