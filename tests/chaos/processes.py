"""A worker with --processes, and the faults of its processes. It takes no orders."""

import psutil

from ayes.runtime.sibling import VARIABLE, Sibling
from tests.chaos.workers import RiggedWorker
from tests.support.cluster import Worker
from tests.support.commands import alive

PROCESSES = 2


class SupervisedWorker(RiggedWorker):
    def spawn(self):
        self.forget()
        self.exit_code = None
        return Worker.spawn(self)

    def children(self):
        """Its processes, by number."""
        found = [
            (child.environ().get(VARIABLE), child) for child in psutil.Process(self.process.pid).children()
        ]
        return {Sibling.model_validate_json(said).number: child for said, child in found if said}

    @property
    def shares(self):
        """The partitions that each process last took up, since `forget`."""
        self.said("")
        return {line["process"]: line["partitions"] for line in self._heard if line["event"] == "Working"}

    @property
    def partitions(self):
        shares = self.shares.values()
        return [number for share in shares for number in share] if len(shares) == PROCESSES else None


async def supervise(stage, kill):
    """A worker comes back with --processes, on its own folder. `kill` is "a process" or "the supervisor"."""
    plain, _ = stage.victim()
    await stage.terminate(plain)
    worker = SupervisedWorker(stage.folder / f"supervised-{kill.split()[1]}", stage.cluster.settings)
    worker.settings |= plain.settings | {"processes": PROCESSES}
    worker.url = plain.url
    stage.workers[place := stage.workers.index(plain)] = worker.spawn()
    await stage.until_progress()
    children = worker.children()
    worker.forget()
    if kill == "a process":
        children[stage.random.choice(sorted(children))].kill()
        await stage.until_said(worker, "The worker's process")
    else:
        worker.kill()
        await stage.until("no process is left", lambda: not alive(children.values()))
        worker.spawn()
    await stage.until_progress()
    await stage.terminate(worker)
    stage.workers[place] = plain.spawn()
