"""The command ayes repair, which mends a deployment that has lost data."""

import asyncio
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ayes.cli import render
from ayes.cli.flags import MavenMirror
from ayes.config import ConfigFile
from ayes.errors import SetupError
from ayes.kafka.topics import TopicSettings
from ayes.local.broker import LocalBroker
from ayes.local.ports import spare_port
from ayes.settings import Settings


def _switch(text: str) -> Parameter:
    return Parameter(negative=(), help=text)


def repair(
    *,
    dry_run: Annotated[bool, _switch("Say what would be done, and change nothing.")] = False,
    data_dir: Annotated[
        list[Path] | None,
        Parameter(
            help="A worker's folder, or one with copies of several. It may be repeated. Default: a worker's.",
        ),
    ] = None,
    accept_loss: Annotated[bool, _switch("Go on even if some state cannot be recovered.")] = False,
    merge: Annotated[bool, _switch("Add the state in stores whose topics have all been replaced.")] = False,
    maven_mirror: MavenMirror = None,
    topics: Annotated[TopicSettings | None, Parameter(name="*")] = None,
) -> None:
    from ayes.admin.repair import repair as run  # --help has no need of RocksDB.

    def say(line: str) -> None:
        render.output_console().print(render.plain(line), soft_wrap=True)

    for folder in data_dir or ():
        if not folder.is_dir():
            raise SetupError(f"--data-dir: there is no folder {folder}")
    settings = topics or TopicSettings()
    folders = data_dir or [
        Path(ConfigFile().variables().get("AYES_DATA_DIR") or Settings.model_fields["data_dir"].default)
    ]
    with ExitStack() as running:
        # That of `ayes up` stops with its worker.
        if "broker" not in settings.model_fields_set and (kafka := folders[0] / "kafka").is_dir():
            say(f"Starting the local Kafka in {kafka}.")
            broker = running.enter_context(LocalBroker(kafka, spare_port(), maven_mirror=maven_mirror))
            settings.broker = broker.address
        asyncio.run(run(settings, folders, say, dry_run=dry_run, accept_loss=accept_loss, merge=merge))
