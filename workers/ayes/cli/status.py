"""The command ayes status, which shows the workers and their lag."""

import asyncio
from collections.abc import Iterator
from typing import Annotated

from cyclopts import Parameter

from ayes.admin.audit import faults_of
from ayes.admin.status import Row, read_status
from ayes.cli import render
from ayes.cli.flags import Kafka, Timeout
from ayes.kafka.connection import Connection


def status(
    *,
    json: Annotated[bool, Parameter(help="Print one JSON object.")] = False,
    timeout: Timeout = 15,
    connection: Kafka = None,
) -> None:
    report = asyncio.run(_report(connection or Connection(), timeout))
    if json:
        render.print_json(report)
    else:
        _show(report)


async def _report(connection: Connection, timeout: float) -> Row:
    report = await read_status(connection, timeout)
    partitions = 1 + max(row["partition"] for row in report["partitions"])
    return report | {"faults": await faults_of(connection, partitions, timeout)}


def _show(report: Row) -> None:
    table = render.new_table(None, "Topic", ">Partition", ">Committed", ">End", ">Lag", ">Oldest")
    for row in report["partitions"]:
        counts = (f"{row[name]:,}" for name in ("committed", "end", "lag_records"))
        oldest = f"{row['lag_seconds']:,.1f} s" if row["lag_records"] else ""
        render.add_row(table, row["topic"], row["partition"], *counts, oldest)
    console = render.output_console()
    console.print(table)
    for line, style in _findings(report):
        console.print(render.plain(line, style), soft_wrap=True)


def _findings(report: Row) -> Iterator[tuple[str, str]]:
    for worker in report["workers"]:
        owned = ", ".join(map(str, worker["partitions"]))
        yield f"Worker at {worker['host']}: {f'partitions {owned}' if owned else 'no partitions'}", ""
    if not report["workers"]:
        yield "No worker is running.", "bold red"
    elif report["unowned_partitions"]:
        yield f"Partitions with no worker: {', '.join(map(str, report['unowned_partitions']))}", "bold red"
    for fault in report["faults"]:
        yield fault, "bold red"
    oldest = f", the oldest for {report['lag_seconds']:,.1f} s" if report["lag_records"] else ""
    yield f"Records waiting: {report['lag_records']:,}{oldest}", ""
    yield f"Dead letters: {report['dead_letters']:,}", "yellow" if report["dead_letters"] else ""
    for row in report["partitions"]:
        if row["lost_records"]:
            what = (
                "retention has overtaken the committed offset"
                if row["committed"] < row["earliest"]
                else "the log ends before the committed offset"
            )
            where = f"{row['topic']} partition {row['partition']}"
            yield f"Records lost on {where}: {row['lost_records']:,}, since {what}.", "bold red"
