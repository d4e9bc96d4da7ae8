"""Asks four executors to read a plan, and acts only if all of them understood it."""

import asyncio
import uuid

from ayes.client import Client

PLAN = """Confirm: H1, H2
Refute: N1
Success: p below 0.05, effect above 2%"""


async def main() -> None:
    async with Client() as ayes:
        verdict = await ayes.open_gate(
            f"plan-{uuid.uuid4()}",  # Keep the id with the plan, and a restart gets the same verdict.
            plan=PLAN,
            expected={"parsed_positive_hypothesis_ids": ["H1", "H2"]},
        )
    print(verdict.route, verdict.contested_hint or "- go ahead")


if __name__ == "__main__":
    asyncio.run(main())
