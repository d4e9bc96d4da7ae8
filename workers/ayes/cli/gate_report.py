"""A report on gates, for people."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from ayes.cli import render
from ayes.cli.render import Event, plain

KEYS_SHOWN = 5
_OTHERS = "(others)"


def print_report(report: Event) -> None:
    render.output_console().print(Group(*_parts(report)))


def _parts(report: Event) -> Iterator[RenderableType]:
    yield plain("Report on gates", "bold")
    for name, fact in _facts(report):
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


def _facts(report: Event) -> Iterator[tuple[str, str]]:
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


def _worst_keys(keys: list[Event]) -> str:
    shown = [f"{row['key'] or _OTHERS} ({row['misreads']:,})" for row in keys[:KEYS_SHOWN]]
    return ", ".join([*shown, f"and {len(keys) - KEYS_SHOWN:,} more"] if keys[KEYS_SHOWN:] else shown)
