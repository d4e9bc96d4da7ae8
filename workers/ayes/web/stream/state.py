"""Fetches the current state of what a reader follows, a page at a time and only as fast as the reader takes
it.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Any

from ayes.kafka.retry import RETRY_SECONDS
from ayes.runtime.errors import Unavailable
from ayes.web import queries
from ayes.web.models import StreamParameters
from ayes.web.owners import Owners
from ayes.web.queries import MOST_ROWS, Json, PageQuery, Query

GATES_AT_ONCE = 25  # Each gate is rebuilt from its facts, which takes time.

Pages = AsyncIterator[list[Json]]


async def current_state(owners: Owners, partitions: int, parameters: StreamParameters) -> Pages:
    """Yields the current events of all that a reader follows. In a rebalance it yields empty pages."""
    for query, partition in _first_queries(partitions, parameters):
        is_scores = isinstance(query, queries.ScoreQuery | queries.ThreadsQuery)
        async for page in pages_of(owners, query, partition):
            yield [] if is_scores and "scores" not in parameters.topic else page
            for score in page if is_scores else ():
                for detail in _details(score, parameters):
                    async for more in pages_of(owners, detail, None):
                        yield more


def _details(score: Json, parameters: StreamParameters) -> Iterator[Query[Any]]:
    """Yields the queries for what a thread's score shows it to have: citations, and decisions."""
    if "citations" in parameters.topic and score["sources"]:
        yield queries.CitationsQuery(subject=score["thread_id"], limit=MOST_ROWS)
    vote = score.get("vote")
    if "decisions" in parameters.topic and vote and (vote["result"] or vote.get("number", 1) > 1):
        yield queries.DecisionsQuery(subject=score["thread_id"])


def _first_queries(partitions: int, parameters: StreamParameters) -> list[tuple[Query[Any], int | None]]:
    """Returns the queries for the followed threads and gates, each with its partition if it needs one."""
    threads, gates = dict.fromkeys(parameters.thread_id), dict.fromkeys(parameters.gate_id)
    everything = not threads and not gates
    about_one: list[Query[Any]] = []
    about_all: list[Query[Any]] = []
    if {"scores", "citations", "decisions"}.intersection(parameters.topic):
        about_one += [queries.ScoreQuery(subject=name) for name in threads]
        about_all += [queries.ThreadsQuery()] if everything else []
    if "gates" in parameters.topic:
        about_one += [queries.GateEventQuery(subject=name) for name in gates]
        if everything or threads:
            of_threads = frozenset(threads) or None
            about_all.append(queries.GateEventsQuery(of_threads=of_threads, limit=GATES_AT_ONCE))
    return [
        *((query, None) for query in about_one),
        *((query, partition) for query in about_all for partition in range(partitions)),
    ]


async def pages_of(owners: Owners, query: Query[Any], partition: int | None) -> Pages:
    """Yields a query's whole answer in pages, and an empty page whenever the owner is away."""
    while True:
        try:
            answer = await owners.ask(query, partition)
        except Unavailable:
            yield []
            await asyncio.sleep(RETRY_SECONDS)
            continue
        if answer is None:
            return
        if not isinstance(query, PageQuery):
            yield [answer]
            return
        yield answer["items"]
        if not answer["next"]:
            return
        query = query.model_validate(dict(query) | {"after": answer["next"]})
