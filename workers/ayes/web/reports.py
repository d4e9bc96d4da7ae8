"""GET /v1/reports/gates"""

from aiohttp import web

from ayes.core.gate.stats import GateStats
from ayes.web.models import GateReportParameters
from ayes.web.owners import Owners
from ayes.web.queries import Query
from ayes.web.replies import parameters_of, reply


class Reports:
    def __init__(self, owners: Owners) -> None:
        self._owners = owners

    async def gate_report(self, request: web.Request) -> web.Response:
        since, total = parameters_of(request, GateReportParameters).since, GateStats()
        for part in await self._owners.ask_all(Query(kind="gate_tally", since=since)):
            total.add(GateStats.model_validate(part))
        return reply(total.report())
