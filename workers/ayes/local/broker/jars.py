"""Downloads Kafka's published jars once, checks them against the sums in jars.txt, and keeps them in the
user's cache.
"""

import fcntl
import hashlib
import os
from collections.abc import Callable
from http.client import HTTPException
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from ayes.errors import AyesError

CHUNK_BYTES = 256 * 1024
TIMEOUT_SECONDS = 30


class Jar(NamedTuple):
    sha256: str
    size: int
    path: str

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def is_in(self, folder: Path) -> bool:
        file = folder / self.name
        return file.exists() and hashlib.sha256(file.read_bytes()).hexdigest() == self.sha256


def pinned_jars() -> list[Jar]:
    lines = files(__package__).joinpath("jars.txt").read_text().splitlines()
    return [Jar(sha256, int(size), path) for sha256, size, path in map(str.split, lines)]


def fetch_jars(mirror: str | None = None) -> list[Path]:
    """Returns the paths of the jars.

    Any that is missing from the cache, or damaged there, is downloaded first.
    """
    jars = pinned_jars()
    cache = user_cache_path("ayes") / "jars"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if missing := [jar for jar in jars if not jar.is_in(cache)]:
                _download_all(missing, _repository(mirror), cache)
    except (OSError, HTTPException, ValueError) as error:
        raise AyesError(
            f"Cannot get Kafka's jars: {error}. Use a running Kafka with --broker HOST:PORT, "
            "or a Maven mirror with --maven-mirror URL or AYES_MAVEN_MIRROR."
        ) from error
    return [cache / jar.name for jar in jars]


def _repository(mirror: str | None) -> str:
    from jgo.constants import MAVEN_CENTRAL_URL  # Slow to import, and needed only for a download.

    return (mirror or os.environ.get("AYES_MAVEN_MIRROR") or MAVEN_CENTRAL_URL).rstrip("/")


def _download_all(jars: list[Jar], repository: str, cache: Path) -> None:
    columns = "Downloading Apache Kafka, once", BarColumn(), DownloadColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True)) as progress:
        task = progress.add_task("", total=sum(jar.size for jar in jars))
        for jar in jars:
            content = _download(f"{repository}/{jar.path}", lambda size: progress.advance(task, size))
            if hashlib.sha256(content).hexdigest() != jar.sha256:
                raise ValueError(f"{jar.name} does not have its pinned SHA-256 sum")
            (cache / jar.name).write_bytes(content)


def _download(url: str, advance: Callable[[int], None]) -> bytearray:
    content = bytearray()
    with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        while chunk := response.read(CHUNK_BYTES):
            content += chunk
            advance(len(chunk))
    return content
