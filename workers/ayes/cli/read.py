"""The command ayes read, and the model's flags and part in ayes up and ayes replay."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated

from cyclopts import Parameter
from prometheus_client import start_http_server
from rich.console import Console
from rich.progress import track

from ayes.cli.flags import Kafka, Timeout
from ayes.cli.notify import Host, MetricsPort
from ayes.cli.running import until_stopped
from ayes.client.chat import ChatModel
from ayes.connectors.models import reader
from ayes.connectors.models.comments import BATCH, LiveComments, read_comments, text_to_read
from ayes.connectors.models.endpoint import EndpointModel
from ayes.connectors.models.entailment import DEFAULT_TOPIC_MODEL, EntailmentModel
from ayes.connectors.models.stances import StanceModel
from ayes.connectors.models.threads import Threads
from ayes.errors import SetupError
from ayes.kafka.connection import Connection
from ayes_schemas import CommentRuled, limits

ModelUrl = Annotated[
    str | None,
    Parameter(
        env_var="AYES_MODEL_URL",
        show_env_var=False,
        metavar="URL",
        help="The base of an OpenAI-compatible API that serves the model, such as http://127.0.0.1:8080/v1.",
    ),
]
ModelKey = Annotated[
    str | None,
    Parameter(
        env_var="AYES_MODEL_KEY", show_env_var=False, help="That API's key. Best given as AYES_MODEL_KEY."
    ),
]


@Parameter(name="*")
@dataclass(frozen=True)
class ModelFlags:
    model: Annotated[
        str | None,
        Parameter(
            env_var="AYES_MODEL",
            show_env_var=False,
            help="Read comments that name no side with this model: default, an entailment model on Hugging "
            "Face or in a folder, or one at --model-url.",
        ),
    ] = None
    model_url: ModelUrl = None
    model_key: ModelKey = None
    topic_model: Annotated[
        str,
        Parameter(
            env_var="AYES_TOPIC_MODEL",
            show_env_var=False,
            help="The sentence embeddings that tell an entailment model which comments are on the topic.",
        ),
    ] = DEFAULT_TOPIC_MODEL

    def check(self) -> None:
        """Raises SetupError for flags that cannot work, before anything slow is started."""
        if self.model_url:
            if self.model in (None, "", "default"):
                raise SetupError("--model-url needs --model, with the name that the endpoint knows it by.")
            if len(str(self.model).encode()) > limits.ID_BYTES:
                raise SetupError(f"--model may be at most {limits.ID_BYTES} bytes.")
            ChatModel(str(self.model), self.model_url, self.model_key)
        elif self.model and not (find_spec("torch") and find_spec("transformers")):
            raise SetupError("This needs the `models` extra. Run pip install '.[models]' in a clone of Ayes.")

    def variables(self) -> Mapping[str, str]:
        """Gives the variables that pass these flags on to a child process."""
        return {f"AYES_{name.upper()}": value for name, value in vars(self).items() if value}

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[StanceModel]:
        self.check()
        if self.model_url:
            async with ChatModel(str(self.model), self.model_url, self.model_key) as chat:
                yield EndpointModel(chat)
        else:
            yield EntailmentModel(self.model or "default", self.topic_model)


def read(
    *,
    flags: ModelFlags | None = None,
    metrics_port: MetricsPort = None,
    host: Host = "127.0.0.1",
    timeout: Timeout = 30,
    connection: Kafka = None,
) -> None:
    if not (flags and flags.model):
        raise SetupError("Name a model with --model. If in doubt, pass --model default.")
    if metrics_port:
        try:
            start_http_server(metrics_port, host, reader.REGISTRY)
        except OSError as error:
            raise SetupError(f"Cannot serve metrics on {host}:{metrics_port}: {error.strerror}.") from None
    if not flags.model_url and hasattr(os, "nice"):
        os.nice(10)  # The model would take every core from a worker on this machine.

    async def run() -> None:
        async with flags.opened() as model:
            await reader.Reader(model, connection or Connection(), timeout).run()

    asyncio.run(until_stopped(run()))


class FileReader:
    """Notes the events of a replay, and in the end reads each comment as it then stands."""

    def __init__(self, flags: ModelFlags) -> None:
        flags.check()
        self._flags, self._comments, self._threads = flags, LiveComments(), Threads({})

    def note(self, event: object) -> None:
        if self._flags.model:
            self._comments.note(event)
            self._threads.note(event, 0, is_new=False)

    def readings(self) -> list[CommentRuled]:
        return asyncio.run(self._read()) if self._flags.model else []

    async def _read(self) -> list[CommentRuled]:
        unmarked = list(filter(text_to_read, self._comments.all()))
        proposals = {comment.thread_id: self._threads.proposal(comment.thread_id) for comment in unmarked}
        comments = [comment for comment in unmarked if proposals[comment.thread_id]]
        readings, console = [], Console(stderr=True, highlight=False)
        if comments:
            async with self._flags.opened() as model:
                starts, is_quiet = range(0, len(comments), BATCH), not console.is_terminal
                for start in track(starts, "Reading", console=console, transient=True, disable=is_quiet):
                    readings += await read_comments(model, comments[start : start + BATCH], proposals)
        console.print(f"The model gave a side to {len(readings):,} of {len(comments):,} comments.")
        if untitled := len(unmarked) - len(comments):
            console.print(f"{untitled:,} more were not read, since their thread has no title or proposal.")
        return readings
