"""The command ayes mcp, which serves gates and threads to an agent."""

import asyncio
from importlib.util import find_spec
from typing import Annotated

from cyclopts import Parameter, validators

from ayes.cli.flags import Url
from ayes.client.client import checked_id
from ayes.client.http import DEFAULT_URL, HttpTransport, headers_for, worker_url
from ayes.connectors.mcp.tools import Tools
from ayes.errors import SetupError
from ayes.kafka.connection import Connection


def mcp(
    *,
    name: Annotated[str, Parameter(help="The agent's id: on rosters, and as the author of its stances.")],
    group: Annotated[str | None, Parameter(help="The group of its stances, such as agent.")] = None,
    url: Url = DEFAULT_URL,
    timeout: Annotated[
        float, Parameter(help="Seconds to wait for the worker.", validator=validators.Number(gt=0))
    ] = 15,
) -> None:
    if not find_spec("mcp"):
        raise SetupError("This needs the `mcp` extra. Run pip install '.[mcp]' in a clone of Ayes.")
    from ayes.connectors.mcp.server import serve

    try:
        name, group = checked_id("--name", name), group and checked_id("--group", group)
    except ValueError as error:
        raise SetupError(str(error)) from None
    address = worker_url(url, "--url (AYES_URL)")
    worker = HttpTransport(address, timeout, headers_for({}), Connection(broker=str(address)).ssl_context())
    asyncio.run(serve(Tools(worker, name, group)))
