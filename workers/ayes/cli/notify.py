"""The command ayes notify, which runs the notifier or manages what it has given up."""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Annotated

import orjson
from cyclopts import Parameter, validators

from ayes.cli import render, votes
from ayes.cli.flags import Kafka, ReadToken, Replication, Timeout, Url
from ayes.cli.reading import CommandTransport
from ayes.cli.running import until_stopped
from ayes.client.http import DEFAULT_URL
from ayes.client.kafka.log import KafkaLog
from ayes.client.kafka.transport import KafkaTransport
from ayes.connectors.notify import metrics
from ayes.connectors.notify.notifier import Notifier
from ayes.connectors.notify.targets import PREFIX, read_targets
from ayes.connectors.notify.undelivered import GivenUp, Undelivered
from ayes.errors import AyesError, SetupError
from ayes.kafka.connection import Connection

WORKER_TIMEOUT_SECONDS = 5  # It can be short, since the notifier tries again anyway.
ROWS_SHOWN = 50

MetricsPort = Annotated[
    int | None,
    Parameter(
        env_var="AYES_METRICS_PORT",
        show_env_var=False,
        validator=validators.Number(gte=1, lte=65535),
        help="Serve Prometheus's metrics on this port.",
    ),
]
Host = Annotated[
    str, Parameter(env_var="AYES_HOST", show_env_var=False, help="The address on which to serve the metrics.")
]


def notify(
    *,
    undelivered: Annotated[bool, Parameter(help="List the events that could not be delivered.")] = False,
    resend: Annotated[bool, Parameter(help="Try each undelivered event once more.")] = False,
    discard: Annotated[bool, Parameter(help="Forget the undelivered events.")] = False,
    target: Annotated[str | None, Parameter(help="Only this target.")] = None,
    id: Annotated[
        tuple[str, ...],
        Parameter(help="Only the undelivered event with this id. Can be repeated.", show_default=False),
    ] = (),
    json: Annotated[bool, Parameter(help="Print JSON Lines: what was given up, or what was done.")] = False,
    url: Url = DEFAULT_URL,
    read_token: ReadToken = None,
    metrics_port: MetricsPort = None,
    host: Host = "127.0.0.1",
    replication: Replication = None,
    timeout: Timeout = 30,
    connection: Kafka = None,
) -> None:
    if resend and discard:
        raise SetupError("Give --resend or --discard, not both.")
    runs = not (undelivered or resend or discard)
    if runs and (id or json):
        raise SetupError("--id and --json go with --undelivered, --resend or --discard.")
    only = target and target.lower()
    targets = {name: found for name, found in read_targets().items() if only in (None, name)}
    if (runs or resend) and not targets:
        variable = f"{PREFIX}{(target or 'name').upper()}__"
        raise SetupError(f"There is no target. For a webhook, set {variable}URL and {variable}SECRET.")
    if runs and metrics_port:
        metrics.serve(host, metrics_port, targets)
    kafka, worker = connection or Connection(), CommandTransport(url, read_token, WORKER_TIMEOUT_SECONDS)

    async def run() -> None:
        store = Undelivered(kafka, timeout)
        sender = KafkaTransport(KafkaLog(kafka, timeout), worker)
        notifier = Notifier(targets, store, worker, sender, votes.status_comment_rows)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(sender.close)
            await stack.enter_async_context(store)
            if runs:
                await store.create(replication)
                await notifier.run(kafka, timeout)
                return
            entries = _chosen(await store.read(), only, id)
            if resend:
                _report_resend(len(entries), await notifier.resend(entries), json)
            elif discard:
                await store.remove(*entries)
                render.print_done({"discarded": len(entries)}, json)
            else:
                (_print_json if json else _print_table)(entries)

    asyncio.run(until_stopped(run()) if runs else run())


def _chosen(entries: list[GivenUp], target: str | None, ids: Sequence[str]) -> list[GivenUp]:
    entries = [entry for entry in entries if target in (None, entry.target)]
    if unknown := set(ids) - {entry.notification.id for entry in entries}:
        raise AyesError(f"Nothing that was given up has the id {min(unknown)}")
    return [entry for entry in entries if not ids or entry.notification.id in ids]


def _report_resend(total: int, left: list[GivenUp], json: bool) -> None:
    for entry in left:
        print(render.plain(f"{entry.target}: {entry.notification.id}: {entry.reason}"), file=sys.stderr)
    render.print_done({"sent": total - len(left), "failed": len(left)}, json)
    if left:
        raise AyesError("Those that failed are still listed.")


def _print_json(entries: list[GivenUp]) -> None:
    for target, notification, reason, time in entries:
        fields = {"target": target, "id": notification.id, "time": time.isoformat(), "reason": reason}
        render.print_json(fields | {"event": orjson.loads(notification.value)})


def _print_table(entries: list[GivenUp]) -> None:
    if not entries:
        print("Nothing is undelivered.")
        return
    table = render.new_table(None, "Target", "Id", "Time (UTC)", "Event", "Of", "Reason")
    for target, notification, reason, time in (shown := entries[-ROWS_SHOWN:]):
        row = (
            target,
            notification.id,
            f"{time:%Y-%m-%d %H:%M:%S}",
            notification.type,
            notification.subject,
            reason,
        )
        render.add_row(table, *row)
    render.output_console().print(table, render.plain(f"Showing {len(shown):,} of {len(entries):,}."))
