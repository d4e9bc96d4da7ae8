"""ayes worker"""

from typing import Annotated

from cyclopts import Parameter

from ayes.settings import Settings


def worker(*, settings: Annotated[Settings | None, Parameter(name="*")] = None) -> None:
    from ayes.worker import run_worker  # Faust is slow to import, and --help has no need of it.

    run_worker(settings or Settings())
