"""The command ayes worker, which runs one worker."""

from typing import Annotated

from cyclopts import Parameter

from ayes.local.processes import run_processes
from ayes.runtime.sibling import Sibling
from ayes.settings import Settings


def worker(*, settings: Annotated[Settings | None, Parameter(name="*")] = None) -> None:
    settings, sibling = settings or Settings(), Sibling.from_environment()
    if settings.processes > 1 and not sibling:
        run_processes(settings)
        return
    from ayes.worker import run_worker  # Faust is slow to import, and --help has no need of it.

    run_worker(settings, sibling)
