"""The commands that read gates from a worker: ayes gates, with its report, and ayes gate."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from typing import Annotated

from cyclopts import Parameter
from rich.console import Group, RenderableType
from rich.text import Text

from ayes.cli import render
from ayes.cli.flags import Limit, ReadToken, Url
from ayes.cli.reading import read_from
from ayes.cli.render import Event, plain
from ayes.client.http import DEFAULT_URL
from ayes.core.gate.lists import GateSort
from ayes.errors import SetupError
from ayes_schemas.gate_views import GateStatus

_HEADERS = ("Gate", "Status", ">Round", "Opened", "Thread", "Awaiting")

_NOT_COUNTED = {
    "not_opened": "the gate has had no opening",
    "not_on_roster": "not on the roster",
    "late": "after its round",
    "wrong_round": "that round was not running",
    "repeat": "a repeat",
    "after_verdict": "after the verdict",
}

KEYS_SHOWN = 5
_OTHERS = "(others)"


def gates(
    *,
    sort: Annotated[GateSort | None, Parameter(help="The order. Default: newest.")] = None,
    status: Annotated[GateStatus | None, Parameter(help="Only gates with this status.")] = None,
    thread: Annotated[str | None, Parameter(help="Only this thread's gates.")] = None,
    search: Annotated[str | None, Parameter(help="Only gates with these words in their id.")] = None,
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
    if report:
        day = since and since.isoformat()
        answer = read_from(url, read_token, lambda worker: worker.get("v1/reports/gates", since=day))
    else:
        order = sort or "newest"
        query = {"sort": order, "status": status, "thread_id": thread, "search": search}
        answer = read_from(url, read_token, lambda worker: worker.get_list("v1/gates", limit, **query))
    (render.print_json if json else print_report if report else _print_list)(answer)


def _print_list(page: render.Event) -> None:
    table = render.new_table("Gates", *_HEADERS)
    for gate in page["items"]:
        about = render.minute(gate["opened_at"]), gate["thread_id"] or "", ", ".join(gate["awaiting"])
        render.add_row(table, gate["gate_id"], render.coloured_word(gate["status"]), gate["round"], *about)
    render.print_page(table, page)


def gate(
    gate_id: Annotated[str, Parameter(help="The gate's id.")],
    /,
    *,
    json: Annotated[bool, Parameter(help="Print the gate as the HTTP API gives it.")] = False,
    url: Url = DEFAULT_URL,
    read_token: ReadToken = None,
) -> None:
    view = read_from(url, read_token, lambda worker: worker.get("v1/gates/-", id=gate_id))
    if json:
        render.print_json(view)
        return
    console = render.output_console()
    for part in _gate_parts(view):
        console.print(part)


def _gate_parts(view: Event) -> Iterator[RenderableType]:
    yield Text("  ").join([plain(view["gate_id"], "bold"), render.coloured_word(view["status"])])
    for name, fact in _gate_facts(view):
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


def _gate_facts(view: Event) -> Iterator[tuple[str, str]]:
    yield "Opened", _time(view["opened_at"])
    if view["thread_id"]:
        yield "Thread", view["thread_id"]
    if terms := view["terms"]:
        ways = terms["compare"]
        yield "Executors", ", ".join(terms["executors"])
        yield "Keys", ", ".join(f"{key} ({ways[key]})" if key in ways else key for key in terms["keys"])
        for key in terms["keys"]:
            choices = terms["choices"].get(key)
            asked = terms["questions"].get(key, ""), render.echoed_value(choices) if choices else ""
            if any(asked):
                yield "Asked", f"{key}: {' '.join(asked).strip()}"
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
    for key, value in (view["right"] or {}).items():
        yield "Right", f"{key}: {render.echoed_value(value)}"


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


def print_report(report: Event) -> None:
    render.output_console().print(Group(*_report_parts(report)))


def _report_parts(report: Event) -> Iterator[RenderableType]:
    yield plain("Report on gates", "bold")
    for name, fact in _report_facts(report):
        yield Text.assemble((f"  {name:<11}", "dim"), plain(fact))
    if report["executors"]:
        columns = "rounds", "contested", "misreads", "errors", "silences"
        table = render.new_table(None, "Executor", *(f">{name.title()}" for name in columns), "Misread")
        for row in report["executors"]:
            counts = (f"{row[name]:,}" for name in columns)
            render.add_row(table, row["executor_id"] or _OTHERS, *counts, _worst_keys(row["keys"]))
        yield table
    if report["keys"]:
        table = render.new_table(None, "Key", ">Misreads")
        for row in report["keys"]:
            render.add_row(table, row["key"] or _OTHERS, f"{row['misreads']:,}")
        yield table


def _report_facts(report: Event) -> Iterator[tuple[str, str]]:
    yield (
        "Gates",
        "{passed:,} passed, {replanned:,} replanned, {cancelled:,} cancelled, {open:,} open".format_map(
            report
        ),
    )
    if report["pass_rate"] is not None:
        yield "Pass rate", f"{report['pass_rate']:.1%}"
        yield "Clarified", f"{report['passed_after_clarify']:,} of the passes"
        yield (
            "Verdict in",
            ", ".join(f"{name} {seconds:g} s" for name, seconds in report["seconds_to_verdict"].items()),
        )
    if report["reviewed_passes"] or report["reviewed_replans"]:
        yield "False", "{false_passes:,} of {reviewed_passes:,} reviewed passes".format_map(report)
        yield "Needless", "{needless_replans:,} of {reviewed_replans:,} reviewed replans".format_map(report)


def _worst_keys(keys: list[Event]) -> str:
    shown = [f"{row['key'] or _OTHERS} ({row['misreads']:,})" for row in keys[:KEYS_SHOWN]]
    return ", ".join([*shown, f"and {len(keys) - KEYS_SHOWN:,} more"] if keys[KEYS_SHOWN:] else shown)
