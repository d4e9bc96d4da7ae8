"""Locks a data folder for one process, and deletes the stores of processes that no longer run."""

import fcntl
import shutil
from contextlib import suppress
from pathlib import Path
from typing import IO

from ayes.errors import SetupError
from ayes.runtime.sibling import process_folders

# Names the folder of the local rows. When their layout changes, a new number has the changelog rebuild them.
LAYOUT_VERSION = 4


def locked(folder: Path, advice: str = "Choose another --data-dir.") -> IO[bytes]:
    """Creates the folder and holds it until the returned file is closed, or the process ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / "lock").open("wb")
    except OSError as error:
        raise SetupError(f"Cannot write to {folder}: {error.strerror}. Choose another --data-dir.") from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise SetupError(f"{folder} is in use by another Ayes. {advice}") from None
    return lock


def delete_retired_stores(data_dir: Path, processes: int, home: str) -> None:
    """Deletes the stores that a run with a higher --processes left in folders named `home`.

    A store that was set aside as foreign stays, since a repair may need it.
    """
    for folder in process_folders(data_dir, processes):
        with suppress(SetupError), locked(folder):
            for store in list(folder.glob(f"v*/{home}/*")):
                if store.suffix in (".db", ".damaged"):
                    shutil.rmtree(store)
