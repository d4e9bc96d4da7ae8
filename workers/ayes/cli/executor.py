"""The command ayes executor, which answers gates with a language model."""

import asyncio
import logging
from typing import Annotated

from cyclopts import Parameter, validators

from ayes.cli.flags import Kafka, Timeout
from ayes.cli.read import ModelKey, ModelUrl
from ayes.cli.running import until_stopped
from ayes.client.client import Client, checked_id
from ayes.client.models import serve_model
from ayes.errors import SetupError


def executor(
    *,
    name: Annotated[str, Parameter(help="The executor's id on rosters.")],
    model: Annotated[str, Parameter(help="The model's name at the endpoint.")],
    model_url: ModelUrl = None,
    model_key: ModelKey = None,
    temperature: Annotated[
        float | None,
        Parameter(help="For sampling. Default: the endpoint's.", validator=validators.Number(gte=0, lte=2)),
    ] = None,
    concurrency: Annotated[
        int, Parameter(help="The most calls to the model at once.", validator=validators.Number(gte=1))
    ] = 4,
    timeout: Timeout = 30,
    connection: Kafka = None,
) -> None:
    if not model_url:
        raise SetupError("Name the model's endpoint with --model-url, such as http://127.0.0.1:8080/v1.")
    try:
        name = checked_id("--name", name)
    except ValueError as error:
        raise SetupError(str(error)) from None
    options = {} if temperature is None else {"temperature": temperature}  # Some models refuse any.

    async def run() -> None:
        async with Client(connection, timeout=timeout) as ayes:
            logging.getLogger("ayes.client").info("Answering as %r with %r.", name, model)
            await serve_model(ayes, name, model, model_url, key=model_key, concurrency=concurrency, **options)

    asyncio.run(until_stopped(run()))
