"""An upgrade that changes no result replaces the workers one by one."""

import asyncio
import random

from tests.support.threads import final_results, random_events, recompute


async def test_workers_are_replaced_under_load_by_a_release_with_a_new_rule(cluster):
    events, sent = random_events(random.Random(1), 20_000, threads=12), 0
    workers = await asyncio.gather(cluster.start_worker(), cluster.start_worker())

    async def upgrade():
        for worker in workers:
            assert await worker.stop() == 0
            await worker.start("--new-rule")

    upgrading = asyncio.create_task(upgrade())
    while not upgrading.done():
        await cluster.send(*events[sent : (sent := sent + 20)])
        await asyncio.wait([upgrading], timeout=0.1)
    await upgrading
    await cluster.caught_up()
    outputs = [event for topic in ("scores", "citations") for event in (await cluster.read(topic)).events]
    assert final_results(outputs) == recompute(events[:sent])
    assert not any("another release" in worker.log for worker in workers)

    refused = cluster.worker(new_rule=True).spawn("--new-rule")
    assert await refused.exited() == 2
    assert "new_rule=false there, new_rule=true here" in refused.log
