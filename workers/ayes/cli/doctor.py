"""The command ayes doctor, which prints what is wrong with a deployment."""

import asyncio
from typing import Annotated

from cyclopts import Parameter

from ayes.admin.doctor import examine
from ayes.cli import render
from ayes.cli.flags import Timeout
from ayes.errors import SetupError
from ayes.settings import Settings

_STYLES = {"fault": "bold red", "warning": "yellow", "note": ""}


def doctor(
    *,
    json: Annotated[bool, Parameter(help="Print one JSON object.")] = False,
    timeout: Timeout = 120,
    settings: Annotated[Settings | None, Parameter(name="*")] = None,
) -> None:
    findings = asyncio.run(examine(settings or Settings(), timeout))
    faults = sum(finding.level == "fault" for finding in findings)
    if json:
        render.print_json({"findings": [finding._asdict() for finding in findings]})
    else:
        console = render.output_console()
        for level, check, text in findings:
            console.print(render.plain(f"{level} ({check}): {text}", _STYLES[level]), soft_wrap=True)
        if not faults:
            console.print("No fault was found.")
    if faults:
        raise SetupError(f"Faults found: {faults}")
