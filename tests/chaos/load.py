"""The steady load, which goes on through every fault."""

import asyncio
import itertools
import random
from collections import deque

from tests.chaos.events import Discussions, Message, message_of
from tests.chaos.executors import Gates
from tests.chaos.publishers import Publishers, Transactions

BEAT_SECONDS = 0.2
COMMENTS_PER_BEAT = 20
BEATS_PER_GATE = 2
TRANSACTION_EVERY_SECONDS = 1.5
HEAD_START = 3000  # events sent at once, so that the first recovery has something to read


class Load:
    """It sends comments on one beat in `every`."""

    def __init__(self, cluster, seed, every, agents=None):
        self._every, self._agents = every, agents
        self._random = random.Random(f"{seed}/load")
        self._discussions = Discussions(seed)
        self._publishers = Publishers(cluster.address, cluster.prefix, seed)
        self._transactions = Transactions(cluster.address, cluster.prefix)
        self._gates = Gates(cluster, self._publishers, seed)
        self._sent = deque(maxlen=2000)
        self._is_paused = self._is_transacting = False
        self.begun = False

    async def run(self):
        """Until it is cancelled."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._publish())
                tasks.create_task(self._transact())
                if self._agents:
                    tasks.create_task(self._agents.run(lambda: self._is_paused))
        finally:
            self._gates.close()

    def pause(self):
        """Only the executors go on."""
        self._is_paused = True
        self._publishers.send(*map(message_of, self._discussions.last_words()))

    def resume(self):
        self._is_paused = False

    def is_quiet(self):
        """Whether every gate is decided, and Kafka has every record."""
        is_planning = self._agents and self._agents.is_busy
        return (
            not (self._gates.is_busy() or self._is_transacting or is_planning) and self._publishers.flushed()
        )

    async def call_last_votes(self, partitions):
        """One on each partition, due after every other deadline that the run will see. Gives their ids."""
        votes = self._discussions.chair.last_votes(partitions)
        self._publishers.send(*map(message_of, votes))
        await self._flush()
        return {vote["thread_id"] for vote in votes}

    async def _publish(self):
        draw = self._random
        self._publishers.send(*self._comments(HEAD_START), Message("comments", b"no value", None))
        await self._flush()
        self.begun = True
        for beat in itertools.count():
            self._gates.listen()
            if not self._is_paused:
                if beat % self._every == 0:
                    self._sent += (fresh := self._comments(COMMENTS_PER_BEAT))
                    self._publishers.send(*fresh, *draw.sample(self._sent, 2))
                if beat % BEATS_PER_GATE == 0:
                    self._gates.open()
                    self._publishers.send(self._discussions.bad())
            await asyncio.sleep(BEAT_SECONDS)

    async def _transact(self):
        for commit in itertools.cycle([False, True]):
            while self._is_paused and not self._is_transacting:  # noqa: ASYNC110
                await asyncio.sleep(BEAT_SECONDS)
            messages = [
                *self._comments(8),
                self._discussions.bad(),
                *([] if commit else self._gates.poison()),
            ]
            self._is_transacting = True  # and stays so, if a fault leaves the transaction open
            self._is_transacting = not await asyncio.to_thread(self._transactions.send, messages, commit)
            await asyncio.sleep(TRANSACTION_EVERY_SECONDS)

    async def _flush(self):
        while not self._publishers.flushed():  # noqa: ASYNC110
            await asyncio.sleep(BEAT_SECONDS)

    def _comments(self, count):
        return [message_of(self._discussions.next()) for _ in range(count)]
