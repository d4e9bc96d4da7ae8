"""What a process is told by its supervisor when a worker runs as several, and where each keeps its data."""

import os
import re
from pathlib import Path
from typing import Self

from pydantic import BaseModel

VARIABLE = "AYES_INTERNAL_SIBLING"
# Follows the worker's URL in a process's own. Whichever process gets such a request passes it on.
PATH = "/internal/process/{number}"


class Sibling(BaseModel):
    number: int
    addresses: dict[str, str]  # of every process, in order: its advertised URL, and its URL on loopback
    listeners: list[int]  # inherited sockets: those of the port that all share, and its own on loopback
    refusals: int  # an inherited pipe, for a setup error

    @classmethod
    def from_environment(cls) -> Self | None:
        return cls.model_validate_json(os.environ[VARIABLE]) if VARIABLE in os.environ else None


def folder_of(data_dir: Path, process: int) -> Path:
    """Gives a process's data folder. Process 0 uses `data_dir` itself, as a worker with one process does."""
    return data_dir / f"process-{process}" if process else data_dir


def process_folders(data_dir: Path, first: int = 0) -> list[Path]:
    """Gives the folder of every process that has run here, from number `first` on."""
    names = (re.fullmatch(r"process-([1-9][0-9]*)", path.name) for path in data_dir.glob("process-*"))
    numbers = {0, *(int(name[1]) for name in names if name)}
    return [folder_of(data_dir, number) for number in sorted(numbers) if number >= first]
