"""Workers that require executors' tokens."""

import asyncio

from ayes.admin.tokens import TokenTable
from ayes.client import Connection
from tests.support.cluster import WAIT_SECONDS
from tests.support.commands import run_ayes
from tests.support.http import bearer

SEALED = {
    "require_executor_tokens": True,
    "read_token": "reader",
    "publish_token": "publisher",
    "worker_token": "worker",
}
READ, PUBLISH, WORKER = bearer("reader"), bearer("publisher"), bearer("worker")


def connection_of(cluster):
    return Connection(broker=cluster.address, prefix=cluster.prefix)


async def issue(cluster, executor_id):
    """As the command does, without a process's start."""
    async with TokenTable(connection_of(cluster), WAIT_SECONDS) as table:
        await table.create(None)
        return await table.issue(executor_id)


async def token_command(cluster, *arguments):
    place = {"AYES_BROKER": cluster.address, "AYES_PREFIX": cluster.prefix}
    return await asyncio.to_thread(run_ayes, "token", *arguments, **place)
