"""Rebuilds the state after an accident: gathers each partition's facts, and puts them where they now belong.

deployment.py  reads which topics and offsets Kafka still has
scratch.py     keeps facts on disk meanwhile
copies.py      opens the copies of the state: changelogs and stores
sources.py     chooses the copy that each partition goes on from
published.py   reads what subscribers have already been told
plan.py        works out all that is to be written
writes.py      writes it, in an order that survives a crash
"""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ayes.admin.repair.copies import Say, open_stores
from ayes.admin.repair.deployment import inspect_deployment
from ayes.admin.repair.plan import make_plan
from ayes.admin.repair.scratch import scratch_space
from ayes.admin.repair.writes import carry_out, fix_topics
from ayes.errors import SetupError
from ayes.kafka.topics import CHANGELOGS, TopicSettings

_WAYS_ON = "Give every worker's folder with --data-dir, or go on with what is left by --accept-loss."


async def repair(
    settings: TopicSettings,
    folders: Sequence[Path],
    say: Say,
    *,
    dry_run: bool = False,
    accept_loss: bool = False,
    merge: bool = False,
) -> None:
    """Plans a repair, tells `say` of it, and carries it out. Raises SetupError if it must not go on."""
    found = await inspect_deployment(settings)
    with scratch_space() as new_shelf:
        with ExitStack() as exits:
            stores = open_stores(found, folders, exits, say, new_shelf)
            plans = [await make_plan(found, topic, stores, new_shelf, merge=merge) for topic in CHANGELOGS]
        for line in (*found.describe(), *(line for plan in plans for line in plan.describe())):
            say(line)
        parts = [part for plan in plans for part in plan.parts]
        if not accept_loss and any(part.loss for part in parts):
            raise SetupError(f"Some state would be lost, so nothing was changed. {_WAYS_ON}")
        if not accept_loss and all(part.source and part.is_blank for part in parts):
            raise SetupError(f"No state was found, so nothing was changed. {_WAYS_ON}")
        if dry_run:
            say("This was a dry run. Nothing was changed.")
            return
        cluster = await fix_topics(found)
        for plan in plans:
            await carry_out(found.settings, cluster, plan)
    say(f"Repaired. Start the workers, with --partitions {found.settings.partitions}.")
