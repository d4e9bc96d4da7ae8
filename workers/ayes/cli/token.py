"""The command ayes token, which issues, lists and revokes executors' tokens."""

import asyncio
from typing import Annotated

from cyclopts import App, Parameter

from ayes.admin.tokens import ID_DIGITS, Issued, TokenTable, hash_of
from ayes.cli import render
from ayes.cli.flags import Kafka, Replication, Timeout
from ayes.client.client import checked_id
from ayes.errors import AyesError, SetupError
from ayes.kafka.connection import Connection

token = App(name="token")

Executor = Annotated[str, Parameter(help="The executor's id, as rosters have it.")]


@token.command(sort_key=0)
def issue(
    executor: Executor,
    /,
    *,
    json: Annotated[bool, Parameter(help="Print one JSON object, which has the token's id too.")] = False,
    replication: Replication = None,
    timeout: Timeout = 15,
    connection: Kafka = None,
) -> None:
    """Print a new token for an executor. It is shown only this once."""
    try:
        checked_id("EXECUTOR", executor)
    except ValueError as error:
        raise SetupError(str(error)) from None

    async def run() -> str:
        async with TokenTable(connection or Connection(), timeout) as table:
            await table.create(replication)
            return await table.issue(executor)

    secret = asyncio.run(run())
    if json:
        render.print_json(
            {"id": hash_of(secret.encode())[:ID_DIGITS], "executor_id": executor, "token": secret}
        )
    else:
        print(secret)


@token.command(name="list", sort_key=1)
def list_(
    *,
    json: Annotated[bool, Parameter(help="Print JSON Lines.")] = False,
    timeout: Timeout = 15,
    connection: Kafka = None,
) -> None:
    """Show which executors have tokens, and the tokens' ids."""
    tokens = asyncio.run(TokenTable(connection or Connection(), timeout).read())
    if json:
        for each in tokens:
            render.print_json({"id": each.id, "executor_id": each.executor_id, "time": each.time.isoformat()})
    elif not tokens:
        print("No executor has a token.")
    else:
        table = render.new_table(None, "Id", "Executor", "Issued (UTC)")
        for each in tokens:
            render.add_row(table, each.id, each.executor_id, f"{each.time:%Y-%m-%d %H:%M:%S}")
        render.output_console().print(table)


@token.command(sort_key=2)
def revoke(
    executor: Executor,
    /,
    *,
    id: Annotated[str | None, Parameter(help="Only this one of its tokens.")] = None,
    json: Annotated[bool, Parameter(help="Print one JSON object.")] = False,
    timeout: Timeout = 15,
    connection: Kafka = None,
) -> None:
    """Revoke an executor's tokens, on all workers at once."""

    async def run() -> list[Issued]:
        async with TokenTable(connection or Connection(), timeout) as table:
            own = (each for each in await table.read() if each.executor_id == executor)
            await table.revoke(*(chosen := [each for each in own if id in (None, each.id)]))
            return chosen

    if not (revoked := asyncio.run(run())):
        which = "" if id is None else f" with the id {id}"
        raise AyesError(f"{executor} has no token{which}. `ayes token list` shows those in force.")
    render.print_done({"revoked": len(revoked)}, json)
