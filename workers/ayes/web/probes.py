"""The routes that tell how the workers are doing: the health probes, the metrics and the status."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, Counter, Gauge, Metric, generate_latest
from prometheus_client.registry import Collector

from ayes.runtime import metrics
from ayes.runtime.errors import Unavailable
from ayes.runtime.node import Node
from ayes.runtime.sibling import Sibling
from ayes.web.models import ClusterStatus, Figures, KafkaStatus, Probe, Vitals, WorkerStatus
from ayes.web.owners import FIGURES_PATH, SAMPLES_PATH, VITALS_PATH, Owners
from ayes.web.replies import Refused, reply

# On top of the 2 seconds that any call gets. A probe must answer before its caller gives up.
SIBLING_SECONDS = 0

Families = list[Any]  # as JSON: each one's name, help, type and samples


class Probes:
    """Handles the probes, the metrics and the status.

    If the worker has several processes, they cover them all.
    """

    def __init__(self, node: Node, owners: Owners, sibling: Sibling | None = None) -> None:
        self._node = node
        self._owners = owners
        self._processes = list(sibling.addresses) if sibling else []

    async def healthz(self, _: web.Request) -> web.Response:
        if problem := await self._failures("unhealthy") if self._processes else self._node.problem():
            raise Refused(503, f"Restart this worker: {problem}.")
        return reply(Probe())

    async def readyz(self, _: web.Request) -> web.Response:
        if reason := await self._failures("unready") if self._processes else self._unready():
            raise Refused(503, reason)
        return reply(Probe())

    async def metrics(self, _: web.Request) -> web.Response:
        page = generate_latest(
            _MergedMetrics(await self._ask_each(SAMPLES_PATH)) if self._processes else REGISTRY
        )
        return web.Response(body=page, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def vitals(self, _: web.Request) -> web.Response:
        return reply(Vitals(unhealthy=self._node.problem(), unready=self._unready()))

    async def samples(self, _: web.Request) -> web.Response:
        return reply(_own_families())

    async def figures(self, _: web.Request) -> web.Response:
        return reply(_own_figures(self._node))

    async def status(self, _: web.Request) -> web.Response:
        monitor = self._node.group_monitor
        if not (self._node.ready or self._node.stopped or monitor.is_reachable):
            raise Unavailable("Kafka does not answer this worker.")
        shares = self._owners.by_worker(range(self._node.settings.partitions))
        workers = await asyncio.gather(*(self._worker(*share) for share in shares.items()))
        figures = seen._asdict() if (seen := monitor.figures) else {}
        return reply(
            ClusterStatus(workers=workers, kafka=KafkaStatus(reachable=monitor.is_reachable, **figures))
        )

    def _unready(self) -> str | None:
        if self._node.ready:
            return None
        return " ".join(self._node.stopped) or "This worker has yet to join its group and recover."

    async def _failures(self, failure: Literal["unhealthy", "unready"]) -> str | None:
        """Returns why any of the worker's processes fail a probe, or None if all pass it."""
        reasons = [
            vitals[failure] if vitals else "it does not answer"
            for vitals in await self._ask_each(VITALS_PATH)
        ]
        return "; ".join(f"process {number}: {why}" for number, why in enumerate(reasons) if why) or None

    async def _ask_each(self, path: str) -> list[Any]:
        """Calls a route on every process, this one too. The answer of one that does not reply is None."""

        async def ask(url: str) -> Any:
            try:
                return await self._owners.call(url, path, seconds=SIBLING_SECONDS)
            except Unavailable:
                return None

        return await asyncio.gather(*map(ask, self._processes))

    async def _worker(self, url: str | None, partitions: list[int]) -> WorkerStatus:
        try:
            figures = await self._owners.call(url, FIGURES_PATH) if url else _own_figures(self._node)
        except Unavailable:
            figures = None
        return WorkerStatus(url=url or self._node.settings.url, partitions=partitions, figures=figures)


def _own_figures(node: Node) -> Figures:
    return Figures(
        events=int(sum(_values(metrics.EVENTS)) - sum(_values(metrics.FORWARDED))),
        dead_letters=int(sum(_values(metrics.DEAD_LETTERS))),
        lag_records=int(sum(_values(metrics.LAG_RECORDS))),
        lag_seconds=max(_values(metrics.LAG_SECONDS), default=0),
        open_gates=int(sum(_values(metrics.OPEN_GATES))),
        stopped=node.stopped,
    )


def _values(metric: Counter | Gauge) -> list[float]:
    return [sample.value for family in metric.collect() for sample in family.samples]


def _own_families() -> Families:
    return [_as_json(family, [sample[:3] for sample in family.samples]) for family in REGISTRY.collect()]


def _as_json(family: Metric, samples: list[Any]) -> list[Any]:
    return [family.name, family.documentation, family.type, samples]


class _MergedMetrics(Collector):
    """Shows several processes' metrics as one page.

    Each series stays apart under the label `process`. A sum would fall when one process restarts, and
    Prometheus would take what is left of it for new events.
    """

    def __init__(self, processes: Sequence[Families | None]) -> None:
        """Takes each process's metrics.

        None stands for one that did not answer, which shows only as not ready.
        """
        self._processes = processes

    def collect(self) -> Iterable[Metric]:
        merged: dict[str, Metric] = {}
        absent = [_as_json(ready, [(ready.name, {}, 0)]) for ready in metrics.READY.describe()]
        for number, families in enumerate(self._processes):
            for name, documentation, kind, samples in families or absent:
                family = merged.setdefault(name, Metric(name, documentation, kind))
                for series, labels, value in samples:
                    known = float("nan") if value is None else value  # JSON has no NaN.
                    family.add_sample(series, labels | {"process": str(number)}, known)
        return merged.values()
