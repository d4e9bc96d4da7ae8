"""ayes gates"""

from datetime import date
from typing import Annotated

from cyclopts import Parameter

from ayes.cli import render
from ayes.cli.flags import Limit, ReadToken, Url
from ayes.cli.gate_report import print_report
from ayes.client.http import DEFAULT_URL, Api
from ayes.core.gate.lists import GateSort
from ayes.errors import SetupError
from ayes_schemas.gate_views import GateStatus

_HEADERS = ("Gate", "Status", ">Round", "Opened", "Thread", "Awaiting")


def gates(
    *,
    sort: Annotated[GateSort | None, Parameter(help="Default: newest, or with --search the text.")] = None,
    status: Annotated[GateStatus | None, Parameter(help="Only gates with this status.")] = None,
    thread: Annotated[str | None, Parameter(help="Only this thread's gates.")] = None,
    search: Annotated[str | None, Parameter(help="Only gates whose id starts so.")] = None,
    limit: Limit = 20,
    report: Annotated[bool, Parameter(help="Print how all gates have gone, and who misread what.")] = False,
    since: Annotated[date | None, Parameter(help="Report from this day on, such as 2026-03-01.")] = None,
    json: Annotated[bool, Parameter(help="Print one object, as the HTTP API gives it.")] = False,
    url: Url = DEFAULT_URL,
    read_token: ReadToken = None,
) -> None:
    if report and (sort or status or thread or search):
        raise SetupError("--report covers all gates: only --since narrows it")
    if since and not report:
        raise SetupError("--since needs --report")
    api = Api(url, read_token)
    if report:
        answer = api.get("v1/reports/gates", since=since and since.isoformat())
    else:
        sort = sort or (None if search else "newest")
        answer = api.first("v1/gates", limit, sort=sort, status=status, thread_id=thread, search=search)
    (render.print_json if json else print_report if report else _print_list)(answer)


def _print_list(page: render.Event) -> None:
    table = render.new_table("Gates", *_HEADERS)
    for gate in page["items"]:
        about = render.minute(gate["opened_at"]), gate["thread_id"] or "", ", ".join(gate["awaiting"])
        render.add_row(table, gate["gate_id"], render.coloured_word(gate["status"]), gate["round"], *about)
    render.print_page(table, page)
