"""ayes threads"""

from typing import Annotated

from cyclopts import Parameter

from ayes.cli import render
from ayes.cli.flags import Limit, ReadToken, Url
from ayes.client.http import DEFAULT_URL, Api
from ayes.core.threads.reads.listing import Sort, VoteState
from ayes_schemas.scores import Status

_HEADERS = ("Thread", "Status", ">For", ">Against", ">Comments", "Last comment", "Vote", "Title")


def threads(
    *,
    sort: Annotated[Sort | None, Parameter(help="Default: activity, or with --search the text.")] = None,
    status: Annotated[Status | None, Parameter(help="Only threads with this status.")] = None,
    vote: Annotated[VoteState | None, Parameter(help="Only threads whose vote is so.")] = None,
    search: Annotated[str | None, Parameter(help="Only threads whose id or title starts so.")] = None,
    limit: Limit = 20,
    json: Annotated[bool, Parameter(help="Print one object, with items, next and totals.")] = False,
    url: Url = DEFAULT_URL,
    read_token: ReadToken = None,
) -> None:
    sort = sort or (None if search else "activity")
    page = Api(url, read_token).first("v1/threads", limit, sort=sort, status=status, vote=vote, search=search)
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
    outlook = "passing" if vote["passing"] else "not passing"
    return f"{outlook}, closes {render.minute(vote['closes_at'])}" if vote["closes_at"] else outlook
