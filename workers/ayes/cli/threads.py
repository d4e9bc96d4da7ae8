"""The commands that read threads from a worker: ayes threads, ayes thread and ayes citing."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from cyclopts import Parameter
from rich.console import RenderableType
from rich.table import Table

from ayes.cli import render, votes
from ayes.cli.flags import Limit, ReadToken, Url
from ayes.cli.reading import read_from
from ayes.cli.render import Event
from ayes.client.http import DEFAULT_URL, HttpTransport
from ayes.connectors.chair import without_guard
from ayes.core.threads.citations import Side
from ayes_schemas.scores import Status
from ayes_schemas.votes import Stance, Standing

# As in core/threads/reads/listing.py, which would bring the text parsers with it.
Sort = Literal["id", "activity", "size", "split", "deadline"]
VoteState = Literal["none", "open", "decided"]

_HEADERS = ("Thread", "Status", ">For", ">Against", ">Comments", "Last comment", "Vote", "Title")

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


def threads(
    *,
    sort: Annotated[Sort | None, Parameter(help="The order. Default: activity.")] = None,
    status: Annotated[Status | None, Parameter(help="Only threads with this status.")] = None,
    vote: Annotated[
        VoteState | None, Parameter(help="Only threads with an open vote, a decided one, or none.")
    ] = None,
    search: Annotated[
        str | None, Parameter(help="Only threads with these words in their title or id.")
    ] = None,
    limit: Limit = 20,
    json: Annotated[bool, Parameter(help="Print one object, with items, next and totals.")] = False,
    url: Url = DEFAULT_URL,
    read_token: ReadToken = None,
) -> None:
    sort = sort or "activity"
    page = read_from(
        url,
        read_token,
        lambda worker: worker.get_list(
            "v1/threads", limit, sort=sort, status=status, vote=vote, search=search
        ),
    )
    if json:
        render.print_json(page)
        return
    table = render.new_table("Threads", *_HEADERS)
    for score in page["items"]:
        voices = score["voices"]
        counts = voices["support"], voices["oppose"] + voices["block"], score["comments"]
        about = render.minute(score["last_comment_at"]), _vote(score["vote"]), score["title"] or ""
        render.add_row(table, score["thread_id"], render.coloured_word(score["status"]), *counts, *about)
    render.print_page(table, page)


def _vote(vote: render.Event | None) -> str:
    if not vote or vote["result"]:
        return vote["result"] if vote else ""
    vote_state = "passing" if vote["passing"] else "not passing"
    return f"{vote_state}, closes {render.minute(vote['closes_at'])}" if vote["closes_at"] else vote_state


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
    async def read(worker: HttpTransport) -> dict[str, Any]:
        async def rows(part: str, key: str, **filters: Any) -> list[Event]:
            page = await worker.get_list(f"v1/threads/-/{part}", id=thread_id, **filters)
            # A row whose rank changes between two pages may be on both.
            return [*{row[key]: row for row in page["items"]}.values()]

        score = await worker.get("v1/threads/-", id=thread_id)
        filters = {"stance": stance, "standing": standing, "group": group}
        whole = {
            "score": score,
            "vote": await worker.get("v1/threads/-/vote", id=thread_id) if score.get("vote") else None,
            "groups": await rows("groups", "group") if score["groups"] else [],
            "voices": await rows("voices", "author_id", author_id=author, **filters),
            "uncounted": [
                entry
                for entry in ([] if any(filters.values()) else await rows("uncounted", "author_id"))
                if not author or entry["author_id"] in author
            ],
            "citations": await rows("citations", "source", side=side),
        }
        if history:
            whole["history"] = (await worker.get("v1/threads/-/history", id=thread_id))["points"]
        return whole

    whole = read_from(url, read_token, read)
    if json:
        render.print_json(whole)
    else:
        render.output_console().print(*_tables(whole))


def _tables(whole: Event) -> Iterator[RenderableType]:
    score = whole["score"]
    if whole["vote"]:
        yield votes.roll_call(without_guard(whole["vote"]))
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


def citing(
    source: Annotated[str, Parameter(help="A URL or an identifier, in any spelling.")],
    /,
    *,
    limit: Limit = 200,
    json: Annotated[bool, Parameter(help="Print one object, with source, items and next.")] = False,
    url: Url = DEFAULT_URL,
    read_token: ReadToken = None,
) -> None:
    page = read_from(url, read_token, lambda worker: worker.get_list("v1/citations", limit, source=source))
    if json:
        render.print_json(page)
        return
    headers = ("Thread", "Status", ">Authors", ">Authors for", ">Authors against", "First in", "Title")
    columns = ("authors", "supporting_authors", "opposing_authors", "first_comment_id")
    table = render.new_table(f"Threads that cite {page['source']}", *headers)
    for row in page["items"]:
        cells = (row[column] for column in columns)
        render.add_row(
            table, row["thread_id"], render.coloured_word(row["status"]), *cells, row["title"] or ""
        )
    render.print_page(table, page)
