"""ayes gate"""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated

from cyclopts import Parameter
from rich.console import RenderableType
from rich.text import Text

from ayes.cli import render
from ayes.cli.flags import ReadToken, Url
from ayes.cli.render import Event, plain
from ayes.client.http import DEFAULT_URL, Api

_NOT_COUNTED = {
    "not_opened": "the gate has had no opening",
    "not_on_roster": "not on the roster",
    "late": "after its round",
    "wrong_round": "that round was not running",
    "repeat": "a repeat",
    "after_verdict": "after the verdict",
}


def gate(
    gate_id: Annotated[str, Parameter(help="The gate's id.")],
    /,
    *,
    json: Annotated[bool, Parameter(help="Print the gate as the HTTP API gives it.")] = False,
    url: Url = DEFAULT_URL,
    read_token: ReadToken = None,
) -> None:
    view = Api(url, read_token).get("v1/gates/-", id=gate_id)
    if json:
        render.print_json(view)
        return
    console = render.output_console()
    for part in _parts(view):
        console.print(part)


def _parts(view: Event) -> Iterator[RenderableType]:
    yield Text("  ").join([plain(view["gate_id"], "bold"), render.coloured_word(view["status"])])
    for name, fact in _facts(view):
        yield Text.assemble((f"  {name:<10}", "dim"), plain(fact))
    for each in view["rounds"]:
        ended = f"  ended {_time(each['ended_at'])}" if each["ended_at"] else ""
        yield Text.assemble(
            (f"\nRound {each['round']}  ", "bold"), render.coloured_word(each["outcome"]), ended
        )
        yield from (plain(f"  {reason}") for reason in render.gate_reasons(each))
        if each["echoes"]:
            table = render.new_table(None, "Executor", ">Round", "Logged (UTC)", "Counted", "Reading")
            for echo in each["echoes"]:
                logged = f"{datetime.fromisoformat(echo['logged_at']):%H:%M:%S.%f}"[:-3]
                counted = "yes" if echo["counted"] else plain(f"no: {_NOT_COUNTED[echo['reason']]}", "yellow")
                render.add_row(table, echo["executor_id"], echo["round"], logged, counted, _reading(echo))
            yield table
    if view["echoes_truncated"]:
        yield plain("More echoes were ignored than are kept.")


def _facts(view: Event) -> Iterator[tuple[str, str]]:
    yield "Opened", _time(view["opened_at"])
    if view["thread_id"]:
        yield "Thread", view["thread_id"]
    if terms := view["terms"]:
        ways = terms["compare"]
        yield "Executors", ", ".join(terms["executors"])
        yield "Keys", ", ".join(f"{key} ({ways[key]})" if key in ways else key for key in terms["keys"])
        yield "Rounds", f"at most {terms['max_clarify_iterations'] + 1}, of {terms['timeout_seconds']:g} s"
    elif view["purged"]:
        yield "Purged", "the plan and the echoes are gone"
    elif not view["verdict"]:
        yield "Awaiting", "its opening"
    if view["sealed"]:
        yield "Sealed", "readings are hidden until the verdict"
    if view["awaiting"]:
        yield "Awaiting", f"{', '.join(view['awaiting'])}, {_until(view['deadline'])}"
    if resumes := view["next_round_at"]:
        yield "Waiting", f"{_until(resumes)}, as an executor asked"
    if verdict := view["verdict"]:
        yield "Decided", _time(view["decided_at"])
        if verdict["contested_hint"]:
            yield "Why", verdict["contested_hint"]
        for key, value in (verdict["agreed"] or {}).items():
            yield "Agreed", f"{key}: {render.echoed_value(value)}"


def _until(deadline: str | None) -> str:
    if deadline is None:
        return "and the clock has yet to start"
    left = (datetime.fromisoformat(deadline) - datetime.now(UTC)).total_seconds()
    return f"until {_time(deadline)} ({f'{left:,.0f} s left' if left > 0 else 'time is up'})"


def _reading(echo: Event) -> Text:
    lines = [f"error: {echo['error']}"] if echo["error"] else []
    lines += [f"{key}: {render.echoed_value(value)}" for key, value in echo["reading"].items()]
    return Text("\n").join(map(plain, lines))


def _time(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp):%Y-%m-%d %H:%M:%S} UTC"
