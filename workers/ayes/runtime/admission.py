"""Keeps workers that would give different results out of one consumer group.

Kafka admits a member only if it shares a protocol's name with the others. So the name spells out the format
of the facts, the version of the results, and every rule that is not at its default. A release that only adds
a rule can therefore replace the workers one by one.
"""

import asyncio
import time

import orjson
import structlog
from xxhash import xxh3_64_hexdigest

from ayes.core.rules import RESULTS_VERSION, Rules
from ayes.core.state.encoding import FORMAT
from ayes.kafka.admin import administering, group_protocol
from ayes.kafka.retry import RETRY_SECONDS, retrying
from ayes.runtime.halting import refuse
from ayes.settings import Settings

_FAMILY = f"ayes/{FORMAT[0]}.{RESULTS_VERSION}"
_LONGEST_VALUE = 200

log = structlog.get_logger()

# A worker that was killed stays a member for its session, and then there is a rebalance.
SESSIONS_TO_WAIT = 3


def protocol_of(rules: Rules) -> str:
    """Gives the protocol's name for a worker with these rules."""
    given = [name for name, field in Rules.model_fields.items() if getattr(rules, name) != field.default]
    return "\n".join([_FAMILY, *(f"{name}={_shown(getattr(rules, name))}" for name in sorted(given))])


def _shown(value: object) -> str:
    text = orjson.dumps(value)
    return text.decode() if len(text) <= _LONGEST_VALUE else xxh3_64_hexdigest(text)


def difference(mine: str, theirs: str) -> str:
    """Says how the running workers' protocol differs from this worker's, and what to do."""
    (family, *rules), (other_family, *other_rules) = mine.split("\n"), theirs.split("\n")
    if family != other_family:
        return "The running workers are of another release. Stop all of them, and then start this one."
    defaults = {name: _shown(field.default) for name, field in Rules.model_fields.items()}
    here, there = (defaults | dict(rule.split("=", 1) for rule in each) for each in (rules, other_rules))
    pairs = (
        f"{name}={there.get(name, 'its default')} there, {name}={here.get(name, 'unknown')} here"
        for name in here | there
        if here.get(name) != there.get(name)
    )
    return f"The running workers have other rules: {'; '.join(pairs)}. Use theirs, or stop all of them first."


class Admission:
    """Decides how long a worker goes on trying to join a group that refuses it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._give_up_at: float | None = None

    def admitted(self) -> None:
        self._give_up_at = None

    async def wait_or_give_up(self) -> None:
        """Waits after a refusal. It ends the process if the other workers turn out to be alive."""
        settings = self._settings
        if self._give_up_at is None:
            self._give_up_at = time.monotonic() + SESSIONS_TO_WAIT * settings.session_timeout_seconds
            log.warning("Waiting for workers of another release, or with other rules, to leave the group")
        if time.monotonic() > self._give_up_at:
            theirs, mine = await retrying(self._their_protocol), protocol_of(settings)
            if theirs and theirs != mine:  # It has no name in the middle of a rebalance.
                refuse(difference(mine, theirs))
        await asyncio.sleep(RETRY_SECONDS)

    async def _their_protocol(self) -> str:
        async with administering(self._settings) as admin:
            return await group_protocol(admin, self._settings.worker_group)
