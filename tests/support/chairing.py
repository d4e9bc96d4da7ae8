"""The GitHub connector between a mock of GitHub and the real core, with no Kafka."""

import time
from contextlib import asynccontextmanager
from datetime import timedelta

import orjson

from ayes.cli.votes import status_comment_rows
from ayes.connectors.github import api
from ayes.connectors.github.connector import GitHubConnector
from ayes.connectors.notify.receiver import new_session
from ayes.connectors.policies import Policies
from ayes.core.rules import Rules
from ayes.core.simulation import Simulation
from ayes.core.threads.vote.timers import GRACE_MS
from ayes.settings import Settings
from ayes.web.webhooks import hooks_of
from ayes_schemas import decode_event
from tests.support.github import TOKEN, GitHub
from tests.support.receivers import serving

POLICY = """
[people]
ann = ["ann@example.org", "AnnDev", "ann-at-work"]

[[votes]]
threads = "acme/site#*"
rule = { preset = "apache-code", min_support = 2 }
voters = ["ann", "bo", "@acme/steering"]
chairs = ["mira"]
duration = "1h"
starts = "command"
"""


def configure(monkeypatch, folder, text):
    (folder / "ayes.toml").write_text(text)
    monkeypatch.setenv("AYES_CONFIG", str(folder / "ayes.toml"))


def hurry(monkeypatch):
    monkeypatch.setattr(api, "READ_GAP_SECONDS", 0)
    monkeypatch.setattr(api, "WRITE_GAP_SECONDS", 0)


class Core:
    """Stands in for a worker and for Kafka. It raises a dead letter, and skips a deadline's grace."""

    def __init__(self):
        self.simulation, self.events = Simulation(Rules(), int(time.time() * 1000)), []

    async def append(self, records):
        for record in records:
            self.events.append(orjson.loads(record.value))
            self.simulation.feed(decode_event(record.value))
        self.simulation.advance_to(self.simulation.now_ms + 2 * GRACE_MS)

    async def read(self, part, thread_id):
        found = getattr(self.simulation.threads, part)(thread_id)
        return list(found) if part == "voices" else found

    async def get_list(self, path, id=None, vote=None):
        threads = self.simulation.threads
        if vote:
            return {"items": [s for s in threads.scores() if s["vote"] and not s["vote"]["result"]]}
        return {"items": [entry for _, entry in threads.uncounted(id) if entry]}


class Rig:
    def __init__(self, github, session):
        self.github, self._session, self.core = github, session, Core()
        github.teams["@acme/steering"] = ["Cy"]
        self.restart()

    def restart(self, **settings):
        login = {} if "app_id" in settings else {"token": TOKEN}
        target = api.GitHubTarget(url=self.github.url, repositories="acme/site", **login, **settings)
        parts = self.core, self.core, Policies(), status_comment_rows
        self.connector = GitHubConnector(target, self._session, *parts)

    async def deliver(self, delivery, **settings):
        await self.core.append(hooks_of(Settings(**settings))[0].read(*delivery).records)

    async def visit(self):
        await self.connector.visit(self.github.thread)
        return self.view and self.view["vote"]

    async def say(self, login, body, **wait):
        """Comments a while after whatever came before, with no delivery, and has the thread visited."""
        self.github.wait(**wait or {"seconds": 2})
        self.github.say(login, body)
        return await self.visit()

    @property
    def view(self):
        return self.core.simulation.threads.vote(self.github.thread)

    @property
    def voices(self):
        return {each["author_id"]: f"{each['standing']} {each['stance']}" for each in self.view["voices"]}

    @property
    def held_seconds(self):
        return self.connector._github.throttle.seconds_left


@asynccontextmanager
async def rigged(monkeypatch, folder, policy=POLICY):
    """GitHub's clock is a day behind, so that a test can move it past a deadline."""
    configure(monkeypatch, folder, policy)
    hurry(monkeypatch)
    async with serving(GitHub(behind=timedelta(days=1))) as github, new_session(30) as session:
        yield Rig(github, session)
